//! Adds and changes the symbols of an ELF object.

use std::collections::BTreeSet;

use object::write::elf::Sym;
use object::{U32, bytes_of, elf};

use super::editor::Editor;
use crate::fields::Put;
use crate::host::edit::changes::{ANCHOR_SECTION, NewSymbol, SECTION_START, still_referenced};
use crate::host::elf::global_symbol;
use crate::host::elf::tables::{raw_symbols, section_of};
use crate::{Error, Result};

impl Editor<'_> {
    /// Brings the symbol table, and the relocations that depend on it, in line with the edit.
    pub fn update_symbols(&mut self) -> Result<()> {
        let new_names = self.edit.new_symbol_names(self.object)?;
        let changes_sections = !self.edit.remove.is_empty() || !self.edit.replace.is_empty();
        let changes_symbols = !self.edit.symbols.is_empty()
            || !self.edit.forbidden_symbols.is_empty()
            || !self.edit.watch_sections.is_empty()
            || !self.edit.start_checks.is_empty()
            || !self.edit.make_strong.is_empty()
            || !new_names.is_empty();
        if !changes_sections && !changes_symbols && self.edit.group.is_none() {
            return Ok(());
        }
        let Some(table) = self.header.section_of_type(elf::SHT_SYMTAB) else {
            if self.edit.symbols.is_empty() {
                return Ok(());
            }
            let cause = "the object has no symbol table, so no symbol can be added";
            return Err(Error::refused(cause));
        };
        let string_table = self.sections[table].sh_link as usize;

        let mut symbols = raw_symbols(self.object, self.header, table)?;
        self.update_relocations(&symbols)?;
        for symbol in &mut symbols {
            self.update_symbol(symbol)?;
        }

        if !self.edit.make_strong.is_empty() {
            for (symbol, named) in symbols.iter_mut().zip(self.object.symbols()?) {
                if named.is_exported() && self.edit.make_strong.contains(&named.name) {
                    symbol.st_info = elf::STB_GLOBAL | symbol.st_info.st_type();
                }
            }
        }

        let mut names_in_use = BTreeSet::new();
        if string_table == self.header.section_names {
            names_in_use = symbols.iter().map(|symbol| symbol.st_name).collect();
        }
        self.erase_removed_names(names_in_use)?;
        for (index, name) in new_names {
            symbols[index].st_name = self.add_string(string_table, &name)?;
        }

        let needed = self.edit.undefined_symbol_indexes(symbols.len());
        self.require(ANCHOR_SECTION, table, &needed)?;
        for new in std::mem::take(&mut self.edit.symbols) {
            let name = self.add_string(string_table, &new.name)?;
            symbols.push(row_for(&new, name));
        }

        for section in std::mem::take(&mut self.edit.watch_sections) {
            self.require(&section, table, &[symbols.len() as u32])?;
            let start = [SECTION_START.as_bytes(), &section].concat();
            symbols.push(hidden_reference(self.add_string(string_table, &start)?));
        }

        let mut forbidden = Vec::new();
        for name in std::mem::take(&mut self.edit.forbidden_symbols) {
            forbidden.push(symbols.len() as u32);
            symbols.push(weak_reference(self.add_string(string_table, &name)?));
        }
        self.forbid(table, &forbidden)?;
        self.add_start_checks(table, &mut symbols)?;
        self.store_symbols(table, symbols)
    }

    /// A symbol follows the bytes that it names. In a removed section, a local one becomes absolute and nameless.
    fn update_symbol(&self, symbol: &mut Sym) -> Result<()> {
        let Some(section) = section_of(symbol) else {
            return Ok(());
        };
        if self.is_removed(section) {
            if symbol.st_info.st_bind() != elf::STB_LOCAL {
                return Err(still_referenced(self.object, section));
            }
            *symbol = Sym {
                st_info: elf::STB_LOCAL | elf::STT_NOTYPE,
                st_shndx: elf::SHN_ABS,
                ..global_symbol(0, elf::STT_NOTYPE)
            };
            return Ok(());
        }

        if let Some(moves) = self.moves(section)
            && symbol.st_info.st_type() != elf::STT_SECTION
        {
            let old_end = symbol.st_value.wrapping_add(symbol.st_size);
            symbol.st_value = self.moved(section, symbol.st_value)?;
            if symbol.st_size > 0
                && let Some(end) = moves.ends.get(&old_end)
            {
                symbol.st_size = end.saturating_sub(symbol.st_value);
            }
        }
        Ok(())
    }

    /// Returns the new offset of a place in a section, and fails if it cannot be followed.
    pub fn moved(&self, section: usize, offset: u64) -> Result<u64> {
        let Some(moves) = self.moves(section) else {
            return Ok(offset);
        };
        if let Some(&new) = moves.points.get(&offset).or(moves.ends.get(&offset)) {
            return Ok(new);
        }
        if moves.shifts_anything() {
            return Err(still_referenced(self.object, section));
        }
        Ok(offset)
    }

    /// Encodes the symbol table. Section indexes that do not fit into it go to a table of their own.
    fn store_symbols(&mut self, table: usize, symbols: Vec<Sym>) -> Result<()> {
        let encoder = self.header.encoder;
        let mut rows = Vec::new();
        let mut extended_indexes = Vec::new();
        for mut symbol in symbols {
            symbol.section = section_of(&symbol).map(|old| self.new_indexes[old] as u32);
            let extended = encoder.symbol(&mut rows, &symbol).unwrap_or(0);
            extended_indexes.raw(bytes_of(&U32::new(encoder.endian(), extended)));
        }
        self.contents[table] = rows.into();

        if let Some(index) = self.header.section_of_type(elf::SHT_SYMTAB_SHNDX) {
            self.contents[index] = extended_indexes.into();
        } else if extended_indexes.iter().any(|&byte| byte != 0) {
            let section = encoder.symtab_shndx_section_header(table as u32);
            self.push_section(b".symtab_shndx", section, extended_indexes.into())?;
        }
        Ok(())
    }
}

/// `name` is the offset of the symbol's name in the string table.
fn row_for(new: &NewSymbol, name: u32) -> Sym {
    let kind = if new.size > 0 {
        elf::STT_OBJECT
    } else {
        elf::STT_NOTYPE
    };
    Sym {
        st_info: elf::STB_GLOBAL | kind,
        st_size: new.size,
        section: new.section.map(|section| section as u32),
        ..hidden_reference(name)
    }
}

/// Returns an undefined symbol that no shared library satisfies, and that GNU ld leaves undefined in none.
pub(super) fn hidden_reference(name: u32) -> Sym {
    Sym {
        st_other: elf::SymbolOther(elf::STV_HIDDEN.0),
        ..global_symbol(name, elf::STT_NOTYPE)
    }
}

/// Returns an undefined symbol that no shared library satisfies, and that is 0 if no object does.
pub(super) fn weak_reference(name: u32) -> Sym {
    Sym {
        st_info: elf::STB_WEAK | elf::STT_NOTYPE,
        ..hidden_reference(name)
    }
}
