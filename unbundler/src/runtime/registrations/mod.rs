//! The kernels that CUDA or HIP host code registers for each module, against those in the module's
//! images.
//!
//! No table lists them. The start-up code hands a module's wrapper to the runtime, and then makes
//! one call for each kernel, with its name as both the third and the fourth argument and -1 as the
//! fifth. Those calls are read.

mod aarch64;
mod machine;
mod references;
mod trace;
mod x86_64;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fatbundle_format::host::Object;
use fatbundle_format::target::{Gpu, Model, Target};
use fatbundle_format::{Kind, Name, Result};
use object::elf::EM_AARCH64;

use self::machine::Machine;
use crate::finding::codes;
use crate::io::text::count;
use crate::runtime::Scope;
use crate::survey::Part;
use crate::{Finding, Severity};

/// For each target id of a module, the kernels that its images hold.
type KernelsByTarget<'a> = BTreeMap<&'a Name, HashSet<&'a Name>>;

/// A way in which registered kernels are missing. Kernels with the same gap share a finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Gap<'a> {
    /// The targets whose images lack the kernels.
    targets: Vec<&'a Name>,
    /// Whether the kernels seem to be meant only for newer GPUs.
    is_meant: bool,
}

/// Returns a finding for each set of kernels that host code of this `model` registers, but that
/// some of its images do not hold.
pub(super) fn check_all(scope: &Scope, model: Model) -> Result<Vec<Finding>> {
    let context = &scope.survey.inventory.context;
    let mut findings = Vec::new();
    for of_part in context.map(&scope.survey.parts, |part| check(part, model, scope.gpus)) {
        findings.extend(of_part?);
    }
    Ok(findings)
}

/// Returns the kernels that the host code registers for each of its modules, or `None` where its
/// instructions are not read.
pub fn by_module(part: &Part) -> Result<Option<Vec<Vec<Name>>>> {
    let Some(object) = part.node.object()? else {
        return Ok(None);
    };
    let Some(machine) = machine_of(&object) else {
        return Ok(None);
    };

    let mut by_wrapper = trace::by_wrapper(&object, &part.host.wrappers, machine)?;
    let mut by_module = Vec::new();
    for module in part.modules.iter() {
        let mut kernels = Vec::new();
        for wrapper in &module.wrappers {
            if !wrapper.is_device_link {
                kernels.extend(by_wrapper.remove(&wrapper.address).unwrap_or_default());
            }
        }
        by_module.push(kernels);
    }
    Ok(Some(by_module))
}

fn machine_of(object: &Object) -> Option<Machine> {
    match object.elf() {
        Some(_) if object.is_x86_64() => Some(x86_64::SYSTEM_V),
        None if object.is_x86_64() => Some(x86_64::WINDOWS),
        Some(header) if header.machine == EM_AARCH64 => Some(aarch64::MACHINE),
        _ => None,
    }
}

fn check(part: &Part, model: Model, gpus: &[Gpu]) -> Result<Vec<Finding>> {
    let modules = held_kernels(part, model);
    if modules.is_empty() {
        return Ok(Vec::new());
    }
    let Some(mut registered) = by_module(part)? else {
        let message =
            "which kernels the host code registers is read only for x86-64 and for AArch64 in ELF";
        let finding = codes::KERNEL_UNDECIDED.says(message).at(part.location());
        return Ok(vec![finding]);
    };

    let wrapped = part
        .modules
        .iter()
        .filter(|module| !module.wrappers.is_empty());
    let has_one_module = wrapped.count() == 1;
    let mut gaps: BTreeMap<Gap, BTreeSet<Name>> = BTreeMap::new();
    for (module, held) in modules {
        let mut kernels = std::mem::take(&mut registered[module]);
        if has_one_module {
            kernels.extend(listed_kernels(part, &held));
        }
        for kernel in kernels {
            if let Some(gap) = gap_of(&kernel, &held, part, gpus) {
                gaps.entry(gap).or_default().insert(kernel);
            }
        }
    }

    let mut findings = Vec::new();
    for (gap, kernels) in gaps {
        findings.push(finding(part, gap, &kernels));
    }
    Ok(findings)
}

/// Returns what the images of each registered module hold, as far as their kernels can be read.
fn held_kernels(part: &Part, model: Model) -> BTreeMap<usize, KernelsByTarget<'_>> {
    let mut modules: BTreeMap<usize, KernelsByTarget> = BTreeMap::new();
    for code in &part.code {
        let is_comparable =
            code.ready && code.is(model) && !code.is_opaque() && code.kind() != Some(Kind::CudaLto);
        if !is_comparable || part.modules[code.module].wrappers.is_empty() {
            continue;
        }
        let held = modules.entry(code.module).or_default();
        let kernels = held.entry(code.image.target()).or_default();
        kernels.extend(code.kernels());
    }
    modules
}

/// Clang's new driver registers from a table, for its one module. The table also has variables and
/// OpenMP's entries, so only what is a kernel in some image counts.
fn listed_kernels(part: &Part, held: &KernelsByTarget) -> Vec<Name> {
    let mut kernels = Vec::new();
    for name in &part.host.entries {
        if !name.starts_with(b"__omp_") && held.values().any(|kernels| kernels.contains(name)) {
            kernels.push(name.clone());
        }
    }
    kernels
}

/// Returns `None` if the images for every target hold the `kernel`.
fn gap_of<'a>(
    kernel: &Name,
    held: &KernelsByTarget<'a>,
    part: &Part,
    gpus: &[Gpu],
) -> Option<Gap<'a>> {
    let mut holding = Vec::new();
    let mut lacking = Vec::new();
    for (&target, kernels) in held {
        if kernels.contains(kernel) {
            holding.push(target);
        } else {
            lacking.push(target);
        }
    }
    if lacking.is_empty() {
        return None;
    }
    Some(Gap {
        is_meant: part.node.is_linked() && is_only_for_newer(&lacking, &holding, gpus),
        targets: lacking,
    })
}

/// Returns whether a kernel starts with some generation, as `#if __CUDA_ARCH__ >= 800` makes it,
/// and none of the `gpus` is older.
///
/// PyTorch and cuDNN ship such kernels, and ask for the GPU's generation before they launch one.
fn is_only_for_newer(lacking: &[&Name], holding: &[&Name], gpus: &[Gpu]) -> bool {
    // `None` sorts first, so one holder that is not NVIDIA's gives no first generation.
    let Some(Some(first)) = holding.iter().map(|id| version_of_target(id)).min() else {
        return false;
    };
    let only_older_lack_it = lacking
        .iter()
        .all(|id| version_of_target(id).is_some_and(|version| version < first));
    let mut wanted = gpus.iter().filter_map(nvidia_version);
    only_older_lack_it && wanted.all(|version| version >= first)
}

fn version_of_target(id: &Name) -> Option<u32> {
    nvidia_version(&Target::new(id.clone()).gpu?)
}

fn nvidia_version(gpu: &Gpu) -> Option<u32> {
    match gpu {
        Gpu::Nvidia(gpu) => Some(gpu.version),
        _ => None,
    }
}

fn finding(part: &Part, gap: Gap, kernels: &BTreeSet<Name>) -> Finding {
    let message = format!(
        "the host code registers {} that the images for {} do not hold; a launch gives \"invalid \
         device function\" or \"named symbol not found\"",
        count(kernels.len(), "kernel"),
        Name::list(gap.targets)
    );
    let finding = codes::KERNEL_NOT_IN_IMAGE
        .says(message)
        .at(part.location())
        .symbols(kernels);
    if gap.is_meant {
        return finding
            .rated(Severity::Note)
            .fix("none, if they are meant for newer GPUs and launched only there");
    }
    finding.fix(
        "build host and device code from the same source, and let no kernel's name depend on the \
         architecture",
    )
}
