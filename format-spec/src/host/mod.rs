//! The files that carry device code: ELF, COFF and PE, seen through one set of sections and symbols.

pub mod coff;
mod coff_tables;
pub mod edit;
pub mod elf;
pub mod elf_debug;
pub mod elf_extension;
mod elf_holes;
pub mod elf_needed;
mod elf_notes;
#[cfg(test)]
mod elf_samples;
pub mod elf_tables;
mod file;
pub mod linked;
pub mod memory;
mod parts;
mod pe_checksum;
pub mod pe_import;
mod pe_layout;
mod refusal;
pub mod splice;
pub mod startup;

use object::elf::{SHT_DYNSYM, SHT_SYMTAB};
use object::pe::{ImageSymbol, ImageSymbolEx};

pub use self::file::{Layout, Object};
pub use self::parts::{Imports, Section, Symbol};
use self::refusal::{require_no_trailer, unusual};
use crate::{Name, Result};

impl Object {
    /// Indexed as relocations index them. A stripped ELF file gives its dynamic symbols.
    pub fn symbols(&self) -> Result<Vec<Symbol>> {
        match &self.layout {
            Layout::Elf(header) => {
                let table = header
                    .section_of_type(SHT_SYMTAB)
                    .or(header.section_of_type(SHT_DYNSYM));
                table.map_or(Ok(Vec::new()), |table| {
                    elf_tables::symbols(self, header, table)
                })
            }
            Layout::Coff(header) if header.big => {
                coff_tables::symbols::<ImageSymbolEx>(self, header)
            }
            Layout::Coff(header) => coff_tables::symbols::<ImageSymbol>(self, header),
        }
    }

    /// For an object, the symbols that it leaves undefined.
    pub fn imports(&self) -> Result<Imports> {
        match &self.layout {
            Layout::Elf(header) if self.is_linked() => elf_tables::imports(self, header),
            Layout::Coff(coff::Header {
                image: Some(image), ..
            }) => coff_tables::imports(self, image),
            _ => {
                let undefined = self
                    .symbols()?
                    .into_iter()
                    .filter(|symbol| symbol.global && !symbol.defined);
                Ok(Imports {
                    libraries: Vec::new(),
                    symbols: undefined.map(|symbol| symbol.name).collect(),
                })
            }
        }
    }

    /// The shared libraries that a linked file needs. In ELF this spares the symbol table.
    pub fn libraries(&self) -> Result<Vec<Name>> {
        self.elf().map_or_else(
            || Ok(self.imports()?.libraries),
            |header| elf_tables::libraries(self, header),
        )
    }

    /// The names that the file defines, as far as it still tells: for a stripped one, those that it exports.
    pub fn definitions(&self) -> Result<Vec<Name>> {
        let mut names: Vec<Name> = self
            .symbols()?
            .into_iter()
            .filter(|symbol| symbol.defined)
            .map(|symbol| symbol.name)
            .collect();
        if let Layout::Coff(coff::Header {
            image: Some(image), ..
        }) = &self.layout
        {
            names.extend(coff_tables::exports(self, image)?);
        }
        Ok(names)
    }
}
