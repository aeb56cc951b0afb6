//! The SYCL runtime with which a linked file registers its new images.

use std::path::Path;

use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Image, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::io::paths::folder_of;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::sycl::runtime_version;

use crate::repair::job::Job;
use crate::wrap;

/// The first runtime whose records have no manifest, and the version of those records.
const RUNTIME_WITHOUT_MANIFEST: u32 = 9;
const VERSION_WITHOUT_MANIFEST: u16 = 3;
const USUAL_DLL: &str = "sycl8.dll";

/// Returns the version in which `runtime` is to be given the records of `images`.
pub(super) fn record_version(runtime: Option<&Name>, images: &[Image]) -> u16 {
    let own = wrap::record_version(images);
    match runtime.and_then(runtime_version) {
        Some(RUNTIME_WITHOUT_MANIFEST..) => VERSION_WITHOUT_MANIFEST,
        Some(1..) => own.min(VERSION_WITHOUT_MANIFEST - 1),
        _ => own,
    }
}

/// Returns the library of the runtime that `file` uses. On Windows there must be one to name.
pub(super) fn find(job: &Job, file: &Inventory, platform: Platform) -> Result<Option<Name>> {
    let own = needed_by(&file.root);
    let donors = job.means.donors.files.iter();
    let of_donor = donors.filter_map(Inventory::linked).find_map(needed_by);
    if let (Some(own), Some(of_donor)) = (&own, &of_donor)
        && runtime_version(own) != runtime_version(of_donor)
    {
        let loss = format!(
            "the file uses {own}, but the donor was built for {of_donor}, whose images that \
             runtime may not accept"
        );
        job.allow(loss, "use a donor of the same compiler")?;
    }
    if platform != Platform::Windows || own.is_some() {
        return Ok(own);
    }

    let mut side_libraries = file.with_loaded_side_files().skip(1);
    let found = side_libraries
        .find_map(|library| needed_by(&library.root))
        .or(of_donor.filter(is_dll))
        .or_else(|| plainest_dll_in(folder_of(file.path().on_disk()?)));
    if found.is_some() {
        return Ok(found);
    }
    let loss = format!("nothing shows which SYCL runtime the file uses, so {USUAL_DLL} is a guess");
    job.allow(loss, "put the runtime's DLL beside it")?;
    Ok(Some(USUAL_DLL.into()))
}

fn needed_by(unit: &Unit) -> Option<Name> {
    let mut libraries = unit.host().libraries.iter();
    libraries.find(|it| runtime_version(it).is_some()).cloned()
}

fn is_dll(name: &Name) -> bool {
    name.text().to_lowercase().ends_with(".dll") && runtime_version(name).is_some()
}

/// The others, such as `sycl8d.dll` and `sycl8-preview.dll`, are separate runtimes.
fn plainest_dll_in(folder: &Path) -> Option<Name> {
    let entries = folder.read_dir().ok()?.filter_map(Result::ok);
    let names = entries.map(|entry| Name::of_path(entry.file_name()));
    let dlls = names.filter(is_dll);
    dlls.min_by_key(|name| (name.len(), name.clone()))
}
