//! Collects the names of the CUDA kernels that a profile could mean.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::gpu::{Arch, Gpu};
use fatbundle_format::{Kind, Name, Result, kernels, stream};

use crate::files::{self, Found, Walk};
use crate::gpus::Coverage;
use crate::model::Leaf;
use crate::{Context, Inventory, runtime};

/// Returns the kernels in the code that the files of `walk` have for `gpus`.
///
/// Without `gpus`, a thinned file counts for the GPUs that it names, and any other with all its code.
pub fn held_kernels(context: &Context, walk: Walk, gpus: &[Gpu]) -> Result<Vec<Name>> {
    let _span = tracing::info_span!("list the kernels for the profiles").entered();
    let mut held = BTreeSet::new();
    files::for_each_file(
        context,
        walk,
        |found| kernels_of_file(context, found, gpus),
        |_, kernels| {
            // What is wrong with a file is told when it is thinned or checked.
            held.extend(kernels.unwrap_or_default());
            context.check()
        },
    )?;
    Ok(Vec::from_iter(held))
}

fn kernels_of_file(context: &Context, found: &Found, gpus: &[Gpu]) -> Result<HashSet<Name>> {
    if !(found.is_binary() || found.is_named()) || found.same_as.is_some() {
        return Ok(HashSet::new());
    }
    let inventory: Inventory = found.open(context)?.with_side_files();
    let coverage = Coverage::of(&inventory)?;
    let by_leaf = context.map(&loaded_leaves(&coverage, gpus), |leaf| {
        let names = names_in(leaf);
        stream::release(&leaf.image.data);
        names.unwrap_or_default()
    });
    Ok(by_leaf.into_iter().flatten().collect())
}

fn loaded_leaves<'a>(coverage: &Coverage<'a>, named: &[Gpu]) -> Vec<&'a Leaf> {
    let mut gpus: BTreeSet<&Gpu> = named.iter().collect();
    if gpus.is_empty() {
        let marks = coverage.modules.iter().filter_map(|it| it.mark.as_ref());
        gpus.extend(marks.flat_map(|mark| &mark.thinned_for));
    }

    let mut leaves: Vec<&Leaf> = Vec::new();
    if gpus.is_empty() {
        leaves.extend(coverage.modules.iter().flat_map(|module| &module.leaves));
    }
    for gpu in gpus {
        let loads = runtime::rules_for(gpu).load_all(&coverage.modules);
        leaves.extend(loads.into_iter().flat_map(|load| load.leaves));
    }
    leaves.retain(|leaf| leaf.arch == Arch::Nvptx);
    leaves
}

fn names_in(leaf: &Leaf) -> Result<Vec<Name>> {
    if leaf.kind == Some(Kind::Cubin)
        && let Some(names) = kernels::names_ahead(&leaf.image.data)?
    {
        return Ok(names);
    }
    leaf.image.kernels()
}
