//! Gives each block its new address.

use std::collections::BTreeMap;
use std::ops::Range;

use fatbundle_format::host::Object;
use fatbundle_format::host::linked::{self, Addition};
use fatbundle_format::host::splice::Hole;
use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, Result};

use super::block::{Block, Pin};

/// Less than this, with the padding behind it, is unlikely to hold a whole page.
const WORTH_A_LOOK: u64 = 2048;

#[derive(Default)]
pub(super) struct Layout {
    /// All addresses that no block covers any more.
    pub zeros: Vec<Range<u64>>,
    pub holes: Vec<Hole>,
    /// The blocks that leave each section, in their order, and whether nothing stays in it.
    evicted: BTreeMap<usize, (Vec<usize>, bool)>,
}

pub(super) fn arrange(object: &Object, blocks: &mut [Block]) -> Result<Layout> {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&position| blocks[position].old.start);
    pin_overlaps(blocks, &order)?;
    // A run is a stretch in which blocks can slide towards its first.
    let mut runs: Vec<(Vec<usize>, u64)> = Vec::new();
    for (rank, &position) in order.iter().enumerate() {
        let (block, next) = (
            &blocks[position],
            order.get(rank + 1).map(|&next| blocks[next].old.start),
        );
        let is_roomy = block.old.end - block.old.start >= block.bytes.len() + WORTH_A_LOOK;
        let end = if block.is_among_its_like || is_roomy {
            end_of_zeros(object, block, next)?
        } else {
            block.old.end
        };
        let continues = |(run, end): &&mut (Vec<usize>, u64)| {
            let first = &blocks[run[0]];
            first.is_among_its_like && first.section == block.section && *end == block.old.start
        };
        match runs
            .last_mut()
            .filter(continues)
            .filter(|_| block.pin.is_none())
        {
            Some(run) => (run.1, ()) = (end, run.0.push(position)),
            None => runs.push((vec![position], end)),
        }
    }
    let mut layout = Layout::default();
    for (run, end) in runs {
        if run.iter().any(|&position| blocks[position].is_changed) {
            layout.place(object, blocks, &run, end)?;
        }
    }
    Ok(layout)
}

fn pin_overlaps(blocks: &mut [Block], order: &[usize]) -> Result<()> {
    let Some(mut longest) = order.first().copied() else {
        return Ok(());
    };
    for &position in &order[1..] {
        if blocks[position].old.start < blocks[longest].old.end {
            for shared in [position, longest] {
                if blocks[shared].is_changed {
                    return Err(Error::refused(format!(
                        "an image cannot be changed: {}",
                        Pin::Shared.reason()
                    )));
                }
                (blocks[shared].pin, blocks[shared].is_among_its_like) = (Some(Pin::Shared), false);
            }
        }
        longest = if blocks[position].old.end > blocks[longest].old.end {
            position
        } else {
            longest
        };
    }
    Ok(())
}

/// Where the zeros behind a block end: at the latest at the `next` block, or with its section.
fn end_of_zeros(object: &Object, block: &Block, next: Option<u64>) -> Result<u64> {
    let start = object.sections[block.section].address;
    let data = object
        .section_data(block.section)
        .take(next.unwrap_or(u64::MAX).saturating_sub(start));
    Ok(block
        .old
        .end
        .max(start.saturating_add(data.skip_zeros(block.old.end - start)?)))
}

impl Layout {
    fn place(
        &mut self,
        object: &Object,
        blocks: &mut [Block],
        run: &[usize],
        end: u64,
    ) -> Result<()> {
        let first = &blocks[run[0]];
        let (start, section, pin, is_own) = (
            first.old.start,
            first.section,
            first.pin,
            first.is_among_its_like,
        );
        if let Some(pin) = pin.filter(|_| first.bytes.len() > first.old.end - start) {
            let more = first.bytes.len() - (first.old.end - start);
            let cause = format!(
                "a module would grow by {more} bytes, but cannot move: {}",
                pin.reason()
            );
            return Err(
                Error::refused(cause).hint("change the object that holds it, and link again")
            );
        }
        // The host may know the length of a block that it refers to, so no other may take the room that this frees.
        let (fixed, movable) = run.split_at(pin.is_some().into());
        let (mut used, mut free) = (start, start);
        for block in fixed.iter().map(|&position| &blocks[position]) {
            (used, free) = (start + block.bytes.len(), block.old.end);
        }
        fixed
            .iter()
            .for_each(|&position| blocks[position].new = start..used);
        if movable.is_empty() {
            self.free(used..end, true);
            return Ok(());
        }
        self.free(used..free, true);
        let behind = |at: u64, block: &Block| match block.bytes.len() {
            0 => at..at,
            len => at.next_multiple_of(block.alignment)..at.next_multiple_of(block.alignment) + len,
        };
        let room = if is_own { end } else { blocks[run[0]].old.end };
        if movable
            .iter()
            .fold(free, |at, &position| behind(at, &blocks[position]).end)
            > room
        {
            let whole = &object.sections[section];
            let (evicted, is_vacated) = self.evicted.entry(section).or_default();
            *is_vacated = is_own && free == whole.address && end - free == whole.size;
            evicted.extend(movable);
            movable
                .iter()
                .for_each(|&position| blocks[position].is_evicted = true);
        } else {
            for &position in movable {
                let new = behind(free, &blocks[position]);
                self.zeros
                    .extend(Some(free..new.start).filter(|padding| !padding.is_empty()));
                (free, blocks[position].new) = (new.end, new);
            }
        }
        self.free(free..end, !is_own);
        Ok(())
    }

    fn free(&mut self, addresses: Range<u64>, is_readable: bool) {
        if !addresses.is_empty() {
            self.zeros.push(addresses.clone());
            self.holes.push(Hole {
                addresses,
                is_readable,
            });
        }
    }

    /// The file with the evicted blocks in new sections, where there are any.
    pub fn grow(&self, object: &Object, blocks: &mut [Block]) -> Result<Option<Object>> {
        if self.evicted.is_empty() {
            return Ok(None);
        }
        let mut additions = Vec::new();
        for (&section, (evicted, is_vacated)) in &self.evicted {
            let (mut data, mut alignment) = (Plan::default(), 1);
            for &position in evicted {
                let block = &mut blocks[position];
                data.align(block.alignment);
                (block.new, alignment) = (
                    data.offset()..data.offset() + block.bytes.len(),
                    block.alignment.max(alignment),
                );
                data.copy(&block.bytes);
            }
            let (name, succeeds) = (
                object.sections[section].name.clone(),
                is_vacated.then_some(section),
            );
            additions.push(Addition {
                name,
                data: data.finish(),
                alignment,
                succeeds,
            });
        }
        let hint = "change the object that holds the module, and link again";
        let (grown, addresses) =
            linked::add(object, &additions).map_err(|error| error.hint(hint))?;
        for ((evicted, _), address) in self.evicted.values().zip(addresses) {
            for &position in evicted {
                let new = &mut blocks[position].new;
                *new = address + new.start..address + new.end;
            }
        }
        Object::parse_host(&grown).map(Some)
    }
}
