//! All container formats, and the search for them in a file.

use serde::{Deserialize, Deserializer};

use super::{Container, Contents, Format, Image, Signature, lto, offload, whole};
use crate::gpu::{Arch, Model};
use crate::host::Object;
use crate::image::{self, Kind};
use crate::{ErrorKind, Name, Region, Result, limits};

/// Hosts are searched in this order.
pub(super) const FORMATS: &[Format] = &[
    Format::SYCL_REGISTRATION,
    Format::IMAGE_TABLE,
    Format::BUNDLE_SECTION,
    Format::BUNDLE,
    Format::COMPRESSED_BUNDLE,
    Format::TEXT_BUNDLE,
    Format::OFFLOAD_BINARY,
    Format::CUDA_FATBIN,
    Format::GFX_OBJECT,
    Format::GFX_BINARY,
    Format::UNDECODED,
    Format::GCC_PTX,
    Format::ADAPTIVE_CPP,
    Format::SYCLBIN,
    Format::EARLY,
    Format::MIC_OBJECT,
    Format::MIC_IMAGE,
    Format::MIC_COMPANION,
    Format::IN_GCC_LTO,
    Format::BARE,
];

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        let found = FORMATS.iter().find(|format| format.id == id).copied();
        found.ok_or_else(|| serde::de::Error::custom(format!("`{id}` is no container format")))
    }
}

/// That of the container that starts with `head`.
pub fn signature(head: &[u8]) -> Option<Signature> {
    FORMATS
        .iter()
        .filter_map(|format| format.signature)
        .find(|signature| (signature.matches)(head))
}

/// Reads headers and tables, and no image. `head` is the start of `data`.
pub fn scan(data: &Region, head: &[u8]) -> Contents {
    let mut contents = Contents::default();
    contents.attempt(|contents| {
        if signature(head).is_some() {
            return decode_each(data, |container| contents.containers.push(container));
        }
        let object = if image::device_kind(head).is_some() {
            None
        } else {
            Object::parse_with_head(data, head)?
        };
        match &object {
            Some(object) => contents.attempt(|contents| find_all(object, contents)),
            None => contents.containers.extend(bare_image(data)?),
        }
        let place = |container: &Container| {
            container
                .origin
                .as_ref()
                .map(|(section, range)| (*section, range.start))
        };
        contents.containers.sort_by_key(place);
        contents.object = object;
        Ok(())
    });
    contents
}

fn find_all(object: &Object, contents: &mut Contents) -> Result<()> {
    for format in FORMATS {
        find(format, object, contents)?;
    }
    let images = contents.containers.iter().map(entry_count).sum();
    limits::check("the number of images", images, limits::ENTRIES)?;
    let sections = contents
        .containers
        .iter()
        .filter_map(|container| Some(container.origin.as_ref()?.0));
    refuse_overlapping_sections(object, sections)
}

/// A container without images costs as much as one with one.
fn entry_count(container: &Container) -> u64 {
    container.images.len().max(1) as u64
}

fn refuse_overlapping_sections(
    object: &Object,
    sections: impl Iterator<Item = usize>,
) -> Result<()> {
    let distinct: std::collections::BTreeSet<usize> = sections.collect();
    let data: Vec<Region> = distinct
        .into_iter()
        .map(|index| object.section_data(index))
        .collect();
    super::types::refuse_overlaps(data.iter())
}

fn find(format: &Format, object: &Object, contents: &mut Contents) -> Result<()> {
    let is_own = |stored: &Name| {
        format
            .sections
            .iter()
            .any(|name| object.name_is(stored, name))
    };
    refuse_overlapping_sections(object, object.sections_where(is_own))?;
    for index in object.sections_where(is_own) {
        for data in around_registered_images(object.section_data(index), &contents.containers) {
            contents.attempt(|contents| {
                if object.sections[index].name == offload::SYCL_SECTION
                    && signature(&data.head(64)?).is_none()
                {
                    contents.containers.push(
                        whole::whole(Format::UNDECODED, Model::Sycl.name(), data)
                            .placed(object, index),
                    );
                    return Ok(());
                }
                decode_each(&data, |found| {
                    contents.containers.push(found.placed(object, index))
                })
            });
        }
    }
    format
        .find
        .into_iter()
        .for_each(|find| contents.attempt(|contents| find(object, contents)));
    Ok(())
}

/// Upstream's SYCL puts bare images into a section that otherwise holds containers.
fn around_registered_images(section: Region, found: &[Container]) -> Vec<Region> {
    let registered = found
        .iter()
        .take_while(|container| container.format == Format::SYCL_REGISTRATION);
    let images = registered
        .flat_map(|container| &container.images)
        .map(Image::as_stored);
    let is_inside = |image: &&Region| {
        image.same_source(&section) && (section.start()..section.end()).contains(&image.start())
    };
    let mut taken: Vec<_> = images
        .filter(is_inside)
        .map(|image| (image.start(), image.end()))
        .collect();
    taken.sort_unstable();
    let (starts, ends) = (
        taken.iter().map(|image| image.1),
        taken.iter().map(|image| image.0),
    );
    let gaps = [section.start()]
        .into_iter()
        .chain(starts)
        .zip(ends.chain([section.end()]));
    gaps.filter(|(start, end)| start < end)
        .map(|(start, end)| section.skip(start - section.start()).take(end - start))
        .collect()
}

fn bare_image(data: &Region) -> Result<Option<Container>> {
    let kind = image::kind(data, &data.head(512)?);
    let target: String = match kind {
        Kind::K1om => Object::parse(data).map(|_| Model::Mic.name().into())?,
        Kind::Visa => Model::Gfx.name().into(),
        Kind::Spirv => "spir64".into(),
        Kind::Zebin | Kind::IntelGpuLegacy | Kind::IntelGpuArchive => "spir64_gen".into(),
        Kind::CpuAot => "spir64_x86_64".into(),
        Kind::Cubin | Kind::Ptx => "nvptx64".into(),
        Kind::AmdCodeObject => image::parse(kind, data)?
            .devices
            .pop()
            .unwrap_or("amdgcn".into()),
        Kind::LlvmBitcode => match image::parse(kind, data).map(|details| details.arch) {
            Err(fault) if fault.kind() == ErrorKind::Damaged => return Err(fault),
            Ok(Some(arch))
                if Arch::of(&arch).is_spir()
                    || matches!(Arch::of(&arch), Arch::Amdgcn | Arch::Nvptx) =>
            {
                arch
            }
            _ => return lto::in_bitcode(data),
        },
        _ => return Ok(None),
    };
    Ok(Some(
        Container::new(Format::BARE, vec![Image::new(target, data.clone())])
            .stored_in(data.clone()),
    ))
}

/// Decodes containers that follow one another, with or without zeros between them.
fn decode_each(data: &Region, mut found: impl FnMut(Container)) -> Result<()> {
    let (mut offset, mut entries) = (data.skip_zeros(0)?, 0);
    while offset < data.len() {
        let rest = data.skip(offset);
        let Some(Signature { decode, .. }) = signature(&rest.head(64)?) else {
            return Err(rest.damaged(
                0,
                "a container should start here, but the bytes match no known format",
            ));
        };
        let container = decode(&rest)?;
        entries += container.images.len().max(1) as u64;
        limits::check("the number of images", entries, limits::ENTRIES)
            .map_err(|error| rest.locate(0, error))?;
        offset =
            data.skip_zeros(offset + container.stored.as_ref().map_or(rest.len(), Region::len))?;
        found(container);
    }
    Ok(())
}

pub fn decode_all(data: &Region) -> Result<Vec<Container>> {
    let mut containers = Vec::new();
    decode_each(data, |container| containers.push(container))?;
    Ok(containers)
}
