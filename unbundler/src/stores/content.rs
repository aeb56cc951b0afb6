//! Whether what a file holds agrees with the GPU in its name.

use super::{Membership, Part, StoreFile};
use crate::Inventory;
use crate::model::Form;

impl Inventory {
    /// Returns the file's place in a store whose files are loaded by name, and so are never edited.
    ///
    /// That is `None` for a library that was built for each GPU, and for a file whose content does
    /// not bear out its name.
    pub fn in_store(&self) -> Option<&Membership> {
        let membership = self.membership.as_ref()?;
        let is_member = match membership.file().part {
            Part::Data | Part::Resource | Part::Package => true,
            Part::Code => agrees(self, membership.file()),
            Part::Library => false,
        };
        is_member.then_some(membership)
    }
}

/// Returns whether `inventory` is device code alone, and all of it for the GPU in the file's name.
pub(super) fn agrees(inventory: &Inventory, named: &StoreFile) -> bool {
    let root = &inventory.root;
    if root.form != Form::Other || !root.unread.is_empty() || !root.has_device_code() {
        return false;
    }
    root.entries().all(|entry| {
        entry.leaves().is_ok_and(|leaves| {
            let mut gpus = leaves.iter().map(|leaf| leaf.gpu.as_ref());
            gpus.all(|gpu| gpu.is_some_and(|gpu| named.label.may_serve(gpu)))
        })
    })
}
