//! Compares each kernel's own code and figures.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::kernels::{Figures, Wanted};
use fatbundle_format::{Kind, Name, Result};

use super::change::{Change, KernelChange, OwnChange};
use crate::digest;
use crate::kernels::parts;
use crate::kernels::spirv_text::Listing;
use crate::model::{TargetPatterns, examine};
use crate::wording;
use crate::{Context, Entry};

/// What makes two builds of a kernel differ.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    figures: Figures,
    digest: u128,
    arguments: u64,
    is_certain: bool,
}

/// By device and name. Several images may each hold a kernel of that name.
type Kernels = BTreeMap<(String, Name), (Name, BTreeMap<Version, Figures>)>;

fn read(entry: Entry) -> Result<Vec<(String, Name, Version, Figures)>> {
    let (image, mut found) = (examine::at_hand(entry.image())?, Vec::new());
    for part in parts::read(
        &image,
        &TargetPatterns::default(),
        Wanted {
            digests: true,
            sections: false,
        },
    )? {
        let listing = (part.kind == Kind::Spirv)
            .then(|| Listing::of(&part.image.data))
            .transpose()?;
        let lacks_digests = part
            .reading
            .kernels
            .iter()
            .any(|kernel| kernel.digest.is_none());
        let whole = if lacks_digests {
            digest::fingerprint(&part.image.data)?
        } else {
            0
        };
        for kernel in part.reading.kernels {
            let own = listing
                .as_ref()
                .map(|listing| listing.digest(&kernel.name))
                .transpose()?
                .or(kernel.digest);
            // PTX grows with the numbers of its labels, which other kernels move.
            let size = kernel.figures.size.filter(|_| part.kind != Kind::Ptx);
            let mut figures = kernel.figures;
            figures.size = size;
            let arguments = digest::hash(&kernel.arguments);
            let version = Version {
                figures,
                digest: own.unwrap_or(whole),
                arguments,
                is_certain: own.is_some(),
            };
            found.push((part.device.clone(), kernel.name, version, kernel.figures));
        }
    }
    Ok(found)
}

fn kernels(context: &Context, entries: &[Entry]) -> Result<Kernels> {
    let mut kernels = Kernels::new();
    for found in examine::each(context, entries, read) {
        for (device, name, version, figures) in found? {
            // The stored name of an unnamed namespace differs from build to build.
            let key = if name.contains("_GLOBAL__N_") {
                wording::demangle(&name).into()
            } else {
                name.clone()
            };
            kernels
                .entry((device, key))
                .or_insert_with(|| (name, BTreeMap::new()))
                .1
                .insert(version, figures);
        }
    }
    Ok(kernels)
}

/// `old` and `new` are the images of one target that differ. `is_in_both` tells the kernels of the other images.
/// The largest changes come first.
pub fn compare(
    context: &Context,
    [old, new]: [&[Entry]; 2],
    is_in_both: impl Fn(&Name) -> bool,
) -> Result<Vec<KernelChange>> {
    let (old, new, mut changes) = (kernels(context, old)?, kernels(context, new)?, Vec::new());
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let sides = [old.get(key), new.get(key)];
        let [before, after] = sides.map(|side| side.map(|(_, versions)| versions));
        let (Some(change), Some((name, _))) = (
            Change::between(versions(before), versions(after)),
            sides[1].or(sides[0]),
        ) else {
            continue;
        };
        // One more or one less copy of a kernel is no new or lost kernel.
        if change != Change::Changed && is_in_both(name) {
            continue;
        }
        let differing = [(before, after), (after, before)].map(|(own, other)| {
            own?.iter()
                .rfind(|(version, _)| other.is_none_or(|other| !other.contains_key(version)))
                .or(own?.last_key_value())
        });
        let figures = differing.map(|version| version.map(|(_, figures)| *figures));
        let is_certain = change != Change::Changed
            || differing
                .iter()
                .flatten()
                .all(|(version, _)| version.is_certain);
        let own = Some(OwnChange {
            device: key.0.clone(),
            figures,
            is_certain,
        });
        changes.push(KernelChange {
            name: name.clone(),
            change,
            own,
        });
    }
    changes.sort_by_key(|change| Reverse(change.weight()));
    Ok(changes)
}

fn versions(side: Option<&BTreeMap<Version, Figures>>) -> Option<Vec<&Version>> {
    side.map(|versions| versions.keys().collect())
}
