//! Decides which blocks may move: those to which only the runtimes' own records refer.

use std::collections::HashSet;
use std::ops::Range;

use fatbundle_format::Result;
use fatbundle_format::host::Object;
use fatbundle_format::host::linked::{self, Pointers, code};
use fatbundle_format::requests::{self, Pointee};
use fatbundle_unbundler::Context;

use super::block::{Block, Pin};

/// The blocks that were not pinned from the start, in the order of their addresses.
struct Candidates {
    /// The old addresses of each.
    ranges: Vec<Range<u64>>,
    /// The position of each among all blocks.
    positions: Vec<usize>,
}

impl Candidates {
    fn among(blocks: &[Block]) -> Self {
        let mut positions: Vec<usize> = (0..blocks.len())
            .filter(|&position| blocks[position].pin.is_none())
            .collect();
        positions.sort_by_key(|&position| blocks[position].old.start);
        let ranges = positions
            .iter()
            .map(|&position| blocks[position].old.clone())
            .collect();
        Self { ranges, positions }
    }

    /// Returns the position of the block that holds `address`.
    fn holding(&self, address: u64) -> Option<usize> {
        let index = self.ranges.partition_point(|range| range.end <= address);
        if !self.ranges.get(index)?.contains(&address) {
            return None;
        }
        Some(self.positions[index])
    }
}

/// Gives each block its wrappers, and pins those that anything else refers to.
pub(super) fn pin(
    context: &Context,
    object: &Object,
    pointers: &Pointers,
    blocks: &mut [Block],
) -> Result<()> {
    let candidates = Candidates::among(blocks);
    assign_wrappers(object, pointers, &candidates, blocks)?;
    pin_for_pointers(pointers, &candidates, blocks);

    for address in linked::exported_addresses(object)? {
        if let Some(position) = candidates.holding(address) {
            blocks[position].pin(Pin::Exported);
        }
    }

    let search = code::Search::new(object, &candidates.ranges, pointers.is_fixed)?;
    for found in context.map(&search.pieces, |piece| search.run(piece)) {
        for index in found? {
            blocks[candidates.positions[index]].pin(Pin::Instruction);
        }
    }
    Ok(())
}

/// A wrapper that cannot be followed might be for any block, so it pins them all.
fn assign_wrappers(
    object: &Object,
    pointers: &Pointers,
    candidates: &Candidates,
    blocks: &mut [Block],
) -> Result<()> {
    let mut are_all_followed = true;
    for wrapper in requests::wrappers(object)? {
        let slot = wrapper.slot();
        match (wrapper.points_at, pointers.targets.get(&slot)) {
            (Pointee::Container(..), Some(&target)) => {
                if let Some(position) = candidates.holding(target)
                    && blocks[position].old.start == target
                {
                    blocks[position].wrapper_slots.push(slot);
                }
            }
            (Pointee::External | Pointee::Undefined, _) => {}
            (Pointee::Container(..), None) | (Pointee::Nothing, _) => are_all_followed = false,
        }
    }

    if !are_all_followed {
        for block in blocks {
            block.pin(Pin::Unknown);
        }
    }
    Ok(())
}

/// Pins the blocks that a pointer outside the runtimes' records refers to, and those that hold a pointer themselves.
fn pin_for_pointers(pointers: &Pointers, candidates: &Candidates, blocks: &mut [Block]) {
    let mut known_slots: HashSet<u64> = HashSet::new();
    for block in blocks.iter() {
        known_slots.extend(&block.wrapper_slots);
        known_slots.extend(&block.registration_slots);
    }

    for (&slot, &target) in &pointers.targets {
        if let Some(position) = candidates.holding(target)
            && !known_slots.contains(&slot)
        {
            // Where pointers are guessed, any number could lie within so much data.
            let block = &mut blocks[position];
            if !pointers.is_fixed || block.old.start == target {
                block.pin(Pin::Pointer);
            }
        }
        if let Some(position) = candidates.holding(slot) {
            blocks[position].pin(Pin::Unknown);
        }
    }
}
