//! Puts back the CUDA and HIP images that a module lacks, from the donor's module with the same kernels and variables.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::container::{Container, cuda};
use fatbundle_format::target::Model;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::runtime::{self, registrations};
use fatbundle_unbundler::survey::{Part, Survey};
use fatbundle_unbundler::tree::{Module, examine};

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
                && examine::sha256(&ours.data)? == examine::sha256(&theirs.data)?;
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

pub(super) fn restore(job: &Job, piece: &mut Survey) -> Result<()> {
    let (mut changes, mut by_key) = (Changes::default(), HashMap::<&Key, Vec<usize>>::new());
    for (position, offer) in job.donors.modules.iter().enumerate() {
        offer
            .keys
            .iter()
            .for_each(|key| by_key.entry(key).or_default().push(position));
    }
    let mut is_matched = false;
    for part in piece
        .parts
        .iter()
        .filter(|_| !job.donors.modules.is_empty())
    {
        let mut registered: Option<Vec<Vec<Name>>> = None;
        let (mut keys, mut added, mut sources) = (keys(part), Vec::new(), BTreeSet::new());
        for (position, module) in part
            .modules
            .iter()
            .enumerate()
            .filter(|(_, module)| is_ours(module.model))
        {
            let containers = &part.node.containers[module.containers.clone()];
            let (first, own) = (
                &containers[0],
                Vec::from_iter(containers.iter().flat_map(Container::device_images)),
            );
            let keys = keys.remove(&position).unwrap_or_default();
            let mut matching: BTreeSet<usize> = keys
                .iter()
                .filter_map(|key| by_key.get(key))
                .flatten()
                .copied()
                .collect();
            if own.is_empty() {
                let ready = runtime::of(module.model).is_ready(first);
                let kernels = match &registered {
                    Some(kernels) => kernels,
                    None => registered.insert(registrations::by_module(part)?.unwrap_or_default()),
                };
                matching = match kernels.get(position).filter(|kernels| !kernels.is_empty()) {
                    Some(kernels) => with_kernels(job, ready, kernels),
                    None => for_emptied(job, part, ready, module.model),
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
                best(&own, offers.collect()).map_err(|error| error.within(part.location()))?
            {
                let before = added.len();
                is_matched = true;
                for container in &offer.containers {
                    for image in container
                        .device_images()
                        .filter(|image| slots.insert(image.target.slot()))
                    {
                        add(
                            &mut changes,
                            part,
                            module.containers.start,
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
                        part.location(),
                        offer.source
                    ));
                }
            }
        }
        if !added.is_empty() {
            let (number, targets) = (
                count(added.len(), "image"),
                Name::list(BTreeSet::from_iter(added)),
            );
            job.step(format!(
                "put {number} ({targets}) back into {} from {}",
                part.location(),
                Name::list(sources)
            ));
        }
    }
    let has_modules = piece
        .parts
        .iter()
        .flat_map(|part| &part.modules)
        .any(|module| is_ours(module.model));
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
fn with_kernels(job: &Job, ready: bool, kernels: &[Name]) -> BTreeSet<usize> {
    let fits = |(is_ready, names): &&Key| {
        *is_ready == ready && kernels.iter().all(|name| names.contains(name))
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
fn for_emptied(job: &Job, part: &Part, ready: bool, model: Model) -> BTreeSet<usize> {
    let is_empty = |module: &&Module| {
        part.node.containers[module.containers.clone()]
            .iter()
            .all(|container| container.device_images().next().is_none())
    };
    let present: HashSet<&Name> = part.offered().collect();
    let symbols = part
        .node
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
    known.extend(part.host.launched(model));
    let fits = |(is_ready, names): &Key| {
        *is_ready == ready
            && names
                .iter()
                .all(|name| known.contains(name) && !present.contains(name))
    };
    let is_only = part.modules.iter().filter(is_empty).count() == 1;
    (0..job.donors.modules.len())
        .filter(|&at| is_only && job.donors.modules[at].keys.iter().any(fits))
        .collect()
}

fn add(changes: &mut Changes, part: &Part, home: usize, container: &Container, image: &Image) {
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
        changes.at(part.location(), Change::AddContainer(container));
    } else {
        changes.at(&part.location().at(&[home]), Change::AddImage(image));
    }
}
