//! Takes the debug sections out of a device image. Every section and symbol keeps its number, which the vendors' own
//! tables may hold.

use object::elf::{EM_CUDA, SHF_ALLOC, SHT_PROGBITS, SHT_REL, SHT_RELA};
use object::write::elf::{FileHeaderLayout, SectionHeader};

use super::header::Header;
use crate::host::Object;
use crate::host::splice::{Cuts, Patches};
use crate::{Region, Result};

/// The names of debug sections start with one of these.
const DEBUG_PREFIXES: [&[u8]; 3] = [b".debug_", b".zdebug_", b".nv_debug_"];
/// The alignment of the section table and of the segment table.
const TABLE_ALIGNMENT: u64 = 8;

/// Bytes that stay in the file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kept {
    offset: u64,
    size: u64,
    alignment: u64,
}

impl Kept {
    fn new(offset: u64, size: u64, alignment: u64) -> Self {
        Self {
            offset,
            size,
            alignment,
        }
    }
}

/// Returns `image` without its debug sections, or `None` where it is no ELF file or has no such section.
pub fn strip(image: &Region) -> Result<Option<Region>> {
    let Some(object) = Object::parse(image)? else {
        return Ok(None);
    };
    let Some(header) = object.elf() else {
        return Ok(None);
    };
    let is_dropped: Vec<bool> = (0..header.sections.len())
        .map(|index| serves_debugging(&object, header, index))
        .collect();
    if !is_dropped.contains(&true) {
        return Ok(None);
    }

    let cuts = gaps(kept_parts(&object, header, &is_dropped)?, image.len());
    let layout = FileHeaderLayout {
        e_phoff: cuts.shift(header.segment_table),
        segment_num: header.segments.len() as u32,
        e_shoff: cuts.shift(header.section_table),
        section_num: header.sections.len() as u32,
        shstrtab_index: header.section_names as u32,
    };
    let mut patches = Patches::default();
    patches.put(
        header.section_table,
        section_table(header, &is_dropped, &cuts),
    );
    patches.put(header.segment_table, segment_table(header, &cuts));
    patches.put(0, header.updated(image, &layout)?);
    Ok(Some(cuts.apply(&patches.apply(image))))
}

/// Tells whether a section holds debug data, or the relocations for such a section.
fn serves_debugging(object: &Object, header: &Header, index: usize) -> bool {
    if index == 0 {
        return false;
    }
    let section = &header.sections[index];
    let relocates =
        [SHT_REL, SHT_RELA].contains(&section.sh_type) && !section.sh_flags.contains(SHF_ALLOC);
    is_debug(object, header, index)
        || (relocates && is_debug(object, header, section.sh_info as usize))
}

fn is_debug(object: &Object, header: &Header, index: usize) -> bool {
    let Some(section) = object.sections.get(index) else {
        return false;
    };
    // Every cubin has these few bytes, also when it is built without debug information.
    if header.machine == EM_CUDA && section.name == ".debug_frame" {
        return false;
    }
    !section.loaded && section.name.starts_with_any(&DEBUG_PREFIXES)
}

fn kept_parts(object: &Object, header: &Header, is_dropped: &[bool]) -> Result<Vec<Kept>> {
    let mut parts = vec![
        Kept::new(0, header.encoder.file_header_size(), 1),
        Kept::new(
            header.section_table,
            header.section_table_size(),
            TABLE_ALIGNMENT,
        ),
        Kept::new(
            header.segment_table,
            header.segment_table_size(),
            TABLE_ALIGNMENT,
        ),
    ];
    for (section, &is_dropped) in object.sections.iter().zip(is_dropped) {
        if !is_dropped {
            parts.push(Kept::new(section.offset, section.size, section.alignment));
        }
    }
    for segment in &header.segments {
        parts.push(Kept::new(
            segment.p_offset,
            segment.p_filesz,
            segment.p_align,
        ));
    }
    if let Some(trailer) = object.trailer()? {
        parts.push(Kept::new(object.extent(), trailer.len(), 1));
    }
    Ok(parts)
}

/// Returns as much of the space between the parts as can go without taking a later part out of its alignment.
fn gaps(mut parts: Vec<Kept>, file_size: u64) -> Cuts {
    parts.retain(|part| part.size > 0 && part.offset < file_size);
    parts.sort_unstable();
    parts.push(Kept::new(file_size, 0, 1));

    // A cut moves everything behind it, so it must suit the strictest of those parts.
    let mut strictest = 1;
    for part in parts.iter_mut().rev() {
        strictest = strictest.max(part.alignment);
        part.alignment = strictest;
    }

    let mut cuts = Vec::new();
    let mut done = 0;
    for part in parts {
        let gap = part.offset.saturating_sub(done);
        let removable = gap - gap % part.alignment;
        if removable > 0 {
            cuts.push(part.offset - removable..part.offset);
        }
        done = done.max(part.offset.saturating_add(part.size));
    }
    Cuts::new(cuts)
}

/// A dropped section leaves an empty one without a name.
fn section_table(header: &Header, is_dropped: &[bool], cuts: &Cuts) -> Vec<u8> {
    let mut table = Vec::new();
    for (old, &is_dropped) in header.sections.iter().zip(is_dropped) {
        let mut section = if is_dropped {
            SectionHeader {
                sh_type: SHT_PROGBITS,
                ..SectionHeader::default()
            }
        } else {
            old.clone()
        };
        section.sh_offset = cuts.shift(old.sh_offset);
        header.encoder.section_header(&mut table, &section);
    }
    table
}

fn segment_table(header: &Header, cuts: &Cuts) -> Vec<u8> {
    let mut table = Vec::new();
    for old in &header.segments {
        let mut segment = old.clone();
        segment.p_offset = cuts.shift(old.p_offset);
        header.encoder.program_header(&mut table, &segment);
    }
    table
}
