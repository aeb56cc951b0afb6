//! Takes runs of zeros out of a linked ELF file, by splitting its segments and sections around them.
//!
//! `strip` lays a file out anew from its sections, so these describe the result as exactly as the segments do.

use std::cmp::Reverse;
use std::ops::Range;

use object::elf::*;
use object::write::elf::{ProgramHeader, SectionHeader};

use super::elf::Header;
use super::splice::{Cuts, Hole};

/// Linux before 6.17 starts no program whose segment table is larger than a page. Some stay free for other tools.
const PROGRAM_SEGMENTS: usize = 64;
/// Each costs the loader two mappings.
const LIBRARY_SEGMENTS: usize = 1000;
pub(super) const ZEROS: &[u8] = b".zeros";

/// Offsets may change by multiples of this. Linkers often ask for 2 MiB, which no loader needs.
pub(super) fn granule(header: &Header) -> u64 {
    let stated = header.loads().map(|load| load.p_align).max().unwrap_or(0);
    // Other machines have kernels with pages of up to 64 KiB.
    let page = if header.machine == EM_X86_64 {
        4 << 10
    } else {
        stated.clamp(4 << 10, 64 << 10)
    };
    let loaded = header
        .sections
        .iter()
        .filter(|section| section.sh_flags.contains(SHF_ALLOC));
    loaded
        .map(|section| section.sh_addralign.min(stated).min(1 << 30))
        .fold(page, u64::max)
        .next_power_of_two()
}

fn stored(segment: &ProgramHeader) -> Range<u64> {
    segment.p_vaddr..segment.p_vaddr.saturating_add(segment.p_filesz)
}

fn contents(section: &SectionHeader) -> Option<Range<u64>> {
    let has_bytes = section.sh_flags.contains(SHF_ALLOC)
        && section.sh_type != SHT_NOBITS
        && section.sh_size > 0;
    has_bytes.then(|| section.sh_addr..section.sh_addr.saturating_add(section.sh_size))
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The holes that are worth a segment, the largest first, and no more than loaders take.
pub(super) fn choose(header: &Header, holes: &[Hole]) -> Vec<Hole> {
    let granule = granule(header);
    let mut chosen: Vec<Hole> = holes
        .iter()
        .filter_map(|hole| fit(header, hole, granule))
        .collect();
    chosen.sort_by_key(|hole| Reverse(hole.addresses.end - hole.addresses.start));
    let is_program = header.file_type == ET_EXEC
        || header
            .segments
            .iter()
            .any(|segment| segment.p_type == PT_INTERP);
    let most = if is_program {
        PROGRAM_SEGMENTS
    } else {
        LIBRARY_SEGMENTS
    };
    chosen.truncate(most.saturating_sub(header.segments.len()));
    chosen
}

fn fit(header: &Header, hole: &Hole, granule: u64) -> Option<Hole> {
    let Range { mut start, mut end } = hole.addresses;
    let load = header
        .loads()
        .find(|load| load.p_vaddr <= start && end <= stored(load).end)?;
    if hole.is_readable {
        // No loader then has to clear a part of a page, which some cannot do in a read-only segment.
        (start, end) = (start.next_multiple_of(granule), end - end % granule);
    } else {
        // A segment of nothing but padding would be left otherwise.
        let sections = || {
            header
                .sections
                .iter()
                .filter_map(contents)
                .filter(|range| overlap(range, &stored(load)))
        };
        if load.p_offset > 0 && sections().all(|section| section.start >= start) {
            start = load.p_vaddr;
        }
        if sections().all(|section| section.end <= end) {
            end = stored(load).end;
        }
    }
    let is_other = |segment: &ProgramHeader| {
        segment.p_type != PT_LOAD && overlap(&stored(segment), &(start..end))
    };
    let is_worthwhile = end.saturating_sub(start) >= granule || (start..end) == stored(load);
    (is_worthwhile && !header.segments.iter().any(is_other)).then_some(Hole {
        addresses: start..end,
        ..*hole
    })
}

/// Splits the tables around holes that `choose` gave. The offsets in them are yet to be shifted by the result.
pub(super) fn split(
    segments: &mut Vec<ProgramHeader>,
    sections: &mut Vec<SectionHeader>,
    holes: &[Hole],
    granule: u64,
    zeros_name: u32,
) -> Cuts {
    let (mut holes, mut cuts) = (holes.to_vec(), Vec::new());
    holes.sort_by_key(|hole| hole.addresses.start);
    for Hole {
        addresses: Range { start, end },
        is_readable,
    } in holes
    {
        let holds = |load: &ProgramHeader| {
            load.p_type == PT_LOAD && load.p_vaddr <= start && end <= stored(load).end
        };
        let Some(position) = segments.iter().position(holds) else {
            continue;
        };
        let old = segments[position].clone();
        let (kept, skipped) = (start - old.p_vaddr, end - old.p_vaddr);
        let before = ProgramHeader {
            p_filesz: kept,
            p_memsz: if is_readable { skipped } else { kept },
            ..old
        };
        let (p_offset, p_filesz, p_memsz) = (
            old.p_offset + skipped,
            old.p_filesz - skipped,
            old.p_memsz.saturating_sub(skipped),
        );
        let after = ProgramHeader {
            p_offset,
            p_vaddr: end,
            p_filesz,
            p_memsz,
            ..old
        };
        segments.splice(
            position..=position,
            [before, after].into_iter().filter(|part| part.p_memsz > 0),
        );
        cuts.push(p_offset - (end - start) / granule * granule..p_offset);

        let is_split = |section: &SectionHeader| {
            contents(section).is_some_and(|range| overlap(&range, &(start..end)))
        };
        let Some(position) = sections.iter().position(is_split) else {
            continue;
        };
        let old = sections[position].clone();
        let part = |from: u64, to: u64| SectionHeader {
            sh_addr: from,
            sh_offset: old.sh_offset.wrapping_add(from.wrapping_sub(old.sh_addr)),
            sh_size: to.saturating_sub(from),
            sh_addralign: old.sh_addralign.min(from & from.wrapping_neg()),
            ..old
        };
        let zeros = is_readable.then(|| SectionHeader {
            sh_name: zeros_name,
            sh_type: SHT_NOBITS,
            ..part(start, end)
        });
        let parts = [
            Some(part(old.sh_addr, start)),
            zeros,
            Some(part(end, old.sh_addr + old.sh_size)),
        ];
        let mut parts = parts.into_iter().flatten().filter(|part| part.sh_size > 0);
        sections[position] = parts.next().unwrap_or(SectionHeader { sh_size: 0, ..old });
        sections.extend(parts);
    }
    if !cuts.is_empty() {
        segments
            .iter_mut()
            .filter(|load| load.p_type == PT_LOAD)
            .for_each(|load| load.p_align = granule);
    }
    Cuts::new(cuts)
}
