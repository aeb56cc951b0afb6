//! The one editor. Commands say what to change and where, and this works out the new files.
//!
//! - [`Changes`] are changes to the images, containers and members of one file. `editor` applies
//!   them, through `object` or `crate::linked`.
//! - [`FileEdit`]s are whole files that are changed or removed. [`Rewrite`] walks through a file, a
//!   folder or a package, collects them, sets the records right, and writes all or nothing.
//! - `container_image` does so for each layer of an image, and makes its manifests fit.
//! - A [`PackageEdit`] changes the files of one package, and [`wheel`] writes new wheels.

mod changes;
mod container_image;
mod destinations;
mod detached;
mod drivers;
mod editor;
mod file_edit;
mod folder;
mod kernels;
pub mod object;
mod package;
mod real_folders;
mod records;
mod rewrite;
mod single;
pub mod wheel;

pub use self::changes::{Change, Changes};
pub use self::container_image::{ContainerImageName, Provenance, SavedContainerImage, open_input};
pub use self::destinations::Destinations;
pub(crate) use self::destinations::is_meant_as_folder;
pub use self::drivers::require_no_newer_driver;
pub use self::editor::{open, require_editable};
pub use self::file_edit::{FileEdit, Permissions};
pub use self::folder::Addition;
pub use self::kernels::require_no_lost_kernels;
pub use self::package::{FileMode, FileModes, PackageEdit};
pub use self::rewrite::{Note, Rewrite, Rewritten, Sizes};
pub use self::single::{FileOutput, write};
