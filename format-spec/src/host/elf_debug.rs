//! Takes the debug sections out of a device image. Every section and symbol keeps its number, which the vendors' own
//! tables may hold.

use std::ops::Range;

use object::elf::{EM_CUDA, SHF_ALLOC, SHT_PROGBITS, SHT_REL, SHT_RELA};
use object::write::elf::{FileHeaderLayout, SectionHeader};

use super::Object;
use super::splice::{Cuts, Patches};
use crate::{Region, Result};

/// `None` where `image` is no ELF file, or has no such section.
pub fn strip(image: &Region) -> Result<Option<Region>> {
    let Some(object) = Object::parse(image)? else {
        return Ok(None);
    };
    let Some(header) = object.elf().filter(|header| !header.sections.is_empty()) else {
        return Ok(None);
    };
    let is_debug = |index: usize| {
        object.sections.get(index).is_some_and(|section| {
            // Every cubin has these few bytes, also when it is built without debug information.
            let is_usual = header.machine == EM_CUDA && section.name == ".debug_frame";
            let prefixes = [&b".debug_"[..], b".zdebug_", b".nv_debug_"];
            !section.loaded
                && !is_usual
                && prefixes
                    .iter()
                    .any(|prefix| section.name.starts_with(prefix))
        })
    };
    let goes = |&index: &usize| {
        let section = &header.sections[index];
        let relocates =
            [SHT_REL, SHT_RELA].contains(&section.sh_type) && !section.sh_flags.contains(SHF_ALLOC);
        is_debug(index) || (relocates && is_debug(section.sh_info as usize))
    };
    let (gone, kept): (Vec<usize>, Vec<usize>) = (1..header.sections.len()).partition(goes);
    if gone.is_empty() {
        return Ok(None);
    }

    // What stays, with the alignment that it needs.
    let sections = kept
        .iter()
        .map(|&index| &object.sections[index])
        .map(|s| (s.offset, s.size, s.alignment));
    let segments = header
        .segments
        .iter()
        .map(|segment| (segment.p_offset, segment.p_filesz, segment.p_align));
    let tables = [
        (0, header.encoder.file_header_size(), 1),
        (
            header.section_table,
            header.sections.len() as u64 * header.encoder.section_header_size(),
            8,
        ),
        (
            header.segment_table,
            header.segments.len() as u64 * header.encoder.program_header_size(),
            8,
        ),
    ];
    let mut parts: Vec<_> = sections.chain(segments).chain(tables).collect();
    if object.has_trailer()? {
        parts.push((object.extent(), image.len() - object.extent(), 1));
    }
    let cuts = gaps(parts, image.len());

    let (mut patches, mut section_table, mut segment_table) =
        (Patches::default(), Vec::new(), Vec::new());
    for (index, old) in header.sections.iter().enumerate() {
        let mut section = SectionHeader {
            sh_offset: cuts.shift(old.sh_offset),
            ..*old
        };
        if gone.binary_search(&index).is_ok() {
            section = SectionHeader {
                sh_type: SHT_PROGBITS,
                sh_offset: section.sh_offset,
                ..SectionHeader::default()
            };
        }
        header.encoder.section_header(&mut section_table, &section);
    }
    for mut segment in header.segments.iter().cloned() {
        segment.p_offset = cuts.shift(segment.p_offset);
        header.encoder.program_header(&mut segment_table, &segment);
    }
    let layout = FileHeaderLayout {
        e_phoff: cuts.shift(header.segment_table),
        segment_num: header.segments.len() as u32,
        e_shoff: cuts.shift(header.section_table),
        section_num: header.sections.len() as u32,
        shstrtab_index: header.section_names as u32,
    };
    patches.put(header.section_table, section_table);
    patches.put(header.segment_table, segment_table);
    patches.put(0, header.updated(image, &layout)?);
    Ok(Some(cuts.apply(&patches.apply(image))))
}

/// As much of the space between the parts as can go without taking a later part out of its alignment.
fn gaps(mut parts: Vec<(u64, u64, u64)>, len: u64) -> Cuts {
    parts.retain(|&(offset, size, _)| size > 0 && offset < len);
    parts.sort_unstable();
    let mut alignment = 1;
    for part in parts.iter_mut().rev() {
        alignment = alignment.max(part.2);
        part.2 = alignment;
    }
    let (mut done, mut cuts) = (0, Vec::<Range<u64>>::new());
    for (offset, size, alignment) in parts.into_iter().chain([(len, 0, 1)]) {
        cuts.push(offset - offset.saturating_sub(done) / alignment * alignment..offset);
        done = done.max(offset.saturating_add(size));
    }
    cuts.retain(|cut| !cut.is_empty());
    Cuts::new(cuts)
}
