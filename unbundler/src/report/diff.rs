//! What differs in the device code of two files, whatever their containers, compression and order.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::container::Format;
use fatbundle_format::target::Model;
use fatbundle_format::{Name, Result};
use serde::Serialize;

use crate::tree::examine;
use crate::{Context, Entry, Inventory};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

pub struct TargetChange {
    pub target: Name,
    pub change: Change,
    /// A kernel has changed when the image that holds it has.
    pub kernels: Vec<(Change, Name)>,
}

/// An image's digest, and what the SYCL runtime is told about it.
type Code = (String, Option<String>);

#[derive(Default)]
struct Side {
    id: Name,
    images: BTreeSet<Code>,
    kernels: BTreeMap<Name, BTreeSet<Code>>,
}

/// A bare image has no model, and a bundle entry no properties, so these count only where both files have them.
#[derive(Clone, Copy)]
struct Compared {
    models: bool,
    properties: bool,
}

fn sides(context: &Context, entries: &[Entry], compared: Compared) -> Result<BTreeMap<(Model, String, String), Side>> {
    let mut sides: BTreeMap<_, Side> = BTreeMap::new();
    for (entry, facts) in
        entries.iter().zip(examine::each(context, entries, |entry| examine::digest_and_details(entry.image)))
    {
        let (digest, details) = facts?;
        let record = entry.image.record().filter(|_| compared.properties);
        let code = (
            digest,
            record
                .map(|record| format!("{:?}", (&record.compile_options, &record.link_options, &record.property_sets))),
        );
        let target = &entry.image.target;
        let key = if compared.models {
            (target.model, target.parts().arch.into(), target.parts().device())
        } else {
            (Model::None, String::new(), target.short())
        };
        let side = sides.entry(key).or_default();
        side.id = target.id.clone();
        for kernel in details.map(|details| details.kernels).unwrap_or_default() {
            side.kernels.entry(kernel.name).or_default().insert(code.clone());
        }
        side.images.insert(code);
    }
    Ok(sides)
}

pub fn compare(old: &Inventory, new: &Inventory) -> Result<Vec<TargetChange>> {
    let entries = [old, new].map(|inventory| inventory.entries().collect::<Vec<_>>());
    let compared = Compared {
        models: entries.iter().flatten().all(|entry| entry.container.format != Format::BARE),
        properties: entries.iter().all(|entries| entries.iter().any(|entry| entry.image.record().is_some())),
    };
    let (old, new, nothing) =
        (sides(&new.context, &entries[0], compared)?, sides(&new.context, &entries[1], compared)?, Side::default());
    let mut changes = Vec::new();
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let Some(change) = change_between(old.get(key).map(|side| &side.images), new.get(key).map(|side| &side.images))
        else {
            continue;
        };
        let (old, new) = (old.get(key).unwrap_or(&nothing), new.get(key).unwrap_or(&nothing));
        let names: BTreeSet<&Name> = old.kernels.keys().chain(new.kernels.keys()).collect();
        let kernels = names
            .into_iter()
            .filter_map(|name| Some((change_between(old.kernels.get(name), new.kernels.get(name))?, name.clone())));
        changes.push(TargetChange {
            target: if change == Change::Removed { old } else { new }.id.clone(),
            change,
            kernels: kernels.collect(),
        });
    }
    Ok(changes)
}

fn change_between<T: PartialEq>(old: Option<T>, new: Option<T>) -> Option<Change> {
    match (old, new) {
        (old, new) if old == new => None,
        (None, _) => Some(Change::Added),
        (_, None) => Some(Change::Removed),
        _ => Some(Change::Changed),
    }
}
