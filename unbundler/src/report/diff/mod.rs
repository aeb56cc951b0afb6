//! What differs in the device code of two files or releases, whatever their containers,
//! compression and order.
//!
//! `releases` pairs the files, `targets` compares the images of one pair, and `kernels` looks into
//! the images that differ.

mod change;
mod kernels;
mod options;
mod pairing;
mod releases;
mod targets;

pub use self::change::{
    Change, CodeChange, Comparison, FileChange, GpuChange, KernelBuild, KernelChange, OldAndNew,
    TargetChange,
};
pub use self::options::Compare;
