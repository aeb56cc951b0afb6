//! Applies an [`Edit`] to a COFF object, which becomes a bigobj when its sections outgrow 16 bits.

use std::collections::BTreeMap;

use object::pe::{self, ImageSectionHeader, ImageSymbol, ImageSymbolEx};
use object::read::coff::Symbol;
use object::{LittleEndian as LE, bytes_of, bytes_of_slice};

use super::changes::{ANCHOR_SECTION, Edit, Role, still_referenced, too_large};
use crate::fields::{Put, padded, records, records_mut};
use crate::host::Object;
use crate::host::coff::{self, Header, SECTION_HEADER_SIZE};
use crate::plan::Plan;
use crate::{Name, Region, Result};

const LINE_NUMBER_SIZE: u64 = 6;

#[derive(Default)]
struct SectionParts {
    header: ImageSectionHeader,
    data: Region,
    relocations: Region,
    line_numbers: Region,
}

pub(super) fn apply(object: &Object, header: &Header, edit: Edit) -> Result<Region> {
    let mut strings = if header.strings.is_empty() {
        vec![0; 4]
    } else {
        header.strings.read_all()?
    };
    let mut sections = Vec::new();
    for (index, raw) in (1..)
        .zip(&header.sections)
        .filter(|(index, _)| !edit.remove.contains(index))
    {
        let lines = u64::from(raw.number_of_linenumbers.get(LE)) * LINE_NUMBER_SIZE;
        let line_numbers = object.data.skip(raw.pointer_to_linenumbers.get(LE).into());
        let mut parts = SectionParts {
            header: *raw,
            data: object.section_data(index),
            relocations: coff::relocations(&object.data, raw)?,
            line_numbers: line_numbers.slice(0, lines, "a section's line numbers")?,
        };
        if let Some(replacement) = edit.replace.get(&index) {
            // Addends hide in the code, where they cannot be followed.
            if replacement
                .moves
                .as_ref()
                .is_some_and(|moves| moves.shifts_anything())
            {
                return Err(still_referenced(object, index));
            }
            parts.data = replacement.data.clone();
            parts
                .header
                .size_of_raw_data
                .set(LE, parts.data.len() as u32);
        }
        sections.push(parts);
    }
    refuse_dangling_references(object, &edit, &sections)?;
    for new in &edit.add {
        let characteristics = match new.role {
            Role::Excluded => 0x4000_0800,
            Role::Annotation => 0x0010_0040,
            Role::Offloading => 0x0240_0800,
            Role::Constant => 0x4050_0040,
            Role::Variable => 0xc050_0040,
        };
        let mut header = ImageSectionHeader {
            name: section_name(&new.name, &mut strings),
            ..Default::default()
        };
        header.size_of_raw_data.set(LE, new.data.len() as u32);
        header
            .characteristics
            .set(LE, pe::SectionFlags(characteristics));
        sections.push(SectionParts {
            header,
            data: new.data.clone(),
            ..Default::default()
        });
    }
    let record_size = if header.big {
        pe::IMAGE_SIZEOF_SYMBOL_EX
    } else {
        pe::IMAGE_SIZEOF_SYMBOL
    };
    sections.extend(references(
        &edit.references(header.symbols.len() as usize / record_size),
        header.machine,
    ));
    let big = header.big || sections.len() > pe::IMAGE_SYM_SECTION_MAX.into();
    let symbol_table = if header.big {
        symbol_table::<ImageSymbolEx>
    } else {
        symbol_table::<ImageSymbol>
    };
    let symbols = symbol_table(header, &edit, &edit.renamed(object)?, big, &mut strings)?;
    lay_out(header, big, sections, &symbols, &strings)
}

/// A section of constants that holds the relative address of each of `symbols`.
fn references(symbols: &[u32], machine: pe::Machine) -> Option<SectionParts> {
    let typ = match machine {
        _ if symbols.is_empty() => return None,
        pe::IMAGE_FILE_MACHINE_AMD64 => pe::IMAGE_REL_AMD64_ADDR32NB,
        pe::IMAGE_FILE_MACHINE_ARM64 => pe::IMAGE_REL_ARM64_ADDR32NB,
        _ => return None,
    };
    let count = u16::try_from(symbols.len()).ok()?;
    let relocation = |(row, &symbol): (u32, &u32)| pe::ImageRelocation {
        virtual_address: (4 * row).into(),
        symbol_table_index: symbol.into(),
        typ: typ.into(),
    };
    let relocations = bytes_of_slice(&Vec::from_iter((0..).zip(symbols).map(relocation)))
        .to_vec()
        .into();
    let header = ImageSectionHeader {
        name: coff::short_name(ANCHOR_SECTION),
        size_of_raw_data: (4 * u32::from(count)).into(),
        number_of_relocations: count.into(),
        characteristics: pe::SectionFlags(0x4030_0040).into(),
        ..Default::default()
    };
    Some(SectionParts {
        header,
        data: vec![0; 4 * symbols.len()].into(),
        relocations,
        ..Default::default()
    })
}

fn refuse_dangling_references(object: &Object, edit: &Edit, kept: &[SectionParts]) -> Result<()> {
    if edit.remove.is_empty() {
        return Ok(());
    }
    let symbols = object.symbols()?;
    let removed = |index: usize| {
        symbols
            .get(index)?
            .section
            .filter(|section| edit.remove.contains(section))
    };
    if (0..symbols.len()).all(|index| removed(index).is_none()) {
        return Ok(());
    }
    let mut referenced = (0..symbols.len())
        .filter(|&index| symbols[index].global)
        .find_map(removed);
    for section in kept {
        let table = section.relocations.read_all()?;
        let mut targets =
            coff::effective(&table).map(|entry| entry.symbol_table_index.get(LE) as usize);
        referenced = referenced.or_else(|| targets.find_map(removed));
    }
    referenced.map_or(Ok(()), |section| Err(still_referenced(object, section)))
}

/// A long name is an offset into the string table: decimal while that fits, then base 64.
fn section_name(name: &[u8], strings: &mut Vec<u8>) -> [u8; 8] {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    if name.len() <= 8 {
        return coff::short_name(name);
    }
    let offset = strings.c_string(name);
    let digit = |place: usize| {
        if place < 2 {
            b'/'
        } else {
            DIGITS[(offset >> (6 * (7 - place)) & 63) as usize]
        }
    };
    if offset <= 9_999_999 {
        coff::short_name(format!("/{offset}").as_bytes())
    } else {
        std::array::from_fn(digit)
    }
}

/// Four zeros, and then the offset in the string table.
fn long_name(name: &[u8], strings: &mut Vec<u8>) -> [u8; 8] {
    (strings.c_string(name) << 32).to_le_bytes()
}

fn put_symbol(table: &mut Vec<u8>, big: bool, symbol: &impl Symbol, section: i32) {
    let (name, value, typ) = (
        *symbol.raw_name(),
        symbol.value().into(),
        symbol.typ().into(),
    );
    let (storage_class, number_of_aux_symbols) =
        (symbol.storage_class(), symbol.number_of_aux_symbols());
    if big {
        let section_number = pe::SymbolSection(section).into();
        table.raw(bytes_of(&ImageSymbolEx {
            name,
            value,
            section_number,
            typ,
            storage_class,
            number_of_aux_symbols,
        }));
    } else {
        let section_number = (section as u16).into();
        table.raw(bytes_of(&ImageSymbol {
            name,
            value,
            section_number,
            typ,
            storage_class,
            number_of_aux_symbols,
        }));
    }
}

fn symbol_table<S: Symbol>(
    header: &Header,
    edit: &Edit,
    renamed: &BTreeMap<usize, Name>,
    big: bool,
    strings: &mut Vec<u8>,
) -> Result<Vec<u8>> {
    let numbers = edit.renumbering(header.sections.len() + 1);
    let new_size = if big {
        pe::IMAGE_SIZEOF_SYMBOL_EX
    } else {
        pe::IMAGE_SIZEOF_SYMBOL
    };
    let blank: ImageSymbolEx = padded(&[]);
    let removed = ImageSymbolEx {
        name: *b"@removed",
        storage_class: pe::IMAGE_SYM_CLASS_STATIC,
        ..blank
    };
    let old = header.symbols.read_all()?;
    let (mut table, mut rest) = (Vec::with_capacity(old.len()), records::<S>(&old));
    while let Some((symbol, following)) = rest.split_first() {
        let offset = old.len() - size_of_val(rest);
        let damaged = |cause| header.symbols.damaged(offset as u64, cause);
        let renumber = |number: usize| {
            numbers
                .get(number)
                .copied()
                .ok_or_else(|| damaged("a symbol lies in a section that does not exist"))
        };
        let (count, number) = (
            symbol.number_of_aux_symbols().into(),
            symbol.section_number().0,
        );
        let auxiliary = following
            .get(..count)
            .ok_or_else(|| damaged("a symbol is cut short"))?;
        rest = &following[count..];
        if number > 0 && edit.remove.contains(&(number as usize)) {
            (0..=count)
                .for_each(|_| put_symbol(&mut table, big, &removed, pe::IMAGE_SYM_ABSOLUTE.0));
            continue;
        }
        put_symbol(
            &mut table,
            big,
            symbol,
            if number > 0 {
                renumber(number as usize)? as i32
            } else {
                number
            },
        );
        let start = table.len();
        if let Some(name) = renamed.get(&(offset / size_of::<S>())) {
            table[start - new_size..][..8].copy_from_slice(&long_name(name, strings));
        }
        // A file name runs through its records without a gap; all other records are padded one by one.
        for run in auxiliary.chunks(if symbol.has_aux_file_name() { count } else { 1 }) {
            let end = table.len() + run.len() * new_size;
            table.raw(bytes_of_slice(run)).resize(end, 0);
        }
        if number > 0 && symbol.has_aux_section() {
            let definition: &mut pe::ImageAuxSymbolSection =
                &mut records_mut(&mut table[start..])[0];
            if definition.selection == pe::IMAGE_COMDAT_SELECT_ASSOCIATIVE {
                let high = if header.big {
                    usize::from(definition.high_number.get(LE))
                } else {
                    0
                };
                let leader = renumber(high << 16 | usize::from(definition.number.get(LE)))?;
                (definition.high_number, definition.number) =
                    (((leader >> 16) as u16).into(), (leader as u16).into());
            }
            if let Some(replacement) = edit.replace.get(&(number as usize)) {
                (definition.length, definition.check_sum) =
                    ((replacement.data.len() as u32).into(), 0.into());
            }
        }
    }
    for new in &edit.symbols {
        let name = long_name(&new.name, strings);
        let symbol = ImageSymbolEx {
            name,
            storage_class: pe::IMAGE_SYM_CLASS_EXTERNAL,
            ..blank
        };
        put_symbol(
            &mut table,
            big,
            &symbol,
            new.section.map_or(0, |section| numbers[section] as i32),
        );
    }
    Ok(table)
}

fn file_header(
    old: &Header,
    big: bool,
    sections: usize,
    symbol_table: u32,
    symbols: &[u8],
) -> Vec<u8> {
    if big {
        let header = pe::AnonObjectHeaderBigobj {
            sig2: pe::IMPORT_OBJECT_HDR_SIG2.into(),
            version: 2.into(),
            machine: old.machine.into(),
            time_date_stamp: old.timestamp.into(),
            class_id: pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID,
            number_of_sections: (sections as u32).into(),
            pointer_to_symbol_table: symbol_table.into(),
            number_of_symbols: ((symbols.len() / pe::IMAGE_SIZEOF_SYMBOL_EX) as u32).into(),
            ..padded(&[])
        };
        return bytes_of(&header).to_vec();
    }
    let header = pe::ImageFileHeader {
        machine: old.machine.into(),
        number_of_sections: (sections as u16).into(),
        time_date_stamp: old.timestamp.into(),
        pointer_to_symbol_table: symbol_table.into(),
        number_of_symbols: ((symbols.len() / pe::IMAGE_SIZEOF_SYMBOL) as u32).into(),
        size_of_optional_header: 0.into(),
        characteristics: pe::FileFlags(old.characteristics).into(),
    };
    bytes_of(&header).to_vec()
}

fn lay_out(
    old: &Header,
    big: bool,
    mut sections: Vec<SectionParts>,
    symbols: &[u8],
    strings: &[u8],
) -> Result<Region> {
    let header_size = if big {
        size_of::<pe::AnonObjectHeaderBigobj>()
    } else {
        size_of::<pe::ImageFileHeader>()
    };
    let start = header_size as u64 + sections.len() as u64 * SECTION_HEADER_SIZE;
    let mut body = Plan::default();
    let mut place = |part: &Region| {
        let offset = if part.is_empty() {
            0
        } else {
            start + body.offset()
        };
        body.copy(part);
        offset as u32
    };
    for section in &mut sections {
        section
            .header
            .pointer_to_raw_data
            .set(LE, place(&section.data));
        section
            .header
            .pointer_to_relocations
            .set(LE, place(&section.relocations));
        section
            .header
            .pointer_to_linenumbers
            .set(LE, place(&section.line_numbers));
    }
    let symbol_table = start + body.offset();
    if symbol_table + (symbols.len() + strings.len()) as u64 > u32::MAX.into() {
        return Err(too_large("COFF"));
    }

    let mut head = file_header(old, big, sections.len(), symbol_table as u32, symbols);
    head.extend(
        sections
            .iter()
            .flat_map(|section| bytes_of(&section.header)),
    );
    body.bytes(symbols);
    body.bytes(&(strings.len() as u32).to_le_bytes());
    body.bytes(&strings[4..]);
    Ok(crate::plan::join([&head.into(), &body.finish()]))
}
