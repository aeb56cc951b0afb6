//! What differs in the device code of two files or releases, whatever their containers, compression and order.

mod change;
mod kernels;
mod pairing;
mod releases;
mod targets;

pub use self::change::{Change, KernelChange, TargetChange};
pub use self::releases::{Comparison, FileChange, GpuChange, compare};
