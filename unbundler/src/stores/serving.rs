//! Which GPUs a store serves. Its names say where to look, and a file's content decides.

use std::collections::BTreeMap;

use fatbundle_format::gpu::{Gpu, Label};

use super::{Membership, Part, Store, StoreFile, content, parts};
use crate::model::Leaf;
use crate::runtime::{self, Choice, Role};
use crate::{Context, Inventory};

/// So many files of one label are opened, at most, to find one that is what its name promises.
pub(super) const MOST_TRIES: usize = 16;

/// Returns whether `gpu` can load some file of `store`.
pub(crate) fn serves(context: &Context, store: &Store, gpu: &Gpu) -> bool {
    if part_serves(context, store, gpu) {
        return true;
    }
    let others = parts::others(context, store);
    others.iter().any(|part| part_serves(context, part, gpu))
}

fn part_serves(context: &Context, store: &Store, gpu: &Gpu) -> bool {
    if !store.has_maker_of(gpu) {
        return false;
    }
    store.answers.get(format!("GPU {gpu}"), || {
        let files = store.files.iter();
        let mut unread = files.filter(|file| matches!(file.part, Part::Package | Part::Resource));
        unread.any(|file| file.label.may_serve(gpu))
            || search(
                context,
                store,
                |label| tries_for(label, gpu),
                |file| can_load(file, gpu),
            )
    })
}

/// A file for an earlier GPU of NVIDIA may be PTX, which one sample shows.
fn tries_for(label: &Label, gpu: &Gpu) -> usize {
    match (label, gpu) {
        _ if label.may_serve(gpu) => MOST_TRIES,
        (Label::Nvidia(label), Gpu::Nvidia(gpu)) if label.version < gpu.version => 1,
        _ => 0,
    }
}

/// Returns whether `gpu` gets any image of a file that is device code alone.
pub fn can_load(file: &Inventory, gpu: &Gpu) -> bool {
    choice(file, gpu, Role::Registered).leaf().is_some()
}

/// Returns whether `gpu` can load such a file, or a device link for it can, or that is not known.
pub fn may_use(file: &Inventory, gpu: &Gpu) -> bool {
    can_load(file, gpu) || !matches!(choice(file, gpu, Role::Unlinked), Choice::Nothing)
}

fn choice<'a>(file: &'a Inventory, gpu: &Gpu, role: Role) -> Choice<'a> {
    let entries = file.root.entries();
    let leaves: Vec<&Leaf> = entries
        .flat_map(|it| it.leaves().unwrap_or_default())
        .collect();
    runtime::rules_for(gpu).choose(&leaves, role)
}

/// Returns whether some file of `store` `is_wanted`. The answer is kept under the name `question`.
pub(crate) fn has_file(
    context: &Context,
    store: &Store,
    question: String,
    is_wanted: impl Fn(&Inventory) -> bool,
) -> bool {
    store.answers.get(question, || {
        search(context, store, |_| MOST_TRIES, is_wanted)
    })
}

/// Opens the smallest files of each label, as many as `tries` says.
fn search(
    context: &Context,
    store: &Store,
    tries: impl Fn(&Label) -> usize,
    is_wanted: impl Fn(&Inventory) -> bool,
) -> bool {
    let mut by_label: BTreeMap<&Label, Vec<&StoreFile>> = BTreeMap::new();
    for file in store.files.iter().filter(|file| file.part == Part::Code) {
        by_label.entry(&file.label).or_default().push(file);
    }

    for (label, mut files) in by_label {
        files.sort_by_key(|file| file.size);
        for named in files.into_iter().take(tries(label)) {
            // A file that cannot be read has an error of its own.
            if let Ok(inventory) = Inventory::open_file(context, &named.file)
                && content::agrees(&inventory, named)
                && is_wanted(&inventory)
            {
                return true;
            }
        }
    }
    false
}

/// Returns whether the library at `own` has a twin that is loaded on `gpu` in its place.
///
/// `fits` is given each twin, and whether that is named for this very GPU.
pub(crate) fn has_twin(
    context: &Context,
    own: &Membership,
    gpu: &Gpu,
    fits: impl Fn(&Inventory, bool) -> bool,
) -> bool {
    let file = own.file();
    if file.part != Part::Library || !own.store.has_maker_of(gpu) || is_named_for(file, gpu) {
        return false;
    }
    let mut twins = own
        .store
        .files
        .iter()
        .filter(|twin| twin.label != file.label);
    twins.any(|twin| {
        own.store
            .answers
            .get(format!("{} on {gpu}", twin.file.path), || {
                let inventory = Inventory::open_file(context, &twin.file);
                inventory.is_ok_and(|inventory| fits(&inventory, is_named_for(twin, gpu)))
            })
    })
}

fn is_named_for(file: &StoreFile, gpu: &Gpu) -> bool {
    let named = file.label.gpu().map(|named| named.without_suffix());
    named.as_ref().and_then(Label::of) == Label::of(gpu)
}
