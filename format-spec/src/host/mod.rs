//! The files that carry device code: ELF, COFF and PE, seen through one set of sections and symbols.

pub mod coff;
mod coff_tables;
pub mod edit;
pub mod elf;
pub mod elf_extension;
pub mod elf_needed;
pub mod elf_tables;
mod file;
pub mod memory;
mod parts;
pub mod pe_import;
pub mod startup;
mod symbols;

pub use self::file::{Layout, Object};
pub use self::parts::{Imports, Section, Symbol};
