//! The search for containers in one file or archive member.

use std::collections::BTreeSet;

use super::image::refuse_overlaps;
use super::registry::{FORMATS, decode_each, signature};
use super::types::offsets_in;
use super::{Container, Contents, Format, bare, offload, whole};
use crate::bytes::HEAD_SIZE;
use crate::gpu::Model;
use crate::host::Object;
use crate::{Region, Result, image, limits};

/// Returns what `data`, which starts with `head`, holds. This reads headers and tables, and no image.
pub fn scan(data: &Region, head: &[u8]) -> Contents {
    let mut contents = Contents::default();
    let result = fill(&mut contents, data, head);
    contents.note(result);
    contents
}

fn fill(contents: &mut Contents, data: &Region, head: &[u8]) -> Result<()> {
    if signature(head).is_some() {
        return decode_each(data, |container| contents.containers.push(container));
    }
    // An ELF file for a device is an image, and no host.
    if image::device_kind(head).is_none()
        && let Some(object) = Object::parse_with_head(data, head)?
    {
        let result = search_host(&object, contents);
        contents.containers.sort_by_key(place);
        contents.object = Some(object);
        return result;
    }
    contents.containers.extend(bare::container_for(data)?);
    Ok(())
}

/// Returns the section and the offset at which a container starts.
fn place(container: &Container) -> Option<(usize, u64)> {
    let (section, offsets) = container.origin.as_ref()?;
    Some((*section, offsets.start))
}

fn search_host(object: &Object, contents: &mut Contents) -> Result<()> {
    for format in FORMATS {
        read_own_sections(format, object, contents)?;
        if let Some(find) = format.find {
            let result = find(object, contents);
            contents.note(result);
        }
    }

    let mut entries = 0;
    let mut sections = BTreeSet::new();
    for container in &contents.containers {
        entries += container.entry_count();
        if let Some((section, _)) = container.origin {
            sections.insert(section);
        }
    }
    limits::check("the number of images", entries, limits::ENTRIES)?;
    refuse_overlapping_sections(object, &sections)
}

fn refuse_overlapping_sections(object: &Object, sections: &BTreeSet<usize>) -> Result<()> {
    let data: Vec<Region> = sections
        .iter()
        .map(|&index| object.section_data(index))
        .collect();
    refuse_overlaps(data.iter())
}

/// Reads the sections that hold nothing but containers, and that `format` names.
fn read_own_sections(format: &Format, object: &Object, contents: &mut Contents) -> Result<()> {
    let mut sections = BTreeSet::new();
    for name in format.sections {
        sections.extend(object.sections_named(name));
    }
    refuse_overlapping_sections(object, &sections)?;

    for index in sections {
        for data in around_registered_images(&object.section_data(index), &contents.containers) {
            let result = read_section_part(object, index, data, contents);
            contents.note(result);
        }
    }
    Ok(())
}

fn read_section_part(
    object: &Object,
    index: usize,
    data: Region,
    contents: &mut Contents,
) -> Result<()> {
    let is_for_sycl = object.sections[index].name == offload::SYCL_SECTION;
    if is_for_sycl && signature(&data.head(HEAD_SIZE)?).is_none() {
        let container = whole::container(Format::UNDECODED, Model::Sycl.name(), data);
        contents.add_placed(container, object, index);
        return Ok(());
    }
    decode_each(&data, |container| {
        contents.add_placed(container, object, index)
    })
}

/// Returns the parts of a section that no registered image takes.
///
/// Upstream's SYCL puts bare images into a section that otherwise holds containers.
fn around_registered_images(section: &Region, found: &[Container]) -> Vec<Region> {
    // Registrations are searched first, so they lead the list.
    let registrations = found
        .iter()
        .take_while(|container| container.format == Format::SYCL_REGISTRATION);
    let mut taken = Vec::new();
    for image in registrations.flat_map(|container| &container.images) {
        let stored = image.as_stored();
        if stored.same_source(section) && (section.start()..section.end()).contains(&stored.start())
        {
            taken.push(offsets_in(section, stored));
        }
    }
    taken.sort_unstable_by_key(|offsets| (offsets.start, offsets.end));

    let mut parts = Vec::new();
    let mut start = 0;
    for offsets in taken {
        parts.push(section.take(offsets.start).skip(start));
        start = offsets.end;
    }
    parts.push(section.skip(start));
    parts.retain(|part| !part.is_empty());
    parts
}
