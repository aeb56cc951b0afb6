//! The CUDA and HIP modules of donors, and what a module is known by.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::container::Container;
use fatbundle_format::gpu::Model;
use fatbundle_format::image::Details;
use fatbundle_format::{Image, Name, Result};
use fatbundle_unbundler::manifest::Manifest;
use fatbundle_unbundler::model::Module;
use fatbundle_unbundler::model::Unit;

/// What a module is known by: whether it is finished, and the kernels and variables, or else functions, of an image.
pub(super) type Key = (bool, BTreeSet<Name>);

/// One module of a donor.
pub(super) struct Offer {
    pub source: String,
    pub keys: BTreeSet<Key>,
    pub containers: Vec<Container>,
}

pub(super) fn is_ours(model: Model) -> bool {
    [Model::Cuda, Model::Hip].contains(&model)
}

/// A variable that the compiler adds is named after the compile.
fn key(ready: bool, details: &Details) -> Option<Key> {
    let is_users = |name: &&Name| !name.starts_with(b"__hip_cuid");
    let mut names: BTreeSet<Name> = details
        .kernel_names()
        .chain(&details.variables)
        .filter(is_users)
        .cloned()
        .collect();
    if names.is_empty() {
        names.extend(details.exports.iter().filter(is_users).cloned());
    }
    (!names.is_empty()).then_some((ready, names))
}

pub(super) fn keys(module: Module) -> BTreeSet<Key> {
    let entries = module.entries();
    entries
        .filter_map(|entry| key(entry.is_finished(), entry.details()?))
        .collect()
}

impl Offer {
    pub fn of_unit(unit: &Unit) -> Vec<Self> {
        Self::from(unit, &unit.location.to_string())
    }

    fn from(unit: &Unit, source: &str) -> Vec<Self> {
        let modules = unit.modules().filter(|module| is_ours(module.model()));
        let offers = modules.map(|module| Self {
            source: source.into(),
            keys: keys(module),
            containers: module.containers().to_vec(),
        });
        offers.collect()
    }

    /// `images` are those of the manifest's rows.
    pub fn of_manifest(manifest: &Manifest, images: &[Image]) -> Result<Vec<Self>> {
        let mut units: BTreeMap<usize, BTreeMap<usize, Container>> = BTreeMap::new();
        for (row, image) in manifest
            .images
            .iter()
            .zip(images)
            .filter(|(_, image)| is_ours(image.target.model))
        {
            let (unit, position, _) = row.place;
            let Some(home) = manifest
                .units
                .get(unit)
                .and_then(|unit| unit.containers.get(position))
            else {
                continue;
            };
            let loaded =
                home.range.is_some() || (home.section.is_some() && !home.format.one_target_each);
            let empty = Container {
                section: home.section.clone(),
                loaded,
                options: home.options.clone(),
                ..Container::new(home.format, Vec::new())
            };
            units
                .entry(unit)
                .or_default()
                .entry(position)
                .or_insert(empty)
                .images
                .push(image.clone());
        }
        let mut offers = Vec::new();
        let source = Name::of_path(&manifest.path).to_string();
        for containers in units.into_values() {
            let unit = Unit::of_containers(containers.into_values().collect());
            if let Some(fault) = unit.entries().find_map(|entry| entry.fault()) {
                return Err(fault.clone());
            }
            offers.extend(Self::from(&unit, &source));
        }
        Ok(offers)
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> + Clone {
        self.containers
            .iter()
            .flat_map(|container| &container.images)
            .filter(|image| !image.is_host())
    }
}
