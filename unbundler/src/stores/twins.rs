//! Files whose paths differ only in the GPU. They hold the same kernels, as the images of a module do.

use fatbundle_format::gpu::Gpu;

use super::serving::can_load;
use super::{Membership, content};
use crate::{Inventory, gpus};

/// Returns whether each GPU that can load `file` can also load a twin which one of `named` does.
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
        {
            staying.push(inventory);
        }
    }

    let known = gpus::all_known();
    let mut relatives = known.iter().filter(|gpu| can_load(file, gpu));
    !staying.is_empty() && relatives.all(|gpu| staying.iter().any(|twin| can_load(twin, gpu)))
}
