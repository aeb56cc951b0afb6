//! `--used`: makes traps of the kernels that no profile names.
//!
//! `choice` works out which kernels keep their code, `leaf` hollows one image, and `summary` counts.

mod choice;
mod leaf;
mod summary;

use std::collections::HashMap;

use fatbundle_format::{Image, Location, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::model::{Leaf, examine};

pub use self::choice::{Used, UsedRequest};
pub use self::summary::{Hollowing, WhyNotHollowed};
use crate::edit::{Change, Changes};

/// The new images of the leaves that have hollow kernels, by the locations of those leaves.
pub(super) type HollowImages = HashMap<Location, Image>;

/// Adds the changes that hollow the leaves for which `stays` holds, and returns their new images.
pub(super) fn add(
    used: &Used,
    inventory: &Inventory,
    stays: &(dyn Fn(&Leaf) -> bool + Sync),
    changes: &mut Changes,
    summary: &mut Hollowing,
) -> Result<HollowImages> {
    let _span = tracing::info_span!("hollow kernels", path = %inventory.path()).entered();
    let mut entries = inventory.own_entries();
    entries.retain(|entry| entry.leaves().unwrap_or_default().iter().any(stays));

    let by_entry = examine::each(&inventory.context, &entries, |entry| {
        let mut outcomes = Vec::new();
        for leaf in entry.leaves()?.iter().filter(|leaf| stays(leaf)) {
            outcomes.push((leaf, leaf::hollow_leaf(used, entry, leaf)?));
        }
        Ok(outcomes)
    });

    let mut images = HollowImages::new();
    for outcomes in by_entry {
        for (leaf, outcome) in outcomes? {
            summary.add(outcome.summary);
            if let Some(image) = outcome.image {
                changes.at(&leaf.location, Change::Store(image.clone()));
                images.insert(leaf.location.clone(), image);
            }
        }
    }
    Ok(images)
}
