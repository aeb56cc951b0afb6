//! An object or linked file, as far as its header and section table tell.

use object::elf::{ELFMAG, EM_X86_64, ET_REL, SHT_SYMTAB};
use object::pe::{IMAGE_FILE_MACHINE_AMD64, IMAGE_SIZEOF_SHORT_NAME};

use super::parts::Section;
use super::{coff, elf};
use crate::bytes::HEAD_SIZE;
use crate::{Name, Region, Result};

/// The header of an object or linked file, and its section table. Everything else is read on demand.
pub struct Object {
    /// All bytes of the file.
    pub data: Region,
    /// Its headers, in the terms of its own format.
    pub layout: HostFormat,
    /// Its sections. Index 0 is a placeholder in both formats, so that indexes are the file's own section numbers.
    pub sections: Vec<Section>,
}

/// The format of a host file, with its headers.
pub enum HostFormat {
    /// An ELF file of any type.
    Elf(elf::Header),
    /// A COFF object or a PE file.
    Coff(coff::Header),
}

/// What kind of file it is.
impl Object {
    /// Reads the headers. Returns `None` where `data` is no ELF, COFF or PE file.
    pub fn parse(data: &Region) -> Result<Option<Object>> {
        Self::parse_with_head(data, &data.head(HEAD_SIZE)?)
    }

    /// Reads the headers of bytes that an edit of a host gave, so that any other format is an error.
    pub fn parse_host(data: &Region) -> Result<Object> {
        Self::parse(data)?.ok_or_else(|| data.damaged(0, "this is no ELF or PE file"))
    }

    /// Does what [`Object::parse`] does. `head` is the first 64 bytes, or all of a shorter file.
    pub fn parse_with_head(data: &Region, head: &[u8]) -> Result<Option<Object>> {
        let layout = if head.starts_with(&ELFMAG) {
            HostFormat::Elf(elf::Header::parse(data, head)?)
        } else if let Some(header) = coff::Header::parse(data, head)? {
            HostFormat::Coff(header)
        } else {
            return Ok(None);
        };
        let sections = match &layout {
            HostFormat::Elf(header) => header.read_sections(data)?,
            HostFormat::Coff(header) => header.read_sections(data)?,
        };

        for section in &sections {
            if section.size > 0 {
                let what = format_args!("section {}", section.name);
                data.slice(section.offset, section.size, what)?;
            }
        }
        Ok(Some(Object {
            data: data.clone(),
            layout,
            sections,
        }))
    }

    /// Returns the headers of an ELF file.
    pub fn elf(&self) -> Option<&elf::Header> {
        match &self.layout {
            HostFormat::Elf(header) => Some(header),
            HostFormat::Coff(_) => None,
        }
    }

    /// Returns the optional header of a PE file.
    pub(super) fn pe(&self) -> Option<&coff::Image> {
        match &self.layout {
            HostFormat::Elf(_) => None,
            HostFormat::Coff(header) => header.image.as_ref(),
        }
    }

    /// Tells whether it is an ELF file.
    pub fn is_elf(&self) -> bool {
        self.elf().is_some()
    }

    /// Tells whether it is a program or a shared library, and no relocatable object.
    pub fn is_linked(&self) -> bool {
        match &self.layout {
            HostFormat::Elf(header) => header.file_type != ET_REL,
            HostFormat::Coff(header) => header.image.is_some(),
        }
    }

    /// Tells whether it is for x86-64 with 64-bit pointers.
    pub fn is_x86_64(&self) -> bool {
        match &self.layout {
            HostFormat::Elf(header) => header.machine == EM_X86_64 && header.encoder.is_64(),
            HostFormat::Coff(header) => header.machine == IMAGE_FILE_MACHINE_AMD64,
        }
    }

    /// Tells whether it is for the Xeon Phi coprocessor.
    pub fn is_k1om(&self) -> bool {
        self.elf()
            .is_some_and(|header| header.machine == elf::EM_K1OM)
    }

    /// Returns the triple that a compiler for this machine would give the host entry of a bundle.
    pub fn triple(&self) -> String {
        match &self.layout {
            HostFormat::Elf(header) => format!("{}-unknown-linux-gnu", header.arch()),
            HostFormat::Coff(header) => {
                let arch = coff::arch(header.machine).unwrap_or("unknown");
                format!("{arch}-pc-windows-msvc")
            }
        }
    }

    /// Tells whether the full symbol table is there.
    pub fn has_symbol_table(&self) -> bool {
        match &self.layout {
            HostFormat::Elf(header) => header.section_of_type(SHT_SYMTAB).is_some(),
            HostFormat::Coff(header) => !header.symbols.is_empty(),
        }
    }
}

/// Its sections, by their indexes and names.
impl Object {
    /// Returns the bytes of a section. One that does not exist has none.
    pub fn section_data(&self, index: usize) -> Region {
        match self.sections.get(index) {
            Some(section) => self.data.skip(section.offset).take(section.size),
            None => Region::default(),
        }
    }

    /// Returns the indexes of the sections whose names are `wanted`.
    pub fn sections_where(&self, wanted: impl Fn(&Name) -> bool) -> impl Iterator<Item = usize> {
        (1..self.sections.len()).filter(move |&index| wanted(&self.sections[index].name))
    }

    /// Returns the indexes of the sections that have this name.
    pub fn sections_named(&self, name: &str) -> impl Iterator<Item = usize> {
        self.sections_where(move |stored| self.name_is(stored, name))
    }

    /// Returns the indexes of the sections whose names start with `prefix`.
    pub(crate) fn sections_starting_with(&self, prefix: &[u8]) -> impl Iterator<Item = usize> {
        self.sections_where(move |stored| stored.starts_with(prefix))
    }

    /// Returns the index of the first section that has this name.
    pub fn find_section(&self, name: &str) -> Option<usize> {
        self.sections_named(name).next()
    }

    /// Returns the bytes of the first section that has this name.
    pub(crate) fn find_section_data(&self, name: &str) -> Option<Region> {
        Some(self.section_data(self.find_section(name)?))
    }

    /// Tells whether a section's `stored` name stands for `name`. PE linkers cut section names to eight bytes.
    pub fn name_is(&self, stored: &Name, name: &str) -> bool {
        if *stored == name {
            return true;
        }
        let cut = name.get(..IMAGE_SIZEOF_SHORT_NAME);
        self.pe().is_some() && cut.is_some_and(|cut| *stored == cut)
    }

    /// Tells whether the linker keeps just one of the sections like this one, as for an inline function.
    pub fn is_in_group(&self, section: usize) -> bool {
        self.sections
            .get(section)
            .is_some_and(|section| section.in_group)
    }
}

/// Where its bytes lie.
impl Object {
    /// Returns the section of a linked file that stores the byte at `address`.
    pub fn section_at(&self, address: u64) -> Option<usize> {
        self.sections.iter().position(|section| {
            section.loaded && address.wrapping_sub(section.address) < section.size
        })
    }

    /// Returns the bytes of a linked file from `address` to the end of its section.
    pub fn at_address(&self, address: u64) -> Option<Region> {
        let index = self.section_at(address)?;
        let offset = address.wrapping_sub(self.sections[index].address);
        Some(self.section_data(index).skip(offset))
    }

    /// Returns where a linked file stores the byte at `address`, also between its sections.
    pub fn offset_of(&self, address: u64) -> Result<u64> {
        match self.stated_offset(address) {
            Some(offset) if offset < self.data.len() => Ok(offset),
            _ => {
                let cause = format!("the address {address:#x} is not in the file");
                Err(self.data.damaged(0, cause))
            }
        }
    }

    fn stated_offset(&self, address: u64) -> Option<u64> {
        if let Some(header) = self.elf() {
            for load in header.loads() {
                let distance = address.wrapping_sub(load.p_vaddr);
                if distance < load.p_filesz {
                    return load.p_offset.checked_add(distance);
                }
            }
        }
        let section = &self.sections[self.section_at(address)?];
        let distance = address.wrapping_sub(section.address);
        section.offset.checked_add(distance)
    }

    /// Returns where the file ends, going by its own tables.
    pub fn extent(&self) -> u64 {
        let mut end = match &self.layout {
            HostFormat::Elf(header) => header.tables_end(),
            HostFormat::Coff(header) => header.tables_end(&self.data),
        };
        for section in &self.sections {
            if section.size > 0 {
                end = end.max(section.offset + section.size);
            }
        }
        end
    }

    /// Returns what another tool has appended behind the file's own end, unless that is only zeros.
    pub(super) fn trailer(&self) -> Result<Option<Region>> {
        let rest = self.data.skip(self.extent());
        if rest.is_all_zeros()? {
            return Ok(None);
        }
        Ok(Some(rest))
    }
}
