//! Puts back the CUDA and HIP images that a module lacks, from the donor's module with the same kernels and variables.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::container::{Container, cuda};
use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::model::{Inventory, Unit};
use fatbundle_unbundler::runtime::registrations::Registered;
use fatbundle_unbundler::runtime::{self, ThinMark};
use fatbundle_unbundler::wording::count;

use super::job::Job;
use super::offer::{Key, Offer, is_ours, keys};
use super::workpiece::apply;
use crate::edit::{Change, Changes};

/// How many of the targets that both have are byte for byte the same, and how many differ.
fn agreement(own: &[&Image], offer: &Offer) -> Result<(usize, usize)> {
    let (mut same, mut different) = (0, 0);
    for theirs in offer.images() {
        for ours in own
            .iter()
            .filter(|ours| ours.target.slot() == theirs.target.slot())
        {
            let is_same = ours.data.len() == theirs.data.len()
                && digest::sha256(&ours.data)? == digest::sha256(&theirs.data)?;
            *(if is_same { &mut same } else { &mut different }) += 1;
        }
    }
    Ok((same, different))
}

/// The offers that match best. They may be for different targets, but must agree where they have the same.
fn best<'a>(own: &[&Image], offers: Vec<&'a Offer>) -> Result<Vec<(&'a Offer, bool)>> {
    let ranked = offers
        .into_iter()
        .map(|offer| Ok((offer, agreement(own, offer)?)))
        .collect::<Result<Vec<_>>>()?;
    let rank = |&(same, different): &(usize, usize)| (different == 0, same > 0);
    let top = ranked.iter().map(|(_, agreement)| rank(agreement)).max();
    let (mut chosen, mut images) = (Vec::<(&Offer, bool)>::new(), Vec::new());
    for (offer, (_, different)) in ranked
        .into_iter()
        .filter(|(_, agreement)| Some(rank(agreement)) == top)
    {
        let lacking = offer.images().filter(|image| {
            own.iter()
                .all(|ours| ours.target.slot() != image.target.slot())
        });
        if agreement(&images, offer)?.1 > 0 {
            let donors = Name::list(
                chosen
                    .iter()
                    .map(|(first, _)| &first.source)
                    .chain([&offer.source]),
            );
            let cause = format!(
                "several donors have its kernels and variables, with different code: {donors}"
            );
            return Err(Error::refused(cause).hint("name only the right one with --from"));
        }
        images.extend(lacking);
        chosen.push((offer, different > 0));
    }
    Ok(chosen)
}

pub(super) fn restore(job: &Job, piece: &mut Inventory) -> Result<()> {
    let (mut changes, mut by_key) = (Changes::default(), HashMap::<&Key, Vec<usize>>::new());
    for (position, offer) in job.donors.modules.iter().enumerate() {
        offer
            .keys
            .iter()
            .for_each(|key| by_key.entry(key).or_default().push(position));
    }
    let mut is_matched = false;
    for unit in piece
        .units()
        .into_iter()
        .filter(|_| !job.donors.modules.is_empty())
    {
        let mut registered = None;
        let mut is_from_thinned = false;
        let mut added = Vec::new();
        let mut sources = BTreeSet::new();
        for module in unit.modules().filter(|module| is_ours(module.model())) {
            let containers = module.containers();
            let (first, own) = (
                &containers[0],
                Vec::from_iter(containers.iter().flat_map(Container::device_images)),
            );
            let keys = keys(module);
            let mut matching: BTreeSet<usize> = keys
                .iter()
                .filter_map(|key| by_key.get(key))
                .flatten()
                .copied()
                .collect();
            if own.is_empty() {
                let ready = runtime::of(module.model()).is_finished(first);
                if registered.is_none() {
                    registered = Registered::read(unit)?;
                }
                let kernels = registered.as_ref().map(|all| all.of(module));
                matching = match kernels.filter(|kernels| !kernels.is_empty()) {
                    Some(kernels) => with_kernels(job, ready, &kernels),
                    None => for_emptied(job, unit, ready, module.model()),
                };
            }
            let offers = matching.into_iter().map(|at| &job.donors.modules[at]);
            let offers = offers.filter(|offer| {
                offer
                    .containers
                    .iter()
                    .all(|theirs| theirs.format == first.format)
            });
            let mut slots: HashSet<_> = own.iter().map(|image| image.target.slot()).collect();
            for (offer, differs) in
                best(&own, offers.collect()).map_err(|error| error.within(&unit.location))?
            {
                let before = added.len();
                is_matched = true;
                is_from_thinned |= offer.containers.iter().any(|it| it.options.note.is_some());
                for container in &offer.containers {
                    for image in container
                        .device_images()
                        .filter(|image| slots.insert(image.target.slot()))
                    {
                        add(
                            &mut changes,
                            unit,
                            module.container_position(),
                            container,
                            image,
                        );
                        added.push(image.target.short());
                    }
                }
                sources.extend((added.len() > before).then_some(&offer.source));
                if differs && added.len() > before {
                    job.warn(format!(
                        "{}: {} was built otherwise: where both have a target, their code differs",
                        &unit.location, offer.source
                    ));
                }
            }
        }
        if !added.is_empty() {
            for (position, container) in unit.containers.iter().enumerate() {
                if ThinMark::of(container).is_some() && !is_from_thinned {
                    changes.at(&unit.location.at(&[position]), Change::Note(None));
                }
            }
            let (number, targets) = (
                count(added.len(), "image"),
                Name::list(BTreeSet::from_iter(added)),
            );
            job.step(format!(
                "put {number} ({targets}) back into {} from {}",
                &unit.location,
                Name::list(sources)
            ));
        }
    }
    let has_modules = piece
        .units()
        .into_iter()
        .flat_map(Unit::modules)
        .any(|module| is_ours(module.model()));
    if has_modules
        && !job.donors.modules.is_empty()
        && !is_matched
        && job.report.borrow().steps.is_empty()
    {
        return Err(Error::refused("no module of a donor has the kernels and variables of one here").hint(
            "use a donor that was built from the same sources, and like this file with or without relocatable code",
        ));
    }
    apply(job, piece, changes)
}

/// A module without images is known only by the kernels that its host registers. The closest fits win.
fn with_kernels(job: &Job, ready: bool, kernels: &[&Name]) -> BTreeSet<usize> {
    let fits = |(is_ready, names): &&Key| {
        *is_ready == ready && kernels.iter().all(|name| names.contains(*name))
    };
    let size = |offer: &Offer| {
        offer
            .keys
            .iter()
            .filter(fits)
            .map(|(_, names)| names.len())
            .min()
    };
    let sizes = Vec::from_iter(job.donors.modules.iter().map(size));
    let least = sizes.iter().flatten().min().copied();
    (0..sizes.len())
        .filter(|&at| least.is_some() && sizes[at] == least)
        .collect()
}

/// Where the host's calls show none, the one emptied module of a file is known by the file's symbols.
fn for_emptied(job: &Job, unit: &Unit, ready: bool, model: Model) -> BTreeSet<usize> {
    let present: HashSet<&Name> = unit.offered().collect();
    let symbols = unit
        .object()
        .ok()
        .flatten()
        .and_then(|object| object.symbols().ok())
        .unwrap_or_default();
    let mut known: HashSet<&Name> = symbols
        .iter()
        .filter(|symbol| symbol.defined)
        .map(|symbol| &symbol.name)
        .collect();
    known.extend(unit.launched(model));
    let fits = |(is_ready, names): &Key| {
        *is_ready == ready
            && names
                .iter()
                .all(|name| known.contains(name) && !present.contains(name))
    };
    let is_only = unit.modules().filter(|module| module.is_empty()).count() == 1;
    (0..job.donors.modules.len())
        .filter(|&at| is_only && job.donors.modules[at].keys.iter().any(fits))
        .collect()
}

fn add(changes: &mut Changes, unit: &Unit, home: usize, container: &Container, image: &Image) {
    let is_entry = cuda::EntryHeader::of(image).is_some();
    let mut image = image.clone();
    (image.origin, image.stored) = (None, image.stored.filter(|_| is_entry));
    if container.format.one_target_each {
        let container = Container {
            origin: None,
            stored: None,
            images: vec![image],
            ..container.clone()
        };
        changes.at(&unit.location, Change::AddContainer(container));
    } else {
        changes.at(&unit.location.at(&[home]), Change::AddImage(image));
    }
}
