//! Makes a linked PE file import one more DLL. The import table moves to a new section; no address changes.

use object::{LittleEndian as LE, bytes_of, pe};

use super::coff::{self, Header, IMPORT_DESCRIPTOR_SIZE, Image, SECTION_HEADER_SIZE};
use super::{Layout, Object};
use crate::fields::{Fields, Put};
use crate::plan::{self, Plan};
use crate::{Error, Name, Region, Result};

// Fields of the optional header.
const SECTION_ALIGNMENT: usize = 32;
const FILE_ALIGNMENT: usize = 36;
const IMAGE_SIZE: usize = 56;
const HEADERS_SIZE: usize = 60;
const CHECKSUM: usize = 64;

/// The descriptors `others`, one more for `library`, and all that it points to. Also gives the address of its slots.
pub(super) fn import_table(address: u32, others: &[u8], library: &Name, functions: &[&str]) -> (Vec<u8>, u32) {
    let lookup = address + (others.len() as u32 + 2 * IMPORT_DESCRIPTOR_SIZE as u32).next_multiple_of(8);
    let thunks_size = 8 * (functions.len() as u32 + 1);
    let (slots, names_at) = (lookup + thunks_size, lookup + 2 * thunks_size);
    let (mut names, mut thunks) = (Vec::new(), Vec::new());
    for function in functions {
        thunks.u64(u64::from(names_at) + names.align(2));
        names.u16(0).c_string(function.as_bytes());
    }
    thunks.u64(0);
    let mut table = others.to_vec();
    table.u32(lookup).u64(0).u32(names_at + names.c_string(library) as u32).u32(slots);
    table.resize((lookup - address) as usize, 0);
    table.raw(&thunks).raw(&thunks).raw(&names);
    (table, slots)
}

pub fn is_signed(object: &Object) -> bool {
    matches!(&object.layout, Layout::Coff(Header { image: Some(image), .. }) if image.directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY).is_some())
}

/// A signature, which could no longer match, is removed.
pub fn add_import(object: &Object, library: &Name, function: &str) -> Result<Region> {
    let Layout::Coff(header @ Header { image: Some(image @ Image { wide: true, .. }), .. }) = &object.layout else {
        return Err(Error::unsupported("only a 64-bit PE file can be given another import"));
    };
    let field = |offset| u64::from(image.bytes.u32_at(offset));
    let (file_alignment, page, headers_size) = (field(FILE_ALIGNMENT), field(SECTION_ALIGNMENT), field(HEADERS_SIZE));
    let table_end = header.section_table + header.sections.len() as u64 * SECTION_HEADER_SIZE;
    let sound = [file_alignment, page].iter().all(|value| (512..=1 << 21).contains(value))
        && (table_end..=object.data.len()).contains(&headers_size);
    if !sound
        || image.bytes.len() < image.directory_field(16)
        || field(IMAGE_SIZE) > i32::MAX as u64
        || object.data.len() > i32::MAX as u64
    {
        return Err(object.data.unsupported(image.offset, "this PE file's layout is too unusual to be changed safely"));
    }
    let is_bound = image.directory(pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT).is_some();
    let slack = object.data.take(headers_size).skip(table_end);
    if !is_bound && slack.skip_zeros(0)? < slack.len().min(SECTION_HEADER_SIZE) {
        return Err(
            slack.unsupported(0, "unknown data follows the section table, where a new section's header must go")
        );
    }
    // Where the headers are full they grow, and everything behind them moves in the file.
    let growth = if slack.len() < SECTION_HEADER_SIZE { file_alignment } else { 0 };
    if header.sections.iter().any(|section| u64::from(section.virtual_address.get(LE)) < headers_size + growth) {
        return Err(object.data.unsupported(table_end, "there is no room for another section's header"));
    }
    let raw_end = |section: &pe::ImageSectionHeader| {
        u64::from(section.pointer_to_raw_data.get(LE)) + u64::from(section.size_of_raw_data.get(LE))
    };
    let sections_end = header.sections.iter().map(raw_end).fold(headers_size, u64::max);
    let address = field(IMAGE_SIZE).next_multiple_of(page);
    let descriptors = coff::import_descriptors(object, image)?.read_all()?;
    let (table, _) = import_table(address as u32, &descriptors, library, &[function]);
    let (offset, raw_size) = (
        (sections_end + growth).next_multiple_of(file_alignment),
        (table.len() as u64).next_multiple_of(file_alignment),
    );
    let moved = |pointer: u32| match u64::from(pointer) {
        0 => 0,
        inside if inside < sections_end => (inside + growth) as u32,
        behind => (behind - sections_end + offset + raw_size) as u32,
    };

    let mut head = object.data.read(0, header.section_table, "the PE header")?;
    let (file_header, optional) = (image.offset as usize - 20, image.offset as usize);
    head.set(file_header + 2, &(header.sections.len() as u16 + 1).to_le_bytes());
    let directory = |index| optional + image.directory_field(index);
    for (at, value) in [
        (file_header + 8, moved(head.u32_at(file_header + 8))),
        (optional + IMAGE_SIZE, (address + table.len() as u64).next_multiple_of(page) as u32),
        (optional + HEADERS_SIZE, (headers_size + growth) as u32),
        (optional + CHECKSUM, 0),
        (directory(pe::IMAGE_DIRECTORY_ENTRY_IMPORT), address as u32),
        (directory(pe::IMAGE_DIRECTORY_ENTRY_IMPORT) + 4, descriptors.len() as u32 + 2 * IMPORT_DESCRIPTOR_SIZE as u32),
    ] {
        head.set(at, &value.to_le_bytes());
    }
    head.set(directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY), &[0; 8]);
    head.set(directory(pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT), &[0; 8]);
    for mut section in header.sections.iter().copied() {
        section.pointer_to_raw_data.set(LE, moved(section.pointer_to_raw_data.get(LE)));
        head.raw(bytes_of(&section));
    }
    head.raw(b".imports")
        .u32(table.len() as u32)
        .u32(address as u32)
        .u32(raw_size as u32)
        .u32(offset as u32)
        .raw(&[0; 12])
        .u32(0xc000_0040);

    let data = with_debug_pointers_moved(object, image, moved)?;
    let signature =
        image.directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY).map(|(start, size)| (u64::from(start), u64::from(size)));
    let end = signature.filter(|(start, size)| start + size >= data.len()).map_or(data.len(), |(start, _)| start);
    let mut plan = Plan::default();
    plan.bytes(&head);
    plan.pad_to(headers_size + growth);
    plan.copy(&data.take(sections_end).skip(headers_size));
    plan.pad_to(offset);
    plan.bytes(&table);
    plan.pad_to(offset + raw_size);
    plan.copy(&data.take(end).skip(sections_end));
    Ok(plan.finish())
}

/// Debug records are the one table that holds file offsets.
fn with_debug_pointers_moved(object: &Object, image: &Image, moved: impl Fn(u32) -> u32) -> Result<Region> {
    let directory = image.directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG);
    let table = directory.and_then(|(address, size)| {
        Some(object.at_address(image.base.wrapping_add(address.into()))?.take(size.into()))
    });
    let Some(table) = table else { return Ok(object.data.clone()) };
    let mut bytes = table.read_all()?;
    bytes.chunks_exact_mut(28).for_each(|record| record.set(24, &moved(record.u32_at(24)).to_le_bytes()));
    Ok(plan::patch(&object.data, table.start() - object.data.start(), &bytes))
}
