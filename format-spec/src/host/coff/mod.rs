//! COFF objects (bigobj too) and PE files, and the changes to the latter.

mod header;
mod pe_checksum;
mod pe_holes;
pub mod pe_import;
pub(super) mod pe_layout;
pub(super) mod pe_relocations;
pub(super) mod pe_tables;
pub(super) mod symbols;

pub(crate) use self::header::stated_machine;
pub use self::header::{
    Directory, Header, Image, SECTION_HEADER_SIZE, anonymous_header, arch, effective, machine_of,
    relocations,
};
pub(super) use self::header::{line_numbers, short_name};
