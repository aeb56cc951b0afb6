//! Notes in each changed object for which GPUs it was thinned.

use fatbundle_format::gpu::Gpu;
use fatbundle_unbundler::gpus::{Coverage, Kept};
use fatbundle_unbundler::runtime::{self, GpuRules, Loadable, Role};

use super::Thin;
use super::used::HollowImages;
use crate::edit::{Change, Changes};

/// A container that loses this many bytes has room for any note.
const ROOM_FOR_A_NOTE: u64 = 4096;

/// Adds the changes that give each unit which loses code one mark for each maker.
///
/// Dropping by name leaves no mark, but sets right one that is there.
pub(super) fn add(
    options: &Thin,
    coverage: &Coverage,
    kept: &Kept,
    hollow: &HollowImages,
    changes: &mut Changes,
) {
    for named in gpus_by_maker(options, coverage) {
        let rules = runtime::rules_for(&named[0]);
        let mut mark = None;
        for modules in coverage.modules.chunk_by(is_same_unit) {
            let Some(bearer) = best_bearer(coverage, modules, &*rules, kept, hollow) else {
                continue;
            };
            let is_outdated = |it: &&Loadable| it.mark.iter().any(|old| old.is_about(&named[0]));
            for module in modules.iter().filter(is_outdated) {
                set_note(module, None, changes);
            }
            let mark = mark.get_or_insert_with(|| kept.mark(&named));
            mark.is_hollowed = modules.iter().any(|it| is_hollowed(it, &*rules, hollow));
            set_note(bearer, Some(mark.to_string()), changes);
        }
    }
}

/// Returns whether the module is to have hollow kernels for this maker, or says that its unit has.
fn is_hollowed(module: &Loadable, rules: &dyn GpuRules, hollow: &HollowImages) -> bool {
    let mut own = module.leaves.iter().filter(|leaf| rules.is_for_maker(leaf));
    let mut marks = module.mark.iter();
    own.any(|leaf| hollow.contains_key(&leaf.location))
        || marks.any(|mark| mark.is_hollowed && mark.is_about(&rules.gpu()))
}

/// Returns the named GPUs of each maker. For any other maker, they are those of the old marks.
fn gpus_by_maker(options: &Thin, coverage: &Coverage) -> Vec<Vec<Gpu>> {
    let named = &options.gpus.gpus;
    let mut gpus = named.clone();
    for mark in coverage.modules.iter().filter_map(|it| it.mark.as_ref()) {
        if !named.iter().any(|gpu| mark.is_about(gpu)) {
            gpus.extend(mark.thinned_for.iter().cloned());
        }
    }
    gpus.sort();
    gpus.dedup();
    gpus.chunk_by(Gpu::has_maker_of).map(Vec::from).collect()
}

fn is_same_unit(a: &Loadable, b: &Loadable) -> bool {
    std::ptr::eq(a.module.unit, b.module.unit)
}

/// Returns the module of one unit that is to hold the mark, if the unit loses code of this maker.
///
/// It is best one that the host registers, as only the driver reads that, and that has room.
fn best_bearer<'m, 'a>(
    coverage: &Coverage,
    modules: &'m [Loadable<'a>],
    rules: &dyn GpuRules,
    kept: &Kept,
    hollow: &HollowImages,
) -> Option<&'m Loadable<'a>> {
    let mut best = None;
    for module in modules {
        let is_own = module.module.unit.location.file == *coverage.inventory.path();
        if !is_own || !module.module.container().can_hold_note() {
            continue;
        }
        let Some(freed) = freed_bytes(module, rules, kept, hollow) else {
            continue;
        };
        let rank = (
            freed >= ROOM_FOR_A_NOTE,
            module.role == Role::Registered,
            freed,
        );
        if best.is_none_or(|(best_rank, _)| rank > best_rank) {
            best = Some((rank, module));
        }
    }
    best.map(|(_, module)| module)
}

/// Returns how many bytes of this maker's code the module loses, if it makes room for a note.
fn freed_bytes(
    module: &Loadable,
    rules: &dyn GpuRules,
    kept: &Kept,
    hollow: &HollowImages,
) -> Option<u64> {
    // An image without a container gives its place to the note only where it goes.
    let has_container = !module.module.container().format.is_embedded_image();
    let mut freed = None;
    for leaf in module.leaves.iter().filter(|leaf| rules.is_for_maker(leaf)) {
        if !kept.contains(leaf) {
            *freed.get_or_insert(0) += leaf.stored_size();
        } else if has_container && let Some(new) = hollow.get(&leaf.location) {
            *freed.get_or_insert(0) += leaf.stored_size() - new.stored_size();
        }
    }
    freed
}

fn set_note(module: &Loadable, note: Option<String>, changes: &mut Changes) {
    let position = module.module.container_position();
    changes.at(
        &module.module.unit.location.at(&[position]),
        Change::Note(note),
    );
}
