//! The sections of an ELF file, in the form that all formats share.

use object::elf;
use object::write::elf::SectionHeader;

use super::header::Header;
use crate::bytes::strings::StringTable;
use crate::host::parts::Section;
use crate::{Name, Region, Result};

/// A cubin has types of its own for global, local, shared and reserved shared memory.
const CUDA_MEMORY_TYPES: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

impl Header {
    /// Returns the sections with their names. Without a section table, the loaded segments stand in for them.
    pub(in crate::host) fn read_sections(&self, data: &Region) -> Result<Vec<Section>> {
        if self.sections.is_empty() {
            return Ok(self.segments_as_sections());
        }
        let names = self.read_section_names(data)?;

        // Intel's CPU images keep their contents in sections of type NULL, so only the first one counts as empty.
        let mut sections = Vec::with_capacity(self.sections.len());
        sections.push(Section::default());
        for raw in &self.sections[1..] {
            let name = match &names {
                Some(names) => names.get(raw.sh_name.into())?,
                None => Name::default(),
            };
            sections.push(Section {
                name,
                address: raw.sh_addr,
                offset: raw.sh_offset,
                size: self.size_in_file(raw),
                alignment: raw.sh_addralign,
                loaded: raw.sh_flags.contains(elf::SHF_ALLOC),
                writable: raw.sh_flags.contains(elf::SHF_WRITE),
                executable: raw.sh_flags.contains(elf::SHF_EXECINSTR),
                in_group: raw.sh_flags.contains(elf::SHF_GROUP),
            });
        }
        Ok(sections)
    }

    fn read_section_names(&self, data: &Region) -> Result<Option<StringTable>> {
        if self.section_names == 0 {
            return Ok(None);
        }
        let Some(names) = self.sections.get(self.section_names) else {
            let cause = "the section that holds the section names does not exist";
            return Err(data.damaged(self.section_table, cause));
        };
        let table = data.slice(names.sh_offset, names.sh_size, "the table of section names")?;
        Ok(Some(StringTable::read(table)?))
    }

    fn size_in_file(&self, section: &SectionHeader) -> u64 {
        let is_device_memory =
            self.machine == elf::EM_CUDA && CUDA_MEMORY_TYPES.contains(&section.sh_type.0);
        if section.sh_type == elf::SHT_NOBITS || is_device_memory {
            0
        } else {
            section.sh_size
        }
    }

    fn segments_as_sections(&self) -> Vec<Section> {
        let mut sections = vec![Section::default()];
        for segment in self.loads() {
            sections.push(Section {
                address: segment.p_vaddr,
                offset: segment.p_offset,
                size: segment.p_filesz,
                loaded: true,
                writable: segment.p_flags.contains(elf::PF_W),
                ..Section::default()
            });
        }
        sections
    }
}
