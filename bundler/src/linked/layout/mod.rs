//! Gives each block its new address.

mod runs;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use fatbundle_format::host::Object;
use fatbundle_format::host::linked::{self, Addition};
use fatbundle_format::host::splice::Hole;
use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, Result};

use self::runs::Run;
use super::block::{Block, Pin};

/// What becomes of the addresses that the blocks had.
#[derive(Default)]
pub(super) struct Layout {
    /// All addresses that no block covers any more.
    pub zeros: Vec<Range<u64>>,
    /// Those of them that the file need not store.
    pub holes: Vec<Hole>,
    /// What leaves each section, by the section's index.
    evictions: BTreeMap<usize, Eviction>,
    /// Whether the run that is being placed starts its section, into which no hole may reach.
    starts_section: bool,
}

/// The blocks that no longer fit into their section.
#[derive(Default)]
struct Eviction {
    /// Their positions, in the order of their old addresses.
    positions: Vec<usize>,
    /// Whether nothing stays in that section.
    empties_section: bool,
}

impl Layout {
    /// Gives each block that stays in its section its new address, and marks the others as evicted.
    pub fn arrange(object: &Object, blocks: &mut [Block]) -> Result<Self> {
        let mut layout = Self::default();
        for run in runs::find(object, blocks)? {
            if run
                .positions
                .iter()
                .any(|&position| blocks[position].is_changed)
            {
                layout.place_run(object, blocks, &run)?;
            }
        }
        Ok(layout)
    }

    fn place_run(&mut self, object: &Object, blocks: &mut [Block], run: &Run) -> Result<()> {
        let first = &mut blocks[run.positions[0]];
        self.starts_section = first.old.start == object.sections[first.section].address;
        let Some(pin) = first.pin else {
            let start = first.old.start;
            self.place_movable(object, blocks, &run.positions, start..run.end);
            return Ok(());
        };

        shrink_in_place(first, pin)?;
        let others = &run.positions[1..];
        if others.is_empty() {
            self.free(first.new.end..run.end, true);
            return Ok(());
        }
        // The host may know the length of a block that it refers to, so no other may take the room that this frees.
        let old_end = first.old.end;
        self.free(first.new.end..old_end, true);
        self.place_movable(object, blocks, others, old_end..run.end);
        Ok(())
    }

    /// Slides the blocks at `positions` to the start of `room`, or evicts them all if they do not fit there.
    fn place_movable(
        &mut self,
        object: &Object,
        blocks: &mut [Block],
        positions: &[usize],
        room: Range<u64>,
    ) {
        let first = &blocks[positions[0]];
        let section = first.section;
        let is_in_device_section = first.is_in_device_section;
        // Among the host's data, the zeros behind a block may be data too.
        let limit = if is_in_device_section {
            room.end
        } else {
            first.old.end
        };
        let mut needed_end = room.start;
        for &position in positions {
            needed_end = blocks[position].place_from(needed_end).end;
        }

        if needed_end <= limit {
            self.slide(blocks, positions, room.start);
            self.free(needed_end..room.end, !is_in_device_section);
            return;
        }

        let whole = &object.sections[section];
        let fills_section = room.start == whole.address && room.end - room.start == whole.size;
        let eviction = self.evictions.entry(section).or_default();
        eviction.empties_section = is_in_device_section && fills_section;
        for &position in positions {
            eviction.positions.push(position);
            blocks[position].is_evicted = true;
        }
        self.free(room, !is_in_device_section);
    }

    /// Places the blocks at `positions` one behind the other, from `address` on.
    fn slide(&mut self, blocks: &mut [Block], positions: &[usize], mut address: u64) {
        for &position in positions {
            let block = &mut blocks[position];
            block.new = block.place_from(address);
            if block.new.start > address {
                self.zeros.push(address..block.new.start);
            }
            address = block.new.end;
        }
    }

    /// Makes `addresses` a hole. If the host might still read it, it `is_readable`.
    fn free(&mut self, addresses: Range<u64>, is_readable: bool) {
        if addresses.is_empty() {
            return;
        }
        self.zeros.push(addresses.clone());
        // A file has room for few holes, so those of neighbouring blocks are one.
        if let Some(last) = self.holes.last_mut()
            && last.addresses.end == addresses.start
            && last.is_readable
            && is_readable
            && !self.starts_section
        {
            last.addresses.end = addresses.end;
            return;
        }
        self.holes.push(Hole {
            addresses,
            is_readable,
        });
    }

    /// Returns the file with the evicted blocks in new sections, where there are any, and gives those their addresses.
    pub fn grow(&self, object: &Object, blocks: &mut [Block]) -> Result<Option<Object>> {
        if self.evictions.is_empty() {
            return Ok(None);
        }
        let mut additions = Vec::new();
        for (&section, eviction) in &self.evictions {
            additions.push(eviction.new_section(object, section, blocks));
        }

        let hint = "change the object that holds the module, and link again";
        let (grown, addresses) =
            linked::add(object, &additions).map_err(|error| error.hint(hint))?;
        for (eviction, address) in self.evictions.values().zip(addresses) {
            for &position in &eviction.positions {
                let block = &mut blocks[position];
                block.new = address + block.new.start..address + block.new.end;
            }
        }
        Ok(Some(Object::parse_host(&grown)?))
    }
}

impl Eviction {
    /// Returns the section for the blocks that leave `old_section`. Their new places are offsets in it for now.
    fn new_section(&self, object: &Object, old_section: usize, blocks: &mut [Block]) -> Addition {
        let mut data = Plan::default();
        let mut alignment = 1;
        for &position in &self.positions {
            let block = &mut blocks[position];
            alignment = alignment.max(block.alignment);
            data.align(block.alignment);
            block.new = data.offset()..data.offset() + block.bytes.len();
            data.copy(&block.bytes);
        }
        Addition {
            name: object.sections[old_section].name.clone(),
            data: data.finish(),
            alignment,
            succeeds: self.empties_section.then_some(old_section),
        }
    }
}

/// A pinned block keeps its start, so it cannot grow.
fn shrink_in_place(block: &mut Block, pin: Pin) -> Result<()> {
    if block.bytes.len() > block.old_size() {
        let more = block.bytes.len() - block.old_size();
        let cause = format!(
            "a module would grow by {more} bytes, but cannot move: {}",
            pin.reason()
        );
        return Err(Error::refused(cause).hint("change the object that holds it, and link again"));
    }
    block.new = block.old.start..block.old.start + block.bytes.len();
    Ok(())
}
