//! Makes one COMDAT group of an ELF object's loaded sections.

use object::write::elf::SectionHeader;
use object::{U32, bytes_of, elf};

use super::editor::{Editor, is_relocations};
use crate::fields::Put;
use crate::{Error, Result};

/// Linkers edit this section themselves, and drop what describes discarded code.
const UNWIND_TABLE: &str = ".eh_frame";
const GROUP_WORD_SIZE: u64 = 4;

impl Editor<'_> {
    /// Adds the group that the edit asks for, if it asks for one.
    pub fn add_group(&mut self) -> Result<()> {
        let Some(signature) = &self.edit.group else {
            return Ok(());
        };
        let symbols = self.object.symbols()?;
        let signature = symbols.iter().position(|symbol| symbol.name == *signature);
        let symbol_table = self.header.section_of_type(elf::SHT_SYMTAB);
        let (Some(signature), Some(symbol_table)) = (signature, symbol_table) else {
            return Err(Error::refused("the object lacks its group's signature"));
        };

        let endian = self.header.encoder.endian();
        let mut words = Vec::new();
        words.raw(bytes_of(&U32::new(endian, elf::GRP_COMDAT.0)));
        for member in self.group_members() {
            self.sections[member].sh_flags |= elf::SHF_GROUP;
            words.raw(bytes_of(&U32::new(endian, member as u32)));
        }
        let header = SectionHeader {
            sh_type: elf::SHT_GROUP,
            sh_link: symbol_table as u32,
            sh_info: signature as u32,
            sh_addralign: GROUP_WORD_SIZE,
            sh_entsize: GROUP_WORD_SIZE,
            ..SectionHeader::default()
        };
        let group = self.push_section(b".group", header, words.into())?;

        // The specification wants a group to come before its members, and gold insists on it.
        for index in self.new_indexes.iter_mut().filter(|index| **index != 0) {
            *index += 1;
        }
        self.new_indexes[group] = 1;
        Ok(())
    }

    /// Returns the loaded sections that are in no group yet, and their tables of relocations.
    fn group_members(&self) -> Vec<usize> {
        let mut members = Vec::new();
        for (index, section) in self.header.sections.iter().enumerate() {
            let described = if is_relocations(section) {
                section.sh_info as usize
            } else {
                index
            };
            if self.belongs_in_group(described) {
                members.push(index);
            }
        }
        members
    }

    fn belongs_in_group(&self, index: usize) -> bool {
        self.header.sections.get(index).is_some_and(|section| {
            section.sh_flags.contains(elf::SHF_ALLOC)
                && !section.sh_flags.contains(elf::SHF_GROUP)
                && section.sh_type != elf::SHT_NOTE
                && self.object.sections[index].name != UNWIND_TABLE
        })
    }
}
