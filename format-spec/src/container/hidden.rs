//! The search for containers outside their usual sections. Its pieces can run on several threads.

use std::ops::Range;

use memchr::memmem::Finder;

use super::registry::FORMATS;
use super::{Container, Format};
use crate::host::Object;
use crate::{Result, limits};

const PIECE: u64 = 8 << 20;
const WINDOW: u64 = 128 << 10;
/// Behind a container another is likely, so little is read at first.
const FIRST_WINDOW: u64 = 256;

/// A range of one section.
pub struct Piece {
    section: usize,
    range: Range<u64>,
}

/// The data of `object` that is not among the `known` containers.
pub fn pieces(object: &Object, known: &[Container]) -> Vec<Piece> {
    let stored = known.iter().flat_map(|container| {
        let images = container
            .images
            .iter()
            .filter(|_| container.stored.is_none());
        container
            .stored
            .iter()
            .chain(images.map(|image| image.as_stored()))
    });
    let in_file = stored
        .filter(|region| region.same_source(&object.data) && region.start() >= object.data.start());
    let mut taken: Vec<Range<u64>> = in_file
        .map(|region| region.start() - object.data.start()..region.end() - object.data.start())
        .collect();
    taken.sort_by_key(|range| range.start);
    let tables = [
        &b".eh_frame"[..],
        b".rel",
        b".dyn",
        b".gnu",
        b".gcc_except",
        b".pdata",
        b".xdata",
        b".hash",
        b".got",
    ];
    let (mut pieces, mut budget) = (Vec::new(), object.data.len());
    for (index, section) in object.sections.iter().enumerate() {
        let is_data = section.loaded
            && !section.executable
            && !tables.iter().any(|name| section.name.starts_with(name));
        // Sections that overlap could have the same bytes searched over and over.
        let Some(left) = budget.checked_sub(section.size).filter(|_| is_data) else {
            continue;
        };
        budget = left;
        let (mut start, end) = (section.offset, section.offset + section.size);
        let inside = taken[taken.partition_point(|range| range.end <= start)..]
            .iter()
            .take_while(|range| range.start < end);
        for known in inside.chain([&(end..end)]) {
            for from in (start..known.start)
                .step_by(PIECE as usize)
                .filter(|from| known.start - from >= 16)
            {
                let range = from - section.offset..known.start.min(from + PIECE) - section.offset;
                pieces.push(Piece {
                    section: index,
                    range,
                });
            }
            start = start.max(known.end);
        }
    }
    pieces
}

/// The containers that start in `piece`. The bytes of one that was found are not read.
pub fn search(object: &Object, piece: &Piece) -> Result<Vec<Container>> {
    let searches: Vec<(Finder, &Format)> = FORMATS
        .iter()
        .filter_map(|format| Some((Finder::new(format.hidden?.needle), format)))
        .collect();
    let overlap = searches
        .iter()
        .map(|(finder, _)| finder.needle().len() as u64)
        .max()
        .unwrap_or(0);
    let (data, mut found, mut buffer) =
        (object.section_data(piece.section), Vec::new(), Vec::new());
    let (mut start, mut window) = (piece.range.start, WINDOW);
    let budget = limits::Budget::for_size(piece.range.end - piece.range.start);
    while start < piece.range.end {
        let end = piece.range.end.min(start + window);
        buffer.resize((data.len().min(end + overlap) - start) as usize, 0);
        data.read_into(start, &mut buffer, "the data")?;
        let hits = searches.iter().flat_map(|(finder, format)| {
            finder
                .find_iter(&buffer)
                .map(|at| (start + at as u64, *format))
        });
        let mut hits: Vec<_> = hits.filter(|(offset, _)| *offset < end).collect();
        hits.sort_by_key(|(offset, _)| *offset);
        let mut done = start;
        for (offset, format) in hits {
            let Some(hidden) = format.hidden.filter(|_| offset >= done) else {
                continue;
            };
            match (hidden.decode)(object, piece.section, offset) {
                Some(container) => {
                    done = container
                        .origin
                        .as_ref()
                        .map_or(offset, |(_, range)| range.end);
                    found.push(Container {
                        hidden: true,
                        ..container
                    });
                }
                None => budget
                    .spend(256)
                    .map_err(|error| data.locate(offset, error))?,
            }
        }
        (start, window) = if done >= end {
            (done, FIRST_WINDOW)
        } else {
            (end, WINDOW.min(window * 16))
        };
    }
    Ok(found)
}

/// A piece may begin inside a container, and find what that holds.
pub fn outermost(found: Vec<Container>) -> Vec<Container> {
    let mut done = (0, 0);
    let is_outermost = |container: &Container| {
        let Some((section, range)) = &container.origin else {
            return true;
        };
        let is_new = (*section, range.start) >= done;
        done = done.max((*section, range.end));
        is_new
    };
    found.into_iter().filter(is_outermost).collect()
}
