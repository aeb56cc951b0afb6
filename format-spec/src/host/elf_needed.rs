//! Makes a linked ELF file need one more shared library.
//!
//! The string table moves to a new segment. That segment's header takes the place of the loader's tables that
//! follow the segment table, so they move too. The segment table stays where kernels and `strip` expect it.

use std::ops::Range;

use object::elf;

use super::Object;
use super::elf::{Dynamic, Header, RawSection, Segment};
use super::startup::Loan;
use crate::fields::{Fields, Put};
use crate::plan::{self, Plan};
use crate::{Error, Name, Region, Result};

const SEGMENT_SIZE: u64 = 56;
const SPARE_HEADERS: u64 = 4;
/// In the range for operating systems, whose unknown tags loaders pass over.
const LOAN_TAG: elf::DynamicTag = elf::DynamicTag(0x6000_fb00);
const PAGE: u64 = 4096;

const ADDRESS_TAGS: [elf::DynamicTag; 8] = [
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_SYMTAB,
    elf::DT_VERSYM,
    elf::DT_VERNEED,
    elf::DT_VERDEF,
    elf::DT_RELA,
    elf::DT_JMPREL,
];
const MOVABLE: [elf::SectionType; 9] = [
    elf::SHT_NOTE,
    elf::SHT_HASH,
    elf::SHT_GNU_HASH,
    elf::SHT_DYNSYM,
    elf::SHT_STRTAB,
    elf::SHT_GNU_VERSYM,
    elf::SHT_GNU_VERNEED,
    elf::SHT_GNU_VERDEF,
    elf::SHT_RELA,
];

fn unusual(why: &str) -> Error {
    Error::unsupported(format!("this file cannot be changed safely: {why}"))
        .hint("repair its static libraries instead, and link again")
}

/// The whole sections and segments that lie where `count` more segment headers must go.
fn block_in_the_way(object: &Object, header: &Header, count: u64) -> Result<Range<u64>> {
    let start = header.segment_table + header.segments.len() as u64 * SEGMENT_SIZE;
    let sections = object.sections.iter().map(|section| (section.offset, section.size));
    let segments = header.segments.iter().filter(|segment| [elf::PT_NOTE, elf::PT_INTERP].contains(&segment.kind));
    let mut parts: Vec<_> = sections
        .chain(segments.map(|segment| (segment.offset, segment.file_size)))
        .filter(|&(offset, size)| size > 0 && offset >= start)
        .collect();
    parts.sort_unstable();
    let end = parts.iter().fold(start + count * SEGMENT_SIZE, |end, &(offset, size)| {
        if offset < end { end.max(offset.saturating_add(size)) } else { end }
    });
    let pinned = object.sections.iter().zip(&header.sections).find(|(section, raw)| {
        section.size > 0
            && (start..end).contains(&section.offset)
            && !MOVABLE.contains(&raw.kind)
            && section.name != ".interp"
    });
    pinned.map_or(Ok(start..end), |(section, _)| {
        Err(unusual(&format!("section {} follows its segment table", section.name)))
    })
}

/// A `loan` is writable room behind the dynamic table, which the library finds by an entry with the loan's token.
pub fn add_needed(object: &Object, library: &Name, loan: Option<Loan>) -> Result<Region> {
    let header = object.elf().filter(|_| object.is_x86_64()).ok_or_else(|| unusual("it is no x86-64 ELF file"))?;
    let dynamic_section = header
        .section_of_type(elf::SHT_DYNAMIC)
        .ok_or_else(|| unusual("it is linked statically, or has no section table"))?;
    let string_section =
        Some(header.sections[dynamic_section].link as usize).filter(|&link| link < header.sections.len());
    let string_section = string_section.ok_or_else(|| unusual("it has no dynamic string table"))?;
    // `patchelf` adds headers of its own later, and overwrites what is in their way.
    let block = block_in_the_way(object, header, 1 + SPARE_HEADERS).or_else(|_| block_in_the_way(object, header, 1))?;
    let loads = || header.segments.iter().enumerate().filter(|(_, segment)| segment.kind == elf::PT_LOAD);
    let holder = loads().find(|(_, load)| {
        load.offset <= header.segment_table && block.end <= load.offset.saturating_add(load.file_size)
    });
    let block_address = holder.ok_or_else(|| unusual("its segment table is not loaded with room to grow"))?.1;
    let block_address = block_address.address.wrapping_add(block.start - block_address.offset);
    let memory_end = loads().map(|(_, load)| load.address.saturating_add(load.memory_size)).max().unwrap_or(0);
    if memory_end > 1 << 46 || header.segments.len().max(header.sections.len()) >= 0xfe00 {
        return Err(unusual("it has no room for another segment"));
    }

    let (offset, address) = (object.data.len().next_multiple_of(PAGE), memory_end.next_multiple_of(PAGE));
    let mut added = vec![0; (block.start % 64) as usize];
    added.raw(&object.data.read(block.start, block.end - block.start, "the loader's tables")?);
    let (mut sections, mut segments) = (header.sections.clone(), header.segments.clone());
    let follow = |old_offset: &mut u64, old_address: &mut u64| {
        if block.contains(old_offset) {
            let inside = *old_offset - block.start + block.start % 64;
            (*old_offset, *old_address) = (offset + inside, address + inside);
        }
    };
    sections
        .iter_mut()
        .filter(|section| section.has(elf::SHF_ALLOC))
        .for_each(|section| follow(&mut section.offset, &mut section.address));
    segments
        .iter_mut()
        .filter(|segment| segment.kind != elf::PT_LOAD)
        .for_each(|segment| follow(&mut segment.offset, &mut segment.address));
    let mut append = |section: usize, bytes: &[u8]| {
        let (inside, section) = (added.align(8), &mut sections[section]);
        added.raw(bytes);
        (section.offset, section.address, section.size) = (offset + inside, address + inside, bytes.len() as u64);
        *section
    };

    let mut strings = object.section_data(string_section).read_all()?;
    let name = strings.c_string(library);
    let strings = append(string_section, &strings);
    let Dynamic(mut entries) = Dynamic::read(object, header)?;
    entries.insert(
        entries.iter().rposition(|(tag, _)| *tag == elf::DT_NEEDED).map_or(0, |last| last + 1),
        (elf::DT_NEEDED, name),
    );
    entries.extend(loan.map(|loan| (LOAN_TAG, loan.token)));
    let mut dynamic = Vec::new();
    for (tag, value) in entries.into_iter().chain([(elf::DT_NULL, 0)]) {
        let in_block = value.wrapping_sub(block_address);
        dynamic.u64(tag.0 as u64).u64(match tag {
            elf::DT_STRTAB => strings.address,
            elf::DT_STRSZ => strings.size,
            _ if ADDRESS_TAGS.contains(&tag) && in_block < block.end - block.start => {
                address + block.start % 64 + in_block
            }
            _ => value,
        });
    }
    dynamic.resize(dynamic.len() + loan.map_or(0, |loan| loan.size.next_multiple_of(16) as usize), 0);
    // With a spare entry the table stays where it is, and keeps its write protection.
    let (mut data, mut flags) = (object.data.clone(), elf::PF_R.0);
    if loan.is_none() && dynamic.len() as u64 <= object.sections[dynamic_section].size {
        data = plan::patch(&data, object.sections[dynamic_section].offset, &dynamic);
    } else {
        let moved = append(dynamic_section, &dynamic);
        flags |= elf::PF_W.0;
        for segment in segments.iter_mut().filter(|segment| segment.kind == elf::PT_DYNAMIC) {
            *segment = Segment {
                offset: moved.offset,
                address: moved.address,
                file_size: moved.size,
                memory_size: moved.size,
                ..*segment
            };
        }
    }

    let size = added.len() as u64;
    let new =
        Segment { kind: elf::PT_LOAD, flags, offset, address, file_size: size, memory_size: size, alignment: PAGE };
    segments.insert(loads().next_back().map_or(0, |(last, _)| last + 1), new);
    let table_size = segments.len() as u64 * SEGMENT_SIZE;
    for segment in segments.iter_mut().filter(|segment| segment.kind == elf::PT_PHDR) {
        (segment.file_size, segment.memory_size) = (table_size, table_size);
    }
    // In a program at a fixed address, `patchelf` would move the dynamic table into the read-only gap.
    let mut names = object.section_data(header.section_names).read_all()?;
    let gap = header.segment_table + table_size..block.end;
    if header.file_type == elf::ET_EXEC && !gap.is_empty() {
        let (name, address) = (names.c_string(b".vacated") as u32, block_address.wrapping_add(gap.start - block.start));
        let (kind, flags, size) = (elf::SHT_PROGBITS, elf::SHF_ALLOC, gap.end - gap.start);
        sections.push(RawSection {
            name,
            kind,
            flags,
            address,
            offset: gap.start,
            size,
            alignment: 1,
            ..RawSection::default()
        });
    }
    // It also needs some section to lie behind those that it changes.
    (sections[header.section_names].offset, sections[header.section_names].size) = (offset + size, names.len() as u64);
    let section_table = offset + added.raw(&names).align(8);
    added.extend(sections.iter().flat_map(|section| section.encode(header.class)));

    let mut head = data.read(0, 64, "the ELF header")?;
    head.set(40, &section_table.to_le_bytes());
    head.set(56, &(segments.len() as u16).to_le_bytes());
    head.set(60, &(sections.len() as u16).to_le_bytes());
    let segments: Vec<u8> = segments.iter().flat_map(|segment| segment.encode_64(header.class)).collect();
    let mut plan = Plan::default();
    plan.copy(&plan::patch(&plan::patch(&data, 0, &head), header.segment_table, &segments));
    plan.pad_to(offset);
    plan.bytes(&added);
    Ok(plan.finish())
}
