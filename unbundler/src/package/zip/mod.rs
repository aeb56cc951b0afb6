//! Zip files: wheels, NuGet packages and jars.
//!
//! Each entry is a stream of its own, so any can be read at any time.

mod directory;
mod entry;
pub mod headers;
mod list;

pub(super) use self::directory::ends;
pub use self::directory::read_directory;
pub use self::entry::ZipEntry;
pub(super) use self::list::{list, matches, may_follow_script};
