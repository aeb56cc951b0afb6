//! Checks a host against the kpack archives that hold its code.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::{Name, Result};

use crate::Finding;
use crate::finding::codes;
use crate::model::{Entry, Inventory, Leaf, SideRole};
use crate::runtime::registrations::Registered;
use crate::runtime::{GpuRules, Role, Scope};
use crate::stores::kpack;
use crate::wording::count;

/// Returns the finding for a host whose code is external, unless its archives are there.
///
/// AMD publishes a host and each GPU's archive in packages of their own, so nothing need be lost.
pub(super) fn absent(host: &Inventory) -> Option<Finding> {
    let message = match host.side_file(SideRole::Kpack) {
        Some(archives) if archives.contents.is_some() => return None,
        Some(archives) => format!(
            "its HIP device code was moved to {}, which is not there",
            archives.file.path
        ),
        None => "its HIP device code is external: it was moved to side files that it does not name"
            .into(),
    };
    let fix = "install the archives for your GPUs, and check the folder that holds both";
    Some(codes::DEVICE_CODE_EXTERNAL.says(message).fix(fix))
}

/// Checks that the archives hold each module that the host registers, with each of its kernels.
pub(super) fn check(scope: &Scope) -> Result<Vec<Finding>> {
    let host = &scope.inventory.root;
    let side_file = scope.inventory.side_file(SideRole::Kpack);
    let Some(archives) = side_file.and_then(|side_file| side_file.inventory()) else {
        return Ok(Vec::new());
    };
    let mut images: HashMap<Option<&Name>, Vec<Entry>> = HashMap::new();
    for entry in archives.own_entries() {
        images
            .entry(entry.image().kpack_module())
            .or_default()
            .push(entry);
    }

    let registered = Registered::read(host)?;
    let mut lost_modules = 0;
    let mut lost_kernels = BTreeSet::new();
    for module in kpack::modules(host)? {
        let Some(own) = images.get(&Some(&module.name)) else {
            lost_modules += 1;
            continue;
        };
        let kernels = registered
            .iter()
            .flat_map(|all| all.of_wrapper(module.wrapper));
        lost_kernels.extend(lacking(kernels.collect(), own, scope.gpus));
    }

    let path = archives.path();
    let mut findings = Vec::new();
    if lost_modules > 0 {
        let modules = count(lost_modules, "module");
        let message = format!("the host code registers {modules} that {path} does not hold");
        findings.push(codes::STORE_INCOMPLETE.says(message));
    }
    if !lost_kernels.is_empty() {
        let kernels = count(lost_kernels.len(), "kernel");
        let message =
            format!("the host code registers {kernels} that its images in {path} do not hold");
        findings.push(
            codes::KERNEL_NOT_IN_IMAGE
                .says(message)
                .symbols(lost_kernels),
        );
    }
    let fix = "install the host and its archives from the same build";
    Ok(findings
        .into_iter()
        .map(|finding| finding.fix(fix))
        .collect())
}

/// Returns the `kernels` that none of a module's `images` holds, or not the one that a named GPU gets.
fn lacking<'a>(
    mut kernels: Vec<&'a Name>,
    images: &[Entry],
    gpus: &[Box<dyn GpuRules>],
) -> Vec<&'a Name> {
    // An image that cannot be read has a finding of its own.
    if images.iter().any(|image| image.is_opaque()) {
        return Vec::new();
    }
    let leaves: Vec<&Leaf> = images
        .iter()
        .flat_map(|it| it.leaves().unwrap_or_default())
        .collect();
    let chosen = gpus
        .iter()
        .filter_map(|rules| rules.choose(&leaves, Role::Registered).leaf());
    let chosen: Vec<_> = chosen.map(|leaf| &leaf.location).collect();

    let mut in_any = BTreeSet::new();
    let mut in_chosen: Vec<BTreeSet<&Name>> = Vec::new();
    for image in images {
        in_any.extend(image.kernels());
        if chosen.contains(&&image.location()) {
            in_chosen.push(image.kernels().collect());
        }
    }
    kernels
        .retain(|name| !in_any.contains(name) || in_chosen.iter().any(|held| !held.contains(name)));
    kernels
}
