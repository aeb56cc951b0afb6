//! What somebody who cannot compile can do about a file that does not run.

use fatbundle_format::FilePath;
use fatbundle_format::gpu::Gpu;

use crate::Finding;
use crate::finding::codes;
use crate::gpus::{Coverage, CudaDriver, GpuVerdict};
use crate::runtime::cuda::gpus::try_adding_target;
use crate::runtime::{self, DriverCause, DriverNeed};

/// What mends a file that is damaged.
pub(super) const INSTALL_AGAIN: &str = "install it again";

/// What mends a file whose kernels `thin --used` has made hollow.
pub(super) const FILL_HOLLOW_KERNELS: &str = "only the kernels of a profile run; for others, install the original or use `fatbundle repair --from`";

/// Returns what mends `finding`, where that is not about a lack of code or the driver.
pub(super) fn for_finding(finding: &Finding) -> Option<String> {
    let needs_no_compiler = [
        codes::COMPANION_MISSING,
        codes::COMPANION_MISMATCH,
        codes::STORE_MISSING,
        codes::STORE_INCOMPLETE,
    ];
    if finding.is_any(&needs_no_compiler) {
        return finding.fix.clone();
    }
    if finding.is(codes::GPU_THINNED_AWAY) {
        return Some("install the original, which was not thinned".into());
    }
    if finding.is_any(&[codes::HOLLOWED, codes::KERNEL_HOLLOW]) {
        return Some(FILL_HOLLOW_KERNELS.into());
    }
    if finding.is(codes::KERNEL_MISSING) {
        return Some("install another build, as this one has lost its kernels".into());
    }
    if finding.is_any(&[codes::DAMAGED, codes::DEVICE_CODE_REMOVED]) {
        return Some(INSTALL_AGAIN.into());
    }
    None
}

/// Returns whether machine code still loads. PTX of a later major version comes with a runtime of
/// that version, which does not start at all.
pub(super) fn stops_only_ptx(need: DriverNeed, driver: CudaDriver) -> bool {
    need.cause == DriverCause::Ptx && need.release.0 == driver.release.0
}

/// Returns the ways around a driver that is older than `need`.
pub(super) fn for_old_driver(
    file: &FilePath,
    gpu: &Gpu,
    need: DriverNeed,
    driver: CudaDriver,
) -> String {
    let release = need.release;
    let update = match release.branch() {
        Some(branch) => format!("update the driver to {branch} or later (CUDA {release})"),
        None => format!("update the driver to one for CUDA {release}"),
    };
    match need.cause {
        DriverCause::Gpu => update,
        _ if stops_only_ptx(need, driver) => {
            format!("{update}, or {}", try_adding_target(gpu, file))
        }
        _ => format!("{update}, or install a build for CUDA {}", driver.release),
    }
}

/// Returns how to get code for `gpu` in the modules that have none.
pub(super) fn for_lack_of_code(coverage: &Coverage, gpu: &Gpu, verdict: &GpuVerdict) -> String {
    let rules = runtime::rules_for(gpu);
    let mut workaround = None;
    let mut targets = Vec::new();
    for position in verdict.unserved() {
        let module = &coverage.modules[position];
        let leaves = &module.leaves;
        if let Some(advice) = rules.obstacle(leaves, module.role).and_then(|it| it.advice) {
            return advice.into();
        }
        workaround = workaround.or_else(|| rules.workaround(leaves, coverage.inventory.path()));
        targets.extend(leaves.iter().filter_map(|leaf| leaf.gpu.as_ref()));
    }

    let install = other_release(gpu, &targets);
    match workaround {
        Some(workaround) => format!("{install}; or {workaround}"),
        None => install,
    }
}

/// Returns the advice to install a release for `gpu`, in place of one that has these `targets`.
pub(super) fn other_release(gpu: &Gpu, targets: &[&Gpu]) -> String {
    // Only NVIDIA's numbers grow with time.
    let mut which = "a";
    if matches!(gpu, Gpu::Nvidia(_)) && !targets.is_empty() {
        if targets.iter().all(|&target| target < gpu) {
            which = "a newer";
        } else if targets.iter().all(|&target| target > gpu) {
            which = "an older";
        }
    }
    format!("install {which} release that is built for {gpu}")
}
