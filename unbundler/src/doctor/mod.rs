//! Why does it not run here? Judges each installed package for the GPUs of one machine.
//!
//! `environment` finds the folders of the active Python, and `machine` its GPUs and driver. `file`
//! takes each file's verdict from `verify` and `gpus`, and `advice` says what a user can do.
//! `installed` tells which package a file is of, and `distribution` sums a package up. `message`
//! reads a pasted error, `holders` finds its kernel, and `conflicts` what libraries do to each other.

mod advice;
mod conflicts;
mod distribution;
mod environment;
mod examination;
mod file;
mod holders;
mod installed;
mod machine;
mod message;

pub use self::conflicts::{InstalledTwice, SharedKernels};
pub use self::distribution::{Distribution, DistributionOnGpu};
pub use self::examination::{Diagnosis, Doctor};
pub use self::file::FileOnGpu;
pub use self::holders::Holder;
pub use self::installed::Owner;
pub use self::machine::{Machine, Override};
pub use self::message::{PastedError, Symptom};
