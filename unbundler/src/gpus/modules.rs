//! Gives each module of a file its role, and says which of them count.

use std::collections::{HashMap, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Name, Result};

use crate::model::{Inventory, Module, SplitPart};
use crate::runtime::{self, Loadable, RUNTIMES, Role};

/// A finished module without a kernel or variable is far smaller than this.
const SURELY_NOT_EMPTY: u64 = 64 << 10;

/// How far the modules without any kernel or variable are sought out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counting {
    /// Every small module is looked into.
    Exact,
    /// Among a host's data, the modules with the same targets count if one of them does. That
    /// changes no answer, and spares reading the tens of thousands that cuFFT has.
    ByTargets,
}

/// Returns whether no rule says which GPUs the code in a container of this format runs on.
pub(super) fn is_undecided(format: Format) -> bool {
    format == Format::UNDECODED || format == Format::ADAPTIVE_CPP
}

/// Returns the modules of the file, and of the side files that are loaded along with it.
pub(super) fn read(inventory: &Inventory, counting: Counting) -> Result<Vec<Loadable<'_>>> {
    let mut modules = Vec::new();
    for file in inventory.with_loaded_side_files() {
        for module in file.units().into_iter().flat_map(|unit| unit.modules()) {
            if !is_undecided(module.container().format) {
                modules.push(Loadable::new(module, role(module))?);
            }
        }
    }

    supersede(inventory, &mut modules);
    for runtime in RUNTIMES {
        runtime.connect(&mut modules);
    }
    let groups = counted_together(&modules, counting);
    let counts = inventory.context.map(&groups, |group| {
        let mut members = group.iter().map(|&position| &modules[position]);
        members.any(|it| it.counts && it.role != Role::Superseded && holds_anything(it))
    });
    for (group, counts) in groups.iter().zip(counts) {
        for &position in group {
            modules[position].counts &= counts;
        }
    }
    Ok(modules)
}

/// Returns the positions of the modules, in groups that count or do not as a whole.
fn counted_together(modules: &[Loadable], counting: Counting) -> Vec<Vec<usize>> {
    let mut groups = Vec::new();
    let mut by_targets: HashMap<Vec<&Name>, Vec<usize>> = HashMap::new();
    for (position, module) in modules.iter().enumerate() {
        if counting == Counting::ByTargets && module.role == Role::Hidden {
            let targets = module.leaves.iter().map(|leaf| &leaf.image.target.id);
            by_targets
                .entry(targets.collect())
                .or_default()
                .push(position);
        } else {
            groups.push(vec![position]);
        }
    }
    groups.extend(by_targets.into_values());
    groups
}

fn role(module: Module) -> Role {
    let container = module.container();
    if container.hidden {
        Role::Hidden
    } else if container.section.is_none() || runtime::of(module.model()).is_finished(container) {
        Role::Registered
    } else if module.unit.is_linked() {
        Role::Superseded
    } else {
        Role::Unlinked
    }
}

fn holds_anything(module: &Loadable) -> bool {
    let is_surely_not_empty = module.smallest().is_some_and(|leaf| {
        leaf.image.data.len() > SURELY_NOT_EMPTY || leaf.image.record().is_some()
    });
    module.role == Role::Unlinked
        || is_surely_not_empty
        || module.names().is_none_or(|names| !names.is_empty())
        || is_in_companion_with_kernels(module)
}

/// One fatbin of a companion may hold many modules, so its smallest image does not stand for all.
fn is_in_companion_with_kernels(module: &Loadable) -> bool {
    if !matches!(module.module.unit.split, Some(SplitPart::Companion(_))) {
        return false;
    }
    module.leaves.iter().any(|leaf| {
        let details = leaf.image.inspect();
        details.is_ok_and(|it| it.kernel_names().next().is_some())
    })
}

fn models_in(modules: &[Loadable], role: Role) -> HashSet<Model> {
    let in_role = modules.iter().filter(|it| it.role == role && it.counts);
    in_role.map(|module| module.model).collect()
}

/// A finished library holds its kernels both before and after the device link.
fn supersede(inventory: &Inventory, modules: &mut [Loadable]) {
    let in_both = &models_in(modules, Role::Registered) & &models_in(modules, Role::Unlinked);
    if in_both.is_empty() {
        return;
    }

    let names = inventory.context.map(modules, |module| {
        if !in_both.contains(&module.model) {
            return Vec::new();
        }
        module.names().unwrap_or_default().to_vec()
    });
    let mut finished: HashSet<&Name> = HashSet::new();
    for (module, names) in modules.iter().zip(&names) {
        if module.role == Role::Registered {
            finished.extend(names);
        }
    }
    for (module, names) in modules.iter_mut().zip(&names) {
        if module.role == Role::Unlinked
            && in_both.contains(&module.model)
            && names.iter().all(|name| finished.contains(name))
        {
            module.role = Role::Superseded;
        }
    }
}
