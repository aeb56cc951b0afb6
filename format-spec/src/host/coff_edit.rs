//! Applies an [`Edit`] to a COFF object, which becomes a bigobj when its sections outgrow 16 bits.

use object::pe::{self, ImageSectionHeader};
use object::{LittleEndian as LE, bytes_of};

use super::Object;
use super::coff::{self, Header, RELOCATION_SIZE, SECTION_HEADER_SIZE};
use super::edit::{Edit, Role, still_referenced, too_large};
use crate::fields::{Fields, Put, records};
use crate::plan::Plan;
use crate::{Region, Result};

const MOST_ORDINARY_SECTIONS: usize = 0xfeff;
const LINE_NUMBER_SIZE: u64 = 6;
const ABSOLUTE: i32 = -1;

struct SectionParts {
    header: ImageSectionHeader,
    data: Region,
    relocations: Region,
    line_numbers: Region,
}

pub(super) fn apply(object: &Object, header: &Header, edit: Edit) -> Result<Region> {
    let mut strings = if header.strings.is_empty() { vec![0; 4] } else { header.strings.read_all()? };
    let mut sections = Vec::new();
    for (index, raw) in (1..).zip(&header.sections).filter(|(index, _)| !edit.remove.contains(index)) {
        let lines = u64::from(raw.number_of_linenumbers.get(LE)) * LINE_NUMBER_SIZE;
        let mut parts = SectionParts {
            header: *raw,
            data: object.section_data(index),
            relocations: coff::relocations(&object.data, raw)?,
            line_numbers: object.data.skip(raw.pointer_to_linenumbers.get(LE).into()).slice(
                0,
                lines,
                "a section's line numbers",
            )?,
        };
        if let Some(replacement) = edit.replace.get(&index) {
            // Addends hide in the code, where they cannot be followed.
            if replacement.moves.as_ref().is_some_and(|moves| moves.shifts_anything()) {
                return Err(still_referenced(object, index));
            }
            parts.data = replacement.data.clone();
            parts.header.size_of_raw_data.set(LE, parts.data.len() as u32);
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
        };
        let mut raw = section_name(&new.name, &mut strings).to_vec();
        raw.u64(0).u32(new.data.len() as u32).u64(0).u64(0).u32(characteristics);
        let (relocations, line_numbers) = Default::default();
        sections.push(SectionParts { header: records(&raw)[0], data: new.data.clone(), relocations, line_numbers });
    }
    let big = header.big || sections.len() > MOST_ORDINARY_SECTIONS;
    let symbols = symbol_table(object, header, &edit, big, &mut strings)?;
    lay_out(header, big, sections, &symbols, strings)
}

fn refuse_dangling_references(object: &Object, edit: &Edit, kept: &[SectionParts]) -> Result<()> {
    if edit.remove.is_empty() {
        return Ok(());
    }
    let symbols = object.symbols()?;
    let removed = |index: usize| symbols.get(index)?.section.filter(|section| edit.remove.contains(section));
    if (0..symbols.len()).all(|index| removed(index).is_none()) {
        return Ok(());
    }
    let mut referenced = (0..symbols.len()).filter(|&index| symbols[index].global).find_map(removed);
    for section in kept {
        let table = section.relocations.read_all()?;
        let mut entries = table.chunks_exact(RELOCATION_SIZE as usize).filter(|entry| entry.u16_at(8) != 0);
        referenced = referenced.or_else(|| entries.find_map(|entry| removed(entry.u32_at(4) as usize)));
    }
    referenced.map_or(Ok(()), |section| Err(still_referenced(object, section)))
}

/// A long name is an offset into the string table: decimal while that fits, then base 64.
fn section_name(name: &[u8], strings: &mut Vec<u8>) -> [u8; 8] {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let stored = match (name.len() > 8).then(|| strings.c_string(name)) {
        None => name.to_vec(),
        Some(offset @ ..=9_999_999) => format!("/{offset}").into_bytes(),
        Some(offset) => b"//"
            .iter()
            .copied()
            .chain((0..6).rev().map(|place| DIGITS[(offset >> (6 * place) & 63) as usize]))
            .collect(),
    };
    std::array::from_fn(|index| stored.get(index).copied().unwrap_or(0))
}

fn put_symbol(table: &mut Vec<u8>, big: bool, name_and_value: &[u8], section: i32, type_class_and_count: &[u8]) {
    table.raw(name_and_value).raw(&section.to_le_bytes()[..if big { 4 } else { 2 }]).raw(type_class_and_count);
}

fn symbol_table(object: &Object, header: &Header, edit: &Edit, big: bool, strings: &mut Vec<u8>) -> Result<Vec<u8>> {
    let numbers = edit.renumbering(object.sections.len());
    let (old_size, new_size) =
        (header.symbol_size(), if big { pe::IMAGE_SIZEOF_SYMBOL_EX } else { pe::IMAGE_SIZEOF_SYMBOL });
    let old = header.symbols.read_all()?;
    let mut table = Vec::with_capacity(old.len());
    let mut offset = 0;
    while let Some(symbol) = old.get(offset..offset + old_size) {
        let damaged = |cause| header.symbols.damaged(offset as u64, cause);
        let (class, count) = (pe::SymbolClass(symbol[old_size - 2]), usize::from(symbol[old_size - 1]));
        let auxiliary =
            old[offset + old_size..].get(..count * old_size).ok_or_else(|| damaged("a symbol is cut short"))?;
        let number = match symbol.u16_at(12) {
            _ if header.big => symbol.u32_at(12) as i32,
            special if usize::from(special) > MOST_ORDINARY_SECTIONS => (special as i16).into(),
            number => number.into(),
        };
        let renumber = |number: usize| {
            numbers.get(number).copied().ok_or_else(|| damaged("a symbol lies in a section that does not exist"))
        };
        if number > 0 && edit.remove.contains(&(number as usize)) {
            for _ in 0..=count {
                put_symbol(&mut table, big, b"@removed\0\0\0\0", ABSOLUTE, &[0, 0, pe::IMAGE_SYM_CLASS_STATIC.0, 0]);
            }
        } else {
            let section = if number > 0 { renumber(number as usize)? as i32 } else { number };
            put_symbol(&mut table, big, &symbol[..12], section, &symbol[old_size - 4..]);
            let start = table.len();
            // A file name runs through its records without a gap; all other records are padded one by one.
            let run = if class == pe::IMAGE_SYM_CLASS_FILE { auxiliary.len().max(1) } else { old_size };
            for record in auxiliary.chunks(run) {
                let end = table.len() + record.len() / old_size * new_size;
                table.raw(record).resize(end, 0);
            }
            let defines_section =
                count > 0 && number > 0 && class == pe::IMAGE_SYM_CLASS_STATIC && symbol.u16_at(old_size - 4) == 0;
            if defines_section {
                let definition = &mut table[start..];
                if definition[14] == pe::IMAGE_COMDAT_SELECT_ASSOCIATIVE.0 {
                    let high = if header.big { usize::from(definition.u16_at(16)) } else { 0 };
                    let leader = renumber(high << 16 | usize::from(definition.u16_at(12)))?;
                    definition.set(12, &(leader as u16).to_le_bytes());
                    definition.set(16, &((leader >> 16) as u16).to_le_bytes());
                }
                if let Some(replacement) = edit.replace.get(&(number as usize)) {
                    definition.set(0, &(replacement.data.len() as u32).to_le_bytes());
                    definition.set(8, &[0; 4]);
                }
            }
        }
        offset += (count + 1) * old_size;
    }
    for new in &edit.symbols {
        let mut name_and_value = Vec::new();
        name_and_value.u32(0).u32(strings.c_string(&new.name) as u32).u32(0);
        let section = new.section.map_or(0, |section| numbers[section] as i32);
        put_symbol(&mut table, big, &name_and_value, section, &[0, 0, pe::IMAGE_SYM_CLASS_EXTERNAL.0, 0]);
    }
    Ok(table)
}

fn lay_out(
    old: &Header,
    big: bool,
    mut sections: Vec<SectionParts>,
    symbols: &[u8],
    mut strings: Vec<u8>,
) -> Result<Region> {
    let header_size = if big { size_of::<pe::AnonObjectHeaderBigobj>() } else { size_of::<pe::ImageFileHeader>() };
    let start = header_size as u64 + sections.len() as u64 * SECTION_HEADER_SIZE;
    let mut body = Plan::default();
    let mut place = |part: &Region| {
        let offset = if part.is_empty() { 0 } else { start + body.offset() };
        body.copy(part);
        offset as u32
    };
    for section in &mut sections {
        section.header.pointer_to_raw_data.set(LE, place(&section.data));
        section.header.pointer_to_relocations.set(LE, place(&section.relocations));
        section.header.pointer_to_linenumbers.set(LE, place(&section.line_numbers));
    }
    let symbol_table = start + body.offset();
    if symbol_table + (symbols.len() + strings.len()) as u64 > u32::MAX.into() {
        return Err(too_large("COFF"));
    }

    let mut head = Vec::new();
    if big {
        head.u16(0)
            .u16(0xffff)
            .u16(2)
            .u16(old.machine.0)
            .u32(old.timestamp)
            .raw(&pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0);
        head.raw(&[0; 16])
            .u32(sections.len() as u32)
            .u32(symbol_table as u32)
            .u32((symbols.len() / pe::IMAGE_SIZEOF_SYMBOL_EX) as u32);
    } else {
        head.u16(old.machine.0).u16(sections.len() as u16).u32(old.timestamp).u32(symbol_table as u32);
        head.u32((symbols.len() / pe::IMAGE_SIZEOF_SYMBOL) as u32).u16(0).u16(old.characteristics);
    }
    head.extend(sections.iter().flat_map(|section| bytes_of(&section.header)));
    let size = strings.len() as u32;
    strings.set(0, &size.to_le_bytes());
    body.bytes(symbols);
    body.bytes(&strings);
    Ok(crate::plan::join([&head.into(), &body.finish()]))
}
