//! Lays out an edited ELF object.

use object::write::elf::FileHeaderLayout;
use object::{Endianness, elf};

use super::editor::Editor;
use crate::fields::records_mut;
use crate::host::edit::changes::too_large;
use crate::plan::{self, Plan};
use crate::{Region, Result};

/// File offsets need no more than this, whatever alignment a section asks for in memory.
const LARGEST_FILE_ALIGNMENT: u64 = 4096;

impl Editor<'_> {
    /// Returns the object: its header, its sections in their old order, and the section table.
    pub fn write(mut self) -> Result<Region> {
        for (index, bytes) in self.string_tables.drain() {
            self.contents[index] = bytes.into();
        }
        let encoder = self.header.encoder;
        let mut kept: Vec<usize> = (1..self.sections.len())
            .filter(|&index| !self.is_removed(index))
            .collect();
        kept.sort_by_key(|&index| self.new_indexes[index]);

        // The header is known only at the end, so zeros hold its place.
        let mut plan = Plan::default();
        plan.pad_to(encoder.file_header_size());
        self.put_sections(&mut plan, &kept);
        plan.align(encoder.address_size());

        let layout = FileHeaderLayout {
            e_shoff: plan.offset(),
            section_num: kept.len() as u32 + 1,
            shstrtab_index: self.new_indexes[self.header.section_names] as u32,
            ..Default::default()
        };
        let mut table = Vec::new();
        encoder.null_section_header(&mut table, &layout);
        for &index in &kept {
            encoder.section_header(&mut table, &self.sections[index]);
        }
        plan.bytes(&table);
        if !encoder.is_64() && plan.offset() > u32::MAX.into() {
            return Err(too_large("32-bit ELF"));
        }

        Ok(plan::patch(&plan.finish(), 0, &self.file_header(&layout)?))
    }

    /// Appends the contents of the sections, and puts their new offsets and sizes into their headers.
    fn put_sections(&mut self, plan: &mut Plan, kept: &[usize]) {
        let old_file = &self.object.data;
        let mut in_file_order = kept.to_vec();
        in_file_order.sort_by_key(|&index| self.sections[index].sh_offset);

        // Where the last section ended in the old file, or 0 if it did not come from there.
        let mut copied_up_to = plan.offset();
        for index in in_file_order {
            let section = &mut self.sections[index];
            let contents = &self.contents[index];
            if !contents.is_empty() {
                let alignment = section.sh_addralign.clamp(1, LARGEST_FILE_ALIGNMENT);
                let padding = plan.offset().next_multiple_of(alignment) - plan.offset();
                let old_offset = contents.start().checked_sub(old_file.start());
                let is_unchanged =
                    contents.same_source(old_file) && old_offset == Some(section.sh_offset);

                // Copying the old padding along lets runs of sections merge into one range.
                if is_unchanged && copied_up_to + padding == section.sh_offset {
                    plan.copy(&old_file.skip(copied_up_to).take(padding));
                } else {
                    plan.align(alignment);
                }
                copied_up_to = if is_unchanged {
                    section.sh_offset + contents.len()
                } else {
                    0
                };
            }

            section.sh_offset = plan.offset();
            if section.sh_type != elf::SHT_NOBITS {
                section.sh_size = contents.len();
            }
            plan.copy(contents);
        }
    }

    fn file_header(&self, layout: &FileHeaderLayout) -> Result<Vec<u8>> {
        let mut header = self.header.updated(&self.object.data, layout)?;
        // GNU ld honours the retain flag only under the GNU ABI. Both classes start with the same `e_ident`.
        let ident = &mut records_mut::<elf::FileHeader32<Endianness>>(&mut header)[0].e_ident;
        if !self.edit.retain.is_empty() && ident.os_abi == elf::ELFOSABI_NONE {
            ident.os_abi = elf::ELFOSABI_GNU;
        }
        Ok(header)
    }
}
