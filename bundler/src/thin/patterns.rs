//! `--keep` and `--drop`: whether they match, and which kernels they would leave without code.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Location, Name, Result};
use fatbundle_unbundler::gpus::Kept;
use fatbundle_unbundler::model::{TargetPatterns, Unit, examine};
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Entry, Inventory};

/// Takes out of `patterns` those that match an image of the file or of its side files.
pub(super) fn retain_unmatched(patterns: &mut Vec<&String>, inventory: &Inventory) {
    patterns.retain(|pattern| {
        let targets = TargetPatterns::new(&[pattern]);
        !inventory.entries().any(|entry| targets.match_entry(entry))
    });
}

/// Names `pattern` in the `error` which says that it matches nothing.
pub(super) fn no_match(pattern: &str, error: Error) -> Error {
    error.context(Name::from(pattern))
}

/// Says what would be left without any code, where the images in `named` lose leaves.
pub(super) fn last_images(
    inventory: &Inventory,
    named: &[Entry],
    kept: &Kept,
) -> Result<Option<String>> {
    let mut units: Vec<&Unit> = named.iter().map(|entry| entry.unit).collect();
    units.sort_by_key(|unit| &unit.location);
    units.dedup_by_key(|unit| &unit.location);

    let mut lost = BTreeSet::new();
    for of_unit in inventory
        .context
        .map(&units, |unit| lost_kernels(inventory, unit, kept))
    {
        lost.extend(of_unit?);
    }
    let what = if !lost.is_empty() {
        let names = Name::list(lost.iter().map(demangle));
        format!("{}: {names}", count(lost.len(), "kernel"))
    } else if let Some(emptied) = units.iter().find(|unit| is_emptied(unit, kept)) {
        describe(&emptied.location)
    } else {
        return Ok(None);
    };
    Ok(Some(format!("this drops the last image of {what}")))
}

fn describe(location: &Location) -> String {
    location.member().map_or("the file".into(), Name::to_string)
}

fn is_emptied(unit: &Unit, kept: &Kept) -> bool {
    let mut leaves = unit
        .entries()
        .flat_map(|entry| entry.leaves().unwrap_or_default());
    !leaves.any(|leaf| kept.contains(leaf))
}

/// The kernels of one image, by what becomes of the leaves that hold them.
#[derive(Default)]
struct Fates {
    dropped: Vec<Name>,
    kept: Vec<Name>,
}

fn fates(entry: Entry, kept: &Kept) -> Result<Fates> {
    let mut fates = Fates::default();
    for leaf in entry.leaves()? {
        let kernels = leaf.image.kernels()?;
        if kept.contains(leaf) {
            fates.kept.extend(kernels);
        } else {
            fates.dropped.extend(kernels);
        }
    }
    Ok(fates)
}

/// A runtime looks for a kernel within one module, and SYCL's through all of a unit's images.
fn lost_kernels(inventory: &Inventory, unit: &Unit, kept: &Kept) -> Result<Vec<Name>> {
    let mut module_of = HashMap::new();
    for (position, module) in unit.modules().enumerate() {
        if module.model() != Model::Sycl {
            module_of.extend(module.entries().map(|entry| (entry.index, position)));
        }
    }

    let entries: Vec<Entry> = unit.entries().collect();
    let by_entry = examine::each(&inventory.context, &entries, |entry| fates(entry, kept));
    let mut dropped = HashSet::new();
    let mut staying = HashSet::new();
    for (entry, fates) in entries.iter().zip(by_entry) {
        let fates = fates?;
        let module = module_of.get(&entry.index);
        dropped.extend(fates.dropped.into_iter().map(|name| (name, module)));
        staying.extend(fates.kept.into_iter().map(|name| (name, module)));
    }
    Ok(dropped
        .difference(&staying)
        .map(|(name, _)| name.clone())
        .collect())
}
