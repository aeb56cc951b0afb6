//! Is every kernel in a linked file's table of offload entries there?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::Name;
use fatbundle_format::gpu::Model;

use crate::Finding;
use crate::finding::codes;
use crate::model::Unit;
use crate::runtime::Scope;
use crate::wording::count;

pub(super) fn check(scope: &Scope, linked: &Unit) -> Option<Finding> {
    let wanted = &linked.host().offload_entries;
    wanted.first()?;

    let mut images = scope.finished_entries();
    images.retain(|image| !image.format().is_embedded_image());
    let mut accounted: HashSet<&Name> = scope.explained_kernels().collect();
    for image in &images {
        accounted.extend(image.offered());
        accounted.extend(image.exports());
    }
    let missing: BTreeSet<&Name> = wanted.iter().filter(|it| !accounted.contains(it)).collect();
    missing.first()?;

    // SYCL has tables of its own.
    images.retain(|image| !image.is(Model::Sycl));
    let may_be_elsewhere = images.iter().any(|image| image.is_opaque())
        || (images.is_empty() && registers_device_code(linked))
        || linked.has_faults();
    if may_be_elsewhere {
        let message = "no device code was found for these kernels, but the file registers device \
                       code in a form that is not decoded";
        return Some(codes::KERNEL_UNDECIDED.says(message).symbols(missing));
    }

    let message = format!(
        "no device image holds {} of its {}: a plain linker, or a driver that did not look into an \
         archive, dropped the code",
        missing.len(),
        count(wanted.len(), "offload entry point"),
    );
    let finding = codes::ENTRY_MISSING.says(message).symbols(missing);
    Some(finding.fix("fatbundle repair LIBRARY.a -o LIBRARY.a, and link again"))
}

fn registers_device_code(linked: &Unit) -> bool {
    let mut imports = linked.host().imports.iter();
    imports.any(|name| *name == "__tgt_register_lib" || name.ends_with(b"RegisterFatBinary"))
}
