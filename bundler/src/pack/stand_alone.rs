//! Packs images without a host.

use std::path::Path;

use fatbundle_format::container::{Container, Format, cuda};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::stream::Method;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::{Finding, Inventory};

use super::host;
use super::images::NewImage;
use super::options::{Pack, PackFormat};
use crate::edit::object;
use crate::output::Content;

/// The level at which the entries of a fatbin are compressed.
const ZSTD_LEVEL: i32 = 3;

/// Returns the file that holds `images`, of which there is at least one, and is to be `output`.
pub(super) fn content(
    pack: &Pack,
    images: Vec<NewImage>,
    output: &Path,
    warnings: &mut Vec<Finding>,
) -> Result<Content> {
    if images.len() == 1 && images[0].is_mic_program() {
        return host::add_images(pack, &empty_host(pack, output)?, images, warnings);
    }

    let format = images[0].format;
    let container = match format {
        _ if images.iter().any(needs_host) => {
            let refusal = Error::refused("MIC and GFX objects have no stand-alone container");
            return Err(refusal.hint("give the host object too"));
        }
        _ if images.iter().any(|new| new.format != format) => {
            let refusal = Error::refused("these targets belong in different containers");
            return Err(refusal.hint("pack each sort apart"));
        }
        PackFormat::CudaFatbin => fatbin(pack, images)?,
        PackFormat::OffloadBinary => llvm_container(pack, Format::OFFLOAD_BINARY, images)?,
        _ => llvm_container(pack, Format::BUNDLE, images)?,
    };
    object::stand_alone(&pack.context, &[container])
}

fn needs_host(new: &NewImage) -> bool {
    matches!(new.format, PackFormat::Mic | PackFormat::Gfx)
}

/// Returns an object with nothing in it, for the platform that the name of `output` suggests.
fn empty_host(pack: &Pack, output: &Path) -> Result<Inventory> {
    let platform = match output.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("obj") => Platform::Windows,
        _ => Platform::Linux,
    };
    let file = FileRef::on_disk(output);
    Inventory::of(&pack.context, &file, platform.empty_object()?)
}

fn fatbin(pack: &Pack, images: Vec<NewImage>) -> Result<Container> {
    let method = pack.compress.then_some(Method::Zstd);
    let mut entries = Vec::new();
    for NewImage { image, .. } in images {
        let entry = cuda::entry(&image.target, image.data.clone())?;
        entries.push(cuda::stored_with(&entry, method, ZSTD_LEVEL)?);
    }
    Ok(Container::new(Format::CUDA_FATBIN, entries))
}

fn llvm_container(pack: &Pack, format: Format, images: Vec<NewImage>) -> Result<Container> {
    let images = images.into_iter().map(|new| new.image).collect();
    let mut container = Container::new(format, images);
    container.options.compression = pack.compression(&container, 0)?;
    Ok(container)
}
