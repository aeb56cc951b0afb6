//! Puts SYCL images into a linked file itself.

use fatbundle_format::container::sycl_object;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::runtime::sycl::KERNEL_LIBRARY_ENDINGS;
use fatbundle_unbundler::wording::count;

use super::{kernels, sycl_runtime};
use crate::edit::Changes;
use crate::repair::images::registered;
use crate::repair::job::Job;
use crate::repair::units::object;

/// Embeds the targets that `file` has lost, and with `--embed` the kernels of its side libraries.
///
/// With `takes_missing_kernels`, it also gets those that nothing registers.
pub(super) fn add(job: &Job, file: &mut Inventory, takes_missing_kernels: bool) -> Result<()> {
    let mut images = Vec::new();
    let mut unneeded_libraries = Vec::new();
    if job.options.embed {
        images = kernels::in_side_libraries(file);
        unneeded_libraries = side_library_names(file);
        for name in &unneeded_libraries {
            job.step(format!(
                "take in the kernels of {name}, and no longer load it"
            ));
        }
    }

    let missing = kernels::missing(file);
    if takes_missing_kernels && !missing.is_empty() {
        images.extend(kernels::gather(job, file, &missing)?);
        let kernels = count(missing.len(), "kernel");
        job.step(format!("embed the device code for {kernels} in the output"));
    }

    let mut changes = Changes::default();
    let present = kernels::present(file);
    images.extend(registered::take_lost(
        job,
        &file.root,
        &present,
        &mut changes,
    )?);
    job.apply(file, changes)?;

    if !job.options.dry_run && (!images.is_empty() || !unneeded_libraries.is_empty()) {
        embed(job, file, &images, &unneeded_libraries)?;
    }
    if job.options.embed {
        file.side_files.clear();
    }
    Ok(())
}

/// Returns the names by which `file` loads libraries that `repair` wrote.
fn side_library_names(file: &Inventory) -> Vec<Name> {
    let mut names = file.root.host().libraries.clone();
    names.retain(|name| {
        let mut endings = KERNEL_LIBRARY_ENDINGS.iter();
        endings.any(|ending| name.ends_with(ending.as_bytes()))
    });
    names
}

fn embed(job: &Job, file: &mut Inventory, images: &[Image], unneeded: &[Name]) -> Result<()> {
    if images.is_empty() {
        let cause = format!("{} is not there to be taken in", Name::list(unneeded));
        return Err(Error::refused(cause).hint("put it beside the file"));
    }
    let host = object(&file.root)?;
    let runtime = sycl_runtime::find(job, file, Platform::of(&host))?;
    let version = sycl_runtime::record_version(runtime.as_ref(), images);
    let startup = sycl_object::registration(images, version, false)?;
    job.replace(file, startup.embedded(&host, runtime.as_ref(), unneeded)?)
}
