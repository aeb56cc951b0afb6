//! The differences, for a terminal or in Markdown.

use fatbundle_format::Name;
use fatbundle_unbundler::kernels::names;
use fatbundle_unbundler::report::diff::{Change, Compare, Comparison, OldAndNew, TargetChange};
use fatbundle_unbundler::wording::{bytes, demangle};

use super::kernels;
use super::wording::{UNREAD_DIFFERS, gpu_lines, growth, verdict};
use crate::commands::report::UnreadRow;
use crate::commands::report::document::Document;
use crate::commands::report::table::{Table, room_for_kernel};
use crate::console::{GREEN, RED, YELLOW};

/// A job summary has the kernels of so many files.
const MOST_FILES_IN_MARKDOWN: usize = 20;

/// A target or a file, in the table of those that differ.
struct GrowthRow {
    change: Change,
    size: OldAndNew<u64>,
    name: Name,
}

/// Adds the report to `document`.
pub fn add(document: &mut Document, options: &Compare, comparison: &Comparison) {
    document.heading(&verdict(options, comparison), "");
    for line in gpu_lines(comparison) {
        document.line(line.text);
    }

    if comparison.is_of_files && !options.is_by_code() && !document.is_markdown() {
        for target in &comparison.targets {
            add_target_with_kernels(document, target);
        }
    } else {
        add_targets(document, comparison);
    }
    if !comparison.is_of_files {
        add_files(document, comparison);
    }
    if options.is_by_code() {
        add_kernels(document, comparison);
    }

    for file in comparison.files.iter().filter(|file| file.unread_differs) {
        let path = document.name(file.latest_path());
        document.line(format_args!("{path}: {UNREAD_DIFFERS}"));
    }
    let unread: Vec<UnreadRow> = comparison.unread.iter().map(UnreadRow::from).collect();
    document.unread(&unread);
    for error in &comparison.errors {
        document.error(error);
    }
}

fn growth_table(heading: &str) -> Table<'_, GrowthRow> {
    let mut table: Table<GrowthRow> = Table::new();
    table.words("", |row| row.change.name().into());
    table.figures("Old", |row| bytes(row.size.old));
    table.figures("New", |row| bytes(row.size.new));
    table.figures("Growth", |row| growth(row.size));
    table.names(heading, |row| row.name.to_string());
    table
}

fn add_targets(document: &mut Document, comparison: &Comparison) {
    let mut rows = Vec::new();
    for target in &comparison.targets {
        rows.push(GrowthRow {
            change: target.change,
            size: target.size,
            name: target.target.clone(),
        });
    }
    document.table(&growth_table("Target"), &rows);
}

fn add_files(document: &mut Document, comparison: &Comparison) {
    let mut rows = Vec::new();
    for file in &comparison.files {
        rows.push(GrowthRow {
            change: file.change,
            size: file.size,
            name: file.latest_path().to_name(),
        });
    }
    document.long_table(&growth_table("File"), &rows);
}

fn add_kernels(document: &mut Document, comparison: &Comparison) {
    let mut most_files = usize::MAX;
    if document.is_markdown() {
        most_files = MOST_FILES_IN_MARKDOWN;
    }

    let with_targets = comparison.files.iter().filter(|it| !it.targets.is_empty());
    for file in with_targets.take(most_files) {
        if !comparison.is_of_files {
            document.heading(&document.name(file.latest_path()), "");
        }
        kernels::add(document, &file.targets);
    }
}

/// Adds a target and the kernels whose images differ, one on each line.
fn add_target_with_kernels(document: &mut Document, target: &TargetChange) {
    document.append(&format!(
        "{} target {} ({})\n",
        label(target.change),
        target.target,
        growth(target.size)
    ));

    let room = room_for_kernel("  changed kernel ".len()).unwrap_or(usize::MAX);
    for kernel in &target.kernels {
        let name = names::shortened(&demangle(&kernel.name), room);
        document.line(format_args!("{} kernel {name}", label(kernel.change)));
    }
}

fn label(change: Change) -> String {
    let style = match change {
        Change::Added => GREEN,
        Change::Removed => RED,
        Change::Changed => YELLOW,
    };
    format!("{style}{:7}{style:#}", change.name())
}
