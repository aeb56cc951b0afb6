//! The CUDA and HIP modules of donors, and what a module is known by.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fatbundle_format::container::Container;
use fatbundle_format::image::Details;
use fatbundle_format::target::Model;
use fatbundle_format::{Image, Name, Result};
use fatbundle_unbundler::extract::manifest::Manifest;
use fatbundle_unbundler::runtime;
use fatbundle_unbundler::survey::Part;
use fatbundle_unbundler::tree::Module;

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

pub(super) fn keys(part: &Part) -> HashMap<usize, BTreeSet<Key>> {
    let mut keys: HashMap<usize, BTreeSet<Key>> = HashMap::new();
    for code in &part.code {
        keys.entry(code.module).or_default().extend(
            code.details
                .as_ref()
                .and_then(|details| key(code.ready, details)),
        );
    }
    keys
}

impl Offer {
    pub fn of_part(part: &Part) -> Vec<Self> {
        let mut keys = keys(part);
        let modules = part
            .modules
            .iter()
            .enumerate()
            .filter(|(_, module)| is_ours(module.model));
        let offer = |(position, module): (usize, &Module)| Self {
            source: part.location().to_string(),
            keys: keys.remove(&position).unwrap_or_default(),
            containers: part.node.containers[module.containers.clone()].to_vec(),
        };
        modules.map(offer).collect()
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
        for containers in units
            .into_values()
            .map(|containers| Vec::from_iter(containers.into_values()))
        {
            for module in Module::all(&containers, &[]) {
                let (containers, mut keys) =
                    (containers[module.containers].to_vec(), BTreeSet::new());
                let ready = runtime::of(module.model).is_ready(&containers[0]);
                for image in containers.iter().flat_map(Container::device_images) {
                    keys.extend(key(ready, &image.inspect()?));
                }
                offers.push(Self {
                    source: Name::of_path(&manifest.path).to_string(),
                    keys,
                    containers,
                });
            }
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
