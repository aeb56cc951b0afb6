//! Headers and files for the tests of the ELF writers.

use object::Endianness;
use object::elf::{EM_X86_64, ET_DYN};
use object::write::elf::SectionHeader;

use super::header::{Encoder, Header};
use crate::host::Object;

/// Returns the header of an x86-64 library that has no segments, and only the null section.
pub(super) fn library_header() -> Header {
    let encoder = Encoder::new(Endianness::Little, true, EM_X86_64);
    Header {
        encoder,
        file_type: ET_DYN,
        machine: EM_X86_64,
        flags: 0,
        section_table: 0,
        segment_table: encoder.file_header_size(),
        section_names: 0,
        sections: vec![SectionHeader::default()],
        segments: Vec::new(),
    }
}

/// Parses a file that a real toolchain made, by its path below `testdata/`.
pub(super) fn real_file(path: &str) -> Object {
    let path = format!("{}/../testdata/{path}", env!("CARGO_MANIFEST_DIR"));
    Object::parse_host(&std::fs::read(path).unwrap().into()).unwrap()
}
