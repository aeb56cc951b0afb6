//! The part that a file plays in a library that was split.

use std::collections::{HashMap, HashSet};

use fatbundle_format::Result;
use fatbundle_format::host::Object;
use fatbundle_format::split::{Identity, Index};

/// What a file that `split` wrote says about the others.
pub enum SplitPart {
    /// It is the host, and this lists its companions.
    Host(Box<Index>),
    /// It is a companion.
    Companion(Identity),
}

impl SplitPart {
    /// Returns `None` for a file that `split` did not write.
    pub(super) fn read(object: &Object) -> Result<Option<Self>> {
        if !object.is_elf() || !object.is_linked() {
            return Ok(None);
        }
        if let Some(index) = Index::read(object)? {
            return Ok(Some(Self::Host(index.into())));
        }
        Ok(Identity::read(object)?.map(Self::Companion))
    }

    /// Returns the positions of the containers whose images lie in companions.
    ///
    /// `by_slot` has the position of the container for the pointer in each wrapper.
    pub(super) fn containers(&self, by_slot: &HashMap<u64, usize>) -> HashSet<usize> {
        let Self::Host(index) = self else {
            return HashSet::new();
        };
        let slots = index.modules.iter().flat_map(|module| &module.slots);
        slots
            .filter_map(|slot| by_slot.get(slot).copied())
            .collect()
    }
}
