//! The guard against a new image that a GPU would choose, although it lacks kernels.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Location, Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::gpus::Coverage;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Finding, Inventory, runtime};

use super::Permissions;

/// The kernels of one file, by the GPU that loads them.
struct Loaded<'a> {
    coverage: Coverage<'a>,
    /// The kernels of each leaf that was read so far.
    known: HashMap<&'a Location, Vec<Name>>,
}

impl<'a> Loaded<'a> {
    fn of(inventory: &'a Inventory) -> Result<Self> {
        Ok(Self {
            coverage: Coverage::of(inventory)?,
            known: HashMap::new(),
        })
    }

    fn on(&mut self, gpu: &Gpu) -> BTreeSet<Name> {
        let mut kernels = BTreeSet::new();
        for load in runtime::rules_for(gpu).load_all(&self.coverage.modules) {
            for leaf in load.leaves {
                let own = self.known.entry(&leaf.location);
                let own = own.or_insert_with(|| leaf.image.kernels().unwrap_or_default());
                kernels.extend(own.iter().cloned());
            }
        }
        kernels
    }
}

/// Refuses, unless forced, where some GPU finds a kernel in `old` and not in `new`.
pub fn require_no_lost_kernels(
    old: &Inventory,
    new: &Inventory,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    // Where the old code cannot be read, no GPU ran it.
    let Ok(mut before) = Loaded::of(old) else {
        return Ok(());
    };
    let mut after = Loaded::of(new)?;

    for gpu in after.coverage.usual_gpus() {
        let lost = &before.on(&gpu) - &after.on(&gpu);
        if !lost.is_empty() {
            let message = format!(
                "{gpu} would load the new image, which lacks {}: {}",
                count(lost.len(), "kernel"),
                Name::list(lost.iter().map(demangle))
            );
            let loss = codes::FORCED.says(message).in_file(old.path());
            return permissions.allow(loss, "build it from the same sources", warnings);
        }
    }
    Ok(())
}
