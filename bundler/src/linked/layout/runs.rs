//! Groups blocks into runs: stretches of a section in which blocks can slide towards the first.

use fatbundle_format::host::Object;
use fatbundle_format::{Error, Result};

use crate::linked::block::{Block, Pin};

/// A block that shrinks by less than this is unlikely to free a whole page, even with the zeros behind it.
const WORTH_A_LOOK: u64 = 2048;

/// Blocks with nothing but zeros between them. Only the first may be pinned.
pub(super) struct Run {
    /// The positions of the blocks, in the order of their addresses.
    pub positions: Vec<usize>,
    /// The address at which the zeros behind the last block end.
    pub end: u64,
}

impl Run {
    fn can_take(&self, block: &Block, blocks: &[Block]) -> bool {
        let first = &blocks[self.positions[0]];
        first.is_in_device_section
            && first.section == block.section
            && self.end == block.old.start
            && block.pin.is_none()
    }
}

/// Returns the runs, in the order of their addresses. Blocks that overlap are pinned first.
pub(super) fn find(object: &Object, blocks: &mut [Block]) -> Result<Vec<Run>> {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&position| blocks[position].old.start);
    pin_overlaps(blocks, &order)?;

    let mut runs: Vec<Run> = Vec::new();
    for (rank, &position) in order.iter().enumerate() {
        let block = &blocks[position];
        let next_start = order.get(rank + 1).map(|&next| blocks[next].old.start);
        let shrinks_much = block.old_size() >= block.bytes.len() + WORTH_A_LOOK;
        let end = if block.is_in_device_section || shrinks_much {
            end_of_zeros(object, block, next_start)?
        } else {
            block.old.end
        };

        match runs.last_mut() {
            Some(run) if run.can_take(block, blocks) => {
                run.end = end;
                run.positions.push(position);
            }
            _ => runs.push(Run {
                positions: vec![position],
                end,
            }),
        }
    }
    Ok(runs)
}

/// `order` has the positions of all blocks, by their addresses.
fn pin_overlaps(blocks: &mut [Block], order: &[usize]) -> Result<()> {
    let Some((&first, others)) = order.split_first() else {
        return Ok(());
    };
    // Of the blocks so far, this one ends last.
    let mut furthest = first;
    for &position in others {
        if blocks[position].old.start < blocks[furthest].old.end {
            pin_as_shared(&mut blocks[position])?;
            pin_as_shared(&mut blocks[furthest])?;
        }
        if blocks[position].old.end > blocks[furthest].old.end {
            furthest = position;
        }
    }
    Ok(())
}

fn pin_as_shared(block: &mut Block) -> Result<()> {
    if block.is_changed {
        let cause = format!("an image cannot be changed: {}", Pin::Shared.reason());
        return Err(Error::refused(cause));
    }
    block.pin = Some(Pin::Shared);
    // Nothing may slide up to it, as the other block may reach further.
    block.is_in_device_section = false;
    Ok(())
}

/// Returns where the zeros behind a block end: at the latest where the next block starts, or with its section.
fn end_of_zeros(object: &Object, block: &Block, next_start: Option<u64>) -> Result<u64> {
    let section_start = object.sections[block.section].address;
    let mut data = object.section_data(block.section);
    if let Some(next_start) = next_start {
        data = data.take(next_start.saturating_sub(section_start));
    }
    let offset = data.skip_zeros(block.old.end - section_start)?;
    Ok(block.old.end.max(section_start.saturating_add(offset)))
}
