//! The library under repair. After each change it is read again, so that every step sees what the last one made.

use std::collections::BTreeMap;

use fatbundle_format::host::Object;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::survey::{Part, Survey};

use super::job::Job;
use crate::edit::Changes;

pub(super) fn apply(job: &Job, piece: &mut Survey, changes: Changes) -> Result<()> {
    if !changes.is_empty() {
        let data = changes.apply(&piece.inventory, &mut job.report.borrow_mut().warnings)?.into_region(job.context)?;
        *piece = Survey::of(Inventory::of(job.context, piece.path(), data)?);
    }
    Ok(())
}

pub(super) fn object(part: &Part) -> Result<Object> {
    part.node.object()?.ok_or_else(|| Error::refused("this is no ELF or COFF object").within(part.location()))
}

/// Splits `0..count` into the sets that `links` join, each in order.
pub(super) fn components(count: usize, links: impl IntoIterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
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
pub(super) fn names<'a>(parts: impl Iterator<Item = &'a Part>) -> String {
    Name::list(parts.map(|part| part.node.name().cloned().unwrap_or(Name::of_path(part.location().path()))))
}
