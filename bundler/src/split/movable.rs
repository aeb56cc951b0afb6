//! Which modules of a file can move to companions, and why the others stay.

use std::collections::BTreeMap;

use fatbundle_format::Result;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Object;
use fatbundle_format::split::Packing;
use fatbundle_unbundler::Inventory;

use crate::linked::{self, Reach};

/// A module that can move.
pub(super) struct Movable {
    /// The addresses of the pointers in its wrappers.
    pub slots: Vec<u64>,
    /// Its kind of container.
    pub packing: Packing,
}

/// The bytes of device code that stay in a host, by the reason why.
#[derive(Clone, Default)]
pub struct Staying(pub BTreeMap<String, u64>);

impl Staying {
    /// Returns the number of all those bytes.
    pub fn bytes(&self) -> u64 {
        self.0.values().sum()
    }

    /// Returns the reason that holds for the most bytes.
    pub fn main_reason(&self) -> Option<&str> {
        let (reason, _) = self.0.iter().max_by_key(|(_, bytes)| **bytes)?;
        Some(reason)
    }

    /// Returns all of a file's device code, which stays for one reason.
    pub(super) fn all_of(inventory: &Inventory, reason: &str) -> Self {
        let mut staying = Self::default();
        for unit in inventory.units() {
            for container in &unit.containers {
                staying.add(container, reason);
            }
        }
        staying
    }

    fn add(&mut self, container: &Container, reason: &str) {
        if container.device_images().next().is_none() {
            return;
        }
        let regions = container.stored_regions();
        let bytes: u64 = regions.iter().map(|region| region.len()).sum();
        *self.0.entry(reason.into()).or_default() += bytes;
    }
}

/// The modules of one linked file.
pub(super) struct Modules {
    /// Those that can move, by the positions of their containers.
    pub movable: BTreeMap<usize, Movable>,
    /// What the others hold.
    pub staying: Staying,
    /// Whether the host may load any of those.
    pub keeps_code_in_use: bool,
}

impl Modules {
    /// Sorts out the modules of a program or shared library.
    pub fn of(inventory: &Inventory, object: &Object) -> Result<Self> {
        let containers = &inventory.root.containers;
        let mut staying = Staying::default();
        let mut keeps_code_in_use = false;
        let mut packings = BTreeMap::new();
        for (position, container) in containers.iter().enumerate() {
            if let Some(packing) = packing_of(container) {
                packings.insert(position, packing);
                continue;
            }
            staying.add(container, "it is no loaded CUDA fatbin or HIP bundle");
            keeps_code_in_use |= container.hidden && container.format != Format::EMBEDDED_INTEL;
        }

        let positions: Vec<usize> = packings.keys().copied().collect();
        let reaches = linked::reach(&inventory.context, &inventory.root, object, &positions)?;
        let mut movable = BTreeMap::new();
        for ((position, packing), reach) in packings.into_iter().zip(reaches.into_values()) {
            match reach {
                Reach::Wrappers(slots) => {
                    movable.insert(position, Movable { slots, packing });
                }
                Reach::Pinned(reason) => {
                    staying.add(&containers[position], reason);
                    keeps_code_in_use = true;
                }
                Reach::Nothing => staying.add(&containers[position], "no wrapper registers it"),
            }
        }
        Ok(Self {
            movable,
            staying,
            keeps_code_in_use,
        })
    }
}

/// Returns `None` unless the loader can put such a container together again, image by image.
fn packing_of(container: &Container) -> Option<Packing> {
    let mut images = container.device_images().peekable();
    let has_named_images = images.peek().is_some()
        && images.all(|image| image.target.gpu.is_some() || image.target.model == Model::Hip);
    if !container.loaded || !container.can_hold_note() || !has_named_images {
        return None;
    }
    if container.format == Format::CUDA_FATBIN {
        let has_usual_header = container.options.header_tail.is_empty();
        return has_usual_header.then_some(Packing::Fatbin);
    }

    let host = container.images.iter().find(|image| image.is_host())?;
    Some(Packing::Bundle {
        host_id: host.target.id.clone(),
    })
}
