//! The files that a layer's part of a store can do without, and the whole store cannot.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::gpu::Gpu;
use fatbundle_unbundler::package::{Class, Listing, PackedFile};
use fatbundle_unbundler::stores::{self, LayerStores};

use super::layer::EditedLayer;

/// The stores of one container image, once each of its layers has been thinned by itself.
pub(super) struct SpanningStores<'a> {
    pub layers: &'a [&'a EditedLayer],
    /// The links and the stores' files that the image showed before.
    pub visible: &'a Listing,
    /// The folders of the stores in which a later layer hides a file that its own layer has kept.
    pub with_hidden_files: &'a HashSet<PathBuf>,
    /// Says whether its layer has lost a file.
    pub is_removed: &'a dyn Fn(&PackedFile) -> bool,
}

impl SpanningStores<'_> {
    /// Returns the removed files that another layer leads to, or that `gpus` or their relatives need
    /// because of one.
    pub(super) fn needed_by(&self, gpus: &[Gpu]) -> HashSet<PathBuf> {
        let mut all_stores = LayerStores::default();
        for layer in self.layers {
            all_stores.add(&layer.summary.stores);
        }
        all_stores.add_names(self.visible.entries.keys());

        let mut needed = HashSet::new();
        for (position, removed) in self.removed_by_layer() {
            needed.extend(all_stores.reached_among(&removed, self.visible));

            // What its own layer needed, and lost all the same, was dropped by name or has a twin.
            let own_stores = &self.layers[position as usize].summary.stores;
            let mut spared = own_stores.needed_among(&removed, gpus);
            spared.retain(|file| !self.may_have_lost_its_twin(file));
            needed.extend(all_stores.needed_among(&removed, gpus).difference(&spared));
        }
        for folder in self.with_hidden_files {
            needed.extend(self.witness_of_gap(folder, gpus));
        }
        needed.into_iter().map(PathBuf::from).collect()
    }

    fn removed_by_layer(&self) -> BTreeMap<u64, Vec<&Path>> {
        let mut removed: BTreeMap<u64, Vec<&Path>> = BTreeMap::new();
        for (name, file) in &self.visible.entries {
            if let Some(place) = file.place
                && (self.is_removed)(file)
            {
                removed.entry(place.stream).or_default().push(name);
            }
        }
        removed
    }

    fn may_have_lost_its_twin(&self, file: &Path) -> bool {
        stores::store_folder_of(file).is_some_and(|it| self.with_hidden_files.contains(&it))
    }

    /// Returns the smallest file of code in a store that has no code for `gpus`.
    ///
    /// Without any file, the store would no longer show that it lacks them.
    fn witness_of_gap(&self, folder: &Path, gpus: &[Gpu]) -> Option<&Path> {
        let mut code: Vec<(&PathBuf, &PackedFile)> = self.visible.below(folder).collect();
        code.retain(|(name, file)| {
            file.class == Class::Binary
                && stores::store_folder_of(name).is_some_and(|it| it == folder)
        });
        if code
            .iter()
            .any(|(name, _)| stores::is_named_for(name, gpus))
        {
            return None;
        }
        let (name, file) = code.into_iter().min_by_key(|(_, file)| file.size)?;
        (self.is_removed)(file).then_some(name)
    }
}
