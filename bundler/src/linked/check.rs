//! Reads a changed file as any other: it must hold the images that were meant, where the host's records say.

use std::collections::HashMap;

use fatbundle_format::container::Container;
use fatbundle_format::host::Object;
use fatbundle_format::requests::{self, Pointee};
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::model::Unit;

use super::block::{Block, Edits};

/// Fails unless `file` is `unit` with these edits, and with each block where it was to go.
pub(super) fn result(unit: &Unit, edits: &Edits, blocks: &[Block], file: &Region) -> Result<()> {
    let written = Unit::scan(unit.location.clone(), file.clone());
    if let Err(fault) = written.require_whole() {
        return Err(broken(&fault.description()));
    }

    // That scan does not look for hidden containers.
    let mut meant = Vec::new();
    for (position, old) in unit.containers.iter().enumerate() {
        if !old.hidden {
            meant.push(edits.get(&position).map_or(old, |edit| &edit.container));
        }
    }
    let has_same_images = targets_and_sizes(meant) == targets_and_sizes(&written.containers);
    if !has_same_images || !wrappers_follow(&unit.data, file, blocks)? {
        return Err(broken("its images are not those that were meant"));
    }
    Ok(())
}

fn broken(fault: &str) -> Error {
    Error::unsupported(format!(
        "the result would be broken, so nothing was written: {fault}"
    ))
}

/// Returns the target and the size of each device image, sorted.
fn targets_and_sizes<'a>(
    containers: impl IntoIterator<Item = &'a Container>,
) -> Vec<(&'a Name, u64)> {
    let mut images: Vec<_> = containers
        .into_iter()
        .flat_map(Container::device_images)
        .map(|image| (&image.target.id, image.data.len()))
        .collect();
    images.sort_unstable();
    images
}

/// Tells whether each wrapper points at the new place of what it pointed at.
fn wrappers_follow(old_file: &Region, new_file: &Region, blocks: &[Block]) -> Result<bool> {
    let Ok(mut expected) = wrapped_addresses(old_file) else {
        // Wrappers that cannot be read are right as long as nothing has moved.
        return Ok(blocks
            .iter()
            .all(|block| block.new.start == block.old.start));
    };

    let moves: HashMap<u64, u64> = blocks
        .iter()
        .map(|block| (block.old.start, block.new.start))
        .collect();
    for address in expected.iter_mut().flatten() {
        if let Some(&new) = moves.get(address) {
            *address = new;
        }
    }
    Ok(wrapped_addresses(new_file)? == expected)
}

/// Returns the address of the container that each wrapper points at, or `None` for one that points at none.
fn wrapped_addresses(file: &Region) -> Result<Vec<Option<u64>>> {
    let object = Object::parse_host(file)?;
    let mut addresses = Vec::new();
    for wrapper in requests::wrappers(&object)? {
        addresses.push(match wrapper.points_at {
            Pointee::Container(section, offset) => {
                Some(object.sections[section].address.wrapping_add(offset))
            }
            _ => None,
        });
    }
    Ok(addresses)
}
