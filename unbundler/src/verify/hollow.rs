//! Hollow kernels: is there one, and would a workload launch it?

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Name, Result};

use crate::files::Walk;
use crate::finding::codes;
use crate::model::{Entry, Inventory};
use crate::profile::{Launched, Profile, held_kernels};
use crate::wording::count;
use crate::{Context, Finding};

const RESTORE: &str = "put the code back with `fatbundle repair --from ORIGINAL`";

/// What is known about the kernels that will be launched.
pub(super) enum Workload {
    /// Any kernel may be.
    Unknown,
    /// Profiles name these.
    Recorded(HashSet<Name>),
}

impl Workload {
    /// Reads `profiles`, and looks for their kernels in what the files of `walk` have for `gpus`.
    pub(super) fn read(
        context: &Context,
        profiles: &[PathBuf],
        walk: Walk,
        gpus: &[Gpu],
    ) -> Result<Self> {
        let profiles = Profile::read(context, profiles)?;
        let held = held_kernels(context, walk, gpus)?;
        let launched = Launched::among(context, &profiles, &held)?;
        Ok(Self::Recorded(launched.kernels))
    }

    /// Returns the finding for a file that has hollow kernels, and must run on `gpus`.
    ///
    /// The code itself decides, as a cubin that was taken out of its file has no mark.
    pub(super) fn check(&self, inventory: &Inventory, gpus: &[Gpu]) -> Option<Finding> {
        let entries = inventory.entries();
        let hollow: BTreeSet<&Name> = entries.flat_map(Entry::hollow_kernels).collect();
        if hollow.is_empty() {
            return None;
        }
        let finding = match self {
            Self::Recorded(launched) => for_workload(&hollow, launched),
            Self::Unknown => for_any_workload(&hollow, gpus),
        };
        Some(finding.in_file(inventory.path()))
    }
}

fn for_workload(hollow: &BTreeSet<&Name>, launched: &HashSet<Name>) -> Finding {
    let mut hit = hollow.clone();
    hit.retain(|name| launched.contains(*name));
    if hit.is_empty() {
        let kernels = count(hollow.len(), "hollow kernel");
        return codes::HOLLOWED.says(format!("it has {kernels}, and the profiles launch none"));
    }

    let message = format!(
        "the profiles launch {}, where the user will see \"unspecified launch failure\"",
        count(hit.len(), "hollow kernel")
    );
    let fix = format!("thin the original with these profiles too, or {RESTORE}");
    codes::KERNEL_HOLLOW.says(message).symbols(hit).fix(fix)
}

fn for_any_workload(hollow: &BTreeSet<&Name>, gpus: &[Gpu]) -> Finding {
    let message = format!(
        "it has {}, so it runs only the workloads that it was thinned for",
        count(hollow.len(), "hollow kernel")
    );
    let affected: Vec<&Gpu> = gpus
        .iter()
        .filter(|it| matches!(it, Gpu::Nvidia(_)))
        .collect();
    if affected.is_empty() {
        return codes::HOLLOWED.says(message);
    }
    let fix = format!("check a workload with --used PROFILE, or {RESTORE}");
    codes::KERNEL_HOLLOW.says(message).on(affected).fix(fix)
}
