//! The kernels that CUDA or HIP host code registers for each module, against those in the module's images.
//!
//! No table lists them. The start-up code hands a module's wrapper to the runtime, and then makes one call for each
//! kernel, with its name as both the third and the fourth argument and -1 as the fifth. Those calls are read.

mod aarch64;
mod trace;
mod x86_64;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fatbundle_format::target::{Gpu, Model, Target};
use fatbundle_format::{Kind, Name, Result};

use crate::finding::codes;
use crate::io::text::count;
use crate::runtime::Scope;
use crate::survey::{Code, Part};
use crate::tree::Module;
use crate::{Finding, Severity};

pub(super) fn check_all(scope: &Scope, model: Model) -> Result<Vec<Finding>> {
    let findings = scope
        .survey
        .inventory
        .context
        .map(&scope.survey.parts, |part| check(part, model, scope.gpus));
    Ok(findings.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// The kernels that the host registers for each of its modules. `None` where its instructions are not read.
pub fn by_module(part: &Part) -> Result<Option<Vec<Vec<Name>>>> {
    let Some(object) = part.node.object()? else {
        return Ok(None);
    };
    let machine = match object.elf() {
        _ if object.is_x86_64() => x86_64::machine(object.is_elf()),
        Some(header) if header.machine == object::elf::EM_AARCH64 => aarch64::MACHINE,
        _ => return Ok(None),
    };
    let mut registered = trace::by_wrapper(&object, &part.host.wrappers, machine)?;
    let kernels = |module: &Module| {
        let wrappers = module
            .wrappers
            .iter()
            .filter(|wrapper| !wrapper.is_device_link);
        wrappers
            .flat_map(|wrapper| registered.remove(&wrapper.address).unwrap_or_default())
            .collect()
    };
    Ok(Some(part.modules.iter().map(kernels).collect()))
}

fn nvidia_version(gpu: &Gpu) -> Option<u32> {
    if let Gpu::Nvidia(gpu) = gpu {
        Some(gpu.version)
    } else {
        None
    }
}

/// Whether a kernel starts with some generation, as `#if __CUDA_ARCH__ >= 800` makes it, and none of `gpus` is older.
/// PyTorch and cuDNN ship such kernels, and ask for the GPU's generation before they launch one.
fn is_only_for_newer(lacking: &[&Name], holding: &[&Name], gpus: &[Gpu]) -> bool {
    let version = |id: &&Name| {
        Target::new((*id).clone())
            .gpu
            .as_ref()
            .and_then(nvidia_version)
    };
    holding
        .iter()
        .map(version)
        .min()
        .flatten()
        .is_some_and(|first| {
            lacking
                .iter()
                .all(|id| version(id).is_some_and(|version| version < first))
                && gpus
                    .iter()
                    .filter_map(nvidia_version)
                    .all(|version| version >= first)
        })
}

fn check(part: &Part, model: Model, gpus: &[Gpu]) -> Result<Vec<Finding>> {
    let is_comparable = |code: &&Code| {
        code.ready && code.is(model) && !code.is_opaque() && code.kind() != Some(Kind::CudaLto)
    };
    let mut modules: BTreeMap<usize, Vec<&Code>> = BTreeMap::new();
    for code in part
        .code
        .iter()
        .filter(is_comparable)
        .filter(|code| !part.modules[code.module].wrappers.is_empty())
    {
        modules.entry(code.module).or_default().push(code);
    }
    if modules.is_empty() {
        return Ok(Vec::new());
    }
    let Some(mut registered) = by_module(part)? else {
        let message =
            "which kernels the host code registers is read only for x86-64 and for AArch64 in ELF";
        return Ok(vec![
            codes::KERNEL_UNDECIDED.says(message).at(part.location()),
        ]);
    };
    // The new driver registers from a table, for its one module.
    let listed = part
        .host
        .entries
        .iter()
        .filter(|name| !name.starts_with(b"__omp_"));
    let is_alone = part
        .modules
        .iter()
        .filter(|module| !module.wrappers.is_empty())
        .count()
        == 1;
    let mut gaps: BTreeMap<(Vec<&Name>, bool), BTreeSet<Name>> = BTreeMap::new();
    for (module, images) in modules {
        let mut held: BTreeMap<&Name, HashSet<&Name>> = BTreeMap::new();
        images.iter().for_each(|code| {
            held.entry(code.image.target())
                .or_default()
                .extend(code.kernels())
        });
        let called = std::mem::take(&mut registered[module]).into_iter();
        let in_any = |name: &&Name| is_alone && held.values().any(|kernels| kernels.contains(name));
        for name in called.chain(
            listed
                .clone()
                .take_while(|_| is_alone)
                .filter(in_any)
                .cloned(),
        ) {
            let (holding, lacking): (Vec<&Name>, Vec<_>) = held
                .keys()
                .partition(|target| held[*target].contains(&name));
            if !lacking.is_empty() {
                let is_meant = part.node.is_linked() && is_only_for_newer(&lacking, &holding, gpus);
                gaps.entry((lacking, is_meant)).or_default().insert(name);
            }
        }
    }
    let finding = |((targets, is_meant), kernels): ((Vec<&Name>, bool), BTreeSet<Name>)| {
        let message = format!(
            "the host code registers {} that the images for {} do not hold; a launch gives \"invalid device function\" \
             or \"named symbol not found\"",
            count(kernels.len(), "kernel"),
            Name::list(targets)
        );
        let finding = codes::KERNEL_NOT_IN_IMAGE
            .says(message)
            .at(part.location())
            .symbols(&kernels);
        if is_meant {
            return finding
                .rated(Severity::Note)
                .fix("none, if they are meant for newer GPUs and launched only there");
        }
        finding
            .fix("build host and device code from the same source, and let no kernel's name depend on the architecture")
    };
    Ok(gaps.into_iter().map(finding).collect())
}
