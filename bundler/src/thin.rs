//! Drops targets from a file.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::text::{count, demangle};
use fatbundle_unbundler::{Entry, Selection, examine, output, target_matches};

use crate::images::{open_unlinked, remove, rewritten};
use crate::{Warnings, library};

pub struct Thin {
    pub keep: Vec<String>,
    pub drop: Vec<String>,
    pub force: bool,
}

impl Thin {
    pub fn write(&self, path: &Path, output: &Path) -> Result<Warnings> {
        let (inventory, mut warnings) = (open_unlinked(path)?, Warnings::new());
        let matches =
            |patterns: &[String], entry: &Entry| patterns.iter().any(|pattern| target_matches(pattern, entry.image));
        // A mistyped --keep would otherwise drop what it was meant to keep.
        for pattern in self.keep.iter().chain(&self.drop) {
            if !inventory.entries().any(|entry| target_matches(pattern, entry.image)) {
                return Err(Selection::default().nothing_matches(&inventory).context(Name::from(pattern.as_str())));
            }
        }
        let (dropped, kept): (Vec<Entry>, Vec<Entry>) = inventory
            .entries()
            .partition(|entry| matches(&self.drop, entry) || (!self.keep.is_empty() && !matches(&self.keep, entry)));
        if let Some(loss) = last_images(&dropped, &kept)? {
            if !self.force {
                return Err(Error::refused(loss).hint("keep a target that has them, or give --force").in_file(path));
            }
            warnings.push(loss);
        }
        let mut changed = BTreeMap::new();
        for entries in dropped.chunk_by(|a, b| a.place.0 == b.place.0) {
            let (unit, places) =
                (entries[0].unit, entries.iter().map(|entry| (entry.place.1, entry.place.2)).collect::<HashSet<_>>());
            let mut containers = unit.containers.clone();
            let content = remove(&mut containers, |_, place, _| places.contains(&place)).and_then(|()| {
                rewritten(unit, &containers, entries.iter().any(|entry| entry.image.record().is_some()))
            });
            changed.insert(entries[0].place.0, content.map_err(|error| error.in_file(path).in_member(unit.name()))?);
        }
        output::write(output, library::with_units(&inventory, changed, &mut warnings)?).map(|()| warnings)
    }
}

/// Says what would be left without any code. Each member is linked by itself, so only its own images count.
fn last_images(dropped: &[Entry], kept: &[Entry]) -> Result<Option<String>> {
    let names = |entries: &[Entry]| {
        let kernels = examine::each(entries, |entry| entry.image.kernels()).into_iter().collect::<Result<Vec<_>>>()?;
        let pairs = entries
            .iter()
            .zip(kernels)
            .flat_map(|(entry, kernels)| kernels.into_iter().map(|name| (entry.place.0, name)));
        Ok::<BTreeSet<_>, Error>(pairs.collect())
    };
    let touched: HashSet<usize> = dropped.iter().map(|entry| entry.place.0).collect();
    let kept: Vec<Entry> = kept.iter().filter(|entry| touched.contains(&entry.place.0)).copied().collect();
    let (before, after) = (names(dropped)?, names(&kept)?);
    let lost: BTreeSet<&Name> = before.difference(&after).map(|(_, name)| name).collect();
    if !lost.is_empty() {
        return Ok(Some(format!(
            "this drops the last image of {}: {}",
            count(lost.len(), "kernel"),
            Name::list(lost.into_iter().map(demangle))
        )));
    }
    let still_fat: HashSet<usize> = kept.iter().map(|entry| entry.place.0).collect();
    let emptied = dropped.iter().find(|entry| !still_fat.contains(&entry.place.0));
    Ok(emptied.map(|entry| {
        format!("this drops the last image of {}", entry.member().map_or("the file".into(), Name::to_string))
    }))
}
