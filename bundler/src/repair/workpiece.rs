//! The library under repair. After each change it is read again, so that every step sees what the last one made.

use std::collections::{BTreeMap, HashSet};

use fatbundle_format::archive::{Member, base_name};
use fatbundle_format::host::Object;
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::model::{Inventory, Unit};

use super::job::Job;
use crate::edit::{Change, Changes};

pub(super) fn apply(job: &Job, piece: &mut Inventory, changes: Changes) -> Result<()> {
    if !changes.is_empty() {
        let data = changes
            .apply(&piece, &mut job.report.borrow_mut().warnings)?
            .into_region(job.context)?;
        *piece = reread(job, piece, data)?;
    }
    Ok(())
}

pub(super) fn reread(job: &Job, piece: &Inventory, data: Region) -> Result<Inventory> {
    let inventory = Inventory::of(job.context, &piece.file, data)?;
    inventory.read_all();
    Ok(inventory)
}

/// An object of finished code is named after the first member that it serves, and unlike any other.
pub(super) fn new_member(first: &Unit, taken: &mut HashSet<Name>, data: Region) -> Change {
    let first = Name::from(base_name(first.name().map_or(&[], Name::as_bytes)))
        .text()
        .into_owned();
    let (stem, extension) = first.rsplit_once('.').unwrap_or((&first, "o"));
    let suffixes =
        std::iter::once(String::new()).chain((2..).map(|number: u32| number.to_string()));
    let mut names =
        suffixes.map(|suffix| Name::from(format!("{stem}.kernels{suffix}.{extension}")));
    Change::AddMember(Member::new(
        names
            .find(|name| taken.insert(name.clone()))
            .unwrap_or_default(),
        data,
    ))
}

pub(super) fn object(unit: &Unit) -> Result<Object> {
    unit.object()?
        .ok_or_else(|| Error::refused("this is no ELF or COFF object").within(&unit.location))
}

/// Splits `0..count` into the sets that `links` join, each in order.
pub(super) fn components(
    count: usize,
    links: impl IntoIterator<Item = (usize, usize)>,
) -> Vec<Vec<usize>> {
    let mut parent: Vec<usize> = (0..count).collect();
    let root = |parent: &mut Vec<usize>, mut item: usize| {
        while parent[item] != item {
            parent[item] = parent[parent[item]];
            item = parent[item];
        }
        item
    };
    for (a, b) in links {
        let (a, b) = (root(&mut parent, a), root(&mut parent, b));
        parent[a.max(b)] = a.min(b);
    }
    let mut sets: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    (0..count).for_each(|item| sets.entry(root(&mut parent, item)).or_default().push(item));
    sets.into_values().collect()
}

/// Members by their names, for messages.
pub(super) fn names<'a>(parts: impl Iterator<Item = &'a Unit>) -> String {
    Name::list(parts.map(|unit| {
        unit.name()
            .cloned()
            .unwrap_or(Name::of_path(unit.location.file.name()))
    }))
}
