//! What a runtime chooses among.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use fatbundle_format::container::Container;
use fatbundle_format::requests::{Pointee, Wrapper};
use fatbundle_format::target::Model;

/// The images of one fatbin, bundle or record set: the same kernels for several targets.
#[derive(Clone)]
pub struct Module {
    pub model: Model,
    /// Positions among the containers that it was found in.
    pub containers: Range<usize>,
    /// The host's records that point at it.
    pub wrappers: Vec<Wrapper>,
}

impl Module {
    /// Every container belongs to exactly one of the modules, which come in their order.
    pub fn all(containers: &[Container], wrappers: &[Wrapper]) -> Vec<Self> {
        let mut pointers: HashMap<(usize, u64), Vec<Wrapper>> = HashMap::new();
        for wrapper in wrappers {
            if let Pointee::Container(section, offset) = wrapper.points_at {
                pointers
                    .entry((section, offset))
                    .or_default()
                    .push(wrapper.clone());
            }
        }
        let (mut modules, mut slots) = (Vec::<Self>::new(), HashSet::new());
        for (position, container) in containers.iter().enumerate() {
            let first = container.device_images().next().map(|image| &image.target);
            let slot = first
                .filter(|_| container.format.one_target_each)
                .map(|target| target.slot());
            // A target that comes again shows where a relocatable link has joined two modules.
            let continues = |module: &&mut Self| {
                let last = &containers[position - 1];
                (last.format, last.loaded) == (container.format, container.loaded)
                    && slot
                        .as_ref()
                        .is_some_and(|slot| slot.0 == module.model && !slots.contains(slot))
            };
            if let Some(module) = modules.last_mut().filter(continues) {
                module.containers.end += 1;
            } else {
                let start = container
                    .origin
                    .as_ref()
                    .map(|(section, range)| (*section, range.start));
                let wrappers = start
                    .and_then(|start| pointers.remove(&start))
                    .unwrap_or_default();
                let model = first
                    .map(|target| target.model)
                    .or(wrappers.first().map(|wrapper| wrapper.model));
                let model = model.unwrap_or(Model::None);
                modules.push(Self {
                    model,
                    containers: position..position + 1,
                    wrappers,
                });
                slots.clear();
            }
            slots.extend(slot);
        }
        modules
    }

    /// The position of the module that the container at `container` belongs to.
    pub fn position_of(modules: &[Self], container: usize) -> usize {
        modules.partition_point(|module| module.containers.end <= container)
    }
}
