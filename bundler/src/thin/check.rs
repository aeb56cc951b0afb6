//! Reads a thinned file as any other file, before it is written.

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::gpus::{Coverage, Kept};

use super::Thin;

/// What a thinned file must show.
#[derive(Default)]
pub(super) struct Expected {
    /// How many leaves it has.
    pub leaves: usize,
    /// The GPUs for which it has no gap.
    pub whole_on: Vec<Gpu>,
}

/// Returns the named GPUs for which the file has no gap, and is to lose nothing.
pub(super) fn whole_on(options: &Thin, coverage: &Coverage, kept: &Kept) -> Vec<Gpu> {
    // The code of a side file is checked along with that file.
    if coverage.inventory.with_loaded_side_files().count() > 1 {
        return Vec::new();
    }
    let mut gpus = options.gpus.gpus.clone();
    gpus.retain(|gpu| is_whole(coverage, gpu) && !kept.takes_from(gpu));
    gpus
}

fn is_whole(coverage: &Coverage, gpu: &Gpu) -> bool {
    coverage
        .own_verdict(gpu)
        .is_some_and(|verdict| verdict.is_whole())
}

/// Fails unless `data`, which is the new form of the file in `old`, is as expected.
pub(super) fn result(old: &Inventory, data: &Region, expected: &Expected) -> Result<()> {
    let _span = tracing::info_span!("check the result", path = %old.path()).entered();
    let new = Inventory::of(&old.context, &old.file, data.clone())?;
    if let Some(fault) = new.problems().next() {
        return Err(broken(&fault.description()));
    }

    let mut leaves = 0;
    for entry in new.own_entries() {
        leaves += entry.leaves()?.len();
    }
    if leaves != expected.leaves {
        return Err(broken(&format!(
            "it has {leaves} images instead of {}",
            expected.leaves
        )));
    }

    if expected.whole_on.is_empty() {
        return Ok(());
    }
    let coverage = Coverage::of(&new)?;
    match expected
        .whole_on
        .iter()
        .find(|gpu| !is_whole(&coverage, gpu))
    {
        Some(gpu) => Err(broken(&format!("it lacks code for {gpu}"))),
        None => Ok(()),
    }
}

fn broken(fault: &str) -> Error {
    Error::unsupported(format!(
        "the result would be broken, so nothing was written: {fault}"
    ))
}
