//! What a caller asks to be packed, and what it is told.

use std::path::PathBuf;

use fatbundle_format::container::{Compression, Container, Format};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::{Context, Finding};

use crate::edit::Permissions;

/// The container that images are packed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackFormat {
    /// A clang bundle. In an object, that is a section for each target.
    Clang,
    /// LLVM's offload binary, which its new driver reads.
    OffloadBinary,
    /// `.micobj`, or the image record of a Xeon Phi program.
    Mic,
    /// `.gfxobj`.
    Gfx,
    /// NVIDIA's fatbin, for targets such as `sm_90` and `compute_90`.
    CudaFatbin,
}

/// What to pack.
#[derive(Clone, Debug, Default)]
pub struct Pack {
    /// The object, archive or container to add to. Without one, a stand-alone container is written.
    pub host: Option<PathBuf>,
    /// The member of an archive. `NAME#2` is the second of that name.
    pub member: Option<Name>,
    /// The target id and the file of each image.
    pub(super) images: Vec<(Name, PathBuf)>,
    /// The container. By default the targets `mic`, `gfx` and `sm_90` or the like get their own
    /// formats, and all others clang's.
    pub format: Option<PackFormat>,
    /// Whether to compress the bundle.
    pub compress: bool,
    /// The version of the compressed bundle. By default it is 2, or 3 beyond 4 GiB.
    pub compress_version: Option<u16>,
    /// What the change may cost.
    pub permissions: Permissions,
    /// What the work runs in.
    pub context: Context,
}

/// What packing has to say.
#[derive(Clone, Debug, Default)]
pub struct PackReport {
    /// What the user should know about the output.
    pub warnings: Vec<Finding>,
}

impl Pack {
    /// Adds the image in `file`. One that the host has for the same target id is replaced.
    pub fn add_image(&mut self, target: impl Into<Name>, file: impl Into<PathBuf>) -> &mut Self {
        self.images.push((target.into(), file.into()));
        self
    }

    /// Returns how `container` is to be compressed, once it has grown by `added` bytes.
    ///
    /// Fails where compression is asked for, and the container's readers know none.
    pub(super) fn compression(
        &self,
        container: &Container,
        added: u64,
    ) -> Result<Option<Compression>> {
        if !self.compress && self.compress_version.is_none() {
            return Ok(None);
        }
        if is_bundle(container.format) {
            let size: u64 = container.images.iter().map(|image| image.data.len()).sum();
            return Ok(Some(Compression::new(self.compress_version, size + added)));
        }

        let reason = why_uncompressed(container.format);
        let cause = format!("a compressed image would not be accepted here: {reason}");
        let hint = "leave out --compress, or write a stand-alone clang bundle";
        Err(Error::refused(cause).hint(hint))
    }
}

/// Returns whether `format` is a clang bundle that lies in one piece.
pub(super) fn is_bundle(format: Format) -> bool {
    format == Format::BUNDLE || format == Format::TEXT_BUNDLE
}

fn why_uncompressed(format: Format) -> &'static str {
    if format == Format::BUNDLE_SECTION {
        "compiler drivers take an object's bundle sections as they are"
    } else if format == Format::OFFLOAD_BINARY {
        "LLVM's linker wrapper does not decompress offload binaries"
    } else if format == Format::CUDA_FATBIN {
        "an entry is compressed as its neighbours in the fatbin are"
    } else {
        "Intel's MIC and GFX tools know no compression"
    }
}
