//! Records that several writers make.

use object::elf::{self, DynamicTag, ProgramFlags, ProgramType};
use object::write::elf::{ProgramHeader, SectionHeader, Sym};

use super::header::Encoder;
use crate::Result;
use crate::fields::cannot_lay_out;

/// The type of a relocation that does nothing, which is 0 on every machine.
pub(in crate::host) const R_NONE: elf::RelocationType = elf::RelocationType(0);

/// Returns an undefined global symbol.
pub(in crate::host) fn global_symbol(st_name: u32, kind: elf::SymbolType) -> Sym {
    Sym {
        section: None,
        st_name,
        st_info: elf::STB_GLOBAL | kind,
        st_other: elf::SymbolOther(0),
        st_shndx: elf::SHN_UNDEF,
        st_value: 0,
        st_size: 0,
    }
}

/// Returns a segment that covers `place`, and is as large in memory as in the file.
pub(crate) fn segment(
    p_type: ProgramType,
    p_flags: ProgramFlags,
    place: &SectionHeader,
) -> ProgramHeader {
    ProgramHeader {
        p_type,
        p_flags,
        p_offset: place.sh_offset,
        p_vaddr: place.sh_addr,
        p_paddr: place.sh_addr,
        p_filesz: place.sh_size,
        p_memsz: place.sh_size,
        p_align: place.sh_addralign,
    }
}

/// Encodes the entries of a dynamic table, and its terminator.
pub(in crate::host) fn dynamic_table(
    encoder: Encoder,
    entries: &[(DynamicTag, u64)],
) -> Result<Vec<u8>> {
    let mut table = Vec::new();
    for &(tag, value) in entries.iter().chain([&(elf::DT_NULL, 0)]) {
        encoder
            .dynamic(&mut table, tag, value)
            .map_err(cannot_lay_out)?;
    }
    Ok(table)
}
