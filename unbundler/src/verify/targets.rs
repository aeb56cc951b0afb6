//! `--require-target`: is there code for this target, and for every kernel?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::Name;
use fatbundle_format::container::sycl_names;
use fatbundle_format::gpu::Model;

use crate::finding::codes;
use crate::model::{Entry, Inventory, Module, TargetPatterns, Unit};
use crate::wording::count;
use crate::{Finding, runtime};

/// Returns the images of `module` that can come to run.
fn usable(module: Module<'_>) -> impl Iterator<Item = Entry<'_>> {
    module.entries().filter(move |&entry| {
        let runtime = runtime::of(entry.target().model);
        let runs = !module.unit.is_linked() || runtime.runs_from_linked_file(module, entry);
        runs && !entry.image().data.is_empty()
    })
}

/// A SYCL image that holds no kernel is in no module, and still is code for its target.
fn usable_in(unit: &Unit) -> impl Iterator<Item = Entry<'_>> {
    let registered = unit.entries().filter(|it| it.image().record().is_some());
    let others = unit.modules().flat_map(usable);
    registered.chain(others.filter(|it| it.image().record().is_none()))
}

/// SYCL images also register names that are no kernels, and not the same ones for each target.
fn kernels(entry: Entry<'_>) -> Vec<&Name> {
    let mut names = entry.offered();
    names.retain(|name| entry.image().record().is_none() || sycl_names::is_kernel(name));
    names
}

pub(super) fn check(inventory: &Inventory, pattern: &str) -> Vec<Finding> {
    let mut units = inventory.units();
    for side_file in inventory.side_files.iter().filter_map(|it| it.inventory()) {
        units.extend(side_file.units());
    }

    let patterns = TargetPatterns::new(&[pattern]);
    let all = units.iter().flat_map(|unit| usable_in(unit));
    let matching: Vec<Entry> = all.filter(|entry| patterns.match_entry(*entry)).collect();
    if matching.is_empty() {
        return vec![absent(&units, pattern)];
    }

    let mut required = Required {
        name: pattern.into(),
        patterns,
        models: HashSet::new(),
        kernels: HashSet::new(),
        is_opaque: false,
    };
    for entry in matching {
        required.models.insert(entry.target().model);
        required.kernels.extend(entry.offered());
        required.kernels.extend(entry.kernels());
        required.is_opaque |= entry.is_opaque();
    }
    let gaps = units
        .iter()
        .filter_map(|unit| Some(required.gap_in(unit)?.at(&unit.location)));
    gaps.collect()
}

/// Returns the finding for a target that none of `units` has code for.
pub(super) fn absent(units: &[&Unit], pattern: &str) -> Finding {
    let all = units.iter().flat_map(|unit| usable_in(unit));
    let present: BTreeSet<&Name> = all.map(|entry| &entry.target().id).collect();

    let (cause, fix) = if units.iter().any(|unit| unit.host().has_intermediate_code) {
        (
            "it holds only intermediate code (_ILDATA), from which no device code was made yet"
                .into(),
            "compile without /Qipo, or link with xilink",
        )
    } else if present.is_empty() {
        (
            "it holds no device code at all, so none was compiled or all was dropped".into(),
            "compile for that target, and look for warnings that offload was turned off",
        )
    } else {
        (
            format!("the targets are {}", Name::list(present)),
            "add the target to the compiler's options",
        )
    };
    let message = format!("there is no code for {}: {cause}", Name::from(pattern));
    codes::TARGET_MISSING.says(message).fix(fix)
}

/// A required target, with what all code for it holds.
struct Required<'a> {
    name: Name,
    patterns: TargetPatterns,
    /// A HIP target cannot be expected to cover SYCL's kernels.
    models: HashSet<Model>,
    kernels: HashSet<&'a Name>,
    /// Whether some of that code is not decoded.
    is_opaque: bool,
}

impl Required<'_> {
    fn gap_in(&self, unit: &Unit) -> Option<Finding> {
        let mut uncovered = BTreeSet::new();
        let mut has_target = false;
        let mut has_opaque_code = false;
        for module in unit
            .modules()
            .filter(|it| self.models.contains(&it.model()))
        {
            let mut own = HashSet::new();
            for entry in usable(module).filter(|entry| self.patterns.match_entry(*entry)) {
                own.extend(entry.kernels());
                has_target = true;
            }

            let is_pooled = runtime::of(module.model()).pools_kernels(module);
            let covered = if is_pooled { &self.kernels } else { &own };
            for entry in usable(module) {
                uncovered.extend(
                    kernels(entry)
                        .into_iter()
                        .filter(|it| !covered.contains(it)),
                );
                has_opaque_code |= entry.is_opaque();
            }
        }

        let target = &self.name;
        let message = match uncovered.len() {
            0 if has_target || !has_opaque_code => return None,
            0 => format!("it has device code for other targets, but none for {target}"),
            _ if self.is_opaque && has_target => {
                let message = format!(
                    "the code for {target} is not decoded, so it is not known whether it holds \
                     every kernel"
                );
                return Some(codes::UNDECODED.says(message).symbols(uncovered));
            }
            1 => format!("1 kernel has code for other targets, but not for {target}"),
            number => {
                let kernels = count(number, "kernel");
                format!("{kernels} have code for other targets, but not for {target}")
            }
        };
        let finding = codes::TARGET_INCOMPLETE.says(message).symbols(uncovered);
        Some(finding.fix("compile every source file for that target"))
    }
}
