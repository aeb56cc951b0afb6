//! Which GPUs a file's device code runs on.

mod answer;
mod local;
mod modules;
mod names;
mod support;

pub use self::answer::{Answer, GpuSupport, ModuleCounts};
pub use self::names::{describe, parse, parse_driver, usual};
pub use self::support::{Support, Verdict};
