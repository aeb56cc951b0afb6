//! Compares the images of two files, target by target.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Name, Result};

use super::change::{Change, KernelChange, TargetChange};
use super::kernels;
use crate::digest;
use crate::model::examine;
use crate::report::size::stored_sizes;
use crate::{Context, Entry};

/// The digests of an image, and of what the SYCL runtime is told about it.
type Code = (u128, Option<u64>);

#[derive(Default)]
struct Side<'a> {
    id: Name,
    stored: u64,
    images: BTreeMap<Code, Entry<'a>>,
    kernels: BTreeMap<Name, BTreeSet<Code>>,
}

/// A bare image has no model, and a bundle entry no properties, so these count only where both files have them.
#[derive(Clone, Copy)]
struct Compared {
    models: bool,
    properties: bool,
}

type Sides<'a> = BTreeMap<(Model, String, String), Side<'a>>;

fn sides<'a>(context: &Context, entries: &[Entry<'a>], compared: Compared) -> Result<Sides<'a>> {
    let read = |entry: Entry| {
        let image = examine::at_hand(entry.image())?;
        // An image that cannot be parsed still has a digest.
        Ok((
            digest::fingerprint(&image.data)?,
            image.kernels().unwrap_or_default(),
        ))
    };
    let mut sides = Sides::new();
    for ((entry, stored), facts) in entries
        .iter()
        .zip(stored_sizes(entries))
        .zip(examine::each(context, entries, read))
    {
        let ((digest, kernels), target) = (facts?, &entry.image().target);
        let told = entry
            .image()
            .record()
            .filter(|_| compared.properties)
            .map(|record| {
                digest::hash(&format!(
                    "{:?}",
                    (
                        &record.compile_options,
                        &record.link_options,
                        &record.property_sets
                    )
                ))
            });
        let key = if compared.models {
            (
                target.model,
                target.parts().arch.into(),
                target.parts().device(),
            )
        } else {
            (Model::None, String::new(), target.short())
        };
        let side = sides.entry(key).or_default();
        (side.id, side.stored) = (target.id.clone(), side.stored + stored);
        kernels
            .into_iter()
            .for_each(|name| _ = side.kernels.entry(name).or_default().insert((digest, told)));
        side.images.insert((digest, told), *entry);
    }
    Ok(sides)
}

impl<'a> Side<'a> {
    fn images_not_in(&self, other: &Self) -> Vec<Entry<'a>> {
        let own = self
            .images
            .iter()
            .filter(|(code, _)| !other.images.contains_key(code));
        let mut entries = Vec::from_iter(own.map(|(_, entry)| *entry));
        entries.sort_by_key(|entry| entry.index);
        entries
    }

    fn kernels_by_image(&self, new: &Self) -> Vec<KernelChange> {
        let names: BTreeSet<&Name> = self.kernels.keys().chain(new.kernels.keys()).collect();
        let change = |name: &Name| {
            let change = Change::between(self.kernels.get(name), new.kernels.get(name))?;
            Some(KernelChange {
                name: name.clone(),
                change,
                own: None,
            })
        };
        names.into_iter().filter_map(change).collect()
    }

    fn kernels_by_code(&self, new: &Self, context: &Context) -> Result<Vec<KernelChange>> {
        let is_in_both = |name: &Name| {
            let holders = self.kernels.get(name).zip(new.kernels.get(name));
            holders.is_some_and(|(old, new)| !old.is_disjoint(new))
        };
        kernels::compare(
            context,
            [&self.images_not_in(new), &new.images_not_in(self)],
            is_in_both,
        )
    }
}

/// With `by_code`, a kernel has changed only if its own code or figures have.
pub fn compare(
    context: &Context,
    entries: &[Vec<Entry>; 2],
    by_code: bool,
) -> Result<Vec<TargetChange>> {
    let compared = Compared {
        models: entries
            .iter()
            .flatten()
            .all(|entry| entry.container.format != Format::BARE),
        properties: entries
            .iter()
            .all(|entries| entries.iter().any(|entry| entry.image().record().is_some())),
    };
    let (old, new) = (
        sides(context, &entries[0], compared)?,
        sides(context, &entries[1], compared)?,
    );
    let (mut changes, nothing) = (Vec::new(), Side::default());
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let [before, after] = [&old, &new].map(|sides| {
            sides
                .get(key)
                .map(|side| Vec::from_iter(side.images.keys()))
        });
        let Some(change) = Change::between(before, after) else {
            continue;
        };
        let (old, new) = (
            old.get(key).unwrap_or(&nothing),
            new.get(key).unwrap_or(&nothing),
        );
        changes.push(TargetChange {
            target: if change == Change::Removed { old } else { new }.id.clone(),
            change,
            sizes: [old.stored, new.stored],
            kernels: if by_code {
                old.kernels_by_code(new, context)?
            } else {
                old.kernels_by_image(new)
            },
        });
    }
    Ok(changes)
}
