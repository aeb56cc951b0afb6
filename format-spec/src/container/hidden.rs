//! The search for containers outside their usual sections. Its pieces can run on several threads.

use std::ops::Range;

use memchr::memmem::Finder;

use super::registry::FORMATS;
use super::types::offsets_in;
use super::{Candidate, Container, Hidden, embedded, entry_header};
use crate::host::{Object, Section};
use crate::limits::Budget;
use crate::{Region, Result};

/// The most bytes in one piece.
const PIECE: u64 = 8 << 20;
/// No container fits into fewer bytes than this.
const SMALLEST_PIECE: u64 = 16;
/// So many bytes are read at a time.
const WINDOW: u64 = 128 << 10;
/// Behind a container another is likely, so little is read at first.
const FIRST_WINDOW: u64 = 256;
/// What it costs to find out that a needle is there by chance.
const FALSE_HIT_COST: u64 = 256;

/// The sections of the linker's and the loader's own tables have names that start so.
const TABLE_PREFIXES: [&str; 9] = [
    ".eh_frame",
    ".rel",
    ".dyn",
    ".gnu",
    ".gcc_except",
    ".pdata",
    ".xdata",
    ".hash",
    ".got",
];

/// A range of one section, which is searched by itself.
pub struct Piece {
    section: usize,
    offsets: Range<u64>,
}

/// Returns the data of `object` that is not among the `known` containers.
pub fn pieces(object: &Object, known: &[Container]) -> Vec<Piece> {
    let taken = taken_offsets(&object.data, known);
    let mut pieces = Vec::new();
    // Sections that overlap could have the same bytes searched over and over.
    let mut bytes_left = object.data.len();
    for (index, section) in object.sections.iter().enumerate() {
        if !holds_data(section) || section.size > bytes_left {
            continue;
        }
        bytes_left -= section.size;

        for gap in gaps(&taken, section.offset..section.offset + section.size) {
            for start in gap.clone().step_by(PIECE as usize) {
                let end = gap.end.min(start + PIECE);
                if end - start >= SMALLEST_PIECE {
                    pieces.push(Piece {
                        section: index,
                        offsets: start - section.offset..end - section.offset,
                    });
                }
            }
        }
    }
    pieces
}

fn holds_data(section: &Section) -> bool {
    section.loaded && !section.executable && !section.name.starts_with_any(&TABLE_PREFIXES)
}

/// Returns where the containers lie in `file`, sorted.
fn taken_offsets(file: &Region, containers: &[Container]) -> Vec<Range<u64>> {
    let mut taken = Vec::new();
    for stored in containers.iter().flat_map(Container::stored_regions) {
        if stored.same_source(file) && stored.start() >= file.start() {
            taken.push(offsets_in(file, stored));
        }
    }
    taken.sort_by_key(|offsets| offsets.start);
    taken
}

/// Returns the parts of `whole` between the sorted ranges `taken`. Some may be empty.
fn gaps(taken: &[Range<u64>], whole: Range<u64>) -> Vec<Range<u64>> {
    let first = taken.partition_point(|range| range.end <= whole.start);
    let mut gaps = Vec::new();
    let mut start = whole.start;
    for range in &taken[first..] {
        if range.start >= whole.end {
            break;
        }
        gaps.push(start..range.start);
        start = start.max(range.end);
    }
    gaps.push(start..whole.end);
    gaps
}

/// The needles of all formats that may be hidden.
pub struct Needles {
    finders: Vec<(Finder<'static>, Hidden)>,
    longest: u64,
}

/// A needle that was found.
struct Hit {
    offset: u64,
    format: Hidden,
}

impl Default for Needles {
    fn default() -> Self {
        let mut finders = Vec::new();
        let mut longest = 0;
        for hidden in FORMATS.iter().filter_map(|format| format.hidden) {
            finders.push((Finder::new(hidden.needle), hidden));
            longest = longest.max(hidden.needle.len() as u64);
        }
        Self { finders, longest }
    }
}

impl Needles {
    /// Returns the needles that start in `window` of `data`, in order. `buffer` is only there to be used again.
    fn find(&self, data: &Region, window: Range<u64>, buffer: &mut Vec<u8>) -> Result<Vec<Hit>> {
        let read_end = data.len().min(window.end + self.longest);
        buffer.resize((read_end - window.start) as usize, 0);
        data.read_into(window.start, buffer, "the data")?;

        let mut hits = Vec::new();
        for &(ref finder, format) in &self.finders {
            for position in finder.find_iter(buffer) {
                let offset = window.start + position as u64;
                if offset < window.end {
                    hits.push(Hit { offset, format });
                }
            }
        }
        hits.sort_by_key(|hit| hit.offset);
        Ok(hits)
    }
}

/// What the search of some pieces has found.
#[derive(Default)]
pub struct Harvest {
    containers: Vec<Container>,
    /// The sections and offsets of the hosts' ELF files that are entries of a zip or tar archive.
    archived_hosts: Vec<(usize, Range<u64>)>,
}

impl Harvest {
    /// Adds what the next piece has.
    pub fn append(&mut self, mut next: Self) {
        self.containers.append(&mut next.containers);
        self.archived_hosts.append(&mut next.archived_hosts);
    }

    /// Marks the containers that lie in such a host. Both lists are in the order of the file.
    fn mark_archived(&mut self) {
        let mut hosts = self.archived_hosts.iter().peekable();
        // The section and the offset up to which the hosts so far reach.
        let mut covered = (0, 0);
        for container in &mut self.containers {
            let Some((section, offsets)) = &container.origin else {
                continue;
            };
            let start = (*section, offsets.start);
            while let Some((section, host)) = hosts.next_if(|(at, it)| (*at, it.start) < start) {
                covered = covered.max((*section, host.end));
            }
            container.archived |= start < covered;
        }
    }
}

/// Returns the containers that start in `piece`. The bytes of one that was found are not read.
pub fn search(object: &Object, piece: &Piece, needles: &Needles) -> Result<Harvest> {
    let data = object.section_data(piece.section);
    let budget = Budget::for_size(piece.offsets.end - piece.offsets.start);
    let mut buffer = Vec::new();
    let mut found = Harvest::default();

    let mut end_of_previous = 0;
    let mut start = piece.offsets.start;
    let mut window_size = WINDOW;
    while start < piece.offsets.end {
        let end = piece.offsets.end.min(start + window_size);
        let mut found_up_to = start;
        for hit in needles.find(&data, start..end, &mut buffer)? {
            if hit.offset < found_up_to {
                continue;
            }
            let candidate = Candidate {
                object,
                section: piece.section,
                offset: hit.offset,
                budget: &budget,
            };
            let before = data.take(hit.offset).skip(end_of_previous);
            let Some(mut container) = (hit.format.decode)(&candidate)? else {
                budget
                    .spend(FALSE_HIT_COST)
                    .map_err(|error| data.locate(hit.offset, error))?;
                if let Some(size) = embedded::size_of_elf_file(&candidate.rest())? {
                    if entry_header::is_at_end_of(&before)? {
                        let offsets = hit.offset..hit.offset + size;
                        found.archived_hosts.push((piece.section, offsets));
                    }
                    end_of_previous = hit.offset;
                }
                continue;
            };
            container
                .check_limits()
                .map_err(|error| data.locate(hit.offset, error))?;
            container.archived = entry_header::is_at_end_of(&before)?;
            if let Some((_, offsets)) = &container.origin {
                found_up_to = offsets.end;
                end_of_previous = offsets.end;
            }
            container.hidden = true;
            found.containers.push(container);
        }

        if found_up_to >= end {
            start = found_up_to;
            window_size = FIRST_WINDOW;
        } else {
            start = end;
            window_size = WINDOW.min(window_size * 16);
        }
    }
    Ok(found)
}

/// Returns the containers of `object`, from what its pieces have `found`, in their order.
///
/// The images without a container come last.
pub fn finish(object: &Object, mut found: Harvest) -> Result<Vec<Container>> {
    found.mark_archived();
    let mut containers = outermost(found.containers);
    containers.sort_by_key(|container| container.format.is_embedded_image());
    embedded::settle(&mut containers, object.data.len())?;
    Ok(containers)
}

/// Drops the containers that lie inside others: a piece may begin inside a container, and find what that holds.
fn outermost(found: Vec<Container>) -> Vec<Container> {
    let mut outermost = Vec::new();
    // The section and the offset up to which containers have been seen.
    let mut covered = (0, 0);
    for container in found {
        if let Some((section, offsets)) = &container.origin {
            let is_inside = (*section, offsets.start) < covered;
            covered = covered.max((*section, offsets.end));
            if is_inside {
                continue;
            }
        }
        outermost.push(container);
    }
    outermost
}
