//! Adds and changes the sections of an ELF object, and keeps the references between them true.

use std::collections::BTreeSet;

use object::elf;
use object::write::elf::SectionHeader;
use object::{Endianness, U32, bytes_of};

use super::editor::{Editor, is_relocations};
use crate::fields::{Put, records};
use crate::host::edit::changes::Role;
use crate::{Region, Result};

const SHT_LLVM_OFFLOADING: elf::SectionType = elf::SectionType(0x6fff_4c0b);
/// A group starts with a word of flags, and the indexes of its members follow.
const GROUP_FLAGS_SIZE: u64 = 4;

fn header_for(role: Role) -> SectionHeader {
    let sh_type = match role {
        Role::Offloading => SHT_LLVM_OFFLOADING,
        _ => elf::SHT_PROGBITS,
    };
    let sh_flags = match role {
        Role::Excluded | Role::Offloading => elf::SHF_EXCLUDE,
        Role::Annotation => elf::SectionFlags(0),
        Role::Constant => elf::SHF_ALLOC,
        Role::Variable => elf::SHF_ALLOC | elf::SHF_WRITE,
    };
    let sh_addralign = match role {
        Role::Excluded | Role::Annotation => 1,
        Role::Offloading => 8,
        Role::Constant | Role::Variable => 16,
    };
    SectionHeader {
        sh_type,
        sh_flags,
        sh_addralign,
        ..SectionHeader::default()
    }
}

impl Editor<'_> {
    /// Adds the new sections, and gives others their new names, types and flags.
    pub fn update_sections(&mut self) -> Result<()> {
        for new in std::mem::take(&mut self.edit.add) {
            let index = self.push_section(&new.name, header_for(new.role), new.data)?;
            if new.role == Role::Constant {
                self.edit.retain.push(index);
            }
        }
        for (index, name) in std::mem::take(&mut self.edit.rename_sections) {
            self.sections[index].sh_name = self.add_string(self.header.section_names, &name)?;
        }
        for &index in &self.edit.make_plain {
            self.sections[index].sh_type = elf::SHT_PROGBITS;
        }
        for &index in &self.edit.retain {
            self.sections[index].sh_flags |= elf::SHF_GNU_RETAIN;
        }
        Ok(())
    }

    /// A leftover name would make the object look fat to `strings` and `grep`. Other names may share its tail.
    ///
    /// `in_use` has the offsets of the symbols' names, where those lie in the same table.
    pub fn erase_removed_names(&mut self, mut in_use: BTreeSet<u32>) -> Result<()> {
        let mut removed = Vec::new();
        for (index, section) in self.sections.iter().enumerate() {
            if self.is_removed(index) {
                removed.push(index);
            } else {
                in_use.insert(section.sh_name);
            }
        }

        for index in removed {
            let offset = self.sections[index].sh_name;
            let mut len = self.object.sections[index].name.len();
            if let Some(next_in_use) = in_use.range(offset..).next() {
                len = len.min((next_in_use - offset) as usize);
            }

            let start = offset as usize;
            let names = self.string_table(self.header.section_names)?;
            let is_tail_of_another = start == 0 || names[start - 1] != 0;
            if !is_tail_of_another {
                names[start..start + len].fill(0);
            }
        }
        Ok(())
    }

    /// Puts the new indexes into the section headers and the groups.
    pub fn renumber_references(&mut self) -> Result<()> {
        if self.edit.remove.is_empty() && self.edit.group.is_none() {
            return Ok(());
        }
        for index in 1..self.sections.len() {
            let mut section = self.sections[index].clone();
            section.sh_link = self.renumbered(section.sh_link);
            if is_relocations(&section) || section.sh_flags.contains(elf::SHF_INFO_LINK) {
                section.sh_info = self.renumbered(section.sh_info);
            }
            if section.sh_type == elf::SHT_GROUP {
                self.contents[index] = self.renumbered_group(&self.contents[index])?;
            }
            self.sections[index] = section;
        }
        Ok(())
    }

    /// A number that is no section's index stays as it is.
    fn renumbered(&self, old: u32) -> u32 {
        match self.new_indexes.get(old as usize) {
            Some(&new) => new as u32,
            None => old,
        }
    }

    /// A removed section leaves its group.
    fn renumbered_group(&self, group: &Region) -> Result<Region> {
        let endian = self.header.encoder.endian();
        let members = group.skip(GROUP_FLAGS_SIZE).read_all()?;
        let mut bytes = group.head(GROUP_FLAGS_SIZE)?;
        for member in records::<U32<Endianness>>(&members) {
            let new = self.renumbered(member.get(endian));
            if new != 0 {
                bytes.raw(bytes_of(&U32::new(endian, new)));
            }
        }
        Ok(bytes.into())
    }
}
