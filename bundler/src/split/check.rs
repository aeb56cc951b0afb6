//! Reads a host with its new companions as any other, before they are written.

use fatbundle_format::split::Companion;
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::{Inventory, companions};

/// Fails unless `host` with these companions has the images of `old`.
pub(super) fn result<'a>(
    old: &Inventory,
    host: &Region,
    companions: impl Iterator<Item = (&'a Companion, &'a Region)>,
) -> Result<()> {
    let _span = tracing::info_span!("check the result", path = %old.path()).entered();
    let mut files = Vec::new();
    for (listed, data) in companions {
        let name = system::path_from_bytes(&listed.file_name);
        files.push(FileRef::planned(&name, data.clone()));
    }
    let mut new = Inventory::of(&old.context, &old.file, host.clone())?;
    companions::attach_from(&mut new, &files);
    same_images(old, &new)
}

/// Fails unless `new` is whole, and has the images of `old`.
pub(super) fn same_images(old: &Inventory, new: &Inventory) -> Result<()> {
    if let Some(fault) = new.problems().next() {
        return Err(broken(&fault.description()));
    }
    if targets_and_sizes(old) != targets_and_sizes(new) {
        return Err(broken("its images are not those that were meant"));
    }
    Ok(())
}

/// Modules may change places, so the result is sorted.
fn targets_and_sizes(inventory: &Inventory) -> Vec<(&Name, u64)> {
    let images = inventory.root.images();
    let mut sizes: Vec<_> = images.map(|it| (&it.target.id, it.data.len())).collect();
    sizes.sort_unstable();
    sizes
}

fn broken(fault: &str) -> Error {
    Error::unsupported(format!(
        "the result would be broken, so nothing was written: {fault}"
    ))
}
