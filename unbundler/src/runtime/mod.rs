//! One module for each programming model's runtime, with all of its rules.
//!
//! [`Runtime`] has the rules on host code and links. [`GpuRules`] has those by which a maker's
//! driver chooses an image, whichever model's it is.

pub mod cuda;
mod gfx;
mod gpu_rules;
pub mod hip;
mod loadable;
pub mod mic;
pub mod openmp;
mod reach;
pub mod registrations;
mod registry;
mod requests;
mod rules;
pub mod sycl;
mod thin_mark;
pub mod ties;

pub use self::gpu_rules::{Choice, DriverCause, DriverNeed, GpuRules, Load, Obstacle, Way};
pub use self::loadable::{Loadable, Role};
pub use self::reach::{Definers, Reach};
pub use self::registry::{RUNTIMES, awaits_link, of, rules_for};
pub use self::rules::{Runtime, Scope, repair_command};
pub use self::thin_mark::ThinMark;
