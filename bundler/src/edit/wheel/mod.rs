//! Python's wheels: their names, new wheels, and local versions.
//!
//! [`PackageEdit`](super::PackageEdit) changes, removes and adds the files of a wheel that exists.

mod local_version;
mod metadata;
mod name;
mod new;
mod pin;

pub use self::local_version::LocalVersion;
pub use self::metadata::Metadata;
pub use self::name::WheelName;
pub use self::new::NewWheel;
