//! Decides which blocks may move: those to which only the runtimes' own records refer.

use std::collections::HashSet;
use std::ops::Range;

use fatbundle_format::Result;
use fatbundle_format::host::Object;
use fatbundle_format::host::linked::{self, Pointers, code};
use fatbundle_format::requests::{self, Pointee};
use fatbundle_unbundler::Context;

use super::block::{Block, Pin};

/// Where a wrapper has its pointer, behind its magic number and version.
const POINTER_IN_WRAPPER: u64 = 8;

/// Gives each block its wrappers, and pins those that anything else refers to.
pub(super) fn pin(
    context: &Context,
    object: &Object,
    pointers: &Pointers,
    blocks: &mut [Block],
) -> Result<()> {
    let mut order: Vec<usize> = (0..blocks.len())
        .filter(|&position| blocks[position].pin.is_none())
        .collect();
    order.sort_by_key(|&position| blocks[position].old.start);
    let ranges: Vec<Range<u64>> = order
        .iter()
        .map(|&position| blocks[position].old.clone())
        .collect();
    let holder = |address: u64| {
        let found = ranges.partition_point(|range| range.end <= address);
        ranges
            .get(found)
            .filter(|range| range.contains(&address))
            .map(|_| order[found])
    };
    for wrapper in requests::wrappers(object)? {
        let slot = wrapper.address + POINTER_IN_WRAPPER;
        match (wrapper.points_at, pointers.targets.get(&slot)) {
            (Pointee::Container(..), Some(&target)) => {
                let block = holder(target).filter(|&position| blocks[position].old.start == target);
                block
                    .into_iter()
                    .for_each(|position| blocks[position].wrappers.push(slot));
            }
            (Pointee::External | Pointee::Undefined, _) => {}
            _ => blocks.iter_mut().for_each(|block| block.pin(Pin::Unknown)),
        }
    }
    let known: HashSet<u64> = blocks
        .iter()
        .flat_map(|block| block.wrappers.iter().chain(&block.registered))
        .copied()
        .collect();
    for (slot, &target) in &pointers.targets {
        // Where pointers are guessed, any number could lie within so much data.
        let block = holder(target)
            .filter(|&position| !pointers.is_fixed || blocks[position].old.start == target);
        block
            .into_iter()
            .filter(|_| !known.contains(slot))
            .for_each(|position| blocks[position].pin(Pin::Pointer));
        holder(*slot)
            .into_iter()
            .for_each(|position| blocks[position].pin(Pin::Unknown));
    }
    let exported = linked::exported_addresses(object)?
        .into_iter()
        .filter_map(holder);
    exported.for_each(|position| blocks[position].pin(Pin::Exported));
    let search = code::Search::new(object, &ranges, pointers.is_fixed)?;
    for found in context.map(&search.pieces, |piece| search.run(piece)) {
        found?
            .into_iter()
            .for_each(|found| blocks[order[found]].pin(Pin::Instruction));
    }
    Ok(())
}
