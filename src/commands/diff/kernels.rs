//! The table of the kernels whose own code or figures differ.

use std::cmp::Reverse;

use fatbundle_format::Name;
use fatbundle_unbundler::kernels::Figures;
use fatbundle_unbundler::report::diff::{Change, CodeChange, KernelChange, TargetChange};
use fatbundle_unbundler::wording::demangle;

use crate::commands::report::document::Document;
use crate::commands::report::table::{Table, figure};

const UNCERTAIN: &str = "changed?: its image has changed, and is of a kind in which a kernel's own code is not told apart";

/// Picks one figure of a kernel.
type Pick = fn(Figures) -> Option<u64>;

/// These figures always have a column.
const MAIN_FIGURES: [(&str, Pick); 3] = [
    ("Size", |figures| figures.size),
    ("Registers", |figures| figures.registers),
    ("Stack", |figures| figures.stack),
];

/// These have one where they have changed for some kernel.
const OTHER_FIGURES: [(&str, Pick); 4] = [
    ("Scalar", |figures| figures.scalar_registers),
    ("Shared", |figures| figures.shared),
    ("Spills", |figures| figures.spills),
    ("Threads", |figures| figures.max_threads),
];

struct ChangeRow<'a> {
    kernel: &'a KernelChange,
    code: &'a CodeChange,
    /// Whether its target was added or removed as a whole.
    is_with_target: bool,
}

/// Adds the kernels of one file's `targets`, and what else differs in them.
pub fn add(document: &mut Document, targets: &[TargetChange]) {
    let rows = rows(targets);
    document.long_table(&table(&rows), &rows);
    if rows.iter().any(|row| !row.code.is_certain) {
        document.line(UNCERTAIN);
    }

    let mut undecoded = Vec::new();
    let mut elsewhere = Vec::new();
    for target in targets {
        if target.has_undecoded_change {
            undecoded.push(document.name(&target.target));
        } else if target.kernels.is_empty() && target.change == Change::Changed {
            elsewhere.push(document.name(&target.target));
        }
    }
    if !undecoded.is_empty() {
        document.line(format_args!(
            "images for {} differ, and are in a form whose kernels are not read",
            Name::list(undecoded)
        ));
    }
    if !elsewhere.is_empty() {
        document.line(format_args!(
            "no kernel's own code differs for {}; functions, data or debug sections do",
            Name::list(elsewhere)
        ));
    }
}

/// The largest changes come first. The kernels of a target that came or went as a whole would bury
/// them, and so come last.
fn rows(targets: &[TargetChange]) -> Vec<ChangeRow<'_>> {
    let mut rows = Vec::new();
    for target in targets {
        for kernel in &target.kernels {
            if let Some(code) = &kernel.code {
                rows.push(ChangeRow {
                    kernel,
                    code,
                    is_with_target: target.change != Change::Changed,
                });
            }
        }
    }
    rows.sort_by_key(|row| (row.is_with_target, Reverse(row.kernel.weight())));
    rows
}

fn table<'a>(rows: &[ChangeRow]) -> Table<'static, ChangeRow<'a>> {
    let mut table: Table<ChangeRow> = Table::new();
    table.words("", |row| {
        let doubt = if row.code.is_certain { "" } else { "?" };
        format!("{}{doubt}", row.kernel.change.name())
    });
    table.names("Target", |row| row.code.device.clone());
    for (heading, pick) in MAIN_FIGURES {
        table.figures(heading, move |row| figure_cell(row.code, pick));
    }
    for (heading, pick) in OTHER_FIGURES {
        if rows.iter().any(|row| has_changed(row.code, pick)) {
            table.figures(heading, move |row| figure_cell(row.code, pick));
        }
    }
    table.kernels("Kernel", |row| demangle(&row.kernel.name));
    table
}

fn has_changed(code: &CodeChange, pick: Pick) -> bool {
    let figures = code.figures();
    matches!((figures.old, figures.new), (Some(old), Some(new)) if pick(old) != pick(new))
}

fn figure_cell(code: &CodeChange, pick: Pick) -> String {
    let value = code.figures().map(|figures| figures.and_then(pick));
    if has_changed(code, pick) {
        return format!("{} → {}", figure(value.old), figure(value.new));
    }
    figure(value.old.or(value.new))
}
