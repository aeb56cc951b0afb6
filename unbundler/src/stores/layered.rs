//! Stores whose parts lie in several layers of a container image.
//!
//! Each layer is thinned by itself. But generic code in one layer lets a whole family of GPUs start,
//! and those then need their files in the other layers too. A link or a binary of one layer may also
//! lead to a store's file in another.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::gpu::{Gpu, Label};

use super::layouts::LAYOUTS;
use super::links::{self, LinkedFolders};
use super::needs::{labels_for_relatives, labels_in};
use super::place::place_of;
use crate::files::FileRef;
use crate::package::{Class, Listing, Package};

/// What some layers have that bears on the stores of other layers.
#[derive(Default)]
pub struct LayerStores {
    /// The labels in the names of files, by the folders of their stores.
    in_names: BTreeMap<PathBuf, BTreeSet<Label>>,
    /// The labels of the code in libraries that load a store, by the names of their layouts.
    in_owners: BTreeMap<&'static str, BTreeSet<Label>>,
    /// The names of the libraries that their binaries need.
    dependencies: HashSet<String>,
}

impl LayerStores {
    /// Looks through one unpacked `layer`.
    pub fn of_layer(layer: &Arc<Package>) -> Self {
        let mut stores = Self::default();
        let mut binaries = Vec::new();
        for (name, file) in &layer.listing.entries {
            if file.class == Class::Plain {
                continue;
            }
            if file.class == Class::Binary {
                binaries.push(FileRef::in_package(layer, name));
            }
            if let Some(place) = place_of(name) {
                let known = stores.in_names.entry(place.folder).or_default();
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
                    let known = stores.in_owners.entry(layout.name).or_default();
                    known.extend(labels_in(&layer.reading.context, &owner));
                }
            }
        }
        stores.dependencies = links::needed_by(&layer.reading.context, &binaries);
        stores
    }

    /// Adds the labels in the `names` of some files.
    pub fn add_names<'a>(&mut self, names: impl IntoIterator<Item = &'a PathBuf>) {
        for place in names.into_iter().filter_map(|name| place_of(name)) {
            let known = self.in_names.entry(place.folder).or_default();
            known.insert(place.label);
        }
    }

    /// Adds what another layer has.
    pub fn add(&mut self, other: &Self) {
        self.dependencies.extend(other.dependencies.iter().cloned());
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

    /// Returns those of a store's `files` that are reached other than by their own names: through a
    /// link to their folder in `listing`, or as a library that a binary needs.
    pub fn reached_among<'a>(&self, files: &[&'a Path], listing: &Listing) -> Vec<&'a Path> {
        let linked_folders = LinkedFolders::in_listing(listing);
        let mut reached = Vec::new();
        for &file in files {
            let Some(place) = place_of(file) else {
                continue;
            };
            let library = links::name_as_library(file);
            let is_dependency = library.is_some_and(|name| self.dependencies.contains(&name));
            if is_dependency || linked_folders.offer(file, &place.folder) {
                reached.push(file);
            }
        }
        reached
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

/// Returns the folder of the store that the file at `path` would belong to, going by its name.
pub fn store_folder_of(path: &Path) -> Option<PathBuf> {
    Some(place_of(path)?.folder)
}

/// Returns whether the name of the file at `path` is for one of the `gpus`.
pub fn is_named_for(path: &Path, gpus: &[Gpu]) -> bool {
    place_of(path).is_some_and(|place| gpus.iter().any(|gpu| place.label.may_serve(gpu)))
}
