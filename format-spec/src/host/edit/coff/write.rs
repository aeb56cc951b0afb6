//! Lays out an edited COFF object.

use object::{bytes_of, pe};

use super::sections::SectionParts;
use super::symbols::record_size;
use crate::fields::{Put, zeroed};
use crate::host::coff::{Header, SECTION_HEADER_SIZE};
use crate::host::edit::changes::too_large;
use crate::plan::{self, Plan};
use crate::{Region, Result};

const BIGOBJ_VERSION: u16 = 2;

/// The numbers in a file header that an edit changes.
struct Tables {
    section_count: usize,
    symbol_table: u32,
    symbol_count: u32,
}

/// Returns the object: its header, the section table, the sections, the symbols and the strings.
///
/// The first four bytes of `strings` only hold the place of its size.
pub(super) fn lay_out(
    old: &Header,
    is_big: bool,
    sections: Vec<SectionParts>,
    symbols: &[u8],
    strings: &[u8],
) -> Result<Region> {
    let header_size = if is_big {
        size_of::<pe::AnonObjectHeaderBigobj>()
    } else {
        size_of::<pe::ImageFileHeader>()
    };
    let body_start = header_size as u64 + sections.len() as u64 * SECTION_HEADER_SIZE;

    let mut body = Plan::default();
    let mut section_table = Vec::new();
    for section in &sections {
        let mut header = section.header;
        header.pointer_to_raw_data = put(&mut body, body_start, &section.data).into();
        header.pointer_to_relocations = put(&mut body, body_start, &section.relocations).into();
        header.pointer_to_linenumbers = put(&mut body, body_start, &section.line_numbers).into();
        section_table.raw(bytes_of(&header));
    }

    let symbol_table = body_start + body.offset();
    body.bytes(symbols);
    body.bytes(&(strings.len() as u32).to_le_bytes());
    body.bytes(&strings[4..]);
    if body_start + body.offset() > u32::MAX.into() {
        return Err(too_large("COFF"));
    }

    let tables = Tables {
        section_count: sections.len(),
        symbol_table: symbol_table as u32,
        symbol_count: (symbols.len() / record_size(is_big)) as u32,
    };
    let mut head = if is_big {
        bigobj_header(old, &tables)
    } else {
        file_header(old, &tables)
    };
    head.raw(&section_table);
    Ok(plan::join([&head.into(), &body.finish()]))
}

/// Appends `part`, and returns its offset in the file. An empty part gets a null pointer.
fn put(body: &mut Plan, body_start: u64, part: &Region) -> u32 {
    if part.is_empty() {
        return 0;
    }
    let offset = body_start + body.offset();
    body.copy(part);
    offset as u32
}

fn file_header(old: &Header, tables: &Tables) -> Vec<u8> {
    let header = pe::ImageFileHeader {
        machine: old.machine.into(),
        number_of_sections: (tables.section_count as u16).into(),
        time_date_stamp: old.timestamp.into(),
        pointer_to_symbol_table: tables.symbol_table.into(),
        number_of_symbols: tables.symbol_count.into(),
        size_of_optional_header: 0.into(),
        characteristics: pe::FileFlags(old.characteristics).into(),
    };
    bytes_of(&header).to_vec()
}

fn bigobj_header(old: &Header, tables: &Tables) -> Vec<u8> {
    let header = pe::AnonObjectHeaderBigobj {
        sig2: pe::IMPORT_OBJECT_HDR_SIG2.into(),
        version: BIGOBJ_VERSION.into(),
        machine: old.machine.into(),
        time_date_stamp: old.timestamp.into(),
        class_id: pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID,
        number_of_sections: (tables.section_count as u32).into(),
        pointer_to_symbol_table: tables.symbol_table.into(),
        number_of_symbols: tables.symbol_count.into(),
        ..zeroed()
    };
    bytes_of(&header).to_vec()
}
