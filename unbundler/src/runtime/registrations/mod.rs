//! What CUDA and HIP host code registers when it starts, and whether that is there.

mod aarch64;
mod kernels;
mod machine;
mod references;
mod registered;
mod removed;
mod trace;
mod x86_64;

use fatbundle_format::Result;
use fatbundle_format::gpu::Model;

pub use self::registered::Registered;
use crate::Finding;
use crate::model::Module;
use crate::runtime::Scope;

/// Checks that the modules and kernels that host code of this `model` registers are there.
pub(super) fn check(
    scope: &Scope,
    model: Model,
    is_empty_by_design: fn(Module) -> bool,
) -> Result<Vec<Finding>> {
    let units = scope.inventory.units();
    let context = &scope.inventory.context;
    let by_unit = context.map(&units, |unit| {
        kernels::check(context, unit, model, scope.gpus)
    });

    let mut findings = removed::check(&units, model, is_empty_by_design);
    for of_unit in by_unit {
        findings.extend(of_unit?);
    }
    Ok(findings)
}
