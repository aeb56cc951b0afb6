//! Puts back the images that a file has lost, as by `thin`.
//!
//! `matching` finds the donors' modules for those of a file, `modules` takes images from them, and
//! `registered` does both for the images that SYCL's records describe. `hollow` gives hollow kernels
//! their code, and `original` takes a donor whole.

mod hollow;
mod matching;
mod modules;
mod original;
pub(super) mod registered;

pub(super) use self::modules::restore;
