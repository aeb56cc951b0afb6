//! What a host file defines, and what it needs from others.

use object::pe::{ImageSymbol, ImageSymbolEx};

use super::file::{HostFormat, Object};
use super::parts::{Imports, Symbol};
use super::{coff, elf};
use crate::{Name, Result};

impl Object {
    /// Returns the symbols, indexed as relocations index them. A stripped ELF file gives its dynamic symbols.
    pub fn symbols(&self) -> Result<Vec<Symbol>> {
        match &self.layout {
            HostFormat::Elf(header) => match header.fullest_symbol_table() {
                Some(table) => elf::tables::symbols(self, header, table),
                None => Ok(Vec::new()),
            },
            HostFormat::Coff(header) if header.big => {
                coff::symbols::read::<ImageSymbolEx>(self, header)
            }
            HostFormat::Coff(header) => coff::symbols::read::<ImageSymbol>(self, header),
        }
    }

    /// Returns what a linked file takes from shared libraries, or the symbols that an object leaves undefined.
    pub fn imports(&self) -> Result<Imports> {
        if let Some(image) = self.pe() {
            return coff::pe_tables::imports(self, image);
        }
        if let Some(header) = self.elf()
            && self.is_linked()
        {
            return elf::tables::imports(self, header);
        }

        let symbols = self.symbols()?.into_iter();
        let undefined = symbols.filter(|symbol| symbol.global && !symbol.defined);
        Ok(Imports {
            libraries: Vec::new(),
            symbols: undefined.map(|symbol| symbol.name).collect(),
        })
    }

    /// Returns the shared libraries that a linked file needs. In ELF this spares the symbol table.
    pub fn libraries(&self) -> Result<Vec<Name>> {
        match &self.layout {
            HostFormat::Elf(header) => elf::tables::libraries(self, header),
            HostFormat::Coff(_) => Ok(self.imports()?.libraries),
        }
    }

    /// Returns the names that the file defines, as far as it still tells: for a stripped one, those that it exports.
    pub fn definitions(&self) -> Result<Vec<Name>> {
        let symbols = self.symbols()?.into_iter();
        let defined = symbols.filter(|symbol| symbol.defined);
        let mut names: Vec<Name> = defined.map(|symbol| symbol.name).collect();
        if let Some(image) = self.pe() {
            names.extend(coff::pe_tables::exported_names(self, image)?);
        }
        Ok(names)
    }
}
