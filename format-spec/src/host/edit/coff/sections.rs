//! The sections of an edited COFF object.

use object::pe::{self, ImageSectionHeader};
use object::{LittleEndian as LE, bytes_of};

use crate::fields::Put;
use crate::host::coff::{self, Header};
use crate::host::edit::changes::{ANCHOR_SECTION, Edit, Moves, NewSection, Role, still_referenced};
use crate::host::{Object, Symbol};
use crate::{Region, Result};

/// The largest offset of a long name that fits into a section header as a decimal number.
const LARGEST_DECIMAL_OFFSET: u64 = 9_999_999;
const BASE_64_DIGITS: &[u8; 64] =
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/// The size of a relative address.
const ADDRESS_SIZE: u32 = 4;

/// A section, with all that its header points at.
#[derive(Default)]
pub(super) struct SectionParts {
    /// Its header, whose offsets are set when the object is laid out.
    pub header: ImageSectionHeader,
    /// Its contents.
    pub data: Region,
    /// The records of its relocations.
    pub relocations: Region,
    /// The records of its line numbers.
    pub line_numbers: Region,
}

/// Returns the sections of `object` that stay, with their new contents.
pub(super) fn kept(object: &Object, header: &Header, edit: &Edit) -> Result<Vec<SectionParts>> {
    let mut sections = Vec::new();
    for (index, raw) in (1..).zip(&header.sections) {
        if edit.remove.contains(&index) {
            continue;
        }
        let mut parts = SectionParts {
            header: *raw,
            data: object.section_data(index),
            relocations: coff::relocations(&object.data, raw)?,
            line_numbers: coff::line_numbers(&object.data, raw)?,
        };

        if let Some(replacement) = edit.replace.get(&index) {
            // Addends hide in the code, where they cannot be followed.
            if replacement
                .moves
                .as_ref()
                .is_some_and(Moves::shifts_anything)
            {
                return Err(still_referenced(object, index));
            }
            parts.data = replacement.data.clone();
            parts.header.size_of_raw_data = (parts.data.len() as u32).into();
        }
        sections.push(parts);
    }
    Ok(sections)
}

/// Fails if a removed section has a global symbol, or one that a relocation of the `kept` sections uses.
pub(super) fn refuse_dangling_references(
    object: &Object,
    edit: &Edit,
    kept: &[SectionParts],
) -> Result<()> {
    if edit.remove.is_empty() {
        return Ok(());
    }
    let symbols = object.symbols()?;
    let mut loses_symbols = false;
    for symbol in &symbols {
        if let Some(section) = removed_section(edit, symbol) {
            if symbol.global {
                return Err(still_referenced(object, section));
            }
            loses_symbols = true;
        }
    }
    if !loses_symbols {
        return Ok(());
    }

    for parts in kept {
        for entry in coff::effective(&parts.relocations.read_all()?) {
            if let Some(symbol) = symbols.get(entry.symbol_table_index.get(LE) as usize)
                && let Some(section) = removed_section(edit, symbol)
            {
                return Err(still_referenced(object, section));
            }
        }
    }
    Ok(())
}

fn removed_section(edit: &Edit, symbol: &Symbol) -> Option<usize> {
    symbol
        .section
        .filter(|section| edit.remove.contains(section))
}

impl SectionParts {
    /// Returns a section that the edit adds. A long name goes to `strings`.
    pub fn added(new: &NewSection, strings: &mut Vec<u8>) -> Self {
        let header = ImageSectionHeader {
            name: section_name(&new.name, strings),
            size_of_raw_data: (new.data.len() as u32).into(),
            characteristics: flags_for(new.role).into(),
            ..Default::default()
        };
        Self {
            header,
            data: new.data.clone(),
            ..Default::default()
        }
    }

    /// Returns a section of constants that holds the relative address of each of `symbols`, where one can be written.
    pub fn referring_to(symbols: &[u32], machine: pe::Machine) -> Option<Self> {
        if symbols.is_empty() {
            return None;
        }
        let kind = match machine {
            pe::IMAGE_FILE_MACHINE_AMD64 => pe::IMAGE_REL_AMD64_ADDR32NB,
            pe::IMAGE_FILE_MACHINE_ARM64 => pe::IMAGE_REL_ARM64_ADDR32NB,
            _ => return None,
        };
        let count = u16::try_from(symbols.len()).ok()?;

        let mut relocations = Vec::new();
        for (row, &symbol) in (0..).zip(symbols) {
            relocations.raw(bytes_of(&pe::ImageRelocation {
                virtual_address: (ADDRESS_SIZE * row).into(),
                symbol_table_index: symbol.into(),
                typ: kind.into(),
            }));
        }
        let size = ADDRESS_SIZE * u32::from(count);
        let flags = pe::IMAGE_SCN_CNT_INITIALIZED_DATA
            | pe::IMAGE_SCN_MEM_READ
            | pe::IMAGE_SCN_ALIGN_4BYTES;
        let header = ImageSectionHeader {
            name: coff::short_name(ANCHOR_SECTION),
            size_of_raw_data: size.into(),
            number_of_relocations: count.into(),
            characteristics: flags.into(),
            ..Default::default()
        };
        Some(Self {
            header,
            data: vec![0; size as usize].into(),
            relocations: relocations.into(),
            line_numbers: Region::default(),
        })
    }
}

fn flags_for(role: Role) -> pe::SectionFlags {
    let constant =
        pe::IMAGE_SCN_CNT_INITIALIZED_DATA | pe::IMAGE_SCN_MEM_READ | pe::IMAGE_SCN_ALIGN_16BYTES;
    match role {
        Role::Excluded => pe::IMAGE_SCN_LNK_REMOVE | pe::IMAGE_SCN_MEM_READ,
        Role::Annotation => pe::IMAGE_SCN_CNT_INITIALIZED_DATA | pe::IMAGE_SCN_ALIGN_1BYTES,
        Role::Offloading => {
            pe::IMAGE_SCN_LNK_REMOVE | pe::IMAGE_SCN_MEM_DISCARDABLE | pe::IMAGE_SCN_ALIGN_8BYTES
        }
        Role::Constant => constant,
        Role::Variable => constant | pe::IMAGE_SCN_MEM_WRITE,
    }
}

/// A long name is an offset into the string table: decimal behind `/` while that fits, then base 64 behind `//`.
fn section_name(name: &[u8], strings: &mut Vec<u8>) -> [u8; 8] {
    if name.len() <= pe::IMAGE_SIZEOF_SHORT_NAME {
        return coff::short_name(name);
    }
    let mut offset = strings.c_string(name);
    if offset <= LARGEST_DECIMAL_OFFSET {
        return coff::short_name(format!("/{offset}").as_bytes());
    }

    let mut field = [b'/'; 8];
    for digit in field[2..].iter_mut().rev() {
        *digit = BASE_64_DIGITS[(offset % 64) as usize];
        offset /= 64;
    }
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_is_decimal_while_that_fits() {
        assert_eq!(&section_name(b".eight88", &mut Vec::new()), b".eight88");
        assert_eq!(
            &section_name(b".nine9999", &mut vec![0; 9_999_999]),
            b"/9999999"
        );
        assert_eq!(
            &section_name(b".nine9999", &mut vec![0; 10_000_000]),
            b"//AAmJaA"
        );
    }
}
