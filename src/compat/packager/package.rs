//! Puts images into an offload binary.

use crate::compat::common::write;
use std::path::Path;

use fatbundle_bundler::edit::object as rewrite;
use fatbundle_format::container::attributes::OffloadEntry;
use fatbundle_format::container::{Attributes, Container, Format, offload};
use fatbundle_format::image::bitcode;
use fatbundle_format::{Error, Image, Kind, Region, Result};
use fatbundle_unbundler::io::{input, system};

use super::description::Description;
use crate::compat::dialect::Dialect;
use crate::console;
use crate::process::CONTEXT;

const OFK_NONE: u16 = 0;
const OFK_HIP: u16 = 4;
const OFK_HIP_BEFORE_LLVM_21: u16 = 3;
const IMG_NONE: u16 = 0;

/// How many of the image kinds LLVM's packager tells by a file's extension.
const KINDS_BY_EXTENSION: usize = 6;

/// Writes the described images to `output`.
pub fn run(descriptions: &[Description], output: &Path) -> Result<()> {
    let dialect = Dialect::choose(false)?;
    let mut images = Vec::new();
    for description in descriptions {
        images.extend(read_images(description, dialect)?);
    }

    let container = Container::new(Format::OFFLOAD_BINARY, images);
    let content = rewrite::stand_alone(&CONTEXT, &[container])?;
    write(output, content)
}

/// Returns an image for each file that `description` names.
fn read_images(description: &Description, dialect: Dialect) -> Result<Vec<Image>> {
    let Some(files) = description.get("file") else {
        return Err(Error::refused("an --image has no file="));
    };
    if description.get("triple").is_none() {
        console::warn([format!(
            "{files} has no triple=, so no linker will choose it"
        )]);
    }

    let mut offload_kind = description.offload_kind()?.unwrap_or(OFK_NONE);
    if offload_kind == OFK_HIP && dialect == Dialect::Llvm19 {
        offload_kind = OFK_HIP_BEFORE_LLVM_21;
    }
    let mut strings = offload::in_llvm_order(description.pairs.clone());
    strings.retain(|(key, _)| *key != "file" && *key != "kind");

    let mut images = Vec::new();
    for file in files.split(|&byte| byte == b',') {
        let path = system::path_from_bytes(file);
        let data = input::open(&CONTEXT, &path)?;
        let entry = OffloadEntry {
            image_kind: image_kind(&path, &data)?,
            offload_kind,
            flags: 0,
            strings: strings.clone(),
        };
        images.push(Image::new(entry.target(), data).with(Attributes::Offload(entry)));
    }
    Ok(images)
}

fn image_kind(path: &Path, data: &Region) -> Result<u16> {
    // Under LTO, clang calls its bitcode `.o`.
    if bitcode::is_bitcode(&data.head(4)?) {
        return Ok(offload::image_kind(Kind::LlvmBitcode));
    }

    let extension = path.extension().unwrap_or_default();
    let position = offload::IMAGE_EXTENSIONS[..KINDS_BY_EXTENSION]
        .iter()
        .position(|known| extension == *known);
    Ok(position.map_or(IMG_NONE, |position| position as u16))
}
