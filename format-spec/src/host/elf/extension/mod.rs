//! Appends a loaded segment to a linked 64-bit ELF file, and splits others around holes.
//!
//! New segment headers take the place of the loader's tables that follow the segment table, so those move to the new
//! segment. Notes only slide back, as they must stay in the first page. The segment table stays where kernels and
//! `strip` expect it.

mod agreement;
#[cfg(test)]
mod tests;
mod vacancy;

use std::ops::Range;

use object::elf::*;
use object::write::elf::{FileHeaderLayout, ProgramHeader, SectionHeader};

use self::vacancy::{VACATED, Vacancy};
use crate::fields::Put;
use crate::host::Object;
use crate::host::elf::holes;
use crate::host::elf::tables::{ADDRESS_TAGS, Dynamic};
use crate::host::elf::{Header, dynamic_table, segment};
use crate::host::refusal::unusual;
use crate::host::splice::{Cuts, Hole, Patches};
use crate::plan::{self, Plan};
use crate::{Error, Region, Result};

/// `patchelf` adds headers of its own later, and overwrites what is in their way.
const SPARE_HEADERS: u64 = 4;
/// No table that moves needs a stricter alignment.
const TABLE_ALIGNMENT: u64 = 64;
/// The alignment of the dynamic table and of the section table.
const WORD: u64 = 8;
/// A file that reaches beyond this address leaves no room in a process for more.
const HIGHEST_ADDRESS: u64 = 1 << 46;
/// With fewer segments and sections than this, those that are added need no extended numbering.
const MOST_HEADERS: usize = 0xf000;

/// Where a byte lies in the file and in memory.
#[derive(Clone, Copy)]
struct Position {
    offset: u64,
    address: u64,
}

/// A file while it grows. Its tables start out with the loader's tables already moved, and are written by `finish`.
pub(in crate::host) struct Extension<'a> {
    object: &'a Object,
    header: &'a Header,
    /// The old bytes, which can be patched but keep their number.
    data: Region,
    /// The section table.
    pub sections: Vec<SectionHeader>,
    segments: Vec<ProgramHeader>,
    /// The entries of the dynamic table, without the terminator.
    pub dynamic: Vec<(DynamicTag, u64)>,
    /// The index of the section that holds the dynamic table.
    pub dynamic_section: usize,
    /// The header of the new segment.
    pub load: ProgramHeader,
    /// The contents of the new segment.
    added: Plan,
    section_names: Vec<u8>,
    holes: Vec<Hole>,
    vacancy: Vacancy,
    /// The address of the vacancy's first byte.
    vacancy_address: u64,
}

impl<'a> Extension<'a> {
    /// Makes room for `new_headers` segment headers, of which the new segment takes one.
    pub fn new(object: &'a Object, new_headers: u64) -> Result<Self> {
        let header = match object.elf() {
            Some(header) if header.encoder.is_64() => header,
            _ => return Err(unusual("it is no 64-bit ELF file")),
        };
        let Some(dynamic_section) = header.section_of_type(SHT_DYNAMIC) else {
            return Err(unusual("it is linked statically, or has no section table"));
        };
        let dynamic = Dynamic::read(object, header)?;
        agreement::require(object, header, &dynamic, dynamic_section)?;
        let vacancy = Vacancy::for_headers(object, header, new_headers + SPARE_HEADERS)
            .or_else(|_| Vacancy::for_headers(object, header, new_headers))?;

        let data = object.data.take(end_of_contents(object, header)?);
        let mut segments = header.segments.clone();
        let vacancy_address = vacancy.load(header, &mut segments)?;
        let mut extension = Self {
            object,
            header,
            load: next_segment(header, data.len())?,
            data,
            sections: header.sections.clone(),
            segments,
            dynamic: dynamic.entries,
            dynamic_section,
            added: Plan::default(),
            section_names: object.section_data(header.section_names).read_all()?,
            holes: Vec::new(),
            vacancy,
            vacancy_address,
        };
        extension.clear_vacancy()?;
        Ok(extension)
    }

    /// Moves the loader's tables to the new segment, and the notes behind the room for the new headers.
    fn clear_vacancy(&mut self) -> Result<()> {
        let tables = if self.vacancy.holds_tables {
            Some(self.move_loader_tables()?)
        } else {
            None
        };
        for note in &self.vacancy.notes {
            let size = note.old.end - note.old.start;
            let bytes = self.object.data.read(note.old.start, size, "a note")?;
            self.data = plan::patch(&self.data, note.new.start, &bytes);
        }

        for index in 0..self.sections.len() {
            if self.sections[index].sh_flags.contains(SHF_ALLOC)
                && let Some(new) = self.moved(self.sections[index].sh_offset, tables)
            {
                self.sections[index].sh_offset = new.offset;
                self.sections[index].sh_addr = new.address;
            }
        }
        for index in 0..self.segments.len() {
            if self.segments[index].p_type != PT_LOAD
                && let Some(new) = self.moved(self.segments[index].p_offset, tables)
            {
                self.segments[index].p_offset = new.offset;
                self.segments[index].p_vaddr = new.address;
            }
        }
        Ok(())
    }

    /// Copies the bytes of the vacancy to the new segment, and returns where they start there.
    fn move_loader_tables(&mut self) -> Result<Position> {
        let start = self.vacancy.offsets.start;
        let size = self.vacancy.offsets.end - start;
        self.added.pad_to(start % TABLE_ALIGNMENT);
        let copy = self.end();
        self.added
            .copy(&self.data.slice(start, size, "the loader's tables")?);

        for (tag, value) in &mut self.dynamic {
            let distance = value.wrapping_sub(self.vacancy_address);
            if ADDRESS_TAGS.contains(tag) && distance < size {
                *value = copy.address + distance;
            }
        }
        Ok(copy)
    }

    /// Returns where the byte at `offset` goes, if it moves. `tables` is where the loader's tables went.
    fn moved(&self, offset: u64, tables: Option<Position>) -> Option<Position> {
        if let Some(slid) = self.vacancy.slid_offset(offset) {
            return Some(self.in_vacancy(slid));
        }
        if !self.vacancy.offsets.contains(&offset) {
            return None;
        }
        let tables = tables?;
        let distance = offset - self.vacancy.offsets.start;
        Some(Position {
            offset: tables.offset + distance,
            address: tables.address + distance,
        })
    }

    /// Returns the position of `offset` in the segment that holds the vacancy.
    fn in_vacancy(&self, offset: u64) -> Position {
        let distance = offset.wrapping_sub(self.vacancy.offsets.start);
        Position {
            offset,
            address: self.vacancy_address.wrapping_add(distance),
        }
    }

    /// Returns where the new segment ends so far.
    fn end(&self) -> Position {
        Position {
            offset: self.load.p_offset + self.added.offset(),
            address: self.load.p_vaddr + self.added.offset(),
        }
    }

    /// Gives a section new contents in the new segment, and returns its header.
    pub fn append(&mut self, section: usize, contents: &Region, alignment: u64) -> &SectionHeader {
        let aligned = self.end().address.next_multiple_of(alignment.max(1));
        self.added.pad_to(aligned - self.load.p_vaddr);
        let start = self.end();
        self.added.copy(contents);

        let section = &mut self.sections[section];
        section.sh_offset = start.offset;
        section.sh_addr = start.address;
        section.sh_size = contents.len();
        section
    }

    /// Adds an empty section, for `append`, and returns its index.
    pub fn new_section(&mut self, name: &[u8], sh_flags: SectionFlags) -> usize {
        self.sections.push(SectionHeader {
            sh_name: self.section_names.c_string(name) as u32,
            sh_type: SHT_PROGBITS,
            sh_flags,
            sh_addralign: 1,
            ..SectionHeader::default()
        });
        self.sections.len() - 1
    }

    /// Gives the entries of the dynamic table that have this tag a new value.
    pub fn set_dynamic(&mut self, tag: DynamicTag, value: u64) {
        for (found, stored) in &mut self.dynamic {
            if *found == tag {
                *stored = value;
            }
        }
    }

    /// Asks for holes to be left out of the file. Each takes one of the new segment headers.
    pub fn without(self, holes: Vec<Hole>) -> Self {
        Self { holes, ..self }
    }

    /// Returns the new file. `room` asks for that many writable bytes behind the dynamic table.
    pub fn finish(mut self, room: Option<u64>) -> Result<Region> {
        self.store_dynamic(room)?;
        self.insert_load();
        let cuts = self.cut_holes();
        self.drop_deserted_loads();
        let segment_table = self.segment_table()?;
        self.name_vacated_rest(self.header.segment_table + segment_table.len() as u64);
        self.store_section_names();

        let layout = FileHeaderLayout {
            e_phoff: self.header.segment_table,
            segment_num: self.segments.len() as u32,
            e_shoff: self.end().offset,
            section_num: self.sections.len() as u32,
            shstrtab_index: self.header.section_names as u32,
        };
        let mut patches = Patches::default();
        patches.put(0, self.header.updated(&self.data, &layout)?);
        patches.put(layout.e_phoff, segment_table);

        let mut section_table = Vec::new();
        for section in &self.sections {
            self.header
                .encoder
                .section_header(&mut section_table, section);
        }

        let mut plan = Plan::default();
        plan.copy(&cuts.apply(&patches.apply(&self.data)));
        plan.pad_to(self.load.p_offset);
        plan.copy(&self.added.finish());
        plan.bytes(&section_table);
        Ok(plan.finish())
    }

    /// With a spare entry the table stays where it is, and keeps its write protection, unless `patchelf` put it
    /// in the way.
    fn store_dynamic(&mut self, room: Option<u64>) -> Result<()> {
        let mut table = dynamic_table(self.header.encoder, &self.dynamic)?;
        let old = &self.object.sections[self.dynamic_section];
        let fits = room.is_none() && table.len() as u64 <= old.size;
        if fits && !self.vacancy.offsets.contains(&old.offset) {
            self.data = plan::patch(&self.data, old.offset, &table);
            return Ok(());
        }

        table.resize(table.len() + room.unwrap_or(0) as usize, 0);
        let moved = self
            .append(self.dynamic_section, &table.into(), WORD)
            .clone();
        self.load.p_flags |= PF_W;
        for old in &mut self.segments {
            if old.p_type == PT_DYNAMIC {
                *old = ProgramHeader {
                    p_align: old.p_align,
                    ..segment(old.p_type, old.p_flags, &moved)
                };
            }
        }
        Ok(())
    }

    /// Puts the new segment's header behind those of the other loaded segments, unless it is empty.
    fn insert_load(&mut self) {
        let size = self.added.offset();
        if size == 0 {
            return;
        }
        self.load.p_filesz = size;
        self.load.p_memsz = size;

        let last_load = self
            .segments
            .iter()
            .rposition(|segment| segment.p_type == PT_LOAD);
        let position = last_load.map_or(0, |last| last + 1);
        self.segments.insert(position, self.load.clone());
    }

    /// Removes the segments that held only loader's tables which have moved on, as `strip` would make
    /// them unloadable. Where other contents have left, the caller may still write to their old place.
    fn drop_deserted_loads(&mut self) {
        let mut segments = self.segments.clone();
        segments.retain(|segment| !self.is_deserted(segment));
        self.segments = segments;
    }

    fn is_deserted(&self, load: &ProgramHeader) -> bool {
        if load.p_type != PT_LOAD || load.p_offset <= self.header.segment_table {
            return false;
        }
        let addresses = load.p_vaddr..load.p_vaddr.saturating_add(load.p_memsz);
        let mut others = self.segments.iter().filter(|it| it.p_type != PT_LOAD);
        let old = loaded_in(&self.header.sections, &addresses);
        !old.is_empty()
            && old.iter().all(|section| section.sh_type != SHT_PROGBITS)
            && loaded_in(&self.sections, &addresses).is_empty()
            && !others.any(|other| other.p_memsz > 0 && addresses.contains(&other.p_vaddr))
    }

    /// Makes the tables describe the file without its holes, and returns the bytes that leave it.
    fn cut_holes(&mut self) -> Cuts {
        let mut zeros_name = 0;
        if self.holes.iter().any(|hole| hole.is_readable) {
            zeros_name = self.section_names.c_string(holes::ZEROS) as u32;
        }
        let cuts = holes::split(
            &mut self.segments,
            &mut self.sections,
            &self.holes,
            holes::granule(self.header),
            zeros_name,
        );

        for segment in &mut self.segments {
            segment.p_offset = cuts.shift(segment.p_offset);
        }
        for section in &mut self.sections {
            section.sh_offset = cuts.shift(section.sh_offset);
        }
        self.load.p_offset = cuts.shift(self.load.p_offset);
        cuts
    }

    fn segment_table(&mut self) -> Result<Vec<u8>> {
        let size = self.segments.len() as u64 * self.header.encoder.program_header_size();
        if self.header.segment_table + size > self.vacancy.table_limit() {
            return Err(no_room_for_segment());
        }

        let mut table = Vec::new();
        for segment in &mut self.segments {
            if segment.p_type == PT_PHDR {
                segment.p_filesz = size;
                segment.p_memsz = size;
            }
            segment.p_paddr = segment.p_vaddr;
            self.header.encoder.program_header(&mut table, segment);
        }
        Ok(table)
    }

    /// In a program at a fixed address, `patchelf` would move the dynamic table into the read-only gap behind the
    /// segment table, so a section fills it.
    fn name_vacated_rest(&mut self, table_end: u64) {
        if self.header.file_type != ET_EXEC {
            return;
        }
        let old = self.object.find_section(VACATED);
        let mut end = self.vacancy.offsets.end;
        if let Some(old) = old {
            let old = &self.object.sections[old];
            end = end.max(old.offset + old.size);
        }
        let gap = self.vacancy.first_gap(table_end..end);

        let index = match old {
            Some(index) => index,
            None if gap.is_empty() => return,
            None => self.new_section(VACATED.as_bytes(), SHF_ALLOC),
        };
        self.sections[index].sh_addr = self.in_vacancy(gap.start).address;
        self.sections[index].sh_offset = gap.start;
        self.sections[index].sh_size = gap.end - gap.start;
    }

    /// The names go last, as `patchelf` needs some section to lie behind those that it changes.
    fn store_section_names(&mut self) {
        let offset = self.end().offset;
        let section = &mut self.sections[self.header.section_names];
        section.sh_offset = offset;
        section.sh_size = self.section_names.len() as u64;
        self.added.bytes(&self.section_names);
        self.added.align(WORD);
    }
}

/// Returns those of the loaded `sections` that start at one of these addresses.
fn loaded_in<'a>(sections: &'a [SectionHeader], addresses: &Range<u64>) -> Vec<&'a SectionHeader> {
    let loaded = sections.iter().filter(|it| it.sh_flags.contains(SHF_ALLOC));
    loaded
        .filter(|it| addresses.contains(&it.sh_addr))
        .collect()
}

fn no_room_for_segment() -> Error {
    unusual("it has no room for another segment")
}

/// The section table and its names are written anew, so they need not stay where nothing else follows them.
fn end_of_contents(object: &Object, header: &Header) -> Result<u64> {
    if object.trailer()?.is_some() {
        return Ok(object.data.len());
    }
    let mut end = 0;
    for (index, section) in object.sections.iter().enumerate() {
        if index != header.section_names && section.size > 0 {
            end = end.max(section.offset + section.size);
        }
    }
    for segment in &header.segments {
        end = end.max(segment.p_offset.saturating_add(segment.p_filesz));
    }
    Ok(end)
}

/// Returns an empty segment behind all that the file loads, and behind its first `len` bytes.
fn next_segment(header: &Header, len: u64) -> Result<ProgramHeader> {
    let memory_end = header
        .loads()
        .map(|load| load.p_vaddr.saturating_add(load.p_memsz))
        .max()
        .unwrap_or(0);
    let headers = header.segments.len().max(header.sections.len());
    if memory_end > HIGHEST_ADDRESS || headers >= MOST_HEADERS {
        return Err(no_room_for_segment());
    }

    let granule = holes::granule(header);
    let sh_offset = len.next_multiple_of(TABLE_ALIGNMENT);
    let place = SectionHeader {
        sh_offset,
        sh_addr: memory_end.next_multiple_of(granule) + sh_offset % granule,
        sh_addralign: granule,
        ..SectionHeader::default()
    };
    Ok(segment(PT_LOAD, PF_R, &place))
}
