//! The modules of donors, and what a module is known by.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::container::Container;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Image, Name, Result};
use fatbundle_unbundler::manifest::{ContainerRow, Manifest};
use fatbundle_unbundler::model::{Entry, Module, Unit};

/// HIP's compiler adds a variable whose name starts so, and differs in each compile.
const COMPILE_ID: &[u8] = b"__hip_cuid";

/// What a module is known by. Its images may have different keys.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleKey {
    /// Whether it has had its device link.
    pub is_finished: bool,
    /// Its kernels and variables, or else its functions.
    pub names: BTreeSet<Name>,
}

/// One module of a donor.
pub struct DonorModule {
    /// The file or member that has it, for messages.
    pub source: String,
    /// What it is known by. A module without any symbol has no key.
    pub keys: BTreeSet<ModuleKey>,
    /// Its containers.
    pub containers: Vec<Container>,
}

impl ModuleKey {
    /// Returns the keys of the images of `module`.
    pub fn all_of(module: Module) -> BTreeSet<Self> {
        module.entries().filter_map(Self::of).collect()
    }

    fn of(entry: Entry) -> Option<Self> {
        let details = entry.details()?;
        let mut names = users_names(details.kernel_names().chain(&details.variables));
        if names.is_empty() {
            names = users_names(details.exports.iter());
        }
        if names.is_empty() {
            return None;
        }
        Some(Self {
            is_finished: entry.is_finished(),
            names,
        })
    }
}

fn users_names<'a>(names: impl Iterator<Item = &'a Name>) -> BTreeSet<Name> {
    let own = names.filter(|name| !name.starts_with(COMPILE_ID));
    own.cloned().collect()
}

impl DonorModule {
    /// Returns the modules of `unit` that can get images back, or give some.
    ///
    /// SYCL's registered images are matched by their records instead.
    pub fn modules_of(unit: &Unit) -> Vec<Module<'_>> {
        let mut modules: Vec<Module> = unit.modules().collect();
        modules.retain(|module| match module.model() {
            Model::Cuda | Model::Hip => true,
            Model::Sycl | Model::OpenMp => module.entries().all(Entry::needs_device_link),
            _ => false,
        });
        modules
    }

    /// Returns the modules of `unit`, which is called `source` in messages.
    pub(super) fn of_unit(unit: &Unit, source: &str) -> Vec<Self> {
        let mut modules = Vec::new();
        for module in Self::modules_of(unit) {
            modules.push(Self {
                source: source.into(),
                keys: ModuleKey::all_of(module),
                containers: module.containers().to_vec(),
            });
        }
        modules
    }

    /// Returns the modules of each unit of `manifest`, whose rows have these `images`.
    pub(super) fn of_manifest(manifest: &Manifest, images: &[Image]) -> Result<Vec<Vec<Self>>> {
        let mut units: BTreeMap<usize, BTreeMap<usize, Container>> = BTreeMap::new();
        for (row, image) in manifest.images.iter().zip(images) {
            let (unit, position, _) = row.place;
            let unit_row = manifest.units.get(unit);
            if image.record().is_none()
                && let Some(home) = unit_row.and_then(|it| it.containers.get(position))
            {
                let containers = units.entry(unit).or_default();
                let container = containers.entry(position).or_insert(empty_container(home));
                container.images.push(image.clone());
            }
        }

        let source = Name::of_path(&manifest.path).to_string();
        let mut modules = Vec::new();
        for containers in units.into_values() {
            let unit = Unit::of_containers(containers.into_values().collect());
            if let Some(fault) = unit.entries().find_map(Entry::fault) {
                return Err(fault.clone());
            }
            modules.push(Self::of_unit(&unit, &source));
        }
        Ok(modules)
    }

    /// Returns its device images.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.containers.iter().flat_map(Container::device_images)
    }
}

fn empty_container(row: &ContainerRow) -> Container {
    let is_whole_module_in_host = row.section.is_some() && !row.format.one_target_each;
    Container {
        section: row.section.clone(),
        loaded: row.range.is_some() || is_whole_module_in_host,
        options: row.options.clone(),
        ..Container::new(row.format, Vec::new())
    }
}
