//! Which files of a store some GPUs need.

use std::collections::BTreeSet;
use std::sync::Arc;

use fatbundle_format::gpu::{Gpu, Label};

use super::serving::may_use;
use super::{Store, twins};
use crate::files::FileRef;
use crate::{Context, Inventory, gpus, runtime};

/// Returns whether `gpus` need `file`, or `None` where that is in no store for a maker of theirs.
///
/// They need what they can load or link. A library starts on every other GPU that can run some of that, so
/// such a relative keeps its own files too, unless it can load the same kernels from a file that stays.
pub fn is_needed(file: &Inventory, gpus: &[Gpu]) -> Option<bool> {
    let membership = file.in_store()?;
    let store = &membership.store;
    if !gpus.iter().any(|gpu| store.has_maker_of(gpu)) {
        return None;
    }

    let needed = store.needed.get(gpus.to_vec(), || {
        Arc::new(needed_labels(&file.context, store, gpus))
    });
    let mut variants = gpus
        .iter()
        .flat_map(|gpu| runtime::rules_for(gpu).variants());
    if variants.any(|gpu| may_use(file, &gpu)) {
        return Some(true);
    }
    let is_for_relative = needed.contains(&membership.file().label);
    Some(is_for_relative && !twins::stand_in_for(file, membership, gpus))
}

fn needed_labels(context: &Context, store: &Store, named: &[Gpu]) -> BTreeSet<Label> {
    let mut others: BTreeSet<Label> = store.labels().into_iter().cloned().collect();
    for owner in &store.owners {
        others.extend(labels_in(context, owner));
    }
    labels_for_relatives(others, named)
}

/// Returns those of the labels in `others` that serve the `named` GPUs, or a relative of theirs.
pub(super) fn labels_for_relatives(mut others: BTreeSet<Label>, named: &[Gpu]) -> BTreeSet<Label> {
    let mut needed = BTreeSet::new();
    let mut waiting = named.to_vec();
    while let Some(gpu) = waiting.pop() {
        for label in others.extract_if(.., |label| label.may_serve(&gpu)) {
            let known = gpus::all_known().into_iter();
            waiting.extend(known.filter(|relative| label.may_serve(relative)));
            needed.insert(label);
        }
    }
    needed
}

/// The code in the library itself may be for a generic target, on which a whole family starts.
pub(super) fn labels_in(context: &Context, owner: &FileRef) -> BTreeSet<Label> {
    let mut labels = BTreeSet::new();
    // A library that cannot be read has an error of its own.
    if let Ok(inventory) = Inventory::open_file(context, owner) {
        for entry in inventory.own_entries() {
            labels.extend(entry.target().gpu.as_ref().and_then(Label::of));
        }
    }
    labels
}
