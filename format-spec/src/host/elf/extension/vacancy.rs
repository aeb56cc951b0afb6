//! Finds the room behind the segment table into which that table can grow.

use std::ops::Range;

use object::elf::*;
use object::write::elf::ProgramHeader;

use crate::host::Object;
use crate::host::elf::Header;
use crate::host::elf::holes;
use crate::host::elf::notes::{self, Slide};
use crate::host::refusal::unusual;
use crate::{Error, Result};

/// The name of the section that fills the room which the loader's tables have left.
pub(super) const VACATED: &str = ".vacated";

/// The types of the sections that the loader finds through the segments or the dynamic table alone.
const MOVABLE: [SectionType; 12] = [
    SHT_NOTE,
    SHT_DYNAMIC,
    SHT_HASH,
    SHT_GNU_HASH,
    SHT_DYNSYM,
    SHT_STRTAB,
    SHT_RELA,
    SHT_REL,
    SHT_RELR,
    SHT_GNU_VERSYM,
    SHT_GNU_VERNEED,
    SHT_GNU_VERDEF,
];

/// The bytes behind the segment table that are cleared for more segment headers.
pub(super) struct Vacancy {
    /// Its offsets, which cover whole sections and segments.
    pub offsets: Range<u64>,
    /// The notes that stay in it, behind the new headers.
    pub notes: Vec<Slide>,
    /// Whether it holds anything else, which must go to the new segment.
    pub holds_tables: bool,
}

impl Vacancy {
    /// Finds what lies where `count` more segment headers must go, and fails if that cannot move.
    pub fn for_headers(object: &Object, header: &Header, count: u64) -> Result<Self> {
        let Some(notes) = notes::slides(header, count) else {
            return Err(unusual(
                "its first page has no room for another segment beside its notes",
            ));
        };
        let start = header.segment_table_end();
        let mut end = match notes.last() {
            Some(note) => note.new.end,
            None => start + count * header.encoder.program_header_size(),
        };

        let mut holds_tables = false;
        for part in parts_from(object, header, start) {
            if part.start >= end {
                break;
            }
            end = end.max(part.end);
            holds_tables |= !notes.iter().any(|note| note.old.contains(&part.start));
        }
        require_movable(object, header, &(start..end))?;
        Ok(Self {
            offsets: start..end,
            notes,
            holds_tables,
        })
    }

    /// Returns the offset up to which the segment table may grow.
    pub fn table_limit(&self) -> u64 {
        match self.notes.first() {
            Some(note) => note.new.start,
            None => self.offsets.end,
        }
    }

    /// Returns the new offset of the byte at `offset`, if that belongs to a note which slides.
    pub fn slid_offset(&self, offset: u64) -> Option<u64> {
        let note = self.notes.iter().find(|note| note.old.contains(&offset))?;
        Some(note.new.start + (offset - note.old.start))
    }

    /// Returns the first stretch of `offsets` that no note takes, which may be empty.
    pub fn first_gap(&self, offsets: Range<u64>) -> Range<u64> {
        let mut start = offsets.start;
        for note in &self.notes {
            if start < note.new.start {
                return start..note.new.start;
            }
            start = note.new.end;
        }
        start..offsets.end
    }

    /// Returns its address. The segment that has the segment table grows over it, into the padding behind it.
    pub fn load(&self, header: &Header, segments: &mut [ProgramHeader]) -> Result<u64> {
        let holder = segments.iter_mut().find(|segment| {
            let table_offset = header.segment_table.checked_sub(segment.p_offset);
            segment.p_type == PT_LOAD && table_offset.is_some_and(|it| it < segment.p_filesz)
        });
        let holder = holder.ok_or_else(table_cannot_grow)?;

        let size = self.offsets.end - holder.p_offset;
        if size > holder.p_filesz {
            if !can_grow(header, holder, size) {
                return Err(table_cannot_grow());
            }
            holder.p_filesz = size;
            holder.p_memsz = size;
        }
        let distance = self.offsets.start - holder.p_offset;
        Ok(holder.p_vaddr.wrapping_add(distance))
    }
}

fn table_cannot_grow() -> Error {
    unusual("its segment table is not loaded with room to grow")
}

/// Tells whether `holder` can have `size` bytes without meeting another segment, in memory or in the file.
fn can_grow(header: &Header, holder: &ProgramHeader, size: u64) -> bool {
    if holder.p_filesz != holder.p_memsz || header.loads().count() < 2 {
        return false;
    }
    let granule = holes::granule(header);
    let memory_end = holder.p_vaddr.saturating_add(size);
    let file_end = holder.p_offset + size;
    header
        .loads()
        .filter(|load| load.p_vaddr > holder.p_vaddr)
        .all(|load| {
            let first_page = load.p_vaddr - load.p_vaddr % granule;
            first_page >= memory_end && load.p_offset >= file_end
        })
}

/// Returns the offsets of all that must not be torn apart and lies at or behind `start`, in order.
fn parts_from(object: &Object, header: &Header, start: u64) -> Vec<Range<u64>> {
    let mut parts = Vec::new();
    for segment in &header.segments {
        if [PT_NOTE, PT_INTERP].contains(&segment.p_type) {
            parts.push(segment.p_offset..segment.p_offset.saturating_add(segment.p_filesz));
        }
    }
    for section in &object.sections {
        if section.name != VACATED {
            parts.push(section.offset..section.offset.saturating_add(section.size));
        }
    }
    parts.retain(|part| !part.is_empty() && part.start >= start);
    parts.sort_by_key(|part| part.start);
    parts
}

fn require_movable(object: &Object, header: &Header, offsets: &Range<u64>) -> Result<()> {
    for (section, raw) in object.sections.iter().zip(&header.sections) {
        let can_move =
            MOVABLE.contains(&raw.sh_type) || section.name == ".interp" || section.name == VACATED;
        if section.size > 0 && offsets.contains(&section.offset) && !can_move {
            let why = format!("section {} follows its segment table", section.name);
            return Err(unusual(&why));
        }
    }
    Ok(())
}
