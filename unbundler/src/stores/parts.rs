//! The parts of a store that `split` has shared out among wheels.

use std::path::PathBuf;
use std::sync::Arc;

use super::Store;
use crate::files::{FileRef, Links, Walk};
use crate::{Context, companions};

/// Returns the stores in `folder` and below it, as the other wheels of its set have them.
pub(crate) fn stores_in_other_wheels(context: &Context, folder: &FileRef) -> Vec<Arc<Store>> {
    let mut stores = Vec::new();
    for other in companions::in_other_wheels(context, folder) {
        if !other.is_folder() {
            continue;
        }
        let walk = Walk::below(context, other.path.name(), &other, Links::Follow);
        if let Some(tree) = walk.pending().next().and_then(|found| found.tree.as_ref()) {
            stores.extend(tree.stores.iter().cloned());
        }
    }
    stores
}

/// Returns the other parts of `store`. Only a store in a wheel that was split has any.
pub(super) fn others(context: &Context, store: &Store) -> Vec<Arc<Store>> {
    store.other_parts.get((), || {
        let Some(first) = store.files.first() else {
            return Vec::new();
        };
        let own = folder_in_wheel(store);
        let mut parts = stores_in_other_wheels(context, &first.file.with_name(&own));
        parts.retain(|part| folder_in_wheel(part) == own);
        parts
    })
}

/// Returns the folder of `store`, spelled alike whichever wheel holds it.
pub(crate) fn folder_in_wheel(store: &Store) -> PathBuf {
    let wheel = store.files.first().and_then(|it| it.file.path.package());
    let folder = wheel.and_then(|wheel| store.path.below(wheel));
    companions::in_wheel(&folder.unwrap_or_default(), "")
}
