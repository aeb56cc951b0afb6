//! Decides which wheel gets a file of a kernel store. Such a file is never edited.

use fatbundle_format::Kind;
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::stores::{self, StoreFile};

use crate::split::groups::Group;

/// pip would remove such a file with either of two wheels that held it.
const IS_SHARED: &str = "it is a store's file that the GPUs of several groups may load";
const IS_DEPENDENCY: &str = "it is a store's file that another binary is linked to";
const HAS_LINKS: &str = "it is a store's file that has further names";

/// Where a file of a store goes.
pub(super) enum Home {
    /// Into the wheel of the group at this position.
    Group(usize),
    /// It stays in the host wheel, for this reason.
    Host(&'static str),
}

/// Returns where the file goes that its store lists as `listed`.
pub(super) fn home_of(file: &Inventory, listed: &StoreFile, groups: &[Group]) -> Home {
    if listed.has_links {
        return Home::Host(HAS_LINKS);
    }
    if stores::is_dependency(file) {
        return Home::Host(IS_DEPENDENCY);
    }
    let mut needing: Vec<usize> = (0..groups.len()).collect();
    needing.retain(|&at| stores::is_needed(file, &groups[at].list.gpus) == Some(true));
    match needing[..] {
        [] => Home::Group(groups.len() - 1),
        [only] if !has_ptx(file) => Home::Group(only),
        _ => Home::Host(IS_SHARED),
    }
}

/// Later GPUs load PTX too.
fn has_ptx(file: &Inventory) -> bool {
    let mut images = file.entries().map(|entry| entry.image());
    images.any(|image| matches!(image.kind(), Ok(Kind::Ptx)))
}

/// Returns the positions of the groups with a GPU that may load the file.
pub(super) fn served_groups(file: &Inventory, listed: &StoreFile, groups: &[Group]) -> Vec<usize> {
    let mut served = Vec::new();
    for (position, group) in groups.iter().enumerate() {
        let mut gpus = group.list.gpus.iter();
        if gpus.any(|gpu| listed.label.may_serve(gpu) || stores::can_load(file, gpu)) {
            served.push(position);
        }
    }
    served
}
