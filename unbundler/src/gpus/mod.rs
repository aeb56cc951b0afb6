//! Which GPUs a file's device code runs on, and what they need of it.
//!
//! Start at [`Coverage`], which gives a [`GpuVerdict`] for each GPU. [`Kept`] works out from it what
//! `thin --for` must keep. The rules of each maker are not here, but in [`crate::runtime`].

mod alternatives;
mod answer;
mod coverage;
mod keep;
mod list;
mod local;
mod modules;
mod names;
mod support;

pub use self::answer::{Answer, GpuVerdict, ModuleCounts};
pub use self::coverage::{Coverage, LeftOut};
pub use self::keep::Kept;
pub use self::list::GpuList;
pub(crate) use self::local::DriverTools;
pub use self::names::{CudaDriver, all_known, describe, parse_driver, usual, with_products};
pub use self::support::GpuSupport;
