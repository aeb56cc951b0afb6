//! Sections whose relocations make a link fail: where a symbol is missing, or where one is there.

use object::elf;
use object::write::elf::{Rel, SectionHeader};

use super::editor::Editor;
use crate::host::elf::R_NONE;
use crate::{Error, Result};

/// Linkers print this name where a forbidden symbol is defined.
const FORBIDDEN_SECTION: &[u8] = b".fatbundle.repair_the_files_together_that_share_this_variable";
/// With any address but 0, this addend overflows 32 bits.
const LARGEST_32_BITS: i64 = u32::MAX as i64;
/// The room for each relocation.
const SLOT_SIZE: u64 = 8;

impl Editor<'_> {
    /// Adds a section of this `name` that needs each of `symbols`, which are rows of `symbol_table`.
    ///
    /// lld and mold report an undefined symbol only for a relocation that does something.
    pub fn require(&mut self, name: &[u8], symbol_table: usize, symbols: &[u32]) -> Result<()> {
        if symbols.is_empty() {
            return Ok(());
        }
        let r_type = match self.header.machine {
            elf::EM_X86_64 if self.header.encoder.is_64() => elf::R_X86_64_PC64,
            elf::EM_AARCH64 if self.header.encoder.is_64() => elf::R_AARCH64_PREL64,
            _ => R_NONE,
        };
        let section = self.add_slots(name, elf::SHF_ALLOC, symbols.len())?;
        let relocations = relocations(symbols, r_type, 0);
        self.add_relocations(name, section, symbol_table, &relocations)
    }

    /// Adds a section that cannot be relocated unless each of the weak `symbols` stays undefined.
    pub fn forbid(&mut self, symbol_table: usize, symbols: &[u32]) -> Result<()> {
        if symbols.is_empty() {
            return Ok(());
        }
        let r_type = match self.header.machine {
            elf::EM_X86_64 => elf::R_X86_64_32,
            elf::EM_AARCH64 => elf::R_AARCH64_ABS32,
            _ => {
                let cause = "a symbol can be forbidden only for x86-64 and AArch64";
                return Err(Error::unsupported(cause));
            }
        };
        // In a section that is not loaded, an absolute address is allowed in any kind of output.
        let section = self.add_slots(FORBIDDEN_SECTION, elf::SectionFlags(0), symbols.len())?;
        let relocations = relocations(symbols, r_type, LARGEST_32_BITS);
        self.add_relocations(FORBIDDEN_SECTION, section, symbol_table, &relocations)
    }

    /// Adds a section of zeros that `--gc-sections` keeps, and returns its index.
    fn add_slots(&mut self, name: &[u8], flags: elf::SectionFlags, count: usize) -> Result<usize> {
        let header = SectionHeader {
            sh_type: elf::SHT_PROGBITS,
            sh_flags: flags | elf::SHF_GNU_RETAIN,
            sh_addralign: self.header.encoder.address_size(),
            ..SectionHeader::default()
        };
        let zeros = vec![0; count * SLOT_SIZE as usize];
        let section = self.push_section(name, header, zeros.into())?;
        self.edit.retain.push(section);
        Ok(section)
    }

    /// Adds the table of `relocations`, of which there are some, for the `section` called `name`.
    pub fn add_relocations(
        &mut self,
        name: &[u8],
        section: usize,
        symbol_table: usize,
        relocations: &[Rel],
    ) -> Result<()> {
        let encoder = self.header.encoder;
        let has_addend = self.header.section_of_type(elf::SHT_REL).is_none();
        let mut table = Vec::new();
        for relocation in relocations {
            encoder.relocation(&mut table, has_addend, relocation);
        }

        let prefix: &[u8] = if has_addend { b".rela" } else { b".rel" };
        let header = SectionHeader {
            sh_type: if has_addend {
                elf::SHT_RELA
            } else {
                elf::SHT_REL
            },
            sh_flags: elf::SHF_INFO_LINK,
            sh_link: symbol_table as u32,
            sh_info: section as u32,
            sh_addralign: encoder.address_size(),
            sh_entsize: (table.len() / relocations.len()) as u64,
            ..SectionHeader::default()
        };
        self.push_section(&[prefix, name].concat(), header, table.into())?;
        Ok(())
    }
}

fn relocations(symbols: &[u32], r_type: elf::RelocationType, r_addend: i64) -> Vec<Rel> {
    let mut relocations = Vec::new();
    for (slot, &r_sym) in (0..).zip(symbols) {
        relocations.push(Rel {
            r_offset: slot * SLOT_SIZE,
            r_sym,
            r_type,
            r_addend,
        });
    }
    relocations
}
