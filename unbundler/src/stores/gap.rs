//! The GPUs that a store has nothing for, and the one file that stands for such a store.

use fatbundle_format::gpu::Gpu;

use super::serving::{MOST_TRIES, serves};
use super::{Part, Store, StoreFile, content};
use crate::{Context, Inventory, runtime};

/// The named GPUs of its maker that a store has nothing for.
pub struct Gap {
    /// Those GPUs.
    pub gpus: Vec<Gpu>,
    /// Whether it serves none of the named GPUs.
    pub is_total: bool,
}

impl Gap {
    /// Returns the gap of the store of `file`, if it has one and `file` is its smallest with code.
    pub fn shown_by(file: &Inventory, named: &[Gpu]) -> Option<Self> {
        let membership = file.in_store()?;
        let store = &membership.store;
        let context = &file.context;

        let mut gap = Self {
            gpus: Vec::new(),
            is_total: true,
        };
        for gpu in named.iter().filter(|gpu| store.has_maker_of(gpu)) {
            let variants = runtime::rules_for(gpu).variants();
            if variants.iter().any(|it| serves(context, store, it)) {
                gap.is_total = false;
            } else {
                gap.gpus.push(gpu.clone());
            }
        }
        if gap.gpus.is_empty() {
            return None;
        }

        let smallest = store.smallest.get((), || smallest_code(context, store));
        (smallest == Some(membership.position)).then_some(gap)
    }
}

/// Returns the position of the smallest file that is the code which its name promises.
fn smallest_code(context: &Context, store: &Store) -> Option<usize> {
    let mut positions: Vec<usize> = (0..store.files.len()).collect();
    positions.retain(|&at| store.files[at].part != Part::Data);
    positions.sort_by_key(|&at| store.files[at].size);
    let mut tried = positions.into_iter().take(MOST_TRIES);
    tried.find(|&at| is_as_named(context, &store.files[at]))
}

fn is_as_named(context: &Context, file: &StoreFile) -> bool {
    file.part != Part::Code
        || Inventory::open_file(context, &file.file).is_ok_and(|it| content::agrees(&it, file))
}
