//! Takes a donor whole, where a linked file is only that donor with less device code.
//!
//! Code among the host's data cannot grow back where it lies, so nothing else restores it.

use std::collections::HashMap;

use fatbundle_format::{Name, Result, stream};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::model::{Leaf, examine};

use super::hollow::hollowed_alike;
use crate::linked;
use crate::repair::job::{Job, Request};

/// Gives `file` the bytes of its original, and returns whether a donor is that.
pub(super) fn restore(job: &Job, file: &mut Inventory) -> Result<bool> {
    for donor in &job.means.donors.files {
        if !is_worth_comparing(job, file, donor) || !is_original(file, donor)? {
            continue;
        }
        job.means.note(Request::Images, Ok(()))?;
        if !file.root.data.equals(&donor.root.data)? {
            job.step(format!(
                "put all of {} back from {}",
                file.path(),
                donor.path()
            ));
            job.replace(file, donor.root.data.clone())?;
        }
        return Ok(true);
    }
    Ok(false)
}

/// A single file whose code can all move is mended image by image, which says what it had lost.
fn is_worth_comparing(job: &Job, file: &Inventory, donor: &Inventory) -> bool {
    let has_hidden_code = donor.root.containers.iter().any(|it| it.hidden);
    let is_hollowed = file.entries().any(|it| !it.hollow_kernels().is_empty());
    file.root.is_linked()
        && donor.root.is_linked()
        && donor.has_device_code()
        && (has_hidden_code || is_hollowed || !job.means.has_one_file)
}

/// Returns whether `file` is `donor`, perhaps thinned and hollowed, and changed in no other way.
fn is_original(file: &Inventory, donor: &Inventory) -> Result<bool> {
    if !linked::has_same_host(&file.root, &donor.root)? {
        return Ok(false);
    }
    let mut by_size: HashMap<(&Name, u64), Vec<&Leaf>> = HashMap::new();
    for entry in donor.own_entries() {
        if !entry.hollow_kernels().is_empty() {
            return Ok(false);
        }
        for leaf in entry.leaves()? {
            by_size.entry(size_key(leaf)).or_default().push(leaf);
        }
    }

    let answers = examine::each(&file.context, &file.own_entries(), |entry| {
        for leaf in entry.leaves()? {
            let candidates = by_size.get(&size_key(leaf)).map_or(&[][..], Vec::as_slice);
            if !comes_from_any(leaf, entry.hollow_kernels(), candidates)? {
                return Ok(false);
            }
        }
        Ok(true)
    });
    let answers: Vec<bool> = answers.into_iter().collect::<Result<_>>()?;
    Ok(!answers.contains(&false))
}

fn size_key(leaf: &Leaf) -> (&Name, u64) {
    (&leaf.image.target.id, leaf.image.data.len())
}

fn comes_from_any(leaf: &Leaf, hollow: &[Name], candidates: &[&Leaf]) -> Result<bool> {
    let own = stream::seekable(&leaf.image.data)?;
    for candidate in candidates {
        let is_same = hollowed_alike(&candidate.image.data, hollow)?.equals(&own)?;
        stream::release(&candidate.image.data);
        if is_same {
            return Ok(true);
        }
    }
    Ok(false)
}
