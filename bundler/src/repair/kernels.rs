//! The SYCL kernels that a linked file lacks, the images that have them, and the runtime that is to take those.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::gpu::Model;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{FilePath, Image, Name, Result};
use fatbundle_unbundler::io::paths::folder_of;
use fatbundle_unbundler::model::{Entry, Inventory, Unit};
use fatbundle_unbundler::runtime::sycl::runtime_version;
use fatbundle_unbundler::wording::{count, demangle};

use super::job::Job;
use super::{device_link, evidence};
use crate::wrap;

/// The first runtime whose records have no manifest.
const RUNTIME_WITH_VERSION_3: u32 = 9;
const USUAL_DLL: &str = "sycl8.dll";

fn registered(inventory: &Inventory) -> HashSet<&Name> {
    inventory
        .with_loaded_side_files()
        .flat_map(Inventory::registered)
        .collect()
}

pub(super) fn missing(inventory: &Inventory) -> BTreeSet<&Name> {
    let registered = registered(inventory);
    inventory
        .root
        .launched(Model::Sycl)
        .filter(|name| !registered.contains(name))
        .collect()
}

pub(super) fn record_version(runtime: Option<&Name>, images: &[Image]) -> u16 {
    match runtime.and_then(runtime_version) {
        Some(RUNTIME_WITH_VERSION_3..) => 3,
        Some(1..) => wrap::record_version(images).min(2),
        _ => wrap::record_version(images),
    }
}

/// The SYCL runtime that the file uses. A DLL must name the one that it imports from.
pub(super) fn runtime(
    job: &Job,
    inventory: &Inventory,
    side_libraries: &[&Inventory],
    platform: Platform,
) -> Option<Name> {
    let (unit, folder) = (&inventory.root, folder_of(inventory.path().name()));
    let of = |unit: &Unit| {
        unit.host()
            .libraries
            .iter()
            .find(|library| runtime_version(library).is_some())
            .cloned()
    };
    let donors = job
        .donors
        .files
        .iter()
        .filter_map(Inventory::linked)
        .find_map(of);
    if let (Some(own), Some(theirs)) = (of(unit), &donors)
        && runtime_version(&own) != runtime_version(theirs)
    {
        job.warn(format!(
            "the file uses {own}, but the donor was built for {theirs}, whose images that runtime may not accept"
        ));
    }
    if platform != Platform::Windows {
        return of(unit);
    }
    let in_folder = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| Name::of_path(entry.file_name()));
    let is_dll = |name: &Name| {
        name.text().to_lowercase().ends_with(".dll") && runtime_version(name).is_some()
    };
    let earlier = side_libraries
        .iter()
        .copied()
        .filter_map(Inventory::linked)
        .find_map(of);
    // The others, such as `sycl8d.dll` and `sycl8-preview.dll`, are separate runtimes.
    let plainest = || {
        in_folder
            .filter(is_dll)
            .min_by_key(|name| (name.len(), name.clone()))
    };
    of(unit)
        .or(earlier)
        .or(donors.filter(is_dll))
        .or_else(plainest)
        .or_else(|| {
            job.warn(format!(
                "nothing shows which SYCL runtime the file uses, so {USUAL_DLL} is assumed"
            ));
            Some(USUAL_DLL.into())
        })
}

/// Finished images from the donors, and for the rest a device link of their fat objects.
pub(super) fn gather(
    job: &Job,
    inventory: &Inventory,
    missing: &BTreeSet<&Name>,
) -> Result<Vec<Image>> {
    let mut chosen: Vec<_> = job
        .donors
        .images_for(missing)
        .iter()
        .map(|&at| job.donors.registered[at].clone())
        .collect();
    let supplied: HashSet<&Name> = chosen
        .iter()
        .filter_map(|(_, image)| image.record())
        .flat_map(|record| record.names())
        .collect();
    let mut unclaimed: BTreeSet<&Name> = missing
        .iter()
        .copied()
        .filter(|name| !supplied.contains(*name))
        .collect();
    let mut groups = device_link::groups(job, job.donors.objects(), Model::Sycl);
    groups.retain(|group| {
        let kernels = group
            .members
            .iter()
            .flat_map(|unit| unit.unlinked(Model::Sycl))
            .flat_map(Entry::kernels);
        kernels.filter(|name| unclaimed.remove(name)).count() > 0
    });
    if !unclaimed.is_empty() {
        return Err(job.donors.lacks(&unclaimed));
    }
    let linked = device_link::link(job, &groups, device_link::SYCL)?;
    let sources: BTreeSet<Name> = chosen.iter().map(|(donor, _)| donor.to_name()).collect();
    if !chosen.is_empty() {
        job.step(format!(
            "take {} from {}",
            count(chosen.len(), "image"),
            Name::list(sources)
        ));
    }
    chosen.extend(
        linked
            .into_iter()
            .flatten()
            .map(|image| (FilePath::from(&job.options.from[0]), image)),
    );
    evidence::weigh_images(job, &[&inventory.root], &chosen)?;
    let registered = registered(inventory);
    let records = chosen.iter().filter_map(|(_, image)| image.record());
    let twice = BTreeSet::from_iter(
        records
            .flat_map(|record| record.names())
            .filter(|name| registered.contains(name)),
    );
    if !twice.is_empty() {
        let names = Name::list(twice.into_iter().map(demangle));
        job.warn(format!(
            "the donor's images also hold kernels that the file has, and the runtime may use either copy: {names}"
        ));
    }
    Ok(chosen.into_iter().map(|(_, image)| image).collect())
}
