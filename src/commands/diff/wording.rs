//! The sentences that every form of the report has.

use std::collections::BTreeMap;

use fatbundle_unbundler::report::diff::{Change, Compare, Comparison, OldAndNew};
use fatbundle_unbundler::wording::{bytes, count};

/// What is said of a file whose parts that were not read differ.
pub const UNREAD_DIFFERS: &str = "a part that was not read differs in its bytes";

/// A line on the GPUs that have changed in the same way.
pub struct GpuLine {
    /// Whether they have gained or lost.
    pub change: Change,
    /// The line.
    pub text: String,
}

/// Returns the one sentence that the report starts with.
pub fn verdict(options: &Compare, comparison: &Comparison) -> String {
    let subject = if !options.kernels.is_empty() {
        "the selected kernels' own code"
    } else if !options.targets.is_empty() {
        "the selected device code"
    } else {
        "the device code"
    };

    let files = count(comparison.files.len(), "file");
    if comparison.is_same() {
        format!("{subject} is the same")
    } else if comparison.files.is_empty() && comparison.errors.is_empty() {
        let parts = count(comparison.unread.len(), "part");
        format!("{subject} shows no change, but {parts} could not be read")
    } else if comparison.files.is_empty() {
        let failed = count(comparison.errors.len(), "file");
        format!("{subject} may differ, as {failed} could not be compared")
    } else if comparison.targets.is_empty() {
        format!("{subject} may differ, as parts that were not read do")
    } else if comparison.is_of_files {
        let targets = count(comparison.targets.len(), "target");
        format!("{subject} differs for {targets}")
    } else {
        format!("{subject} differs in {files}")
    }
}

/// Returns by how much a size has changed, with its sign.
pub fn growth(size: OldAndNew<u64>) -> String {
    let sign = if size.new < size.old { '-' } else { '+' };
    format!("{sign}{}", bytes(size.old.abs_diff(size.new)))
}

/// Returns the word for what has happened to a GPU.
pub fn gpu_verb(change: Change) -> &'static str {
    match change {
        Change::Added => "gained",
        Change::Removed => "lost",
        Change::Changed => "changed",
    }
}

/// Returns a line for each pair of answers. The losses come first.
pub fn gpu_lines(comparison: &Comparison) -> Vec<GpuLine> {
    let mut groups: BTreeMap<(Change, OldAndNew<&str>), Vec<String>> = BTreeMap::new();
    for gpu in &comparison.gpus {
        let answers = gpu.answers().map(|answer| answer.name());
        let alike = groups.entry((gpu.change(), answers)).or_default();
        alike.push(gpu.gpu.to_string());
    }

    let mut lines = Vec::new();
    for ((change, OldAndNew { old, new }), gpus) in groups {
        let verb = gpu_verb(change);
        let gpus = gpus.join(", ");
        let text = if old == new {
            format!("GPUs {verb} modules (still {new}): {gpus}")
        } else {
            format!("GPUs {verb} ({old} → {new}): {gpus}")
        };
        lines.push(GpuLine { change, text });
    }
    lines
}
