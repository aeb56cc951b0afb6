//! Gives the kernels that `thin --used` has hollowed their code again.
//!
//! A donor's cubin is the right one where hollowing it gives the very bytes that the file has.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::host::elf_debug;
use fatbundle_format::image::hollow::{Hollowed, hollow};
use fatbundle_format::{Error, Name, Region, Result, stream};
use fatbundle_unbundler::model::{Leaf, examine};
use fatbundle_unbundler::runtime::ThinMark;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Entry, Inventory, digest};

use crate::edit::{Change, Changes};
use crate::repair::donors::evidence;
use crate::repair::job::Job;

/// The donors' entries without hollow kernels, by the kernels that they hold.
type Holders<'a> = HashMap<&'a Name, Vec<Entry<'a>>>;

/// Restores all hollow kernels of `file`, or fails.
pub(super) fn restore(job: &Job, file: &mut Inventory) -> Result<()> {
    let mut hollowed = file.own_entries();
    hollowed.retain(|entry| !entry.hollow_kernels().is_empty());
    if hollowed.is_empty() {
        return Ok(());
    }

    let holders = holders(job.means.donors.files.iter());
    let by_entry = examine::each(job.context, &hollowed, |entry| fillings(entry, &holders));
    let mut changes = Changes::default();
    let mut sources = BTreeSet::new();
    for fillings in by_entry {
        for (leaf, origin) in fillings.map_err(|error| error.in_file(file.path()))? {
            let mut image = origin.image.clone();
            image.origin = leaf.image.origin.clone();
            changes.at(&leaf.location, Change::Store(image));
            sources.insert(origin.location.file.to_string());
        }
    }
    revise_marks(file, &mut changes);
    job.step(format!(
        "give the hollow kernels in {} of {} their code from {}",
        count(hollowed.len(), "image"),
        file.path(),
        Name::list(sources)
    ));
    job.apply(file, changes)
}

fn holders<'a>(donors: impl Iterator<Item = &'a Inventory>) -> Holders<'a> {
    let mut holders = Holders::new();
    for entry in donors.flat_map(Inventory::own_entries) {
        if entry.hollow_kernels().is_empty() {
            for kernel in entry.kernels() {
                holders.entry(kernel).or_default().push(entry);
            }
        }
    }
    holders
}

/// Returns `image` with these kernels hollow.
pub(super) fn hollowed_alike(image: &Region, kernels: &[Name]) -> Result<Region> {
    if kernels.is_empty() {
        return Ok(image.clone());
    }
    let kernels: HashSet<&Name> = kernels.iter().collect();
    match hollow(image, |name| !kernels.contains(name)) {
        Ok(Hollowed::Done {
            cubin: Some(cubin), ..
        }) => Ok(cubin),
        _ => Ok(image.clone()),
    }
}

/// Returns each leaf of `entry` that has hollow kernels, with the donor's leaf that it came from.
fn fillings<'a>(entry: Entry<'a>, holders: &Holders<'a>) -> Result<Vec<(&'a Leaf, &'a Leaf)>> {
    let mut fillings = Vec::new();
    for leaf in entry.leaves()? {
        let kernels = leaf.image.inspect()?.hollow_kernels;
        let Some(first) = kernels.first() else {
            continue;
        };
        let mut origins = Vec::new();
        for holder in holders.get(first).map_or(&[][..], Vec::as_slice) {
            for candidate in holder.leaves()? {
                if is_origin(candidate, leaf, &kernels)? {
                    origins.push(candidate);
                }
            }
        }
        fillings.push((leaf, only_origin(&origins, first)?));
    }
    Ok(fillings)
}

/// Returns whether `leaf` is `candidate` with these kernels hollow, and perhaps no debug sections.
fn is_origin(candidate: &Leaf, leaf: &Leaf, kernels: &[Name]) -> Result<bool> {
    if candidate.image.target.id != leaf.image.target.id {
        return Ok(false);
    }
    let mut cubin = hollowed_alike(&candidate.image.data, kernels)?;
    stream::release(&candidate.image.data);
    if cubin.len() != leaf.image.data.len()
        && let Some(stripped) = elf_debug::strip(&stream::seekable(&cubin)?)?
    {
        cubin = stripped;
    }
    Ok(digest::sha256(&cubin)? == digest::sha256(&leaf.image.data)?)
}

fn only_origin<'a>(origins: &[&'a Leaf], kernel: &Name) -> Result<&'a Leaf> {
    let kernel = demangle(kernel);
    let Some((first, others)) = origins.split_first() else {
        let cause = format!("no donor has the code of the hollow kernel {kernel}");
        return Err(Error::refused(cause).hint("name the file that was thinned with --from"));
    };
    for other in others {
        if !evidence::are_equal(&first.image, &other.image)? {
            let cause = format!("the donors have different code for the hollow kernel {kernel}");
            return Err(Error::refused(cause).hint("name only the right one with --from"));
        }
    }
    Ok(first)
}

fn revise_marks(file: &Inventory, changes: &mut Changes) {
    for unit in file.units() {
        for (position, container) in unit.containers.iter().enumerate() {
            if let Some(mut mark) = ThinMark::of(container)
                && mark.is_hollowed
            {
                mark.is_hollowed = false;
                let note = Change::Note(Some(mark.to_string()));
                changes.at(&unit.location.at(&[position]), note);
            }
        }
    }
}
