//! The files that carry device code: ELF, COFF and PE, seen through one set of sections and symbols.

pub mod coff;
mod coff_edit;
pub mod edit;
pub mod elf;
mod elf_edit;
pub mod elf_needed;
pub mod memory;
pub mod pe_import;
pub mod startup;

use object::{elf as elf_spec, pe};

use crate::{Name, Region, Result};

/// The header of an object or linked file, and its section table. Everything else is read on demand.
pub struct Object {
    pub data: Region,
    pub layout: Layout,
    /// Index 0 is a placeholder in both formats, so that indexes are the file's own section numbers.
    pub sections: Vec<Section>,
}

pub enum Layout {
    Elf(elf::Header),
    Coff(coff::Header),
}

#[derive(Clone, Default)]
pub struct Section {
    pub name: Name,
    pub address: u64,
    /// The bytes in the file, which are none for zero-filled sections.
    pub offset: u64,
    pub size: u64,
    pub alignment: u64,
    pub loaded: bool,
    pub writable: bool,
    pub executable: bool,
}

#[derive(Clone, Default)]
pub struct Symbol {
    pub name: Name,
    /// `None` for undefined, absolute and common symbols.
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
    pub defined: bool,
    pub global: bool,
    pub weak: bool,
    pub function: bool,
    /// The visibility and the vendors' flags of an ELF symbol.
    pub other: u8,
}

impl Symbol {
    pub fn is_exported(&self) -> bool {
        self.global && self.defined
    }

    /// Whether the link fails unless somebody else defines it.
    pub fn is_required(&self) -> bool {
        self.global && !self.defined && !self.weak
    }
}

/// What a linked file takes from shared libraries.
#[derive(Default)]
pub struct Imports {
    pub libraries: Vec<Name>,
    pub symbols: Vec<Name>,
}

impl Object {
    /// `None` where `data` is no ELF, COFF or PE file.
    pub fn parse(data: &Region) -> Result<Option<Object>> {
        Self::parse_with_head(data, &data.head(64)?)
    }

    /// `head` is the first 64 bytes, or all of a shorter file.
    pub fn parse_with_head(data: &Region, head: &[u8]) -> Result<Option<Object>> {
        let object =
            if head.starts_with(&elf_spec::ELFMAG) { Some(elf::parse(data, head)?) } else { coff::parse(data, head)? };
        for section in object.iter().flat_map(|object| &object.sections).filter(|section| section.size > 0) {
            data.slice(section.offset, section.size, format_args!("section {}", section.name))?;
        }
        Ok(object)
    }

    pub fn elf(&self) -> Option<&elf::Header> {
        match &self.layout {
            Layout::Elf(header) => Some(header),
            Layout::Coff(_) => None,
        }
    }

    pub fn is_elf(&self) -> bool {
        self.elf().is_some()
    }

    pub fn is_linked(&self) -> bool {
        match &self.layout {
            Layout::Elf(header) => header.file_type != elf_spec::ET_REL,
            Layout::Coff(header) => header.image.is_some(),
        }
    }

    pub fn is_x86_64(&self) -> bool {
        match &self.layout {
            Layout::Elf(header) => header.machine == elf_spec::EM_X86_64 && header.class.wide,
            Layout::Coff(header) => header.machine == pe::IMAGE_FILE_MACHINE_AMD64,
        }
    }

    pub fn is_k1om(&self) -> bool {
        self.elf().is_some_and(|header| header.machine == elf::EM_K1OM)
    }

    /// The triple that a compiler for this machine would give the host entry of a bundle.
    pub fn triple(&self) -> String {
        match &self.layout {
            Layout::Elf(header) => format!("{}-unknown-linux-gnu", header.arch()),
            Layout::Coff(header) => format!("{}-pc-windows-msvc", coff::arch(header.machine).unwrap_or("unknown")),
        }
    }

    pub fn section_data(&self, index: usize) -> Region {
        self.sections
            .get(index)
            .map_or_else(Region::default, |section| self.data.skip(section.offset).take(section.size))
    }

    pub fn sections_where(&self, wanted: impl Fn(&Name) -> bool) -> impl Iterator<Item = usize> {
        (1..self.sections.len()).filter(move |&index| wanted(&self.sections[index].name))
    }

    pub fn sections_named(&self, name: &str) -> impl Iterator<Item = usize> {
        self.sections_where(move |stored| self.name_is(stored, name))
    }

    pub fn find_section(&self, name: &str) -> Option<usize> {
        self.sections_named(name).next()
    }

    /// PE linkers cut section names to eight bytes.
    pub fn name_is(&self, stored: &Name, name: &str) -> bool {
        *stored == name || (!self.is_elf() && self.is_linked() && name.get(..8).is_some_and(|cut| *stored == cut))
    }

    /// Indexed as relocations index them. A stripped ELF file gives its dynamic symbols.
    pub fn symbols(&self) -> Result<Vec<Symbol>> {
        match &self.layout {
            Layout::Elf(header) => {
                let table =
                    header.section_of_type(elf_spec::SHT_SYMTAB).or(header.section_of_type(elf_spec::SHT_DYNSYM));
                table.map_or(Ok(Vec::new()), |table| elf::symbols(self, header, table))
            }
            Layout::Coff(header) => coff::symbols(self, header),
        }
    }

    /// For an object, the symbols that it leaves undefined.
    pub fn imports(&self) -> Result<Imports> {
        match &self.layout {
            Layout::Elf(header) if self.is_linked() => elf::imports(self, header),
            Layout::Coff(coff::Header { image: Some(image), .. }) => coff::imports(self, image),
            _ => {
                let undefined = self.symbols()?.into_iter().filter(|symbol| symbol.global && !symbol.defined);
                Ok(Imports { libraries: Vec::new(), symbols: undefined.map(|symbol| symbol.name).collect() })
            }
        }
    }

    /// The shared libraries that a linked file needs. In ELF this spares the symbol table.
    pub fn libraries(&self) -> Result<Vec<Name>> {
        self.elf().map_or_else(|| Ok(self.imports()?.libraries), |header| elf::libraries(self, header))
    }

    /// The names that the file defines, as far as it still tells: for a stripped one, those that it exports.
    pub fn definitions(&self) -> Result<Vec<Name>> {
        let mut names: Vec<Name> =
            self.symbols()?.into_iter().filter(|symbol| symbol.defined).map(|symbol| symbol.name).collect();
        if let Layout::Coff(coff::Header { image: Some(image), .. }) = &self.layout {
            names.extend(coff::exports(self, image)?);
        }
        Ok(names)
    }

    /// Whether the linker keeps just one of the sections like this one, as for an inline function.
    pub fn is_in_group(&self, section: usize) -> bool {
        match &self.layout {
            Layout::Elf(header) => header.sections.get(section).is_some_and(|section| section.has(elf_spec::SHF_GROUP)),
            Layout::Coff(header) => header.sections.get(section.wrapping_sub(1)).is_some_and(|section| {
                section.characteristics.get(object::LittleEndian).0 & pe::IMAGE_SCN_LNK_COMDAT.0 != 0
            }),
        }
    }

    /// Whether the full symbol table is there.
    pub fn has_symbol_table(&self) -> bool {
        match &self.layout {
            Layout::Elf(header) => header.section_of_type(elf_spec::SHT_SYMTAB).is_some(),
            Layout::Coff(header) => !header.symbols.is_empty(),
        }
    }

    /// In a linked file, the bytes from `address` to the end of its section.
    pub fn at_address(&self, address: u64) -> Option<Region> {
        let holds = |section: &Section| section.loaded && address.wrapping_sub(section.address) < section.size;
        let index = self.sections.iter().position(holds)?;
        Some(self.section_data(index).skip(address.wrapping_sub(self.sections[index].address)))
    }

    /// Where an ELF file ends, going by its own tables.
    pub fn extent(&self) -> u64 {
        let sections =
            self.sections.iter().filter(|section| section.size > 0).map(|section| section.offset + section.size);
        sections.chain(self.elf().map(elf::Header::tables_end)).max().unwrap_or(0)
    }
}
