//! The files that carry device code: ELF, COFF and PE, seen through one set of sections and symbols.

pub mod coff;
pub mod edit;
pub mod elf;
mod file;
pub mod linked;
pub mod memory;
mod parts;
mod refusal;
pub mod splice;
pub mod startup;
mod symbols;

pub use self::coff::pe_import;
pub use self::elf::{debug as elf_debug, needed as elf_needed, tables as elf_tables};
pub use self::file::{HostFormat, Object};
pub use self::parts::{Imports, Section, Symbol};
