//! Makes a linked ELF file need one more shared library. The string table moves to a new segment.

use object::elf;

use super::Object;
use super::elf_extension::Extension;
use super::startup::Loan;
use super::unusual;
use crate::fields::Put;
use crate::{Name, Region, Result};

/// In the range for operating systems, whose unknown tags loaders pass over.
const LOAN_TAG: elf::DynamicTag = elf::DynamicTag(0x6000_fb00);

/// A `loan` is writable room behind the dynamic table, which the library finds by an entry with the loan's token.
pub fn add_needed(object: &Object, library: &Name, loan: Option<Loan>) -> Result<Region> {
    if !object.is_elf() || !object.is_x86_64() {
        return Err(unusual("it is no x86-64 ELF file"));
    }
    super::require_no_trailer(object)?;
    let mut file = Extension::new(object, 1)?;
    let name = add_string(object, &mut file, library)?;
    let last_needed = file
        .dynamic
        .iter()
        .rposition(|(tag, _)| *tag == elf::DT_NEEDED);
    file.dynamic.insert(
        last_needed.map_or(0, |last| last + 1),
        (elf::DT_NEEDED, name),
    );
    file.dynamic.extend(loan.map(|loan| (LOAN_TAG, loan.token)));
    file.finish(loan.map(|loan| u64::from(loan.size).next_multiple_of(16)))
}

/// Gives the offset of `text` in the dynamic string table.
fn add_string(object: &Object, file: &mut Extension, text: &Name) -> Result<u64> {
    let section = file.sections[file.dynamic_section].sh_link as usize;
    if section >= file.sections.len() {
        return Err(unusual("it has no dynamic string table"));
    }
    let mut strings = object.section_data(section).read_all()?;
    let offset = strings.c_string(text);
    let moved = file.append(section, &strings.into(), 8).clone();
    for (tag, value) in &mut file.dynamic {
        match *tag {
            elf::DT_STRTAB => *value = moved.sh_addr,
            elf::DT_STRSZ => *value = moved.sh_size,
            _ => {}
        }
    }
    Ok(offset)
}
