//! Container images, saved as OCI layouts, by `docker save` or by `skopeo copy dir:`.
//!
//! The [`Catalog`] says which images were saved, and which files are their layers. As a package, an
//! image has the files that are left when all layers lie on one another.

mod catalog;
pub mod documents;
mod folder;
mod layer;
mod list;
mod measure;
pub mod overlay;
pub mod sizes;

pub use self::catalog::{Catalog, ContainerImage, ListedIn};
pub(super) use self::folder::{list_in_package, list_on_disk};
pub use self::layer::{Layer, LayerDigests};
pub use self::list::is_saved_in;
pub(super) use self::list::list;
