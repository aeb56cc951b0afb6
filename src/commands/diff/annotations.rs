//! The differences, as annotations for GitHub Actions.

use fatbundle_format::{Error, Name};
use fatbundle_unbundler::Severity;
use fatbundle_unbundler::kernels::names;
use fatbundle_unbundler::report::diff::{Change, Compare, Comparison, FileChange, TargetChange};
use fatbundle_unbundler::wording::demangle;

use super::wording::{UNREAD_DIFFERS, gpu_lines, growth, verdict};
use crate::commands::report::markup::annotation;

const MOST_FILES: usize = 20;
const LONGEST_KERNEL: usize = 100;

/// Returns all annotations. A lost GPU is an error.
pub fn all(options: &Compare, comparison: &Comparison) -> String {
    let verdict = verdict(options, comparison);
    let mut text = annotation(Severity::Note, None, "device code", &verdict);
    for error in &comparison.errors {
        text += &not_read(Severity::Error, error);
    }
    for unread in &comparison.unread {
        text += &not_read(Severity::Undecided, &unread.reason);
    }

    for line in gpu_lines(comparison) {
        let severity = match line.change {
            Change::Removed => Severity::Error,
            _ => Severity::Note,
        };
        text += &annotation(severity, None, "GPUs", &line.text);
    }
    for file in comparison.files.iter().take(MOST_FILES) {
        text += &of_file(file);
    }
    text
}

fn not_read(severity: Severity, reason: &Error) -> String {
    annotation(severity, reason.file(), "not read", &reason.to_string())
}

fn of_file(file: &FileChange) -> String {
    let mut lines = vec![format!("{} ({})", file.latest_path(), growth(file.size))];
    lines.extend(file.targets.iter().map(target_line));
    if file.unread_differs {
        lines.push(UNREAD_DIFFERS.into());
    }

    let title = format!("device code {}", file.change.name());
    let path = file.path.new.as_ref();
    annotation(Severity::Note, path, &title, &lines.join("\n"))
}

fn target_line(target: &TargetChange) -> String {
    let change = target.change.name();
    let mut line = format!("{change} {} ({})", target.target, growth(target.size));
    if !target.kernels.is_empty() {
        let kernels = target.kernels.iter();
        let names = kernels.map(|it| names::shortened(&demangle(&it.name), LONGEST_KERNEL));
        line += &format!(": {}", Name::list(names));
    }
    line
}
