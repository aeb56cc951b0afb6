//! An object or linked file, as far as its header and section table tell.

use object::{elf as elf_spec, pe};

use super::parts::Section;
use super::{coff, elf};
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

impl Object {
    /// `None` where `data` is no ELF, COFF or PE file.
    pub fn parse(data: &Region) -> Result<Option<Object>> {
        Self::parse_with_head(data, &data.head(64)?)
    }

    /// For bytes that an edit of a host gave.
    pub fn parse_host(data: &Region) -> Result<Object> {
        Self::parse(data)?.ok_or_else(|| data.damaged(0, "this is no ELF or PE file"))
    }

    /// `head` is the first 64 bytes, or all of a shorter file.
    pub fn parse_with_head(data: &Region, head: &[u8]) -> Result<Option<Object>> {
        let (sections, layout) = if head.starts_with(&elf_spec::ELFMAG) {
            let header = elf::Header::parse(data, head)?;
            (elf::sections(data, &header)?, Layout::Elf(header))
        } else {
            let Some(header) = coff::Header::parse(data, head)? else {
                return Ok(None);
            };
            (header.read_sections(data)?, Layout::Coff(header))
        };
        for section in sections.iter().filter(|section| section.size > 0) {
            data.slice(
                section.offset,
                section.size,
                format_args!("section {}", section.name),
            )?;
        }
        Ok(Some(Object {
            data: data.clone(),
            layout,
            sections,
        }))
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
            Layout::Elf(header) => header.machine == elf_spec::EM_X86_64 && header.encoder.is_64(),
            Layout::Coff(header) => header.machine == pe::IMAGE_FILE_MACHINE_AMD64,
        }
    }

    pub fn is_k1om(&self) -> bool {
        self.elf()
            .is_some_and(|header| header.machine == elf::EM_K1OM)
    }

    /// The triple that a compiler for this machine would give the host entry of a bundle.
    pub fn triple(&self) -> String {
        match &self.layout {
            Layout::Elf(header) => format!("{}-unknown-linux-gnu", header.arch()),
            Layout::Coff(header) => format!(
                "{}-pc-windows-msvc",
                coff::arch(header.machine).unwrap_or("unknown")
            ),
        }
    }

    pub fn section_data(&self, index: usize) -> Region {
        self.sections
            .get(index)
            .map_or_else(Region::default, |section| {
                self.data.skip(section.offset).take(section.size)
            })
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
        *stored == name
            || (!self.is_elf()
                && self.is_linked()
                && name.get(..8).is_some_and(|cut| *stored == cut))
    }

    /// Whether the linker keeps just one of the sections like this one, as for an inline function.
    pub fn is_in_group(&self, section: usize) -> bool {
        self.sections
            .get(section)
            .is_some_and(|section| section.in_group)
    }

    /// Whether the full symbol table is there.
    pub fn has_symbol_table(&self) -> bool {
        match &self.layout {
            Layout::Elf(header) => header.section_of_type(elf_spec::SHT_SYMTAB).is_some(),
            Layout::Coff(header) => !header.symbols.is_empty(),
        }
    }

    /// In a linked file, the section that stores the byte at `address`.
    pub fn section_at(&self, address: u64) -> Option<usize> {
        self.sections.iter().position(|section| {
            section.loaded && address.wrapping_sub(section.address) < section.size
        })
    }

    /// In a linked file, the bytes from `address` to the end of its section.
    pub fn at_address(&self, address: u64) -> Option<Region> {
        let index = self.section_at(address)?;
        Some(
            self.section_data(index)
                .skip(address.wrapping_sub(self.sections[index].address)),
        )
    }

    /// Where a linked file stores the byte at `address`, also between its sections.
    pub fn offset_of(&self, address: u64) -> Result<u64> {
        let loads = self.elf().into_iter().flat_map(elf::Header::loads);
        let loads = loads.map(|load| (load.p_vaddr, load.p_offset, load.p_filesz));
        let sections = self.sections.iter().filter(|section| section.loaded);
        let mut places =
            loads.chain(sections.map(|section| (section.address, section.offset, section.size)));
        let place = places.find(|(start, _, size)| address.wrapping_sub(*start) < *size);
        let offset =
            place.and_then(|(start, offset, _)| offset.checked_add(address.wrapping_sub(start)));
        let outside = || {
            self.data
                .damaged(0, format!("the address {address:#x} is not in the file"))
        };
        offset
            .filter(|offset| *offset < self.data.len())
            .ok_or_else(outside)
    }

    /// Tells whether anything but zeros follows the end of the file's own contents.
    pub(super) fn has_trailer(&self) -> Result<bool> {
        Ok(self.data.skip_zeros(self.extent())? < self.data.len())
    }

    /// Where an ELF file ends, going by its own tables.
    pub fn extent(&self) -> u64 {
        let sections = self
            .sections
            .iter()
            .filter(|section| section.size > 0)
            .map(|section| section.offset + section.size);
        let tables_end = match &self.layout {
            Layout::Elf(header) => header.tables_end(),
            Layout::Coff(header) => header.tables_end(&self.data),
        };
        sections.fold(tables_end, u64::max)
    }
}
