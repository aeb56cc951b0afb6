//! Puts SYCL images into a linked file itself: the targets that it has lost, and with `--embed` its missing kernels.

use fatbundle_format::FilePath;
use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::container::sycl_object;
use fatbundle_format::gpu::Arch;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::model::{Inventory, SideFile};
use fatbundle_unbundler::runtime::sycl::KERNEL_LIBRARY_ENDINGS;
use fatbundle_unbundler::wording::count;

use super::job::Job;
use super::workpiece::{apply, object, reread};
use super::{evidence, kernels};
use crate::edit::{Change, Changes};

fn names(image: &Image) -> impl Iterator<Item = &Name> {
    image.record().into_iter().flat_map(|record| record.names())
}

/// The GPUs that it was compiled for ahead of time; for any other image, one empty name.
fn devices(image: &Image) -> Result<BTreeSet<String>> {
    let devices = if image.target.arch == Arch::IntelGpu {
        image.inspect()?.devices
    } else {
        Vec::new()
    };
    Ok(if devices.is_empty() {
        [String::new()].into()
    } else {
        devices.into_iter().collect()
    })
}

/// The donors' images that hold a kernel of this file for a target or GPU for which the file has none.
fn dropped(job: &Job, inventory: &Inventory) -> Result<Vec<(FilePath, Image)>> {
    let mut homes: HashMap<&Name, HashSet<_>> = HashMap::new();
    let places = |image: &Image| {
        devices(image)
            .map(|all| Vec::from_iter(all.into_iter().map(|device| (image.target.slot(), device))))
    };
    for code in inventory
        .with_loaded_side_files()
        .flat_map(Inventory::own_entries)
        .filter(|code| code.image().record().is_some())
    {
        let places = places(code.image())?;
        names(code.image()).for_each(|name| homes.entry(name).or_default().extend(places.clone()));
    }
    let mut chosen = Vec::new();
    for (donor, image) in &job.donors.registered {
        if names(image).any(|name| homes.contains_key(name)) {
            let (places, mut is_new) = (places(image)?, false);
            for name in names(image) {
                let Some(own) = homes.get_mut(name) else {
                    continue;
                };
                places
                    .iter()
                    .for_each(|place| is_new |= own.insert(place.clone()));
            }
            chosen.extend(is_new.then(|| (donor.clone(), image.clone())));
        }
    }
    Ok(chosen)
}

/// The runtime would still choose an image that has lost some of its GPUs, so that one is replaced. Gives the others.
fn replace_partial(job: &Job, piece: &mut Inventory, images: Vec<Image>) -> Result<Vec<Image>> {
    let (mut changes, mut rest, mut partial) = (Changes::default(), Vec::new(), HashMap::new());
    for entry in piece
        .entries()
        .filter(|entry| entry.image().target.arch == Arch::IntelGpu)
    {
        let key = (
            entry.image().target.slot(),
            Vec::from_iter(names(entry.image()).cloned()),
        );
        partial
            .entry(key)
            .or_insert(Vec::new())
            .push((entry.location(), devices(entry.image())?));
    }
    for image in images {
        let (key, all) = (
            (image.target.slot(), Vec::from_iter(names(&image).cloned())),
            devices(&image)?,
        );
        match partial
            .remove(&key)
            .into_iter()
            .flatten()
            .find(|(_, own)| own.is_subset(&all))
        {
            Some((location, _)) => changes.at(&location, Change::Replace(image.data)),
            None => rest.push(image),
        }
    }
    apply(job, piece, changes).map(|()| rest)
}

pub(super) fn add(job: &Job, piece: &mut Inventory) -> Result<()> {
    let lost = if job.donors.registered.is_empty() {
        Vec::new()
    } else {
        dropped(job, piece)?
    };
    let (mut images, mut unneeded) = (Vec::new(), Vec::new());
    if job.options.embed {
        let unit = &piece.root;
        let is_ours = |name: &&Name| {
            KERNEL_LIBRARY_ENDINGS
                .iter()
                .any(|ending| name.ends_with(ending.as_bytes()))
        };
        unneeded.extend(unit.host().libraries.iter().filter(is_ours).cloned());
        images.extend(
            piece
                .with_loaded_side_files()
                .skip(1)
                .flat_map(Inventory::own_entries)
                .map(|code| code.image().clone()),
        );
        unneeded.iter().for_each(|name| {
            job.step(format!(
                "take in the kernels of {name}, and no longer load it"
            ))
        });
        let missing = kernels::missing(piece);
        if !missing.is_empty() {
            images.extend(kernels::gather(job, piece, &missing)?);
            job.step(format!(
                "embed the device code for {} in the output",
                count(missing.len(), "kernel")
            ));
        }
    }
    let side_files = std::mem::take(&mut piece.side_files);
    let side_libraries: Vec<&Inventory> =
        side_files.iter().filter_map(SideFile::inventory).collect();
    if !lost.is_empty() {
        evidence::weigh_images(job, &[&piece.root], &lost)?;
        let targets = Name::list(BTreeSet::from_iter(
            lost.iter().map(|(_, image)| image.target.short()),
        ));
        let donors = Name::list(BTreeSet::from_iter(
            lost.iter().map(|(donor, _)| donor.to_name()),
        ));
        job.step(format!(
            "put {} ({targets}) back from {donors}",
            count(lost.len(), "image")
        ));
        images.extend(replace_partial(
            job,
            piece,
            lost.into_iter().map(|(_, image)| image).collect(),
        )?);
    }
    if !(job.options.dry_run || images.is_empty() && unneeded.is_empty()) {
        *piece = embedded(job, piece, &side_libraries, &images, &unneeded)?;
    }
    if !job.options.embed {
        piece.side_files = side_files;
    }
    Ok(())
}

fn embedded(
    job: &Job,
    piece: &Inventory,
    side_libraries: &[&Inventory],
    images: &[Image],
    unneeded: &[Name],
) -> Result<Inventory> {
    if images.is_empty() {
        return Err(Error::refused(format!(
            "{} is not there to be taken in",
            Name::list(unneeded)
        ))
        .hint("put it beside the file"));
    }
    let host = object(&piece.root)?;
    let runtime = kernels::runtime(job, piece, side_libraries, Platform::of(&host));
    let startup = sycl_object::registration(
        images,
        kernels::record_version(runtime.as_ref(), images),
        false,
    )?;
    reread(
        job,
        piece,
        startup.embedded(&host, runtime.as_ref(), unneeded)?,
    )
}
