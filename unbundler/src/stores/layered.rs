//! Stores whose parts lie in several layers of a container image.
//!
//! Each layer is thinned by itself. But generic code in one layer lets a whole family of GPUs start,
//! and those then need their files in the other layers too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::gpu::{Gpu, Label};

use super::layouts::LAYOUTS;
use super::needs::{labels_for_relatives, labels_in};
use super::place::place_of;
use crate::files::FileRef;
use crate::package::{Class, Package};

/// The GPUs and families for which the stores of some layers have files.
#[derive(Default)]
pub struct StoreLabels {
    /// The labels in the names of files, by the folders of their stores.
    in_names: BTreeMap<PathBuf, BTreeSet<Label>>,
    /// The labels of the code in libraries that load a store, by the names of their layouts.
    in_owners: BTreeMap<&'static str, BTreeSet<Label>>,
}

impl StoreLabels {
    /// Returns the labels of one unpacked `layer`.
    pub fn of_layer(layer: &Arc<Package>) -> Self {
        let mut labels = Self::default();
        for (name, file) in &layer.listing.entries {
            if file.class == Class::Plain {
                continue;
            }
            if let Some(place) = place_of(name) {
                let known = labels.in_names.entry(place.folder).or_default();
                known.insert(place.label);
            }

            let own_name = name.file_name().unwrap_or_default();
            for layout in LAYOUTS {
                if layout
                    .owner
                    .as_ref()
                    .is_some_and(|it| it.is_named(own_name))
                {
                    let owner = FileRef::in_package(layer, name);
                    let known = labels.in_owners.entry(layout.name).or_default();
                    known.extend(labels_in(&layer.reading.context, &owner));
                }
            }
        }
        labels
    }

    /// Adds the labels of another layer.
    pub fn add(&mut self, other: &Self) {
        for (folder, labels) in &other.in_names {
            let known = self.in_names.entry(folder.clone()).or_default();
            known.extend(labels.iter().cloned());
        }
        for (layout, labels) in &other.in_owners {
            let known = self.in_owners.entry(layout).or_default();
            known.extend(labels.iter().cloned());
        }
    }

    /// Returns those of the `files` that `gpus` or their relatives need, going by their names.
    pub fn needed_among<'a>(&self, files: &[&'a Path], gpus: &[Gpu]) -> BTreeSet<&'a Path> {
        let mut by_folder = BTreeMap::new();
        let mut needed = BTreeSet::new();
        for &file in files {
            let Some(place) = place_of(file) else {
                continue;
            };
            let is_needed = by_folder.entry((place.folder, place.label));
            let is_needed = is_needed.or_insert_with_key(|(folder, label)| {
                let mut labels = self.labels_at(folder);
                labels.insert(label.clone());
                labels_for_relatives(labels, gpus).contains(label)
            });
            if *is_needed {
                needed.insert(file);
            }
        }
        needed
    }

    fn labels_at(&self, folder: &Path) -> BTreeSet<Label> {
        let mut labels = self.in_names.get(folder).cloned().unwrap_or_default();
        if let Some(layout) = LAYOUTS.iter().find(|layout| layout.is_at(folder))
            && let Some(in_owners) = self.in_owners.get(layout.name)
        {
            labels.extend(in_owners.iter().cloned());
        }
        labels
    }
}
