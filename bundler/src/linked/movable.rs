//! Says which modules of a linked file the host reaches only through their wrappers.

use std::collections::BTreeMap;

use fatbundle_format::host::Object;
use fatbundle_format::host::linked::Pointers;
use fatbundle_format::{ErrorKind, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::Unit;

use super::block::{self, Block, Pin};
use super::references;

/// How the host code reaches a container.
pub(crate) enum Reach {
    /// Only through the pointers at these addresses, so it may lie anywhere.
    Wrappers(Vec<u64>),
    /// In another way, which this clause names.
    Pinned(&'static str),
    /// In no way at all.
    Nothing,
}

/// Returns how the host reaches each of the containers at these positions.
pub(crate) fn reach(
    context: &Context,
    unit: &Unit,
    object: &Object,
    positions: &[usize],
) -> Result<BTreeMap<usize, Reach>> {
    let mut blocks = Vec::new();
    for &position in positions {
        let container = &unit.containers[position];
        let mut block = Block::of_container(object, container)?;
        if container.hidden {
            block.pin(Pin::Hidden);
        }
        blocks.push(block);
    }

    match Pointers::read(object, &block::device_ranges(&unit.containers, object)) {
        Ok(pointers) => references::pin(context, object, &pointers, &mut blocks)?,
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            for block in &mut blocks {
                block.pin(Pin::Unknown);
            }
        }
        Err(error) => return Err(error),
    }

    let mut reaches = BTreeMap::new();
    for (&position, block) in positions.iter().zip(blocks) {
        let reach = match block.pin {
            Some(pin) => Reach::Pinned(pin.reason()),
            None if block.wrapper_slots.is_empty() => Reach::Nothing,
            None => Reach::Wrappers(block.wrapper_slots),
        };
        reaches.insert(position, reach);
    }
    Ok(reaches)
}
