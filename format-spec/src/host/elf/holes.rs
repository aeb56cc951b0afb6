//! Takes runs of zeros out of a linked ELF file, by splitting its segments and sections around them.
//!
//! `strip` lays a file out anew from its sections, so these describe the result as exactly as the segments do.

use std::cmp::Reverse;
use std::ops::Range;

use object::elf::*;
use object::write::elf::{ProgramHeader, SectionHeader};

use super::header::Header;
use super::notes;
use crate::host::splice::{Cuts, Hole};

/// Linux before 6.17 starts no program whose segment table is larger than a page. Some stay free for other tools.
const PROGRAM_SEGMENTS: usize = 64;
/// Each costs the loader two mappings.
const LIBRARY_SEGMENTS: usize = 1000;
/// So many headers stay free in front of the notes: one for a new segment, three for a later repair, and four for
/// `patchelf`.
const HEADERS_KEPT_FREE: u64 = 8;

const SMALLEST_PAGE: u64 = 4 << 10;
const LARGEST_PAGE: u64 = 64 << 10;
const LARGEST_ALIGNMENT: u64 = 1 << 30;

/// The name of the sections that describe the zeros which the loader maps in place of a hole.
pub(in crate::host) const ZEROS: &[u8] = b".zeros";

/// Returns the number by whose multiples offsets may change. Linkers often ask for 2 MiB, which no loader needs.
pub(in crate::host) fn granule(header: &Header) -> u64 {
    let stated = header.loads().map(|load| load.p_align).max().unwrap_or(0);
    // Other machines have kernels with larger pages.
    let mut granule = if header.machine == EM_X86_64 {
        SMALLEST_PAGE
    } else {
        stated.clamp(SMALLEST_PAGE, LARGEST_PAGE)
    };
    for section in &header.sections {
        if section.sh_flags.contains(SHF_ALLOC) {
            granule = granule.max(section.sh_addralign.min(stated).min(LARGEST_ALIGNMENT));
        }
    }
    granule.next_power_of_two()
}

/// Returns the addresses of a segment whose bytes come from the file.
fn stored_addresses(segment: &ProgramHeader) -> Range<u64> {
    segment.p_vaddr..segment.p_vaddr.saturating_add(segment.p_filesz)
}

/// Returns the addresses of a section, if it is loaded and has bytes in the file.
fn section_addresses(section: &SectionHeader) -> Option<Range<u64>> {
    let is_loaded = section.sh_flags.contains(SHF_ALLOC);
    if !is_loaded || section.sh_type == SHT_NOBITS || section.sh_size == 0 {
        return None;
    }
    Some(section.sh_addr..section.sh_addr.saturating_add(section.sh_size))
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Tells whether `segment` loads all of `addresses` from the file.
fn loads_all(segment: &ProgramHeader, addresses: &Range<u64>) -> bool {
    let stored = stored_addresses(segment);
    segment.p_type == PT_LOAD && stored.start <= addresses.start && addresses.end <= stored.end
}

/// Returns the holes that are worth a segment, the largest first, and no more than the segment table may take.
pub(in crate::host) fn choose(header: &Header, holes: &[Hole]) -> Vec<Hole> {
    let granule = granule(header);
    let mut chosen: Vec<Hole> = holes
        .iter()
        .filter_map(|hole| fit(header, hole, granule))
        .collect();
    chosen.sort_by_key(|hole| Reverse(hole.size()));
    chosen.truncate(most_holes(header));
    chosen
}

fn most_holes(header: &Header) -> usize {
    let has_interpreter = header
        .segments
        .iter()
        .any(|segment| segment.p_type == PT_INTERP);
    let most_segments = if header.file_type == ET_EXEC || has_interpreter {
        PROGRAM_SEGMENTS
    } else {
        LIBRARY_SEGMENTS
    };
    let for_loaders = most_segments.saturating_sub(header.segments.len());

    match notes::headers_that_fit(header) {
        Some(count) => for_loaders.min(count.saturating_sub(HEADERS_KEPT_FREE) as usize),
        None => for_loaders,
    }
}

/// Returns the hole with the ends that it gets in the tables, or `None` if it must stay or would free nothing.
fn fit(header: &Header, hole: &Hole, granule: u64) -> Option<Hole> {
    let load = header
        .segments
        .iter()
        .find(|segment| loads_all(segment, &hole.addresses))?;
    let addresses = if hole.is_readable {
        whole_pages(&hole.addresses, granule)
    } else {
        with_outer_padding(header, load, &hole.addresses)
    };

    let size = addresses.end.saturating_sub(addresses.start);
    if size < granule && addresses != stored_addresses(load) {
        return None;
    }
    for segment in &header.segments {
        if segment.p_type != PT_LOAD && overlap(&stored_addresses(segment), &addresses) {
            return None;
        }
    }
    Some(Hole { addresses, ..*hole })
}

/// With whole pages no loader has to clear a part of one, which some cannot do in a read-only segment.
fn whole_pages(addresses: &Range<u64>, granule: u64) -> Range<u64> {
    addresses.start.next_multiple_of(granule)..addresses.end - addresses.end % granule
}

/// Widens a hole to each end of its segment where no section lies, or a segment of nothing but padding would be left.
fn with_outer_padding(header: &Header, load: &ProgramHeader, hole: &Range<u64>) -> Range<u64> {
    let stored = stored_addresses(load);
    // The first segment starts with the file's headers, which no section describes.
    let mut is_first = load.p_offset > 0;
    let mut is_last = true;
    for section in header.sections.iter().filter_map(section_addresses) {
        if overlap(&section, &stored) {
            is_first &= section.start >= hole.start;
            is_last &= section.end <= hole.end;
        }
    }

    let start = if is_first { stored.start } else { hole.start };
    let end = if is_last { stored.end } else { hole.end };
    start..end
}

/// Splits the tables around holes that `choose` gave. The offsets in them are yet to be shifted by the result.
///
/// `zeros_name` is where [`ZEROS`] lies among the section names.
pub(in crate::host) fn split(
    segments: &mut Vec<ProgramHeader>,
    sections: &mut Vec<SectionHeader>,
    holes: &[Hole],
    granule: u64,
    zeros_name: u32,
) -> Cuts {
    let mut holes = holes.to_vec();
    holes.sort_by_key(|hole| hole.addresses.start);

    let mut cuts = Vec::new();
    for hole in &holes {
        let Some(end_offset) = split_segment(segments, hole) else {
            continue;
        };
        let freed = hole.size() - hole.size() % granule;
        cuts.push(end_offset - freed..end_offset);
        split_section(sections, hole, zeros_name);
    }

    if !cuts.is_empty() {
        for segment in segments {
            if segment.p_type == PT_LOAD {
                segment.p_align = granule;
            }
        }
    }
    Cuts::new(cuts)
}

/// Replaces the segment that holds `hole` by its parts on either side. Returns the offset at which the hole ends.
fn split_segment(segments: &mut Vec<ProgramHeader>, hole: &Hole) -> Option<u64> {
    let position = segments
        .iter()
        .position(|segment| loads_all(segment, &hole.addresses))?;
    let old = segments[position].clone();
    let to_start = hole.addresses.start - old.p_vaddr;
    let to_end = hole.addresses.end - old.p_vaddr;

    let before = ProgramHeader {
        p_filesz: to_start,
        p_memsz: if hole.is_readable { to_end } else { to_start },
        ..old
    };
    let after = ProgramHeader {
        p_offset: old.p_offset + to_end,
        p_vaddr: hole.addresses.end,
        p_filesz: old.p_filesz - to_end,
        p_memsz: old.p_memsz.saturating_sub(to_end),
        ..old
    };
    let parts = [before, after].into_iter().filter(|part| part.p_memsz > 0);
    segments.splice(position..=position, parts);
    Some(old.p_offset + to_end)
}

/// Cuts the section that meets `hole` into parts. The first keeps the section's index, and the others go last.
fn split_section(sections: &mut Vec<SectionHeader>, hole: &Hole, zeros_name: u32) {
    let position = sections.iter().position(|section| {
        section_addresses(section).is_some_and(|addresses| overlap(&addresses, &hole.addresses))
    });
    let Some(position) = position else {
        return;
    };
    let old = sections[position].clone();
    let Range { start, end } = hole.addresses;

    let mut parts = vec![part_of(&old, old.sh_addr, start)];
    if hole.is_readable {
        parts.push(SectionHeader {
            sh_name: zeros_name,
            sh_type: SHT_NOBITS,
            ..part_of(&old, start, end)
        });
    }
    parts.push(part_of(&old, end, old.sh_addr + old.sh_size));
    parts.retain(|part| part.sh_size > 0);

    if parts.is_empty() {
        sections[position].sh_size = 0;
    } else {
        sections[position] = parts.remove(0);
        sections.extend(parts);
    }
}

/// Returns the header for the addresses of `section` from `start` to `end`.
fn part_of(section: &SectionHeader, start: u64, end: u64) -> SectionHeader {
    let lowest_bit = start & start.wrapping_neg();
    let distance = start.wrapping_sub(section.sh_addr);
    SectionHeader {
        sh_addr: start,
        sh_offset: section.sh_offset.wrapping_add(distance),
        sh_size: end.saturating_sub(start),
        sh_addralign: section.sh_addralign.min(lowest_bit),
        ..*section
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::elf::samples::library_header;
    use crate::host::elf::segment;

    const START: u64 = 0x1_0000;

    /// Returns a library with one segment, which is one section of `size` bytes at `START`.
    fn library(size: u64) -> Header {
        let section = SectionHeader {
            sh_type: SHT_PROGBITS,
            sh_flags: SHF_ALLOC,
            sh_addr: START,
            sh_offset: START,
            sh_size: size,
            sh_addralign: 8,
            ..SectionHeader::default()
        };
        let mut header = library_header();
        header.segments.push(ProgramHeader {
            p_align: 2 << 20,
            ..segment(PT_LOAD, PF_R, &section)
        });
        header.sections.push(section);
        header
    }

    fn hole(start: u64, end: u64, is_readable: bool) -> Hole {
        Hole {
            addresses: START + start..START + end,
            is_readable,
        }
    }

    fn chosen(header: &Header, holes: &[Hole]) -> Vec<(u64, u64)> {
        choose(header, holes)
            .iter()
            .map(|hole| (hole.addresses.start - START, hole.addresses.end - START))
            .collect()
    }

    #[test]
    fn the_granule_is_a_page_that_every_kernel_for_the_machine_can_map() {
        let mut header = library(0x1000);
        assert_eq!(granule(&header), 0x1000);
        header.machine = EM_AARCH64;
        assert_eq!(granule(&header), 0x1_0000);
        header.sections[1].sh_addralign = 0x4_0000;
        assert_eq!(granule(&header), 0x4_0000);
    }

    #[test]
    fn a_readable_hole_shrinks_to_whole_pages_and_the_largest_comes_first() {
        let holes = [
            hole(0x100, 0x1f00, true),
            hole(0x2100, 0x4100, true),
            hole(0x5100, 0x8200, false),
            hole(0x8400, 0x8800, false),
        ];
        assert_eq!(
            chosen(&library(0x9000), &holes),
            [(0x5100, 0x8200), (0x3000, 0x4000)]
        );
    }

    #[test]
    fn a_hole_that_another_kind_of_segment_describes_stays() {
        let mut header = library(0x9000);
        let relro = segment(PT_GNU_RELRO, PF_R, &header.sections[1]);
        header.segments.push(relro);
        assert_eq!(chosen(&header, &[hole(0x1000, 0x5000, true)]), []);
    }

    #[test]
    fn loaders_and_the_first_page_limit_the_number_of_holes() {
        let holes: Vec<Hole> = (0..2000)
            .map(|page| hole(page * 0x2000, page * 0x2000 + 0x1000, true))
            .collect();
        let mut header = library(2000 * 0x2000);
        assert_eq!(choose(&header, &holes).len(), 999);

        header.file_type = ET_EXEC;
        assert_eq!(choose(&header, &holes).len(), 63);

        header.file_type = ET_DYN;
        header.sections.push(SectionHeader {
            sh_type: SHT_NOTE,
            sh_flags: SHF_ALLOC,
            sh_offset: 120,
            sh_size: 36,
            ..SectionHeader::default()
        });
        assert_eq!(choose(&header, &holes).len(), 62);
    }

    #[test]
    fn a_readable_hole_stays_mapped_and_gets_a_section() {
        let Header {
            mut segments,
            mut sections,
            ..
        } = library(0x9000);
        let holes = [hole(0x1000, 0x5000, true)];
        let cuts = split(&mut segments, &mut sections, &holes, 0x1000, 77);

        assert_eq!(segments.len(), 2);
        assert_eq!(segments[0].p_filesz, 0x1000);
        assert_eq!(segments[0].p_memsz, 0x5000);
        assert_eq!(segments[1].p_vaddr, START + 0x5000);
        assert_eq!(segments[1].p_align, 0x1000);
        assert_eq!(cuts.shift(segments[1].p_offset), START + 0x1000);

        let sizes: Vec<u64> = sections.iter().map(|section| section.sh_size).collect();
        assert_eq!(sizes, [0, 0x1000, 0x4000, 0x4000]);
        assert_eq!(sections[2].sh_type, SHT_NOBITS);
        assert_eq!(sections[2].sh_name, 77);
    }

    #[test]
    fn an_unreadable_hole_is_unmapped_and_offsets_move_by_whole_pages() {
        let Header {
            mut segments,
            mut sections,
            ..
        } = library(0x9000);
        let holes = [hole(0x1100, 0x3804, false)];
        let cuts = split(&mut segments, &mut sections, &holes, 0x1000, 0);

        assert_eq!(segments[0].p_memsz, 0x1100);
        assert_eq!(cuts.shift(segments[1].p_offset), START + 0x1804);
        assert_eq!(sections.len(), 3);
        assert_eq!(sections[2].sh_addr, START + 0x3804);
        assert_eq!(sections[2].sh_addralign, 4);
    }
}
