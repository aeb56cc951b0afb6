//! Files whose paths differ only in the GPU. They often hold the same kernels, as the images of a module do.

use std::collections::HashSet;

use fatbundle_format::gpu::{Gpu, Label};

use super::serving::{can_load, may_use};
use super::{Membership, content};
use crate::{Inventory, gpus};

/// Returns whether each GPU that can load `file` can also load a twin with all of its kernels,
/// which one of `named` does.
pub(super) fn stand_in_for(file: &Inventory, membership: &Membership, named: &[Gpu]) -> bool {
    let store = &membership.store;
    let Some(positions) = store.twins.0.get(&membership.file().unlabelled) else {
        return false;
    };

    let mut staying = Vec::new();
    for &position in positions.iter().filter(|it| **it != membership.position) {
        let twin = &store.files[position];
        // A file that cannot be read has an error of its own.
        if let Ok(inventory) = Inventory::open_file(&file.context, &twin.file)
            && content::agrees(&inventory, twin)
            && named.iter().any(|gpu| can_load(&inventory, gpu))
            && has_all_of(&inventory, file)
        {
            staying.push(inventory);
        }
    }

    let known = gpus::all_known();
    let mut relatives = known.iter().filter(|gpu| may_use(file, gpu));
    !staying.is_empty() && relatives.all(|gpu| staying.iter().any(|twin| can_load(twin, gpu)))
}

/// Returns whether `twin` is known to have every kernel and every other symbol that `file` has.
fn has_all_of(twin: &Inventory, file: &Inventory) -> bool {
    let is_read = file.entries().all(|entry| {
        let leaves = entry.leaves().unwrap_or_default();
        !entry.is_opaque() && !leaves.iter().any(|leaf| leaf.is_undecoded())
    });
    is_read && names_in(file).is_subset(&names_in(twin))
}

/// Returns its names without their GPUs: FlashInfer's `fmhaSm103aKernel` is `fmhaSm100fKernel` in the twin.
fn names_in(file: &Inventory) -> HashSet<String> {
    let mut names = HashSet::new();
    for entry in file.entries() {
        for name in entry.kernels().chain(entry.exports()) {
            let mut name = name.text().into_owned();
            if let Some((_, spelled)) = Label::find(&name) {
                name.replace_range(spelled, "");
            }
            names.insert(name);
        }
    }
    names
}
