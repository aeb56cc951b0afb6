//! Hollow kernels: is there one, and would a workload launch it?

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Location, Name, Result};

use crate::files::Walk;
use crate::finding::codes;
use crate::gpus::Coverage;
use crate::model::{Entry, Inventory};
use crate::profile::{Launched, Profile, held_kernels};
use crate::wording::count;
use crate::{Context, Finding, runtime};

const RESTORE: &str = "put the code back with `fatbundle repair --from ORIGINAL`";

/// What is known about the kernels that will be launched.
pub(super) enum Workload {
    /// Any kernel may be.
    Unknown,
    /// Profiles name these.
    Recorded(Launched),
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
        Launched::among(context, &profiles, &held).map(Self::Recorded)
    }

    /// Returns the note on the names in the profiles that fit no kernel of any file.
    pub(super) fn unmatched(&self) -> Option<Finding> {
        let Self::Recorded(launched) = self else {
            return None;
        };
        let names: Vec<Name> = launched
            .unmatched
            .iter()
            .map(|it| it.as_str().into())
            .collect();
        names.first()?;
        let message = format!(
            "the profiles name {} that none of these files has, as when one is compiled at run time",
            count(names.len(), "kernel")
        );
        Some(codes::PROFILE_UNMATCHED.says(message).symbols(&names))
    }

    /// Returns the finding for a file that has hollow kernels, and must run on `gpus`.
    ///
    /// The code itself decides, as a cubin that was taken out of its file has no mark.
    pub(super) fn check(&self, inventory: &Inventory, gpus: &[Gpu]) -> Option<Finding> {
        let mut entries: Vec<Entry> = inventory.entries().collect();
        entries.retain(|entry| !entry.hollow_kernels().is_empty());
        entries.first()?;

        let mut affected = Vec::new();
        let mut loaded = Vec::new();
        let coverage = Coverage::of(inventory).ok();
        for gpu in gpus {
            let own = loaded_by(gpu, coverage.as_ref(), &entries);
            if !own.is_empty() {
                affected.push(gpu);
                loaded.extend(own);
            }
        }
        if gpus.is_empty() {
            loaded.clone_from(&entries);
        }

        let finding = match self {
            Self::Recorded(launched) if !loaded.is_empty() => {
                for_workload(&hollow_kernels(&loaded), &launched.kernels)
            }
            _ => for_any_workload(&hollow_kernels(&entries), affected),
        };
        Some(finding.in_file(inventory.path()))
    }
}

fn hollow_kernels<'a>(entries: &[Entry<'a>]) -> BTreeSet<&'a Name> {
    entries.iter().flat_map(|it| it.hollow_kernels()).collect()
}

/// Returns those of `entries` that `gpu` loads. Without a `coverage`, it may load any.
fn loaded_by<'a>(gpu: &Gpu, coverage: Option<&Coverage>, entries: &[Entry<'a>]) -> Vec<Entry<'a>> {
    let mut loaded = entries.to_vec();
    if let Some(coverage) = coverage {
        let loads = runtime::rules_for(gpu).load_all(&coverage.modules);
        let leaves = loads.iter().flat_map(|load| &load.leaves);
        let places: HashSet<&Location> = leaves.map(|leaf| &leaf.location).collect();
        loaded.retain(|entry| {
            let mut own = entry.leaves().unwrap_or_default().iter();
            own.any(|leaf| places.contains(&leaf.location))
        });
    }
    loaded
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

fn for_any_workload(hollow: &BTreeSet<&Name>, affected: Vec<&Gpu>) -> Finding {
    let message = format!(
        "it has {}, so it runs only the workloads that it was thinned for",
        count(hollow.len(), "hollow kernel")
    );
    if affected.is_empty() {
        return codes::HOLLOWED.says(message);
    }
    let fix = format!("check a workload with --used PROFILE, or {RESTORE}");
    codes::KERNEL_HOLLOW.says(message).on(affected).fix(fix)
}
