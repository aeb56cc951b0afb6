//! Takes finished SYCL images from the donors, once those show no other source.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::gpu::Arch;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Entry, Inventory};

use crate::edit::{Change, Changes};
use crate::repair::donors::evidence::{self, CAVEAT, USE_SAME_SOURCE};
use crate::repair::donors::{DonorImage, other_functions};
use crate::repair::job::Job;
use crate::repair::units::registered_names;

/// Refuses the `chosen` images where the files show that they are not those of `hosts`.
///
/// `present` are the registered images that the hosts have already.
pub fn require_same_source(
    job: &Job,
    hosts: &[&Unit],
    present: &[Entry],
    chosen: &[&DonorImage],
) -> Result<()> {
    let images: Vec<&Image> = chosen.iter().map(|it| &it.image).collect();
    if evidence::is_of_same_compile(hosts, &images)? {
        job.warn(format!(
            "{CAVEAT}, but the ids of its constants or globals show that the donor comes from the \
             same compile"
        ));
        return Ok(());
    }

    let mut donors: Vec<&Inventory> = job.means.donors.files.iter().collect();
    donors.retain(|file| chosen.iter().any(|it| it.donor == *file.path()));
    let mut difference = other_host_functions(hosts, &donors)?;
    if difference.is_none() {
        difference = other_device_code(present, &job.means.donors.images, &donors)?;
    }
    match difference {
        Some(difference) => {
            let loss = format!("the donor was built from other source: {difference}");
            job.allow(loss, USE_SAME_SOURCE)
        }
        None => {
            job.warn(format!("{CAVEAT}, and the files show no more than those"));
            Ok(())
        }
    }
}

fn other_host_functions(hosts: &[&Unit], donors: &[&Inventory]) -> Result<Option<String>> {
    let mut functions = BTreeSet::new();
    for donor in donors.iter().flat_map(|donor| donor.units()) {
        for host in hosts {
            if donor.is_linked() || host.is_linked() || donor.name() == host.name() {
                functions.extend(other_functions(host, donor)?);
            }
        }
    }
    if functions.is_empty() {
        return Ok(None);
    }
    let names = Name::list(functions.iter().map(demangle));
    Ok(Some(format!("these host functions differ: {names}")))
}

/// Compares each of the `present` images with one that a used donor has for its target and kernels.
fn other_device_code(
    present: &[Entry],
    images: &[DonorImage],
    used: &[&Inventory],
) -> Result<Option<String>> {
    let mut by_kernel = HashMap::new();
    for DonorImage { donor, image } in images {
        if used.is_empty() || used.iter().any(|file| file.path() == donor) {
            for name in registered_names(image) {
                by_kernel
                    .entry((image.target.slot(), name))
                    .or_insert(image);
            }
        }
    }

    for own in present.iter().map(|entry| entry.image()) {
        let names = registered_names(own).into_iter();
        let mut counterparts = names.filter_map(|name| by_kernel.get(&(own.target.slot(), name)));
        // An archive for several GPUs differs from the donor's once it is thinned.
        if let Some(counterpart) = counterparts.next()
            && devices(own)? == devices(counterpart)?
            && !evidence::are_equal(own, counterpart)?
            && let Some(difference) = evidence::difference(own, counterpart)?
        {
            return Ok(Some(difference));
        }
    }
    Ok(None)
}

/// Returns the GPUs that `image` was compiled for ahead of time. Any other has one empty name.
fn devices(image: &Image) -> Result<BTreeSet<String>> {
    let mut devices = BTreeSet::new();
    if image.target.arch == Arch::IntelGpu {
        devices.extend(image.inspect()?.devices);
    }
    if devices.is_empty() {
        devices.insert(String::new());
    }
    Ok(devices)
}

/// Returns the donors' images that have a `present` kernel for a target or GPU which lacks it.
fn lost_images<'a>(job: &'a Job, present: &[Entry]) -> Result<Vec<&'a DonorImage>> {
    let mut kernels = HashSet::new();
    let mut served = HashSet::new();
    for image in present.iter().map(|entry| entry.image()) {
        kernels.extend(registered_names(image));
        for device in devices(image)? {
            for name in registered_names(image) {
                served.insert((name, image.target.slot(), device.clone()));
            }
        }
    }

    let mut lost = Vec::new();
    for donor_image in &job.means.donors.images {
        let image = &donor_image.image;
        let mut names = registered_names(image);
        names.retain(|name| kernels.contains(name));
        if names.is_empty() {
            continue;
        }
        let before = served.len();
        for device in devices(image)? {
            for &name in &names {
                served.insert((name, image.target.slot(), device.clone()));
            }
        }
        if served.len() > before {
            lost.push(donor_image);
        }
    }
    Ok(lost)
}

/// Finds the images that `unit` has lost. `present` are those that it, or a side file, registers.
///
/// One that only completes an image goes into `changes`. The others are returned, to be registered.
pub fn take_lost(
    job: &Job,
    unit: &Unit,
    present: &[Entry],
    changes: &mut Changes,
) -> Result<Vec<Image>> {
    if job.means.donors.images.is_empty() {
        return Ok(Vec::new());
    }
    let lost = lost_images(job, present)?;
    if lost.is_empty() {
        return Ok(Vec::new());
    }
    require_same_source(job, &[unit], present, &lost)?;

    let targets: BTreeSet<String> = lost.iter().map(|it| it.image.target.short()).collect();
    let donors: BTreeSet<Name> = lost.iter().map(|it| it.donor.to_name()).collect();
    job.step(format!(
        "put {} ({}) back into {} from {}",
        count(lost.len(), "image"),
        Name::list(targets),
        unit.location,
        Name::list(donors)
    ));

    let mut new_images = Vec::new();
    for DonorImage { image, .. } in lost {
        // The runtime would still choose an image that has lost some of its GPUs.
        match partial_copy(present, image)? {
            Some(partial) if partial.unit.location.file != unit.location.file => {
                let cause = "the library of kernels beside it has lost the code for some GPUs";
                let hint = "delete that library, and repair the file again";
                return Err(Error::refused(cause).hint(hint));
            }
            Some(partial) => changes.at(&partial.location(), Change::Replace(image.data.clone())),
            None => new_images.push(image.clone()),
        }
    }
    Ok(new_images)
}

/// Returns the present image that has the kernels of `whole`, for only some of its GPUs.
fn partial_copy<'a>(present: &[Entry<'a>], whole: &Image) -> Result<Option<Entry<'a>>> {
    if whole.target.arch != Arch::IntelGpu {
        return Ok(None);
    }
    for &entry in present {
        let image = entry.image();
        if image.target.slot() == whole.target.slot()
            && registered_names(image) == registered_names(whole)
            && devices(image)?.is_subset(&devices(whole)?)
        {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

/// Returns those of `entries` that a SYCL record describes.
pub fn with_records<'a>(entries: impl IntoIterator<Item = Entry<'a>>) -> Vec<Entry<'a>> {
    let entries = entries.into_iter();
    entries.filter(|it| it.image().record().is_some()).collect()
}
