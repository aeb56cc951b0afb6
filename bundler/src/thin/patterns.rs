//! `--keep` and `--drop`, and the guards against their loss of code.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::target::Model;
use fatbundle_format::{Location, Name, Result};
use fatbundle_unbundler::io::text::{count, demangle};
use fatbundle_unbundler::tree::{Leaf, Module, examine};
use fatbundle_unbundler::{Entry, Inventory};

pub(super) fn any_matches(patterns: &[String], leaf: &Leaf) -> bool {
    patterns.iter().any(|pattern| leaf.matches(pattern))
}

/// Takes out of `patterns` those that match an image. A mistyped `--keep` would drop what it was meant to keep.
pub(super) fn retain_unmatched(patterns: &mut Vec<&String>, inventory: &Inventory) -> Result<()> {
    for entry in inventory.entries() {
        if patterns.is_empty() {
            break;
        }
        let leaves = entry.leaves()?;
        patterns.retain(|pattern| !leaves.iter().any(|leaf| leaf.matches(pattern)));
    }
    Ok(())
}

/// Says what would be left without any code. A runtime looks within one module, and SYCL's within one member.
pub(super) fn last_images(
    inventory: &Inventory,
    entries: &[Entry],
    dropped: &HashSet<Location>,
) -> Result<Option<String>> {
    let modules: Vec<_> = inventory
        .units()
        .iter()
        .map(|unit| Module::all(&unit.containers, &[]))
        .collect();
    let kernels = |leaf: Leaf| Ok((dropped.contains(&leaf.location), leaf.image.kernels()?));
    let read = |entry: &Entry| {
        entry
            .leaves()?
            .into_iter()
            .map(kernels)
            .collect::<Result<Vec<_>>>()
    };
    let (mut lost, mut kept, mut still_fat) = (BTreeSet::new(), HashSet::new(), HashSet::new());
    for (entry, leaves) in entries
        .iter()
        .zip(examine::each(&inventory.context, entries, read))
    {
        let (unit, container, _) = entry.place;
        let module = (entry.image.target.model != Model::Sycl)
            .then(|| Module::position_of(&modules[unit], container));
        for (is_dropped, names) in leaves? {
            let names = names.into_iter().map(|name| (name, unit, module));
            if is_dropped {
                lost.extend(names)
            } else {
                kept.extend(names)
            }
            still_fat.extend((!is_dropped).then_some(unit));
        }
    }
    let lost: BTreeSet<&Name> = lost
        .iter()
        .filter(|key| !kept.contains(key))
        .map(|(name, ..)| name)
        .collect();
    let emptied = entries
        .iter()
        .find(|entry| !still_fat.contains(&entry.place.0));
    let what = match lost.len() {
        0 => emptied.map(|entry| entry.member().map_or("the file".into(), Name::to_string)),
        number => Some(format!(
            "{}: {}",
            count(number, "kernel"),
            Name::list(lost.into_iter().map(demangle))
        )),
    };
    Ok(what.map(|what| format!("this drops the last image of {what}")))
}
