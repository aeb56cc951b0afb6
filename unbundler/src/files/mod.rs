//! Finds the files below the paths that a user names: in folders, and in packages to any depth.
//!
//! Reading and editing use the same walk.

mod arguments;
mod copies;
mod exclusions;
mod file_ref;
pub mod folder;
mod found;
mod image_folders;
mod listing;
mod versions;
mod walk;

pub use self::exclusions::Exclusions;
pub use self::file_ref::FileRef;
pub use self::found::{Found, Library, Tree};
pub use self::listing::Links;
pub use self::versions::without_versions;
pub use self::walk::{Walk, for_each_file, for_few_files_at_once};
