//! Code of which a GPU needs only its own: the images among a library's data, and a store's files.

use fatbundle_format::gpu::Gpu;

use super::{Answer, GpuVerdict};
use crate::Inventory;
use crate::runtime::{Choice, GpuRules, Loadable, Role};
use crate::stores::{self, OwnStore, Part};

/// Takes out of `due` the images without a container that suit the GPU less than another of
/// their unit. A library keeps such an image for each GPU, and picks among them.
pub(super) fn pass_over_other_images(
    modules: &[Loadable],
    rules: &dyn GpuRules,
    due: &mut Vec<usize>,
) {
    let mut still_due = Vec::with_capacity(due.len());
    for of_unit in
        due.chunk_by(|&a, &b| std::ptr::eq(modules[a].module.unit, modules[b].module.unit))
    {
        let images = of_unit.iter().map(|&at| &modules[at]);
        let images = images.filter(|it| is_bare_image(it));
        let best = images.map(|image| fit(image, rules)).max();
        for &position in of_unit {
            let module = &modules[position];
            let is_for_others = is_bare_image(module) && Some(fit(module, rules)) < best;
            if !is_for_others && !holds_only_a_mark(module) {
                still_due.push(position);
            }
        }
    }
    *due = still_due;
}

fn is_bare_image(module: &Loadable) -> bool {
    module.module.container().format.is_embedded_image()
}

/// How well an image suits a GPU, from the worst to the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    None,
    Unpromised,
    Native,
}

fn fit(module: &Loadable, rules: &dyn GpuRules) -> Fit {
    match rules.choose(&module.leaves, module.role) {
        Choice::Native(_) => Fit::Native,
        Choice::Unpromised(_) => Fit::Unpromised,
        Choice::Jit(_) | Choice::Nothing | Choice::Unknown => Fit::None,
    }
}

/// `thin` may leave its mark in the place of anything that it has dropped from the host's data.
fn holds_only_a_mark(module: &Loadable) -> bool {
    module.role == Role::Hidden && module.leaves.is_empty() && module.mark.is_some()
}

/// Returns whether `gpu` loads another file of the same store in place of this one.
///
/// `own` is how this one fares, and `judge` says that of another library.
pub(super) fn is_for_other_gpus(
    inventory: &Inventory,
    gpu: &Gpu,
    own: &GpuVerdict,
    judge: impl Fn(&Inventory) -> Option<GpuVerdict>,
) -> bool {
    let context = &inventory.context;
    if let Some(membership) = inventory.in_store() {
        return own.answer() == Answer::No && stores::serves(context, &membership.store, gpu);
    }
    let Some(membership) = &inventory.membership else {
        return false;
    };
    !own.is_whole()
        && stores::has_twin(context, membership, gpu, |twin, is_named_for_gpu| {
            judge(twin).is_some_and(|verdict| {
                verdict.is_whole() || (is_named_for_gpu && verdict.modules.served() > 0)
            })
        })
}

/// Returns the verdict on a library with its store, which counts as one more module.
pub(super) fn with_own_store(
    inventory: &Inventory,
    store: &OwnStore,
    gpu: &Gpu,
    own: Option<GpuVerdict>,
) -> Option<GpuVerdict> {
    if !store.concerns(gpu) {
        return own;
    }
    let mut verdict = own.unwrap_or_default();
    if !store.serves(&inventory.context, gpu) {
        verdict.modules.no += 1;
    } else if verdict.modules.served() > 0 || verdict.modules.total() == 0 {
        verdict.modules.native += 1;
    }
    Some(verdict)
}

/// Returns the verdict on a store's resource, whose code is not read, where that store lacks `gpu`.
pub(super) fn lack_of_resource(inventory: &Inventory, gpu: &Gpu) -> Option<GpuVerdict> {
    let membership = inventory.membership.as_ref()?;
    let store = &membership.store;
    if membership.file().part != Part::Resource
        || !store.has_maker_of(gpu)
        || stores::serves(&inventory.context, store, gpu)
    {
        return None;
    }
    let mut verdict = GpuVerdict::default();
    verdict.modules.no = 1;
    Some(verdict)
}
