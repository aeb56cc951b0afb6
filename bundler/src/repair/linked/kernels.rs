//! The SYCL kernels that a linked file lacks, and the images that have them.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Entry, Inventory};

use crate::repair::donors::{DonorImage, evidence, image_scope_variables};
use crate::repair::images::registered;
use crate::repair::job::Job;
use crate::repair::link;
use crate::repair::units::registered_names;

/// Returns the SYCL images that `file` and its side libraries register.
pub(super) fn present(file: &Inventory) -> Vec<Entry<'_>> {
    let files = file.with_loaded_side_files();
    registered::with_records(files.flat_map(Inventory::own_entries))
}

/// Returns the images that the side libraries of `file` register.
pub(super) fn in_side_libraries(file: &Inventory) -> Vec<Image> {
    let libraries = file.with_loaded_side_files().skip(1);
    let entries = libraries.flat_map(Inventory::own_entries);
    entries.map(|entry| entry.image().clone()).collect()
}

/// Returns the kernels that the host code of `file` launches, and that nothing registers.
pub(super) fn missing(file: &Inventory) -> BTreeSet<&Name> {
    let files = file.with_loaded_side_files();
    let registered: HashSet<&Name> = files.flat_map(Inventory::registered).collect();
    let launched = file.root.launched(Model::Sycl);
    launched.filter(|name| !registered.contains(name)).collect()
}

/// Returns images with the `missing` kernels: finished ones of the donors, and for the rest a device
/// link of their objects.
pub(super) fn gather(job: &Job, file: &Inventory, missing: &BTreeSet<&Name>) -> Result<Vec<Image>> {
    let finished = job.means.donors.images_for(missing);
    let mut unlinked = missing.clone();
    for name in finished.iter().flat_map(|it| registered_names(&it.image)) {
        unlinked.remove(name);
    }
    let linked = link::donors_kernels(job, &unlinked)?;

    if !finished.is_empty() {
        let donors: BTreeSet<Name> = finished.iter().map(|it| it.donor.to_name()).collect();
        let images = count(finished.len(), "image");
        job.step(format!("take {images} from {}", Name::list(donors)));
    }
    let chosen: Vec<&DonorImage> = finished.into_iter().chain(&linked).collect();
    let present = present(file);
    registered::require_same_source(job, &[&file.root], &present, &chosen)?;
    require_no_second_variable(&present, &chosen)?;
    Ok(chosen.into_iter().map(|it| it.image.clone()).collect())
}

/// The runtime takes a kernel from either image that has it, but a variable must exist only once.
fn require_no_second_variable(present: &[Entry], chosen: &[&DonorImage]) -> Result<()> {
    let own = present.iter().map(|entry| entry.image());
    let own: BTreeSet<&Name> = own.flat_map(image_scope_variables).collect();
    let new = chosen.iter().map(|it| &it.image);
    let new: BTreeSet<&Name> = new.flat_map(image_scope_variables).collect();

    let shared = &own & &new;
    if shared.is_empty() {
        return Ok(());
    }
    let names = shared.into_iter().map(evidence::symbol_of);
    let cause = format!(
        "the file has an image with these device variables, and the new images have them too, so \
         they would exist twice: {}",
        Name::list(names.map(|name| demangle(&name)))
    );
    Err(Error::refused(cause).hint("link it again, with all of its device code in one link"))
}
