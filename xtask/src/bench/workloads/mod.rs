//! The inputs of the benchmark.

mod code;
mod entries;
mod folder;
mod shipped;

use anyhow::Result;

pub use self::code::{MEMBER_TARGET, target};
pub use self::folder::Folder;

/// The files that a row's commands work on.
#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    /// An object and `count` images of `size` bytes, apart and bundled.
    Images { count: usize, size: usize },
    /// This many fat objects, and their archive.
    Library(usize),
    /// An archive of this many objects from `nvcc -rdc`, and a compiler that repeats the real one's
    /// device link.
    Relocatable(usize),
    /// An archive of this many empty members, and lists of them.
    EmptyMembers(usize),
    /// A bundle of this many empty images.
    EmptyImages(usize),
    /// A compressed bundle whose table lists this many images from last to first.
    ReversedImages(usize),
    /// The libraries that `cargo xtask toolchains` has installed.
    Installed,
    /// NVIDIA's cuSOLVER library, and what `cuobjdump` says of it.
    Cusolver,
    /// NVIDIA's cuRAND library, and its images as `cuobjdump` extracts them.
    Curand,
    /// A library of dpnp for Windows, and its images as Intel's tool extracts them.
    DpnpForWindows,
    /// FlashInfer's store of 16,000 cubins.
    Store,
    /// A virtual environment with PyTorch and its NVIDIA libraries.
    Pytorch,
    /// An OCI layout whose gzip `layers` each have so many `copies` of cuRAND's files.
    ContainerImage { layers: usize, copies: usize },
    /// A wheel with so many `copies` of the files of a `package` in the corpus.
    Wheel {
        package: &'static str,
        copies: usize,
    },
}

impl Workload {
    /// Writes the files into a new folder.
    pub fn write(self) -> Result<Folder> {
        let folder = Folder::new()?;
        match self {
            Self::Images { count, size } => code::images(&folder, count, size)?,
            Self::Library(count) => code::library(&folder, count)?,
            Self::Relocatable(count) => code::relocatable(&folder, count)?,
            Self::EmptyMembers(count) => entries::empty_members(&folder, count)?,
            Self::EmptyImages(count) => entries::empty_images(&folder, count)?,
            Self::ReversedImages(count) => entries::reversed_images(&folder, count)?,
            Self::Installed => {}
            Self::Cusolver => shipped::cusolver(&folder)?,
            Self::Curand => shipped::curand(&folder)?,
            Self::DpnpForWindows => shipped::dpnp_for_windows(&folder)?,
            Self::Store => shipped::store(&folder)?,
            Self::Pytorch => shipped::pytorch(&folder)?,
            Self::ContainerImage { layers, copies } => {
                shipped::container_image(&folder, layers, copies)?
            }
            Self::Wheel { package, copies } => shipped::wheel(&folder, package, copies)?,
        }
        Ok(folder)
    }
}
