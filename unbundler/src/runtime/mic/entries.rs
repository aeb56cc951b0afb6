//! Offload entries: the names by which the host's half calls the device's.

use std::collections::HashSet;

use fatbundle_format::Name;
use fatbundle_format::gpu::Model;
use memchr::memmem;

use crate::Finding;
use crate::finding::codes;
use crate::model::{Entry, Unit};

/// The function that every offloading host calls.
pub(super) const ACQUIRE: &str = "__offload_target_acquire";

const COMPILERS: [&str; 4] = ["icc", "icpc", "ifort", "icl"];

/// Returns whether the host code of `unit` offloads to the coprocessor.
pub fn offloads(unit: &Unit) -> bool {
    unit.launches_any(Model::Mic) || unit.host().imports_any(ACQUIRE)
}

/// Returns the device halves that `unit` itself holds.
pub(super) fn halves(unit: &Unit) -> impl Iterator<Item = Entry<'_>> {
    unit.entries().filter(|entry| entry.is(Model::Mic))
}

/// Returns the entries of `host` that are not among those of the `device`.
pub(super) fn lacking<'a>(host: &'a Unit, device: &HashSet<&Name>) -> Vec<&'a Name> {
    let launched = host.launched(Model::Mic);
    launched.filter(|entry| !device.contains(entry)).collect()
}

/// From version 15, an entry's name ends in the compiler's name and a mark that changes at every
/// compile. Returns it without that.
pub fn without_build_suffix(entry: &Name) -> &[u8] {
    let starts = COMPILERS
        .iter()
        .filter_map(|name| memmem::rfind(entry, name.as_bytes()));
    &entry[..starts.max().unwrap_or(entry.len())]
}

/// Returns the finding for the host's entries that are `lacking` among those of the `device`.
pub(super) fn mismatch(lacking: &[&Name], device: &HashSet<&Name>) -> Finding {
    let stems: HashSet<&[u8]> = device.iter().map(|it| without_build_suffix(it)).collect();
    let is_other_build = lacking
        .iter()
        .any(|it| stems.contains(without_build_suffix(it)));

    let finding = if is_other_build {
        let message = "the host's and the device's halves come from different builds, so their \
                       entries have different names";
        let fix = "compile the file once, and use both halves of that build";
        codes::MIC_BUILD_MISMATCH.says(message).fix(fix)
    } else {
        let message = "the host has offload entries that the device code lacks; a library's device \
                       half was probably left out";
        let fix = "archive with `fatbundle ar -qoffload-build`, and link again";
        codes::MIC_ENTRY_MISSING.says(message).fix(fix)
    };
    finding.symbols(lacking.iter().copied())
}
