//! What host code asks for and what it registers: the parts of the model that need the runtimes.

use std::collections::BTreeSet;

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Name, Result};

use super::registry::{self, RUNTIMES};
use crate::model::{Entry, Inventory, Launches, SideRole, Unit};

impl Entry<'_> {
    /// Returns whether it is finished and part of the program, so that any linker keeps it.
    pub fn is_finished(self) -> bool {
        registry::of(self.target().model).is_finished(self.container)
    }

    /// Returns whether it is lost unless the vendor's driver does a device link.
    pub fn needs_device_link(self) -> bool {
        self.format().feeds_device_link && !self.is_finished()
    }
}

impl Unit {
    fn launches(&self) -> &(Launches, Option<Error>) {
        self.cache
            .launches
            .get_or_init(|| match read_launches(self) {
                Ok(launches) => (launches, None),
                Err(fault) => (Launches::new(), Some(fault.within(&self.location))),
            })
    }

    /// Returns the kernels that its host code asks the runtime of `model` for by name.
    pub fn launched(&self, model: Model) -> impl Iterator<Item = &Name> {
        self.launches().0.get(&model).into_iter().flatten()
    }

    /// Returns whether its host code asks the runtime of `model` for any kernel by name.
    pub fn launches_any(&self, model: Model) -> bool {
        self.launches().0.contains_key(&model)
    }

    /// Returns all kernels that its host code asks of the device code in the same link.
    pub fn wanted(&self) -> impl Iterator<Item = &Name> {
        let launches = self.launches().0.iter();
        let in_same_link = launches.filter(|(model, _)| !registry::of(**model).is_linked_apart());
        let names = in_same_link.flat_map(|(_, names)| names);
        names.chain(&self.host().offload_entries)
    }

    /// Returns the names under which it registers device code when it is part of a program.
    pub fn registered(&self) -> impl Iterator<Item = &Name> {
        let finished = self.entries().filter(|entry| entry.is_finished());
        finished.flat_map(Entry::offered)
    }

    /// Returns its images of this model that still need a device link.
    pub fn unlinked(&self, model: Model) -> impl Iterator<Item = Entry<'_>> + Clone {
        self.entries()
            .filter(move |entry| entry.is(model) && entry.needs_device_link())
    }

    /// Returns why parts of it cannot be read. This reads its host code and parses all its images.
    pub fn faults(&self) -> Vec<&Error> {
        let mut faults: Vec<&Error> = self.unread.iter().map(|unread| &unread.reason).collect();
        faults.extend(self.host_fault().or(self.launches().1.as_ref()));
        faults.extend(self.entries().filter_map(Entry::fault));
        faults.dedup_by_key(|fault| fault.to_string());
        faults
    }

    /// Returns whether [`Self::faults`] has any.
    pub fn has_faults(&self) -> bool {
        !self.faults().is_empty()
    }
}

fn read_launches(unit: &Unit) -> Result<Launches> {
    let mut launches = Launches::new();
    let Some(object) = unit.object_with_code()? else {
        return Ok(launches);
    };
    unit.read_host_from(&object);
    for runtime in RUNTIMES {
        let kernels = runtime.launches(&object, unit)?;
        if !kernels.is_empty() {
            launches.insert(runtime.model(), kernels);
        }
    }
    Ok(launches)
}

impl Inventory {
    /// Reads all hosts and parses all images on all cores, those of the side files too.
    ///
    /// Work that will ask for all of them calls this first, only to be faster.
    pub fn read_all(&self) {
        let span = tracing::info_span!("read host code", path = %self.path());
        span.in_scope(|| self.context.map(&self.units(), |unit| unit.launches()));
        self.parse_images();
        for side_file in &self.side_files {
            if side_file.role != SideRole::GpuCompanion
                && let Some(inventory) = side_file.inventory()
            {
                inventory.read_all();
            }
        }
    }

    /// Returns the names under which its units register device code.
    pub fn registered(&self) -> BTreeSet<&Name> {
        self.units()
            .into_iter()
            .flat_map(Unit::registered)
            .collect()
    }
}
