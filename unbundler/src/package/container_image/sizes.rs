//! Where the bytes of a container image lie: in which layers, hidden or not, and which twice.

use std::path::PathBuf;

/// The bytes of one container image.
#[derive(Clone, Default)]
pub struct ContainerImageSizes {
    /// The folder under which its files are listed. This is empty for the only image of a package.
    pub folder: PathBuf,
    /// Its layers, the lowest first. Those that were not read are left out.
    pub layers: Vec<LayerSizes>,
    /// The shared libraries that it stores more than once, the most wasteful first.
    pub repeated: Vec<RepeatedLibrary>,
}

/// The bytes of one layer.
#[derive(Clone)]
pub struct LayerSizes {
    /// Its position in the image, from 1.
    pub number: usize,
    /// Its digest or, where none is stated, the name of its file.
    pub title: String,
    /// The step of the build that made it, where the history says so.
    pub created_by: Option<String>,
    /// Its bytes as it is saved.
    pub stored: u64,
    /// The bytes of its files.
    pub files: u64,
    /// The bytes of those files that later layers replace or delete.
    pub hidden: u64,
}

/// Shared libraries of one name, such as `libcublas.so`. Their versions may differ.
#[derive(Clone)]
pub struct RepeatedLibrary {
    /// That name.
    pub name: String,
    /// The files, of which no two are hard links.
    pub copies: Vec<LibraryCopy>,
}

/// One of several shared libraries of one name.
#[derive(Clone)]
pub struct LibraryCopy {
    /// Its name in its layer.
    pub path: PathBuf,
    /// The position of its layer, from 1.
    pub layer: usize,
    /// Its bytes.
    pub size: u64,
    /// Whether a later layer replaces or deletes it.
    pub is_hidden: bool,
}

impl RepeatedLibrary {
    /// Returns the bytes of all copies but the largest.
    pub fn further_bytes(&self) -> u64 {
        let sizes = self.copies.iter().map(|copy| copy.size);
        sizes.clone().sum::<u64>() - sizes.max().unwrap_or(0)
    }
}
