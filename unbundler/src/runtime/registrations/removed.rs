//! Finds the modules that host code registers, and whose device code is gone.

use fatbundle_format::Name;
use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::requests::Pointee;

use crate::Finding;
use crate::finding::codes;
use crate::model::{Module, Unit};
use crate::runtime::{ThinMark, repair_command};
use crate::wording::count;

/// Checks the units of one file.
pub(super) fn check(
    units: &[&Unit],
    model: Model,
    is_empty_by_design: fn(Module) -> bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut thinned_for: Vec<Gpu> = Vec::new();
    let mut emptied_by_thin = 0;
    for unit in units {
        let mut lost = dangling_wrappers(unit, model);
        let modules = unit.modules().filter(|module| module.model() == model);
        let marks = modules
            .clone()
            .filter_map(|it| ThinMark::of(it.container()));
        let named: Vec<Gpu> = marks.flat_map(|mark| mark.thinned_for).collect();
        let split = unit.split_containers();
        let own = modules.filter(|it| !split.contains(&it.container_position()));
        let emptied = own.filter(|&it| is_emptied(it) && !is_empty_by_design(it));
        if named.is_empty() {
            lost += emptied.count();
        } else {
            emptied_by_thin += emptied.count();
            thinned_for.extend(named);
        }
        if lost > 0 && !unit.has_faults() {
            findings.push(removed(unit, lost));
        }
    }

    if !thinned_for.is_empty() {
        findings.push(thinned(thinned_for, emptied_by_thin));
    }
    findings
}

fn is_emptied(module: Module) -> bool {
    module.is_empty() && module.container().loaded && !module.container().hidden
}

/// Returns how many wrappers point at no container.
fn dangling_wrappers(unit: &Unit, model: Model) -> usize {
    // The runtime reads the relocatable copies only for a GPU that the device link cannot serve.
    let mut modules = unit.modules().filter(|module| module.model() == model);
    if unit.is_linked() && modules.any(|it| it.is_device_link() && !it.is_empty()) {
        let has_copies = unit.entries().any(|it| it.is(model) && !it.is_finished());
        if !has_copies {
            return 0;
        }
    }
    let wrappers = unit.wrappers().iter();
    wrappers
        .filter(|wrapper| wrapper.model == model && wrapper.points_at == Pointee::Nothing)
        .count()
}

fn removed(unit: &Unit, modules: usize) -> Finding {
    let message = format!(
        "the host code registers {} whose device code was removed, as by objcopy or nvprune",
        count(modules, "module")
    );
    let repair = repair_command(&unit.location.file, " --from ORIGINAL");
    codes::DEVICE_CODE_REMOVED
        .says(message)
        .at(&unit.location)
        .fix(format!("build it again, or {repair}"))
}

fn thinned(mut gpus: Vec<Gpu>, emptied: usize) -> Finding {
    gpus.sort();
    gpus.dedup();
    let mut message = format!("it was thinned for {}", Name::list(gpus));
    if emptied > 0 {
        let modules = count(emptied, "module");
        message += &format!(", which left nothing of {modules} for other GPUs");
    }
    codes::THINNED.says(message)
}
