//! The modules of a file, in the form that the runtimes' rules take.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use fatbundle_format::container::{Container, Format, cuda};
use fatbundle_format::requests;
use fatbundle_format::target::{Arch, Model};
use fatbundle_format::{Image, Kind, Name, Result, inspect};

use crate::runtime::choice::Candidate;
use crate::runtime::{self, sycl};
use crate::tree::{Module, Node};
use crate::{Entry, Inventory};

/// A finished module without a kernel or variable is far smaller than this.
const SURELY_NOT_EMPTY: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The runtime is given it, or the file is nothing else.
    Registered,
    /// The library's own code picks it from among its data.
    Hidden,
    /// It still needs a device link.
    Unlinked,
    /// It went into a device link, whose result is there too.
    Superseded,
}

pub(super) struct Offer {
    pub model: Model,
    pub role: Role,
    pub candidates: Vec<Candidate>,
    /// Whether it has a kernel or variable, or a function that a device link may need.
    pub counts: bool,
    /// The modules that it was device-linked from.
    pub sources: Arc<[usize]>,
    is_device_link: bool,
    names: OnceLock<Option<Vec<Name>>>,
}

impl Offer {
    fn new(model: Model, role: Role, candidates: Vec<Candidate>) -> Self {
        let (sources, names) = Default::default();
        Self {
            model,
            role,
            candidates,
            counts: true,
            sources,
            is_device_link: false,
            names,
        }
    }

    pub fn smallest(&self) -> Option<&Candidate> {
        let is_unread =
            |candidate: &Candidate| matches!(candidate.kind, Some(Kind::CudaLto | Kind::Opaque));
        self.candidates
            .iter()
            .min_by_key(|candidate| (is_unread(candidate), candidate.image.as_stored().len()))
    }

    /// Its kernels, or else its variables. `None` where they cannot be read.
    pub fn names(&self) -> Option<&Vec<Name>> {
        self.names.get_or_init(|| self.read_names()).as_ref()
    }

    fn read_names(&self) -> Option<Vec<Name>> {
        let image = &self.smallest()?.image;
        let details = image
            .inspect()
            .ok()
            .filter(|details| ![Kind::CudaLto, Kind::Opaque].contains(&details.kind));
        fatbundle_format::stream::release(&image.data);
        details.map(|details| {
            if details.kernels.is_empty() {
                details.variables
            } else {
                details.kernel_names().cloned().collect()
            }
        })
    }

    fn holds_anything(&self) -> bool {
        let is_large = |candidate: &Candidate| {
            candidate.image.data.len() > SURELY_NOT_EMPTY || candidate.image.record().is_some()
        };
        self.role == Role::Unlinked
            || self.smallest().is_some_and(is_large)
            || self.names().is_none_or(|names| !names.is_empty())
    }
}

fn role(unit: &Node, container: &Container, model: Model) -> Role {
    match runtime::of(model).is_ready(container) || container.section.is_none() {
        _ if container.hidden => Role::Hidden,
        true => Role::Registered,
        false if unit.is_linked() => Role::Superseded,
        false => Role::Unlinked,
    }
}

fn candidates(entry: &Entry) -> Result<Vec<Candidate>> {
    if entry.image.target.arch == Arch::Other && entry.image.kind()? == Kind::SyclBin {
        let images = entry
            .image
            .nested()?
            .into_iter()
            .flat_map(|container| container.images);
        return images
            .map(|image| Candidate::new(entry.location(), image))
            .collect();
    }
    entry
        .leaves()?
        .into_iter()
        .map(|leaf| Candidate::new(leaf.location, leaf.image))
        .collect()
}

/// SYCL's runtime looks for each kernel through all images, so the kernels that share their images are a module.
fn by_kernel(entries: &[&Entry]) -> Result<Vec<Offer>> {
    let mut holders: BTreeMap<&Name, Vec<usize>> = BTreeMap::new();
    for (position, record) in entries
        .iter()
        .enumerate()
        .filter_map(|(at, entry)| Some((at, entry.image.record()?)))
    {
        record
            .names()
            .filter(|name| sycl::is_kernel(name))
            .for_each(|name| holders.entry(name).or_default().push(position));
    }
    let mut sets: Vec<Vec<usize>> = holders.into_values().collect();
    sets.sort();
    sets.dedup();
    // Early compilers register an image without its names.
    let unnamed = (0..entries.len()).filter(|&at| {
        entries[at]
            .image
            .record()
            .is_some_and(|record| record.entries.is_empty())
    });
    sets.extend(
        sets.is_empty()
            .then(|| unnamed.collect::<Vec<_>>())
            .filter(|all| !all.is_empty()),
    );
    let offer = |set: &Vec<usize>| {
        let all = set
            .iter()
            .map(|&at| candidates(entries[at]))
            .collect::<Result<Vec<_>>>()?;
        Ok(Offer::new(Model::Sycl, Role::Registered, all.concat()))
    };
    sets.iter().map(offer).collect()
}

fn has_sources(container: &Container) -> bool {
    container
        .section
        .as_ref()
        .is_some_and(|name| *name == cuda::RELOCATABLE_SECTION)
}

/// `first` is the position that the first of them will have among the file's offers.
fn of_unit(
    unit: &Node,
    entries: &[&Entry],
    first: usize,
    is_any_relocatable: bool,
) -> Result<Vec<Offer>> {
    // Only the host tells which module is a device link, and whose module an empty one is.
    let needs_host = |container: &Container| {
        (is_any_relocatable && container.format == Format::CUDA_FATBIN && !has_sources(container))
            || (unit.is_linked() && has_sources(container))
            || (container.format.may_be_empty && container.device_images().next().is_none())
    };
    let object = if unit.containers.iter().any(needs_host) {
        unit.object()?
    } else {
        None
    };
    let wrappers = object
        .map(|object| requests::wrappers(&object))
        .transpose()?
        .unwrap_or_default();
    let modules = Module::all(&unit.containers, &wrappers);
    let offer = |module: &Module| {
        Offer::new(
            module.model,
            role(
                unit,
                &unit.containers[module.containers.start],
                module.model,
            ),
            Vec::new(),
        )
    };
    let mut offers: Vec<Offer> = modules.iter().map(offer).collect();
    let (registered, others): (Vec<&Entry>, _) = entries
        .iter()
        .partition(|entry| entry.image.record().is_some());
    for entry in others {
        offers[Module::position_of(&modules, entry.place.1)]
            .candidates
            .extend(candidates(entry)?);
    }
    let is_source = |&position: &usize| {
        has_sources(&unit.containers[modules[position].containers.start])
            && !modules[position].wrappers.is_empty()
    };
    // Which of them went into which device link shows only as the program starts.
    let sources: Arc<[usize]> = (0..modules.len())
        .filter(is_source)
        .map(|position| first + position)
        .collect();
    for (offer, module) in offers.iter_mut().zip(&modules) {
        offer.is_device_link = module.wrappers.iter().any(|wrapper| wrapper.is_device_link);
        if offer.is_device_link {
            offer.sources = sources.clone();
        }
        let container = &unit.containers[module.containers.start];
        let is_emptied =
            container.format.may_be_empty && container.images.iter().all(Image::is_host);
        // nvcc adds a device link to every program, also where there is nothing to link.
        offer.counts = !offer.candidates.is_empty()
            || (is_emptied && !(offer.is_device_link && sources.is_empty()));
    }
    Ok(offers.into_iter().chain(by_kernel(&registered)?).collect())
}

/// Whether no rule here says which GPUs it runs on.
pub(super) fn is_undecided(entry: &Entry) -> bool {
    [Format::UNDECODED, Format::ADAPTIVE_CPP].contains(&entry.container.format)
}

pub(super) fn read(inventory: &Inventory) -> Result<Vec<Offer>> {
    let root = &inventory.root;
    if inventory.archive().is_some() && inspect::kind(&root.data)? == Kind::IntelGpuArchive {
        let candidate = Candidate::new(
            root.location.clone(),
            Image::new("spir64_gen", root.data.clone()),
        )?;
        return Ok(vec![Offer::new(
            Model::None,
            Role::Registered,
            vec![candidate],
        )]);
    }
    let entries: Vec<Entry> = inventory
        .entries()
        .filter(|entry| !is_undecided(entry))
        .collect();
    let (units, mut offers) = (inventory.units(), Vec::new());
    let mut by_unit = vec![Vec::new(); units.len()];
    entries
        .iter()
        .for_each(|entry| by_unit[entry.place.0].push(entry));
    let is_any_relocatable = entries.iter().any(|entry| has_sources(entry.container));
    for (unit, entries) in units.iter().zip(&by_unit) {
        let found = of_unit(unit, entries, offers.len(), is_any_relocatable);
        offers.extend(found.map_err(|error| error.within(&unit.location))?);
    }
    supersede(inventory, &mut offers);
    if inventory.archive().is_some() {
        link_members(&mut offers);
    }
    let counts = inventory.context.map(&offers, |offer| {
        offer.counts && offer.role != Role::Superseded && offer.holds_anything()
    });
    offers
        .iter_mut()
        .zip(counts)
        .for_each(|(offer, counts)| offer.counts = counts);
    Ok(offers)
}

/// In a finished library, the modules that went into a device link are in other members.
fn link_members(offers: &mut [Offer]) {
    let is_source = |&position: &usize| {
        (offers[position].model, offers[position].role) == (Model::Cuda, Role::Superseded)
    };
    let sources: Arc<[usize]> = (0..offers.len()).filter(is_source).collect();
    offers
        .iter_mut()
        .filter(|offer| offer.is_device_link)
        .for_each(|offer| offer.sources = sources.clone());
}

/// A finished library holds its kernels both before and after the device link.
fn supersede(inventory: &Inventory, offers: &mut [Offer]) {
    let models = |role| {
        offers
            .iter()
            .filter(|offer| offer.role == role && offer.counts)
            .map(|offer| offer.model)
            .collect::<HashSet<_>>()
    };
    let both = &models(Role::Registered) & &models(Role::Unlinked);
    let names = inventory.context.map(offers, |offer| {
        both.contains(&offer.model)
            .then(|| offer.names().cloned())
            .flatten()
    });
    let finished = offers
        .iter()
        .zip(&names)
        .filter(|(offer, _)| offer.role == Role::Registered);
    let finished: HashSet<&Name> = finished
        .flat_map(|(_, names)| names.iter().flatten())
        .collect();
    for (offer, names) in offers
        .iter_mut()
        .zip(&names)
        .filter(|(offer, _)| offer.role == Role::Unlinked && both.contains(&offer.model))
    {
        if names.iter().flatten().all(|name| finished.contains(name)) {
            offer.role = Role::Superseded;
        }
    }
}
