//! Writes saved container images again, with some files of their layers changed.
//!
//! The work streams. `entries` unpacks one layer ahead, and each layer is edited by itself and
//! written at once. So its digest depends on nothing but its own bytes. Only a `summary` of it stays.
//!
//! The JSON files wait until the end, as `docker save` writes them last. `last_layer` then sets right
//! what spans layers, and `documents` makes configurations, manifests and indexes fit.

mod attachments;
mod blob;
mod config;
mod documents;
mod edit;
mod entries;
mod folders;
mod last_layer;
mod layer;
mod output;
mod restore;
mod saved;
mod stores;
mod summary;
mod view;

pub use self::config::Provenance;
pub(super) use self::edit::ContainerImageEdit;
pub(super) use self::output::{ArchiveOutput, ContainerImageOutput, FolderOutput};
pub use self::saved::{SavedContainerImage, open_input};
pub use self::view::ContainerImageName;
pub(super) use self::view::LayerFile;
