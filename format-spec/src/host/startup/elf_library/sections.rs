//! The sections of the library, in their order.

use object::LittleEndian as LE;
use object::elf::*;
use object::write::elf::SectionHeader;

use crate::fields::Put;
use crate::host::startup::tables::Startup;

/// The index of `.hash`.
pub(super) const HASH: usize = 1;
/// The index of `.dynsym`.
pub(super) const SYMBOLS: usize = 2;
/// The index of `.dynstr`.
pub(super) const STRINGS: usize = 3;
/// The index of `.rela.dyn`.
pub(super) const RELOCATIONS: usize = 4;
/// The index of `.text`.
pub(super) const TEXT: usize = 5;
/// The index of `.init_array`.
pub(super) const INIT_ARRAY: usize = 6;
/// The index of `.fini_array`.
pub(super) const FINI_ARRAY: usize = 7;
/// The index of `.got`.
pub(super) const GOT: usize = 8;
/// The index of `.dynamic`.
pub(super) const DYNAMIC: usize = 9;
/// The index of the first table. The other tables, the payloads and the section names follow.
pub(super) const FIRST_TABLE: usize = 10;

/// The size of a row of `.dynsym`.
pub(super) const SYMBOL_SIZE: u64 = size_of::<Sym64<LE>>() as u64;
/// The size of a row of `.rela.dyn`.
pub(super) const RELOCATION_SIZE: u64 = size_of::<Rela64<LE>>() as u64;
/// The size of a pointer.
pub(super) const POINTER_SIZE: u64 = 8;

/// The sections without their places.
pub(super) struct SectionTable {
    /// Their headers, the null one included.
    pub sections: Vec<SectionHeader>,
    /// The contents of the last one, which holds their names.
    pub names: Vec<u8>,
}

impl SectionTable {
    /// Returns the sections of the library for `startup`.
    pub fn for_startup(startup: &Startup) -> Self {
        let mut table = Self {
            sections: vec![SectionHeader::default()],
            names: vec![0],
        };
        let writable = SHF_ALLOC | SHF_WRITE;
        table.add(b".hash", SHT_HASH, SHF_ALLOC);
        table.add(b".dynsym", SHT_DYNSYM, SHF_ALLOC);
        table.add(b".dynstr", SHT_STRTAB, SHF_ALLOC);
        table.add(b".rela.dyn", SHT_RELA, SHF_ALLOC);
        table.add(b".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR);
        table.add(b".init_array", SHT_INIT_ARRAY, writable);
        table.add(b".fini_array", SHT_FINI_ARRAY, writable);
        table.add(b".got", SHT_PROGBITS, writable);
        table.add(b".dynamic", SHT_DYNAMIC, writable);
        for own in &startup.tables {
            table.add(own.name.as_bytes(), SHT_PROGBITS, writable);
        }
        for payload in &startup.payloads {
            table.add(&payload.name, SHT_PROGBITS, SHF_ALLOC);
        }
        table.add(b".shstrtab", SHT_STRTAB, SectionFlags(0));

        table.describe_rows();
        table
    }

    fn add(&mut self, name: &[u8], sh_type: SectionType, sh_flags: SectionFlags) {
        self.sections.push(SectionHeader {
            sh_name: self.names.c_string(name) as u32,
            sh_type,
            sh_flags,
            sh_addralign: POINTER_SIZE,
            ..SectionHeader::default()
        });
    }

    /// States the size of each table's rows, and the section that those refer to.
    fn describe_rows(&mut self) {
        let sections = &mut self.sections;
        sections[HASH].sh_entsize = size_of::<u32>() as u64;
        sections[HASH].sh_link = SYMBOLS as u32;
        sections[SYMBOLS].sh_entsize = SYMBOL_SIZE;
        sections[SYMBOLS].sh_link = STRINGS as u32;
        // All symbols but the null one are global.
        sections[SYMBOLS].sh_info = 1;
        sections[RELOCATIONS].sh_entsize = RELOCATION_SIZE;
        sections[RELOCATIONS].sh_link = SYMBOLS as u32;
        sections[INIT_ARRAY].sh_entsize = POINTER_SIZE;
        sections[FINI_ARRAY].sh_entsize = POINTER_SIZE;
        sections[GOT].sh_entsize = POINTER_SIZE;
        sections[DYNAMIC].sh_entsize = size_of::<Dyn64<LE>>() as u64;
        sections[DYNAMIC].sh_link = STRINGS as u32;
    }
}
