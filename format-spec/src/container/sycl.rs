//! Reads the tables through which a DPC++ program registers its images.

use std::collections::HashSet;

use super::attributes::{KernelEntry, Property, PropertySet, Record};
use super::types::refuse_overlaps;
use super::{Attributes, Container, Contents, Format, Image, bundle, offload};
use crate::fields::Fields;
use crate::gpu::{Model, Target};
use crate::host::Object;
use crate::host::memory::Memory;
use crate::{Error, Name, Region, Result, limits, stream};

pub const IMAGE_TABLE: &str = ".tgtimg";
pub const REGISTER: &str = "__sycl_register_lib";
pub const UNREGISTER: &str = "__sycl_unregister_lib";
pub(super) const KIND: u8 = 4;
/// The same in upstream's clang.
const UPSTREAM_KIND: u8 = 8;
pub const COMPRESSED: u8 = 4;
pub(super) const INTEGER: u32 = 1;

impl Format {
    pub const SYCL_REGISTRATION: Self = Self {
        find: Some(find),
        encode: fixed,
        may_be_empty: true,
        ..Self::named("sycl-registration")
    };
    /// Images that only a row of `.tgtimg`, or a loaded section's name, describes.
    pub const IMAGE_TABLE: Self = Self {
        encode: fixed,
        ..Self::named("image-table")
    };
}

pub fn registered_images_are_fixed() -> Error {
    let cause = "these images are registered by tables and code in the same object, so they cannot be changed in place";
    Error::refused(cause)
        .hint("extract them, and make a new registration object with `fatbundle wrap --manifest`")
}

fn fixed(_: &Container) -> Result<Region> {
    Err(registered_images_are_fixed())
}

pub fn record_size(version: u16) -> u64 {
    if version < 3 { 96 } else { 80 }
}

/// Only files that show a sign of registering anything are searched.
fn may_register(object: &Object) -> Result<bool> {
    let holds_images = |section: &crate::host::Section| {
        section.loaded
            && (section.name.starts_with(b"__CLANG_")
                || section.name.starts_with(b"spir64")
                || section.name.starts_with(b".sycl."))
    };
    if object.find_section(IMAGE_TABLE).is_some()
        || object
            .sections
            .iter()
            .any(|section| (object.is_elf() || object.is_linked()) && holds_images(section))
    {
        return Ok(true);
    }
    let is_shared = |index: usize| object.sections[index].loaded;
    if [offload::SECTION, offload::SYCL_SECTION]
        .iter()
        .any(|name| object.sections_named(name).any(is_shared))
        && object
            .symbols()?
            .iter()
            .any(|symbol| symbol.name == REGISTER)
    {
        return Ok(true);
    }
    let is_sycl = |library: &Name| {
        library
            .strip_prefix(b"lib")
            .unwrap_or(library)
            .starts_with(Model::Sycl.name().as_bytes())
    };
    Ok(object.is_linked()
        && object
            .libraries()
            .is_ok_and(|libraries| libraries.iter().any(is_sycl)))
}

/// The address and size in each row of `.tgtimg`. An incremental link pads it with empty ones.
fn table_rows(object: &Object, memory: &Memory) -> Result<Vec<(u64, u64)>> {
    let mut rows = Vec::new();
    for row in object
        .sections_named(IMAGE_TABLE)
        .flat_map(|table| memory.section_rows(table, 16))
    {
        let [address, size] = memory.words(row, "a row of .tgtimg")?;
        rows.extend((address != 0).then_some((address, size)));
    }
    Ok(rows)
}

/// The images as stored, in the order of `.tgtimg`.
pub fn listed_images(object: &Object) -> Result<Vec<Region>> {
    let memory = Memory::new(object)?;
    table_rows(object, &memory)?
        .into_iter()
        .map(|(address, size)| memory.region(address, size, "an image in .tgtimg"))
        .collect()
}

fn find(object: &Object, contents: &mut Contents) -> Result<()> {
    if !may_register(object)? {
        return Ok(());
    }
    let memory = Memory::new(object)?;
    let rows = table_rows(object, &memory)?;
    let image_sections: HashSet<usize> = rows
        .iter()
        .filter_map(|(address, _)| Some(memory.section_at(*address)?.0))
        .collect();
    let (mut described, mut containers) = (HashSet::new(), Vec::new());
    for (index, section) in object.sections.iter().enumerate() {
        let holds_images = section.name.starts_with(b"__CLANG_")
            || section.name.starts_with(b".sycl.")
            || (image_sections.contains(&index) && section.name.starts_with(b"spir"));
        let has_other_use = [
            &b".eh_frame"[..],
            b".rela",
            b".dyn",
            b".gnu",
            b".hip_fat",
            b".nv_fat",
            b".debug",
        ]
        .iter()
        .any(|name| section.name.starts_with(name));
        if section.loaded && !section.executable && !holds_images && !has_other_use {
            for descriptor in descriptors(object, &memory, index)? {
                contents.attempt(|_| {
                    read_descriptor(object, &memory, descriptor, &mut described)
                        .map(|found| containers.push(found))
                });
            }
        }
    }
    let complete = contents.problems.is_empty();
    for (address, size) in rows
        .into_iter()
        .filter(|(address, _)| complete && described.insert(*address))
    {
        let data = memory.region(address, size, "an image in .tgtimg")?;
        let section = memory.section_at(address).map_or(0, |(section, _)| section);
        let name = &object.sections[section].name;
        let target = Name::from(name.strip_prefix(bundle::MAGIC).unwrap_or(b"unknown"));
        if Target::new(target.clone()).model == Model::Sycl {
            contents.problems.push(data.damaged(
                0,
                "no registration record of a known version describes this SYCL image",
            ));
        }
        containers.push(
            Container::new(Format::IMAGE_TABLE, vec![Image::new(target, data.clone())])
                .stored_in(data)
                .placed(object, section),
        );
    }
    // One image that is registered twice is no overlap.
    let mut seen = HashSet::new();
    let stored = containers
        .iter()
        .flat_map(|container| &container.images)
        .map(Image::as_stored);
    let total = stored
        .clone()
        .fold(0_u64, |total, region| total.saturating_add(region.len()));
    memory.spend(total)?;
    refuse_overlaps(stored.filter(|region| seen.insert((region.start(), region.len()))))?;
    contents.containers.extend(containers);
    Ok(())
}

/// All their symbols are local, so descriptors are found by their shape.
fn descriptors(object: &Object, memory: &Memory, section: usize) -> Result<Vec<u64>> {
    let (mut found, mut address) = (Vec::new(), memory.address_of(section));
    let misalignment = address.wrapping_neg() % 8;
    address = address.wrapping_add(misalignment);
    object
        .section_data(section)
        .skip(misalignment)
        .for_each_chunk(|chunk| {
            for word in chunk.chunks_exact(8) {
                if word.u32_at(4) == 0 && word.u16_at(0) == 1 && word.u16_at(2) > 0 {
                    let first_record = memory
                        .words(address, "a descriptor")
                        .and_then(|[_, images, _, _]| memory.words(images, "a record"));
                    let is_record = |[word, target]: [u64; 2]| {
                        matches!(
                            word.to_le_bytes(),
                            [1..=3, 0, KIND | UPSTREAM_KIND, 0..=7, 0, 0, 0, 0]
                        ) && target != 0
                    };
                    found.extend(first_record.is_ok_and(is_record).then_some(address));
                }
                address = address.wrapping_add(8);
            }
            Ok(())
        })?;
    Ok(found)
}

fn read_descriptor(
    object: &Object,
    memory: &Memory,
    descriptor: u64,
    described: &mut HashSet<u64>,
) -> Result<Container> {
    let [head, mut address] = memory.words(descriptor, "a descriptor")?;
    let (mut images, mut section) = (Vec::new(), None);
    let mut options = super::Options::default();
    for _ in 0..head >> 16 {
        let [word] = memory.words(address, "an image record")?;
        options.has_upstream_records |= word.to_le_bytes()[2] == UPSTREAM_KIND;
        let (image, begin) = read_record(memory, address)?;
        address = address.wrapping_add(record_size(
            image.record().map_or(0, |record| record.version),
        ));
        section = section.or(memory.section_at(begin));
        described.insert(begin);
        limits::check(
            "the number of images",
            described.len() as u64,
            limits::ENTRIES,
        )?;
        images.push(image);
    }
    let origin = section.map(|(section, offset)| (section, offset..offset));
    let section = section.map(|(section, _)| object.sections[section].name.clone());
    Ok(Container {
        section,
        origin,
        loaded: true,
        options,
        ..Container::new(Format::SYCL_REGISTRATION, images)
    })
}

/// Also gives the image's address.
fn read_record(memory: &Memory, address: u64) -> Result<(Image, u64)> {
    let [head, target, compile_options, link_options] = memory.words(address, "an image record")?;
    let [version @ 1..=3, 0, KIND | UPSTREAM_KIND, format, ..] = head.to_le_bytes() else {
        return Err(memory.damaged(address, "an image record has an unknown version or kind"));
    };
    let version = u16::from(version);
    let tail = address.wrapping_add(record_size(version) - 48);
    let [begin, end, entries, entries_end, sets, sets_end] =
        memory.words(tail, "an image record")?;
    let [manifest, manifest_end] = if version < 3 {
        memory.words(address.wrapping_add(32), "an image record")?
    } else {
        [0, 0]
    };
    let wide_entries = has_wide_entries(memory, entries, entries_end)?;
    let record = Record {
        version,
        format,
        compile_options: memory.string(compile_options, "the compile options")?,
        link_options: memory.string(link_options, "the link options")?,
        manifest: memory.bytes(
            manifest,
            manifest_end.wrapping_sub(manifest),
            "the manifest",
        )?,
        wide_entries,
        entries: read_entries(memory, entries, entries_end, wide_entries)?,
        property_sets: memory
            .rows(sets, sets_end, 24, "the table of property sets")?
            .map(|row| read_set(memory, row))
            .collect::<Result<_>>()?,
    };
    let stored = if begin == end {
        Region::default()
    } else {
        memory.region(begin, end.wrapping_sub(begin), "the image")?
    };
    let target = Target::of(Model::Sycl, &memory.string(target, "the target's name")?).id;
    let image = match format {
        COMPRESSED => Image {
            stored: Some(stored.clone()),
            ..Image::new(target, stream::zstd_frame(stored)?)
        },
        _ => Image::new(target, stored),
    };
    Ok((image.with(Attributes::Sycl(record.into())), begin))
}

/// LLVM's entry has its version where Intel's has a name, and a name where Intel's has flags.
fn has_wide_entries(memory: &Memory, begin: u64, end: u64) -> Result<bool> {
    if begin == end || !end.wrapping_sub(begin).is_multiple_of(56) {
        return Ok(false);
    }
    let [_, version, _, name] = memory.words(begin, "an entry")?;
    Ok(version & 0xff00_ffff == 1 && name != 0 && memory.section_at(name).is_some())
}

fn read_entries(memory: &Memory, begin: u64, end: u64, wide: bool) -> Result<Vec<KernelEntry>> {
    let read = |row| {
        let (name, size, flags) = if wide {
            memory
                .words(row, "an entry")
                .map(|[_, head, _, name, size]| (name, size, head >> 32))?
        } else {
            memory
                .words(row, "an entry")
                .map(|[_, name, size, flags]| (name, size, flags))?
        };
        Ok(KernelEntry {
            name: memory.string(name, "an entry's name")?,
            size,
            flags: flags as u32,
        })
    };
    memory
        .rows(
            begin,
            end,
            if wide { 56 } else { 32 },
            "the table of entries",
        )?
        .map(read)
        .collect()
}

fn read_set(memory: &Memory, row: u64) -> Result<PropertySet> {
    let [name, begin, end] = memory.words(row, "a property set")?;
    let read = |row| {
        let [name, value, kind, size] = memory.words(row, "a property")?;
        let (name, kind) = (memory.string(name, "a property's name")?, kind as u32);
        Ok(match value {
            _ if kind == INTEGER || value == 0 => Property {
                name,
                kind,
                integer: size,
                bytes: Vec::new(),
            },
            _ => Property {
                name,
                kind,
                integer: 0,
                bytes: memory.bytes(value, size, "a property's value")?,
            },
        })
    };
    let properties = memory
        .rows(begin, end, 32, "a table of properties")?
        .map(read)
        .collect::<Result<_>>()?;
    Ok(PropertySet {
        name: memory.string(name, "a property set's name")?,
        properties,
    })
}
