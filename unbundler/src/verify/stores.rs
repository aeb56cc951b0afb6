//! The checks of device code outside containers: a store, the library that needs it, and the images
//! among a library's data.

use std::collections::BTreeSet;

use fatbundle_format::gpu::{Gpu, amd};
use fatbundle_format::{Location, Name, Result};

use crate::finding::codes;
use crate::model::{Inventory, Leaf, TargetPatterns};
use crate::runtime::GpuRules;
use crate::stores::{self, OwnStore, Store};
use crate::wording::count;
use crate::{Finding, gpus, runtime};

/// Adds to the `findings` of a file for the named `gpus`, and puts its store in its place where
/// that is at fault as a whole.
pub(super) fn check(
    inventory: &Inventory,
    gpus: &[Box<dyn GpuRules>],
    findings: &mut Vec<Finding>,
) -> Result<()> {
    if let Some(membership) = inventory.in_store() {
        for finding in findings.iter_mut() {
            if finding.is(codes::GPU_UNSUPPORTED)
                && let [gpu] = &finding.gpus[..]
            {
                *finding = nothing_in_store(&membership.store, gpu);
            }
        }
    }

    if let Some(own) = OwnStore::of(inventory)? {
        if !inventory.has_device_code() {
            // It has no code that could be at fault, and the finding below says what its store lacks.
            findings.retain(|finding| !finding.is(codes::GPU_UNSUPPORTED));
        }
        findings.extend(check_own_store(inventory, &own, gpus));
    }
    findings.extend(images_among_data(inventory, gpus));
    Ok(())
}

/// Returns whether the file is a store's, and another file of that store has the target `pattern`.
pub(super) fn leaves_target_to_others(inventory: &Inventory, pattern: &str) -> bool {
    let Some(membership) = inventory.in_store() else {
        return false;
    };
    let patterns = TargetPatterns::new(&[pattern]);
    let question = format!("target {pattern}");
    !has_target(inventory, &patterns)
        && stores::has_file(&inventory.context, &membership.store, question, |other| {
            has_target(other, &patterns)
        })
}

fn has_target(file: &Inventory, patterns: &TargetPatterns) -> bool {
    file.entries().any(|entry| patterns.match_entry(entry))
}

fn nothing_in_store(store: &Store, gpu: &Gpu) -> Finding {
    let message = format!(
        "this store of {} has nothing for {}; it has code for {}",
        count(store.files.len(), "file"),
        gpus::with_products(gpu),
        Name::list(store.labels_of_code())
    );
    let finding = codes::GPU_UNSUPPORTED
        .says(message)
        .at(&Location::of(&store.path));
    finding.on([gpu]).fix(format!(
        "build its kernels for {gpu} too, or install the files for it"
    ))
}

fn check_own_store(
    library: &Inventory,
    own: &OwnStore,
    named: &[Box<dyn GpuRules>],
) -> Vec<Finding> {
    let project = own.project;
    let path = &own.path;
    if own.store.is_none() {
        let message = format!("{project} loads its kernels from {path}, which holds none");
        let finding = codes::STORE_MISSING.says(message);
        return vec![finding.fix("copy that folder along with the library")];
    }

    let mut gpus = processors_of(library);
    gpus.extend(
        named
            .iter()
            .map(|rules| rules.gpu())
            .filter(|gpu| own.concerns(gpu)),
    );
    let mut findings = Vec::new();
    for gpu in gpus {
        if !is_served_in_any_state(library, own, &gpu, named) {
            let message = format!(
                "{project} loads its kernels from {path}, which has none for {}",
                gpus::with_products(&gpu)
            );
            let finding = codes::STORE_INCOMPLETE.says(message).on([&gpu]);
            findings.push(finding.fix(format!("install the files for {gpu}, or build them")));
        }
    }
    findings
}

/// A GPU that the user has named is in one state. One that only the library names may be in any.
fn is_served_in_any_state(
    library: &Inventory,
    own: &OwnStore,
    gpu: &Gpu,
    named: &[Box<dyn GpuRules>],
) -> bool {
    if named.iter().any(|rules| rules.gpu() == *gpu) {
        return own.serves(&library.context, gpu);
    }
    let variants = runtime::rules_for(gpu).variants();
    variants
        .iter()
        .any(|variant| own.serves(&library.context, variant))
}

/// Returns the processors of AMD that `library` has code for. A generic target is none.
fn processors_of(library: &Inventory) -> BTreeSet<Gpu> {
    let mut processors = BTreeSet::new();
    for entry in library.entries() {
        if let Some(Gpu::Amd(code)) = &entry.target().gpu
            && !amd::is_generic(&code.processor)
        {
            processors.extend(Gpu::of_id(&code.processor, &[]));
        }
    }
    processors
}

/// Says on what the answer rests where a library picks among images that no container groups.
fn images_among_data(inventory: &Inventory, gpus: &[Box<dyn GpuRules>]) -> Vec<Finding> {
    let entries = inventory
        .entries()
        .filter(|entry| entry.format().is_embedded_machine_code());
    let images: Vec<&Leaf> = entries
        .flat_map(|entry| entry.leaves().unwrap_or_default())
        .collect();

    let mut findings = Vec::new();
    for rules in gpus {
        let of_maker = images
            .iter()
            .filter(|leaf| rules.is_for_maker(leaf))
            .count();
        let usable = images
            .iter()
            .filter(|leaf| rules.runs_natively(leaf))
            .count();
        if usable == of_maker {
            continue;
        }
        let gpu = rules.gpu();
        let message = format!(
            "it keeps {} among its data, {usable} of them for {gpu}; its files do not show which \
             of them it loads there",
            count(of_maker, "image")
        );
        findings.push(codes::CHOSEN_BY_LIBRARY.says(message).on([&gpu]));
    }
    findings
}
