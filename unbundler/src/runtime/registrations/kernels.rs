//! Compares the kernels that host code registers for each module with those in its images.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::{Kind, Name, Result};
use foldhash::HashSet;

use super::Registered;
use crate::finding::codes;
use crate::model::{Entry, Leaf, Module, Unit};
use crate::runtime::{GpuRules, Role, ThinMark};
use crate::wording::count;
use crate::{Context, Finding, Severity};

/// What the images of one registered module hold, as far as their kernels can be read.
struct Held<'a> {
    module: Module<'a>,
    kernels_by_target: BTreeMap<&'a Name, HashSet<&'a Name>>,
    /// The named GPUs, each with the target whose image it gets.
    choices: Vec<(Gpu, &'a Name)>,
}

/// A way in which registered kernels are missing. Kernels with the same gap share a finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Gap<'a> {
    /// The targets whose images lack the kernels.
    targets: Vec<&'a Name>,
    /// The named GPUs that get one of those images.
    gpus: Vec<Gpu>,
    /// Whether the image for another target holds them, or did before the file was thinned.
    is_built_for_others: bool,
}

/// Returns a finding for each set of registered kernels that some images do not hold.
pub(super) fn check(
    context: &Context,
    unit: &Unit,
    model: Model,
    gpus: &[Box<dyn GpuRules>],
) -> Result<Vec<Finding>> {
    let wrapped: Vec<Module> = unit.modules().filter(|it| it.has_wrapper()).collect();
    let mut comparable = wrapped.clone();
    comparable.retain(|module| module.entries().any(|entry| is_comparable(entry, model)));
    if comparable.is_empty() {
        return Ok(Vec::new());
    }
    let (registered, modules) = context.join(
        || Registered::read(unit),
        || context.map(&comparable, |&module| Held::by(module, model, gpus)),
    );
    let Some(registered) = registered? else {
        let message =
            "which kernels the host code registers is read only for x86-64 and for AArch64 in ELF";
        let finding = codes::KERNEL_UNDECIDED.says(message).at(&unit.location);
        return Ok(vec![finding]);
    };

    let is_thinned = unit.containers.iter().any(|it| ThinMark::of(it).is_some())
        || (unit.index().is_some() && !unit.has_all_companions);
    let mut gaps: BTreeMap<Gap, BTreeSet<&Name>> = BTreeMap::new();
    for held in &modules {
        let mut kernels = registered.of(held.module);
        if wrapped.len() == 1 {
            kernels.extend(held.listed_kernels());
        }
        for kernel in kernels {
            if let Some(mut gap) = held.gap_of(kernel) {
                gap.is_built_for_others |= is_thinned;
                gaps.entry(gap).or_default().insert(kernel);
            }
        }
    }

    let mut findings = Vec::new();
    for (gap, kernels) in gaps {
        findings.push(finding(unit, gap, kernels).at(&unit.location));
    }
    Ok(findings)
}

/// Returns whether `entry` is finished code of this `model`, whose kernels can be read.
fn is_comparable(entry: Entry, model: Model) -> bool {
    let is_readable = !entry.is_opaque() && entry.kind() != Some(Kind::CudaLto);
    entry.is(model) && entry.is_finished() && is_readable
}

impl<'a> Held<'a> {
    fn by(module: Module<'a>, model: Model, gpus: &[Box<dyn GpuRules>]) -> Self {
        let mut kernels_by_target: BTreeMap<&Name, HashSet<&Name>> = BTreeMap::new();
        let mut leaves: Vec<&Leaf> = Vec::new();
        for entry in module.entries() {
            leaves.extend(entry.leaves().unwrap_or_default());
            if is_comparable(entry, model) {
                let kernels = kernels_by_target.entry(&entry.target().id).or_default();
                kernels.extend(entry.kernels());
            }
        }

        let mut choices = Vec::new();
        for rules in gpus {
            if let Some(leaf) = rules.choose(&leaves, Role::Registered).leaf() {
                choices.push((rules.gpu(), &leaf.image.target.id));
            }
        }
        Self {
            module,
            kernels_by_target,
            choices,
        }
    }

    /// Clang's new driver registers from a table, for its one module. The table also has variables
    /// and OpenMP's entries, so only what is a kernel in some image counts.
    fn listed_kernels(&self) -> Vec<&'a Name> {
        let mut kernels = Vec::new();
        for name in &self.module.unit.host().offload_entries {
            let mut held = self.kernels_by_target.values();
            if !name.starts_with(b"__omp_") && held.any(|own| own.contains(name)) {
                kernels.push(name);
            }
        }
        kernels
    }

    /// Returns `None` where the images for every target hold `kernel`.
    fn gap_of(&self, kernel: &Name) -> Option<Gap<'a>> {
        let mut targets = Vec::new();
        for (&target, kernels) in &self.kernels_by_target {
            if !kernels.contains(kernel) {
                targets.push(target);
            }
        }
        if targets.is_empty() {
            return None;
        }
        let affected = self.choices.iter().filter(|(_, own)| targets.contains(own));
        Some(Gap {
            gpus: affected.map(|(gpu, _)| gpu.clone()).collect(),
            is_built_for_others: targets.len() < self.kernels_by_target.len(),
            targets,
        })
    }
}

/// PyTorch, cuDNN and rocBLAS build some kernels only for some GPUs, and ask for the GPU's
/// generation before they launch one. So that is an error only on a GPU that the user names.
fn finding(unit: &Unit, gap: Gap, kernels: BTreeSet<&Name>) -> Finding {
    let message = format!(
        "the host code registers {} that the images for {} do not hold; a launch gives \"invalid \
         device function\" or \"named symbol not found\"",
        count(kernels.len(), "kernel"),
        Name::list(gap.targets.iter().map(|id| label_of(unit, id)))
    );
    let finding = codes::KERNEL_NOT_IN_IMAGE.says(message).symbols(kernels);
    if !gap.is_built_for_others {
        return finding.fix("build host and device code from the same source");
    }
    if gap.gpus.is_empty() {
        let fix = "none, if they are meant for other GPUs and launched only there";
        return finding.rated(Severity::Note).fix(fix);
    }
    let fix = "build them for this GPU too, and let no kernel's name depend on the architecture";
    finding.on(&gap.gpus).fix(fix)
}

/// Returns the short name of the target with this `id`, such as `gfx90a`.
fn label_of(unit: &Unit, id: &Name) -> String {
    let entry = unit.entries().find(|entry| entry.target().id == *id);
    let leaf = entry.and_then(|entry| entry.leaves().ok()?.first());
    leaf.map_or_else(|| id.to_string(), Leaf::label)
}
