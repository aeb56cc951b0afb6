//! Which files of its layers each container image shows.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use fatbundle_format::FilePath;

/// Names one of the container images that an archive or folder holds.
pub struct ContainerImageName {
    /// The archive or folder.
    pub path: FilePath,
    /// Its tag and platform, where there are other images too.
    pub title: Option<String>,
}

/// A file in a layer, under any of its names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::edit) struct LayerFile {
    /// The name of the layer among the saved files.
    pub layer: PathBuf,
    /// Where the file's data starts in the old layer.
    pub offset: u64,
}

/// What one container image shows.
pub(in crate::edit) struct ContainerImageView {
    /// The image.
    pub name: Arc<ContainerImageName>,
    /// Those of the files with notes that no later layer hides.
    pub visible: HashSet<LayerFile>,
}
