//! What a runtime chooses among. This is the one place where modules are built.

use std::collections::{BTreeMap, HashMap, HashSet};

use fatbundle_format::Name;
use fatbundle_format::container::{Container, Format, sycl_names};
use fatbundle_format::gpu::Model;
use fatbundle_format::requests::Wrapper;

use super::unit::{ModuleSlot, container_of};
use super::{Entry, Unit};

/// The same kernels, compiled for several targets. A runtime loads one of these images.
///
/// It is one fatbin or bundle, a row of containers with one target each, or the SYCL images that
/// hold a kernel. Only a SYCL image can belong to several modules.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    /// The file or member that holds it.
    pub unit: &'a Unit,
    slot: &'a ModuleSlot,
}

impl Unit {
    /// Returns its modules, in the order of their containers. Those of SYCL's records come last.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = Module<'_>> + Clone {
        let slots = self.cache.modules.get_or_init(|| {
            let mut slots = by_container(self);
            slots.extend(by_kernel(self));
            slots
        });
        slots.iter().map(|slot| Module { unit: self, slot })
    }

    /// Returns the position of the container that each wrapper leads to, by the address of its pointer.
    pub fn containers_by_slot(&self) -> HashMap<u64, usize> {
        let mut containers = HashMap::new();
        for module in self.modules() {
            for wrapper in module.wrappers() {
                containers.insert(wrapper.slot(), module.container_position());
            }
        }
        containers
    }

    /// Returns the positions of the containers whose images `split` has moved to companions.
    pub fn split_containers(&self) -> HashSet<usize> {
        match &self.split {
            Some(part) => part.containers(&self.containers_by_slot()),
            None => HashSet::new(),
        }
    }
}

impl<'a> Module<'a> {
    /// Returns its programming model.
    pub fn model(self) -> Model {
        if self.slot.model == Model::None && self.is_empty() {
            // Only the host tells whose module an empty one is.
            let wrapper = self.wrappers().first();
            return wrapper.map_or(Model::None, |wrapper| wrapper.model);
        }
        self.slot.model
    }

    /// Returns its images.
    pub fn entries(self) -> impl ExactSizeIterator<Item = Entry<'a>> + Clone {
        let positions = self.slot.images.iter();
        positions.map(move |&position| self.unit.entry(position))
    }

    /// Returns whether it has no image, as after thinning for other GPUs.
    pub fn is_empty(self) -> bool {
        self.slot.images.is_empty()
    }

    /// Returns the position of its first container in its unit.
    pub fn container_position(self) -> usize {
        self.slot.containers.start
    }

    /// Returns its first container.
    pub fn container(self) -> &'a Container {
        &self.unit.containers[self.slot.containers.start]
    }

    /// Returns all of its containers.
    pub fn containers(self) -> &'a [Container] {
        &self.unit.containers[self.slot.containers.clone()]
    }

    /// Returns the host's records that point at it.
    pub fn wrappers(self) -> &'a [Wrapper] {
        let Some((section, range)) = &self.container().origin else {
            return &[];
        };
        let start = Some((*section, range.start));
        let all = self.unit.wrappers();
        let first = all.partition_point(|wrapper| container_of(wrapper) < start);
        let end = all.partition_point(|wrapper| container_of(wrapper) <= start);
        &all[first..end]
    }

    /// Returns whether the host hands it to a runtime through a record of CUDA or HIP.
    pub fn has_wrapper(self) -> bool {
        !self.wrappers().is_empty()
    }

    /// Returns whether CUDA's device link wrote it.
    pub fn is_device_link(self) -> bool {
        self.wrappers().iter().any(|wrapper| wrapper.is_device_link)
    }
}

/// Groups all images but those that SYCL's records describe.
fn by_container(unit: &Unit) -> Vec<ModuleSlot> {
    let mut modules: Vec<ModuleSlot> = Vec::new();
    let mut targets_so_far = HashSet::new();
    let mut entries = unit.entries().enumerate().peekable();

    for (position, container) in unit.containers.iter().enumerate() {
        let mut images = Vec::new();
        while let Some((at, _)) = entries.next_if(|(_, it)| it.container_position() == position) {
            images.push(at);
        }
        let first = container.device_images().next();
        if first.is_some_and(|image| image.record().is_some()) {
            continue;
        }

        if container.format == Format::KPACK {
            modules.extend(by_host(unit, position, &images));
            continue;
        }

        let model = first.map_or(Model::None, |image| image.target.model);
        let mut only_target = None;
        if container.format.one_target_each {
            only_target = first.map(|image| image.target.slot());
        }

        // A target that comes again shows where a relocatable link has joined two modules.
        if let Some(target) = &only_target
            && !targets_so_far.contains(target)
            && let Some(module) = modules.last_mut()
            && module.model == model
            && module.containers.end == position
            && are_alike(&unit.containers[position - 1], container)
        {
            module.containers.end += 1;
            module.images.extend(images);
        } else {
            targets_so_far.clear();
            modules.push(ModuleSlot {
                model,
                containers: position..position + 1,
                images,
            });
        }
        targets_so_far.extend(only_target);
    }
    modules
}

/// Groups the `images` of the kpack archive at `position`, which holds the modules of several hosts.
fn by_host(unit: &Unit, position: usize, images: &[usize]) -> Vec<ModuleSlot> {
    let mut modules = Vec::new();
    for group in images.chunk_by(|&a, &b| kpack_module(unit, a) == kpack_module(unit, b)) {
        modules.push(ModuleSlot {
            model: Model::Hip,
            containers: position..position + 1,
            images: group.to_vec(),
        });
    }
    modules
}

fn kpack_module(unit: &Unit, position: usize) -> Option<&Name> {
    unit.entry(position).image().kpack_module()
}

fn are_alike(a: &Container, b: &Container) -> bool {
    a.format == b.format && a.loaded == b.loaded
}

/// SYCL's runtime looks for each kernel through all images. So the kernels that share their images
/// are one module.
fn by_kernel(unit: &Unit) -> Vec<ModuleSlot> {
    let mut holders: BTreeMap<&Name, Vec<usize>> = BTreeMap::new();
    let mut without_names = Vec::new();
    let mut with_other_names = Vec::new();
    for (position, entry) in unit.entries().enumerate() {
        let Some(record) = entry.image().record() else {
            continue;
        };
        let mut has_kernels = false;
        for name in record.names().filter(|name| sycl_names::is_kernel(name)) {
            holders.entry(name).or_default().push(position);
            has_kernels = true;
        }
        if record.entries.is_empty() {
            without_names.push(position);
        } else if !has_kernels {
            with_other_names.push((position, record));
        }
    }

    // `wrap` registers an image whose kernels have plain names. Beside other kernels, such names
    // are those of device functions.
    if holders.is_empty() {
        for (position, record) in with_other_names {
            for name in record.names() {
                holders.entry(name).or_default().push(position);
            }
        }
    }
    let mut sets: Vec<Vec<usize>> = holders.into_values().collect();
    sets.sort();
    sets.dedup();
    // Early compilers register an image without its names.
    if sets.is_empty() && !without_names.is_empty() {
        sets.push(without_names);
    }

    let mut modules = Vec::new();
    for images in sets {
        let container = unit.entry(images[0]).container_position();
        modules.push(ModuleSlot {
            model: Model::Sycl,
            containers: container..container + 1,
            images,
        });
    }
    modules
}
