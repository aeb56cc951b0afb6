//! Changes the relocations of an ELF object.

use object::elf;
use object::read::elf::CrelIterator;
use object::write::elf::Sym;

use super::editor::{Editor, is_relocations};
use crate::host::edit::changes::{Moves, still_referenced};
use crate::host::elf::tables::{relocations, section_of};
use crate::{Error, Region, Result};

impl Editor<'_> {
    /// Makes the addends follow what moves. `symbols` is the symbol table as it was.
    pub fn update_relocations(&mut self, symbols: &[Sym]) -> Result<()> {
        let is_needed = symbols
            .iter()
            .any(|symbol| self.affected_section(symbol).is_some());
        if !is_needed {
            return Ok(());
        }

        for (index, table) in self.header.sections.iter().enumerate() {
            if !is_relocations(table) || self.is_removed(index) {
                continue;
            }
            let old = &self.contents[index];
            if table.sh_type == elf::SHT_CREL {
                self.require_unaffected(old, symbols)?;
            } else {
                let has_addend = table.sh_type == elf::SHT_RELA;
                self.contents[index] = self.updated_table(old, has_addend, symbols)?;
            }
        }
        Ok(())
    }

    /// Returns the section of a symbol, if that is removed or its contents move.
    fn affected_section(&self, symbol: &Sym) -> Option<usize> {
        let section = section_of(symbol)?;
        let shifts = self.moves(section).is_some_and(Moves::shifts_anything);
        (shifts || self.is_removed(section)).then_some(section)
    }

    fn updated_table(&self, table: &Region, has_addend: bool, symbols: &[Sym]) -> Result<Region> {
        let encoder = self.header.encoder;
        let old = table.read_all()?;
        let mut new = Vec::with_capacity(old.len());
        for mut entry in relocations(encoder, &old, has_addend) {
            if let Some(symbol) = symbols.get(entry.r_sym as usize)
                && let Some(section) = self.affected_section(symbol)
            {
                // Without addends in the table, they hide in the code.
                if self.is_removed(section) || !has_addend {
                    return Err(still_referenced(self.object, section));
                }
                entry.r_addend = self.new_addend(symbol, section, entry.r_addend)?;
            }
            encoder.relocation(&mut new, has_addend, &entry);
        }

        // Bytes behind the last whole entry stay.
        new.extend_from_slice(&old[new.len()..]);
        Ok(new.into())
    }

    fn new_addend(&self, symbol: &Sym, section: usize, addend: i64) -> Result<i64> {
        let base = if symbol.st_info.st_type() == elf::STT_SECTION {
            0
        } else {
            self.moved(section, symbol.st_value)?
        };
        let target = self.moved(section, symbol.st_value.wrapping_add_signed(addend))?;
        Ok(target.wrapping_sub(base) as i64)
    }

    /// Compact relocations (CREL) are not written, so none of them may refer to what is removed or moves.
    fn require_unaffected(&self, table: &Region, symbols: &[Sym]) -> Result<()> {
        let bytes = table.read_all()?;
        for entry in CrelIterator::new(&bytes).map_err(|_| invalid_compact(table))? {
            let entry = entry.map_err(|_| invalid_compact(table))?;
            if let Some(symbol) = symbols.get(entry.r_sym as usize)
                && let Some(section) = self.affected_section(symbol)
            {
                return Err(still_referenced(self.object, section));
            }
        }
        Ok(())
    }
}

fn invalid_compact(table: &Region) -> Error {
    table.damaged(0, "a table of compact relocations is invalid")
}
