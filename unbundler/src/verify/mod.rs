//! Compares what host code will ask for with the device code that is there.
//!
//! Start at [`Checks::judge`], in `verifier`. It walks through what the user named, and gives each
//! file to the [`FileChecker`] in `file`. That asks every runtime for its own checks, and adds
//! those that hold for all. `runs_on` has the checks for GPUs and drivers, and `contents` compares
//! a file with the digests of its package. The result is a [`Verdict`].

mod against;
mod baseline;
mod checks;
mod contents;
pub mod device_wheels;
mod file;
mod hollow;
mod ignored;
mod integrity;
mod library;
mod link;
mod manifest;
mod offload_entries;
mod on_gpus;
mod runs_on;
mod stores;
mod suppliers;
mod targets;
mod verdict;
mod verifier;

pub use self::baseline::Baseline;
pub use self::checks::Checks;
pub use self::file::FileChecker;
pub use self::integrity::target_mismatch;
pub(crate) use self::on_gpus::GpuChecker;
pub use self::verdict::{FileReport, Outcome, Subject, Verdict};
