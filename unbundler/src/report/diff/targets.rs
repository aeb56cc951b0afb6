//! Compares the images of two files, target by target.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use fatbundle_format::container::Format;
use fatbundle_format::gpu::{Model, Target};
use fatbundle_format::{Name, Result};

use super::change::{Change, KernelChange, OldAndNew, TargetChange};
use super::kernels::{KernelComparer, lasting_name};
use super::options::Compare;
use crate::kernels::pattern::Finder;
use crate::model::{TargetPatterns, examine};
use crate::report::size::stored_sizes;
use crate::{Context, Entry, digest};

/// What makes two images differ.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ImageDigest {
    bytes: u128,
    /// The options and properties that SYCL's runtime is told about it.
    properties: Option<u64>,
}

/// What the spellings of one target have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TargetKey {
    model: Model,
    arch: String,
    device: String,
}

/// The images that one file has for one target.
#[derive(Default)]
struct TargetImages<'a> {
    id: Name,
    stored: u64,
    images: BTreeMap<ImageDigest, Entry<'a>>,
    /// The images that hold each kernel.
    holders: BTreeMap<Name, BTreeSet<ImageDigest>>,
}

type ImagesByTarget<'a> = BTreeMap<TargetKey, TargetImages<'a>>;

/// What differs between the images of two files.
pub(super) struct TargetChanges {
    /// The targets that differ.
    pub targets: Vec<TargetChange>,
    /// Whether either file has any of the code that was asked for.
    pub has_match: bool,
}

/// Compares the images of one pair of files.
struct TargetComparer<'a> {
    context: &'a Context,
    options: &'a Compare,
    patterns: TargetPatterns,
    /// A bare image has no programming model, so models count only where all images have one.
    compares_models: bool,
    /// A bundle's entry has no properties, so they count only where both files have some.
    compares_properties: bool,
}

/// Compares the `entries` of two files.
pub(super) fn compare(
    context: &Context,
    options: &Compare,
    entries: &OldAndNew<Vec<Entry>>,
) -> Result<TargetChanges> {
    let mut all_entries = entries.old.iter().chain(&entries.new);
    let comparer = TargetComparer {
        context,
        options,
        patterns: TargetPatterns::new(&options.targets),
        compares_models: all_entries.all(|entry| entry.format() != Format::BARE),
        compares_properties: has_records(&entries.old) && has_records(&entries.new),
    };
    let files = entries.try_map(|entries| comparer.read(entries))?;
    let selected = comparer.selected_kernels(&files);

    let mut keys: BTreeSet<&TargetKey> = files.old.keys().collect();
    keys.extend(files.new.keys());
    let mut changes = TargetChanges {
        targets: Vec::new(),
        has_match: !keys.is_empty() && selected.as_ref().is_none_or(|it| !it.is_empty()),
    };
    for key in keys {
        let sides = files.map(|file| file.get(key));
        let change = comparer.difference(sides, selected.as_ref())?;
        changes.targets.extend(change);
    }
    Ok(changes)
}

fn has_records(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.image().record().is_some())
}

impl TargetComparer<'_> {
    fn read<'e>(&self, entries: &[Entry<'e>]) -> Result<ImagesByTarget<'e>> {
        let mut wanted = Vec::new();
        let mut sizes = Vec::new();
        for (&entry, stored) in entries.iter().zip(stored_sizes(entries)) {
            if self.options.targets.is_empty() || self.patterns.match_entry(entry) {
                wanted.push(entry);
                sizes.push(stored);
            }
        }

        let mut by_target = ImagesByTarget::new();
        let images = examine::each(self.context, &wanted, |entry| self.read_image(entry));
        for ((entry, stored), image) in wanted.into_iter().zip(sizes).zip(images) {
            let (digest, kernels) = image?;
            let target = by_target.entry(self.key(entry.target())).or_default();
            target.id = entry.target().id.clone();
            target.stored += stored;
            target.images.insert(digest, entry);
            for name in kernels {
                target.holders.entry(name).or_default().insert(digest);
            }
        }
        Ok(by_target)
    }

    /// Returns the digest and the kernels. An image that cannot be parsed still has a digest.
    fn read_image(&self, entry: Entry) -> Result<(ImageDigest, Vec<Name>)> {
        let image = examine::at_hand(entry.image())?;
        let mut digest = ImageDigest {
            bytes: digest::fingerprint(&image.data)?,
            properties: None,
        };
        if self.compares_properties
            && let Some(record) = image.record()
        {
            digest.properties = Some(digest::hash(&format!(
                "{:?} {:?} {:?}",
                record.compile_options, record.link_options, record.property_sets
            )));
        }
        Ok((digest, image.kernels().unwrap_or_default()))
    }

    fn key(&self, target: &Target) -> TargetKey {
        if !self.compares_models {
            return TargetKey {
                model: Model::None,
                arch: String::new(),
                device: target.short(),
            };
        }
        let parts = target.parts();
        TargetKey {
            model: target.model,
            arch: parts.arch.into(),
            device: parts.device(),
        }
    }

    /// Returns the lasting names of the kernels that were asked for, if any were.
    fn selected_kernels(&self, files: &OldAndNew<ImagesByTarget>) -> Option<HashSet<Name>> {
        if self.options.kernels.is_empty() {
            return None;
        }
        let targets = files.old.values().chain(files.new.values());
        let names: HashSet<&Name> = targets.flat_map(|it| it.holders.keys()).collect();
        let names: Vec<&Name> = names.into_iter().collect();

        let finder = Finder::new(&self.options.kernels);
        let spellings = self.context.map(&names, |name| finder.spell(name));
        let is_best = finder.best_among(&mut spellings.iter().map(Arc::as_ref));
        let best = spellings.iter().filter(|spelling| is_best(spelling));
        Some(best.map(|spelling| lasting_name(&spelling.name)).collect())
    }

    /// Returns how one target differs, if it does in the code that was asked for.
    fn difference(
        &self,
        sides: OldAndNew<Option<&TargetImages>>,
        selected: Option<&HashSet<Name>>,
    ) -> Result<Option<TargetChange>> {
        let nothing = TargetImages::default();
        let OldAndNew { old, new } = sides.map(|side| side.unwrap_or(&nothing));
        if old.images.keys().eq(new.images.keys()) {
            return Ok(None);
        }

        let mut change = TargetChange {
            target: sides.new.unwrap_or(old).id.clone(),
            change: Change::of(&sides),
            size: OldAndNew { old, new }.map(|side| side.stored),
            kernels: Vec::new(),
            has_undecoded_change: false,
        };
        if !self.options.is_by_code() {
            change.kernels = kernels_by_image(old, new);
            return Ok(Some(change));
        }

        let comparer = KernelComparer {
            context: self.context,
            targets: &self.patterns,
            selected,
        };
        let images = OldAndNew {
            old: old.images_not_in(new),
            new: new.images_not_in(old),
        };
        let found = comparer.compare(&images, |name| old.shares_holder_with(new, name))?;
        if selected.is_some() && found.kernels.is_empty() && !found.has_undecoded {
            return Ok(None);
        }
        change.kernels = found.kernels;
        change.has_undecoded_change = found.has_undecoded;
        Ok(Some(change))
    }
}

impl<'a> TargetImages<'a> {
    fn images_not_in(&self, other: &TargetImages) -> Vec<Entry<'a>> {
        let mut entries = Vec::new();
        for (digest, &entry) in &self.images {
            if !other.images.contains_key(digest) {
                entries.push(entry);
            }
        }
        entries.sort_by_key(|entry| entry.index);
        entries
    }

    /// Returns whether an image that both have holds the kernel `name`.
    fn shares_holder_with(&self, other: &TargetImages, name: &Name) -> bool {
        match (self.holders.get(name), other.holders.get(name)) {
            (Some(own), Some(others)) => !own.is_disjoint(others),
            _ => false,
        }
    }
}

/// Returns the kernels whose images differ.
fn kernels_by_image(old: &TargetImages, new: &TargetImages) -> Vec<KernelChange> {
    let names: BTreeSet<&Name> = old.holders.keys().chain(new.holders.keys()).collect();
    let mut changes = Vec::new();
    for name in names {
        let holders = OldAndNew {
            old: old.holders.get(name),
            new: new.holders.get(name),
        };
        if holders.old != holders.new {
            changes.push(KernelChange {
                name: name.clone(),
                change: Change::of(&holders),
                code: None,
            });
        }
    }
    changes
}
