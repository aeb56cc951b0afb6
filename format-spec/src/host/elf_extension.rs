//! Appends a loaded segment to a linked 64-bit ELF file, and splits others around holes.
//!
//! New segment headers take the place of the loader's tables that follow the segment table, so those move to the new
//! segment. The segment table stays where kernels and `strip` expect it.

use std::ops::Range;

use object::elf::*;
use object::write::elf::{FileHeaderLayout, ProgramHeader, SectionHeader};

use super::elf::{Header, dynamic_table, segment};
use super::elf_holes;
use super::elf_tables::Dynamic;
use super::file::Object;
use super::splice::{Hole, Patches};
use crate::fields::Put;
use crate::plan::{self, Plan};
use crate::{Error, Region, Result};

const SEGMENT_SIZE: u64 = size_of::<ProgramHeader64<object::Endianness>>() as u64;
/// `patchelf` adds headers of its own later, and overwrites what is in their way.
const SPARE_HEADERS: u64 = 4;
/// No table that moves needs a stricter alignment.
const TABLE_ALIGNMENT: u64 = 64;

/// The section that fills the room which the loader's tables have left.
const VACATED: &str = ".vacated";

const ADDRESS_TAGS: [DynamicTag; 11] = [
    DT_STRTAB,
    DT_HASH,
    DT_GNU_HASH,
    DT_SYMTAB,
    DT_VERSYM,
    DT_VERNEED,
    DT_VERDEF,
    DT_RELA,
    DT_REL,
    DT_RELR,
    DT_JMPREL,
];
const MOVABLE: [SectionType; 9] = [
    SHT_NOTE,
    SHT_DYNAMIC,
    SHT_HASH,
    SHT_GNU_HASH,
    SHT_DYNSYM,
    SHT_STRTAB,
    SHT_RELA,
    SHT_REL,
    SHT_RELR,
];
const VERSIONS: [SectionType; 3] = [SHT_GNU_VERSYM, SHT_GNU_VERNEED, SHT_GNU_VERDEF];

pub(super) fn unusual(why: &str) -> Error {
    Error::unsupported(format!("this file cannot be changed safely: {why}"))
        .hint("repair its static libraries instead, and link again")
}

/// A file while it grows. Its tables start out with the loader's tables already moved, and are written by `finish`.
pub struct Extension<'a> {
    object: &'a Object,
    header: &'a Header,
    /// The old bytes, which can be patched but keep their number.
    pub data: Region,
    pub sections: Vec<SectionHeader>,
    pub segments: Vec<ProgramHeader>,
    /// Without the terminator.
    pub dynamic: Vec<(DynamicTag, u64)>,
    pub dynamic_section: usize,
    /// The header and contents of the new segment.
    pub load: ProgramHeader,
    added: Plan,
    names: Vec<u8>,
    holes: Vec<Hole>,
    /// The offsets that the loader's tables have left, and their old address.
    vacated: Range<u64>,
    vacated_address: u64,
}

impl<'a> Extension<'a> {
    /// Makes room for `new_headers` segment headers, of which the new segment takes one.
    pub fn new(object: &'a Object, new_headers: u64) -> Result<Self> {
        let header = object.elf().filter(|header| header.encoder.is_64());
        let header = header.ok_or_else(|| unusual("it is no 64-bit ELF file"))?;
        let is_static = || unusual("it is linked statically, or has no section table");
        let dynamic_section = header.section_of_type(SHT_DYNAMIC).ok_or_else(is_static)?;
        let vacated = block_in_the_way(object, header, new_headers + SPARE_HEADERS)
            .or_else(|_| block_in_the_way(object, header, new_headers))?;
        let data = object.data.take(end_of_contents(object, header)?);
        let mut segments = header.segments.clone();
        let mut extension = Self {
            vacated_address: load_block(header, &mut segments, &vacated)?,
            load: next_segment(header, data.len())?,
            sections: header.sections.clone(),
            segments,
            dynamic: Dynamic::read(object, header)?.0,
            added: Plan::default(),
            names: object.section_data(header.section_names).read_all()?,
            holes: Vec::new(),
            data,
            object,
            header,
            dynamic_section,
            vacated,
        };
        if parts(object, header).any(|(offset, _)| extension.vacated.contains(&offset)) {
            extension.move_loader_tables()?;
        }
        Ok(extension)
    }

    fn move_loader_tables(&mut self) -> Result<()> {
        let Range { start, end } = self.vacated;
        self.added.pad_to(start % TABLE_ALIGNMENT);
        let (new_offset, new_address) = self.end();
        self.added
            .copy(&self.data.slice(start, end - start, "the loader's tables")?);
        let sections = self
            .sections
            .iter_mut()
            .filter(|section| section.sh_flags.contains(SHF_ALLOC));
        let segments = self
            .segments
            .iter_mut()
            .filter(|segment| segment.p_type != PT_LOAD);
        let places = sections
            .map(|section| (&mut section.sh_offset, &mut section.sh_addr))
            .chain(segments.map(|segment| (&mut segment.p_offset, &mut segment.p_vaddr)));
        for (offset, address) in places.filter(|(offset, _)| (start..end).contains(*offset)) {
            (*offset, *address) = (
                new_offset + (*offset - start),
                new_address + (*offset - start),
            );
        }
        for (tag, value) in &mut self.dynamic {
            let inside = value.wrapping_sub(self.vacated_address);
            if ADDRESS_TAGS.contains(tag) && inside < end - start {
                *value = new_address + inside;
            }
        }
        Ok(())
    }

    /// The offset and address at which the new segment ends so far.
    fn end(&self) -> (u64, u64) {
        (
            self.load.p_offset + self.added.offset(),
            self.load.p_vaddr + self.added.offset(),
        )
    }

    /// Gives a section new contents in the new segment.
    pub fn append(&mut self, section: usize, contents: &Region, alignment: u64) -> &SectionHeader {
        self.added
            .pad_to(self.end().1.next_multiple_of(alignment.max(1)) - self.load.p_vaddr);
        let (end, section) = (self.end(), &mut self.sections[section]);
        ((section.sh_offset, section.sh_addr), section.sh_size) = (end, contents.len());
        self.added.copy(contents);
        section
    }

    /// An empty section, for `append`.
    pub fn new_section(&mut self, name: &[u8], sh_flags: SectionFlags) -> usize {
        let (sh_name, sh_type) = (self.names.c_string(name) as u32, SHT_PROGBITS);
        self.sections.push(SectionHeader {
            sh_name,
            sh_type,
            sh_flags,
            sh_addralign: 1,
            ..SectionHeader::default()
        });
        self.sections.len() - 1
    }

    /// Each of the holes takes one of the new segment headers.
    pub(super) fn without(self, holes: Vec<Hole>) -> Self {
        Self { holes, ..self }
    }

    /// `room` asks for that many writable bytes behind the dynamic table.
    pub fn finish(mut self, room: Option<u64>) -> Result<Region> {
        self.store_dynamic(room)?;
        self.insert_load();
        let is_named = self.holes.iter().any(|hole| hole.is_readable);
        let zeros_name = if is_named {
            self.names.c_string(elf_holes::ZEROS) as u32
        } else {
            0
        };
        let granule = elf_holes::granule(self.header);
        let cuts = elf_holes::split(
            &mut self.segments,
            &mut self.sections,
            &self.holes,
            granule,
            zeros_name,
        );
        self.segments
            .iter_mut()
            .for_each(|segment| segment.p_offset = cuts.shift(segment.p_offset));
        self.sections
            .iter_mut()
            .for_each(|section| section.sh_offset = cuts.shift(section.sh_offset));
        self.load.p_offset = cuts.shift(self.load.p_offset);
        let segment_table = self.segment_table()?;
        self.name_vacated_rest(self.header.segment_table + segment_table.len() as u64);
        // `patchelf` needs some section to lie behind those that it changes.
        let (end, section) = (self.end().0, &mut self.sections[self.header.section_names]);
        (section.sh_offset, section.sh_size) = (end, self.names.len() as u64);
        self.added.bytes(&self.names);
        self.added.align(8);
        let layout = FileHeaderLayout {
            e_phoff: self.header.segment_table,
            segment_num: self.segments.len() as u32,
            e_shoff: self.end().0,
            section_num: self.sections.len() as u32,
            shstrtab_index: self.header.section_names as u32,
        };
        let mut section_table = Vec::new();
        self.sections.iter().for_each(|section| {
            self.header
                .encoder
                .section_header(&mut section_table, section)
        });

        let mut patches = Patches::default();
        patches.put(0, self.header.updated(&self.data, &layout)?);
        patches.put(layout.e_phoff, segment_table);
        let mut plan = Plan::default();
        plan.copy(&cuts.apply(&patches.apply(&self.data)));
        plan.pad_to(self.load.p_offset);
        plan.copy(&self.added.finish());
        plan.bytes(&section_table);
        Ok(plan.finish())
    }

    /// With a spare entry the table stays where it is, and keeps its write protection, unless `patchelf` put it in the way.
    fn store_dynamic(&mut self, room: Option<u64>) -> Result<()> {
        let mut table = dynamic_table(self.header.encoder, &self.dynamic)?;
        let old = &self.object.sections[self.dynamic_section];
        if room.is_none() && table.len() as u64 <= old.size && !self.vacated.contains(&old.offset) {
            self.data = plan::patch(&self.data, old.offset, &table);
            return Ok(());
        }
        table.resize(table.len() + room.unwrap_or(0) as usize, 0);
        let moved = self.append(self.dynamic_section, &table.into(), 8).clone();
        self.load.p_flags |= PF_W;
        for old in self
            .segments
            .iter_mut()
            .filter(|segment| segment.p_type == PT_DYNAMIC)
        {
            *old = ProgramHeader {
                p_align: old.p_align,
                ..segment(old.p_type, old.p_flags, &moved)
            };
        }
        Ok(())
    }

    fn insert_load(&mut self) {
        (self.load.p_filesz, self.load.p_memsz) = (self.added.offset(), self.added.offset());
        let last_load = self
            .segments
            .iter()
            .rposition(|segment| segment.p_type == PT_LOAD);
        if self.load.p_filesz > 0 {
            self.segments
                .insert(last_load.map_or(0, |last| last + 1), self.load.clone());
        }
    }

    fn segment_table(&mut self) -> Result<Vec<u8>> {
        let (size, mut table) = (self.segments.len() as u64 * SEGMENT_SIZE, Vec::new());
        if self.header.segment_table + size > self.vacated.end {
            return Err(unusual("it has no room for another segment"));
        }
        for segment in &mut self.segments {
            if segment.p_type == PT_PHDR {
                (segment.p_filesz, segment.p_memsz) = (size, size);
            }
            segment.p_paddr = segment.p_vaddr;
            self.header.encoder.program_header(&mut table, segment);
        }
        Ok(table)
    }

    /// In a program at a fixed address, `patchelf` would move the dynamic table into the read-only gap from
    /// `sh_offset` on, so a section fills it.
    fn name_vacated_rest(&mut self, sh_offset: u64) {
        let old = self
            .object
            .find_section(VACATED)
            .filter(|_| self.header.file_type == ET_EXEC);
        let old_end = old.map_or(0, |old| {
            self.object.sections[old].offset + self.object.sections[old].size
        });
        let sh_size = self.vacated.end.max(old_end) - sh_offset;
        if self.header.file_type == ET_EXEC && (sh_size > 0 || old.is_some()) {
            let index = old.unwrap_or_else(|| self.new_section(VACATED.as_bytes(), SHF_ALLOC));
            let sh_addr = self
                .vacated_address
                .wrapping_add(sh_offset.wrapping_sub(self.vacated.start));
            self.sections[index] = SectionHeader {
                sh_addr,
                sh_offset,
                sh_size,
                ..self.sections[index]
            };
        }
    }
}

/// The offset and size of all that must not be torn apart.
fn parts<'a>(object: &'a Object, header: &'a Header) -> impl Iterator<Item = (u64, u64)> + 'a {
    let segments = header
        .segments
        .iter()
        .filter(|segment| [PT_NOTE, PT_INTERP].contains(&segment.p_type));
    let sections = object
        .sections
        .iter()
        .filter(|section| section.name != VACATED);
    let sections = sections.map(|section| (section.offset, section.size));
    segments
        .map(|segment| (segment.p_offset, segment.p_filesz))
        .chain(sections)
        .filter(|(_, size)| *size > 0)
}

/// The section table and its names are written anew, so they need not stay where nothing else follows them.
fn end_of_contents(object: &Object, header: &Header) -> Result<u64> {
    if object.data.skip_zeros(object.extent())? < object.data.len() {
        return Ok(object.data.len());
    }
    let sections = object
        .sections
        .iter()
        .enumerate()
        .filter(|(index, _)| *index != header.section_names);
    let ends = sections
        .filter(|(_, section)| section.size > 0)
        .map(|(_, section)| section.offset + section.size);
    let segments = header
        .segments
        .iter()
        .map(|segment| segment.p_offset.saturating_add(segment.p_filesz));
    Ok(ends.chain(segments).max().unwrap_or(0))
}

/// The whole sections and segments that lie where `count` more segment headers must go.
fn block_in_the_way(object: &Object, header: &Header, count: u64) -> Result<Range<u64>> {
    let start = header.segment_table + header.segments.len() as u64 * SEGMENT_SIZE;
    let mut parts: Vec<_> = parts(object, header)
        .filter(|(offset, _)| *offset >= start)
        .collect();
    parts.sort_unstable();
    let end = parts
        .iter()
        .fold(start + count * SEGMENT_SIZE, |end, &(offset, size)| {
            if offset < end {
                end.max(offset.saturating_add(size))
            } else {
                end
            }
        });
    for (section, raw) in object.sections.iter().zip(&header.sections) {
        let is_table = MOVABLE.contains(&raw.sh_type) || VERSIONS.contains(&raw.sh_type);
        let can_move = is_table || section.name == ".interp" || section.name == VACATED;
        if section.size > 0 && (start..end).contains(&section.offset) && !can_move {
            return Err(unusual(&format!(
                "section {} follows its segment table",
                section.name
            )));
        }
    }
    Ok(start..end)
}

/// The address of `block`. The segment that has the segment table grows over it, into the padding behind it.
fn load_block(header: &Header, segments: &mut [ProgramHeader], block: &Range<u64>) -> Result<u64> {
    let no_room = || unusual("its segment table is not loaded with room to grow");
    let holds = |load: &&mut ProgramHeader| {
        load.p_type == PT_LOAD && header.segment_table.wrapping_sub(load.p_offset) < load.p_filesz
    };
    let holder = segments.iter_mut().find(holds).ok_or_else(no_room)?;
    let size = block.end - holder.p_offset;
    if size > holder.p_filesz {
        let end = holder.p_vaddr.saturating_add(size);
        let is_clear = |load: &ProgramHeader| {
            let page = load.p_vaddr - load.p_vaddr % elf_holes::granule(header);
            load.p_vaddr <= holder.p_vaddr || (page >= end && load.p_offset >= block.end)
        };
        if holder.p_filesz != holder.p_memsz
            || header.loads().count() < 2
            || !header.loads().all(is_clear)
        {
            return Err(no_room());
        }
        (holder.p_filesz, holder.p_memsz) = (size, size);
    }
    Ok(holder.p_vaddr.wrapping_add(block.start - holder.p_offset))
}

/// An empty segment behind all that the file loads, and behind its first `len` bytes.
fn next_segment(header: &Header, len: u64) -> Result<ProgramHeader> {
    let memory_end = header
        .loads()
        .map(|load| load.p_vaddr.saturating_add(load.p_memsz))
        .max()
        .unwrap_or(0);
    if memory_end > 1 << 46 || header.segments.len().max(header.sections.len()) >= 0xf000 {
        return Err(unusual("it has no room for another segment"));
    }
    let (page, sh_offset) = (
        elf_holes::granule(header),
        len.next_multiple_of(TABLE_ALIGNMENT),
    );
    let sh_addr = memory_end.next_multiple_of(page) + sh_offset % page;
    let place = SectionHeader {
        sh_offset,
        sh_addr,
        sh_addralign: page,
        ..SectionHeader::default()
    };
    Ok(segment(PT_LOAD, PF_R, &place))
}
