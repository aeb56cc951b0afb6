//! An ELF object while it is edited.

use std::collections::HashMap;

use object::elf;
use object::write::elf::SectionHeader;

use crate::fields::Put;
use crate::host::Object;
use crate::host::edit::changes::{Edit, Moves};
use crate::host::elf::Header;
use crate::{Region, Result};

/// Until the result is written, sections go by their old indexes, with the added ones at the end.
pub(super) struct Editor<'a> {
    /// The object as it was.
    pub object: &'a Object,
    /// Its headers as they were.
    pub header: &'a Header,
    /// What is asked for.
    pub edit: Edit,
    /// The header of each section.
    pub sections: Vec<SectionHeader>,
    /// The contents of each section.
    pub contents: Vec<Region>,
    /// The index that each section gets, which is 0 for a removed one.
    pub new_indexes: Vec<usize>,
    /// The string tables that are being changed. They replace those in `contents` at the end.
    pub string_tables: HashMap<usize, Vec<u8>>,
}

/// Tells whether a section holds the relocations of the one that its `sh_info` names.
pub(super) fn is_relocations(section: &SectionHeader) -> bool {
    [elf::SHT_RELA, elf::SHT_REL, elf::SHT_CREL].contains(&section.sh_type)
}

impl<'a> Editor<'a> {
    /// Starts with the replaced contents in place. A removed section takes its relocations along.
    pub fn new(object: &'a Object, header: &'a Header, mut edit: Edit) -> Self {
        let mut orphans = Vec::new();
        let mut contents = Vec::with_capacity(header.sections.len());
        for (index, section) in header.sections.iter().enumerate() {
            if is_relocations(section) && edit.remove.contains(&(section.sh_info as usize)) {
                orphans.push(index);
            }
            contents.push(match edit.replace.get(&index) {
                Some(replacement) => replacement.data.clone(),
                None => object.section_data(index),
            });
        }
        edit.remove.extend(orphans);

        Self {
            object,
            header,
            sections: header.sections.clone(),
            contents,
            new_indexes: edit.new_section_indexes(header.sections.len()),
            string_tables: HashMap::new(),
            edit,
        }
    }

    /// Returns a string table, to be changed.
    pub fn string_table(&mut self, index: usize) -> Result<&mut Vec<u8>> {
        let section = self.header.sections.get(index);
        if section.is_none_or(|section| section.sh_type != elf::SHT_STRTAB) {
            let cause = format!("section {index} is no string table");
            return Err(self.object.data.damaged(self.header.section_table, cause));
        }
        if !self.string_tables.contains_key(&index) {
            self.string_tables
                .insert(index, self.contents[index].read_all()?);
        }
        Ok(self.string_tables.entry(index).or_default())
    }

    /// Appends a name to the string table `table`, and returns its offset there.
    pub fn add_string(&mut self, table: usize, name: &[u8]) -> Result<u32> {
        Ok(self.string_table(table)?.c_string(name) as u32)
    }

    /// Adds a section behind all others, and returns its index.
    pub fn push_section(
        &mut self,
        name: &[u8],
        section: SectionHeader,
        data: Region,
    ) -> Result<usize> {
        let sh_name = self.add_string(self.header.section_names, name)?;
        self.sections.push(SectionHeader {
            sh_name,
            // Sections are written in the order of their old offsets.
            sh_offset: u64::MAX,
            ..section
        });
        self.contents.push(data);

        // Those that the edit asks for have their new indexes from the start.
        if self.new_indexes.len() < self.sections.len() {
            let last = self.new_indexes.iter().max().copied().unwrap_or(0);
            self.new_indexes.push(last + 1);
        }
        Ok(self.sections.len() - 1)
    }

    /// Returns where the parts of a section go, if it is replaced and references to it must follow.
    pub fn moves(&self, section: usize) -> Option<&Moves> {
        self.edit.replace.get(&section)?.moves.as_ref()
    }

    /// Tells whether the edit removes a section.
    pub fn is_removed(&self, section: usize) -> bool {
        self.edit.remove.contains(&section)
    }
}
