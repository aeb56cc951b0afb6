//! Makes a linked PE file import one more DLL. The import table moves to a new section; no address changes.

use object::pe::{self, ImageImportDescriptor as Import, ImageSectionHeader};
use object::{LittleEndian as LE, bytes_of, bytes_of_slice};

use super::coff::{Header, Image, SECTION_HEADER_SIZE};
use super::coff_tables::{at_relative, descriptors};
use super::{Layout, Object};
use crate::fields::{Put, padded, record, records_mut};
use crate::plan::{self, Plan};
use crate::{Error, Name, Region, Result};

/// The size of the descriptors `others`, one more and the terminator.
fn directory_size(others: &[Import]) -> u32 {
    ((others.len() + 2) * size_of::<Import>()) as u32
}

/// The descriptors `others`, one more for `library`, and all that it points to. Also gives the address of its slots.
pub(super) fn import_table(address: u32, others: &[Import], library: &Name, functions: &[&str]) -> (Vec<u8>, u32) {
    let lookup = address + directory_size(others).next_multiple_of(8);
    let thunks_size = 8 * (functions.len() as u32 + 1);
    let (slots, names_at) = (lookup + thunks_size, lookup + 2 * thunks_size);
    let (mut names, mut thunks) = (Vec::new(), Vec::new());
    for function in functions {
        thunks.u64(u64::from(names_at) + names.align(2));
        names.u16(0).c_string(function.as_bytes());
    }
    thunks.u64(0);
    let name = (names_at + names.c_string(library) as u32).into();
    let new = Import { original_first_thunk: lookup.into(), name, first_thunk: slots.into(), ..padded(&[]) };
    let mut table = [bytes_of_slice(others), bytes_of(&new)].concat();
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
    let unusual = || object.data.unsupported(image.offset, "this PE file's layout is too unusual to be changed safely");
    let mut directories: [_; pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES] =
        *image.directories.first_chunk().ok_or_else(unusual)?;
    let nt_offset = image.offset - std::mem::offset_of!(pe::ImageNtHeaders64, optional_header) as u64;
    let mut nt: pe::ImageNtHeaders64 = record(&object.data, nt_offset, "the PE header")?;
    let (file, optional) = (&mut nt.file_header, &mut nt.optional_header);
    let [file_alignment, page, headers_size, image_size] =
        [optional.file_alignment, optional.section_alignment, optional.size_of_headers, optional.size_of_image]
            .map(|field| u64::from(field.get(LE)));
    let table_end = header.section_table + header.sections.len() as u64 * SECTION_HEADER_SIZE;
    let sound = [file_alignment, page].iter().all(|value| (512..=1 << 21).contains(value))
        && (table_end..=object.data.len()).contains(&headers_size);
    if !sound || image_size.max(object.data.len()) > i32::MAX as u64 {
        return Err(unusual());
    }
    let is_bound = image.directory(pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT).is_some();
    let slack = object.data.take(headers_size).skip(table_end);
    if !is_bound && slack.skip_zeros(0)? < slack.len().min(SECTION_HEADER_SIZE) {
        let cause = "unknown data follows the section table, where a new section's header must go";
        return Err(slack.unsupported(0, cause));
    }
    // Where the headers are full they grow, and everything behind them moves in the file.
    let growth = if slack.len() < SECTION_HEADER_SIZE { file_alignment } else { 0 };
    if header.sections.iter().any(|section| u64::from(section.virtual_address.get(LE)) < headers_size + growth) {
        return Err(object.data.unsupported(table_end, "there is no room for another section's header"));
    }
    let raw_end = |section: &ImageSectionHeader| {
        u64::from(section.pointer_to_raw_data.get(LE)) + u64::from(section.size_of_raw_data.get(LE))
    };
    let sections_end = header.sections.iter().map(raw_end).fold(headers_size, u64::max);
    let address = image_size.next_multiple_of(page);
    let others = descriptors(object, image, pe::IMAGE_DIRECTORY_ENTRY_IMPORT)?;
    let (table, _) = import_table(address as u32, &others, library, &[function]);
    let offset = (sections_end + growth).next_multiple_of(file_alignment);
    let raw_size = (table.len() as u64).next_multiple_of(file_alignment);
    let moved = |pointer: u32| match u64::from(pointer) {
        0 => 0,
        inside if inside < sections_end => (inside + growth) as u32,
        behind => (behind - sections_end + offset + raw_size) as u32,
    };

    file.number_of_sections.set(LE, header.sections.len() as u16 + 1);
    file.pointer_to_symbol_table.set(LE, moved(file.pointer_to_symbol_table.get(LE)));
    optional.size_of_image.set(LE, (address + table.len() as u64).next_multiple_of(page) as u32);
    optional.size_of_headers.set(LE, (headers_size + growth) as u32);
    optional.check_sum.set(LE, 0);
    directories[pe::IMAGE_DIRECTORY_ENTRY_IMPORT] =
        pe::ImageDataDirectory { virtual_address: (address as u32).into(), size: directory_size(&others).into() };
    directories[pe::IMAGE_DIRECTORY_ENTRY_SECURITY] = padded(&[]);
    directories[pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT] = padded(&[]);
    let mut sections = header.sections.clone();
    for section in &mut sections {
        section.pointer_to_raw_data.set(LE, moved(section.pointer_to_raw_data.get(LE)));
    }
    sections.push(ImageSectionHeader {
        name: *b".imports",
        virtual_size: (table.len() as u32).into(),
        virtual_address: (address as u32).into(),
        size_of_raw_data: (raw_size as u32).into(),
        pointer_to_raw_data: (offset as u32).into(),
        characteristics: (pe::IMAGE_SCN_CNT_INITIALIZED_DATA | pe::IMAGE_SCN_MEM_READ | pe::IMAGE_SCN_MEM_WRITE).into(),
        ..Default::default()
    });

    let head = [bytes_of(&nt), bytes_of_slice(&directories)].concat();
    let data = with_debug_pointers_moved(object, image, moved)?;
    let signature =
        image.directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY).map(|(start, size)| (u64::from(start), u64::from(size)));
    let end = signature.filter(|(start, size)| start + size >= data.len()).map_or(data.len(), |(start, _)| start);
    let mut plan = Plan::default();
    plan.copy(&plan::patch(&object.data.take(header.section_table), nt_offset, &head));
    plan.bytes(bytes_of_slice(&sections));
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
    let locate = |(address, size)| Some(at_relative(object, image, address).ok()?.take(u64::from(size)));
    let table = image.directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG).and_then(locate);
    let Some(table) = table else { return Ok(object.data.clone()) };
    let mut bytes = table.read_all()?;
    for record in records_mut::<pe::ImageDebugDirectory>(&mut bytes) {
        record.pointer_to_raw_data.set(LE, moved(record.pointer_to_raw_data.get(LE)));
    }
    Ok(plan::patch(&object.data, table.start() - object.data.start(), &bytes))
}
