//! The differences in words and tables.

use fatbundle_unbundler::Answer;
use std::cmp::Reverse;

use fatbundle_format::Name;
use fatbundle_unbundler::Severity;
use fatbundle_unbundler::kernels::{Figures, names};
use fatbundle_unbundler::report::diff::{Change, Comparison, FileChange, TargetChange};
use fatbundle_unbundler::wording::{count, demangle};

use crate::commands::report::document::{Document, figure, terminal_width};
use crate::commands::report::{UnreadRow, markup};
use crate::console::{GREEN, RED, YELLOW, bytes};

const MOST_FILES: usize = 20;

fn word(change: Change) -> &'static str {
    match change {
        Change::Added => "added",
        Change::Removed => "removed",
        Change::Changed => "changed",
    }
}

fn label(change: Change) -> String {
    let style = match change {
        Change::Added => GREEN,
        Change::Removed => RED,
        Change::Changed => YELLOW,
    };
    format!("{style}{:7}{style:#}", word(change))
}

fn growth([old, new]: [u64; 2]) -> String {
    format!(
        "{}{}",
        if new < old { '-' } else { '+' },
        bytes(old.abs_diff(new))
    )
}

fn file_name(file: &FileChange) -> Name {
    file.paths
        .iter()
        .flatten()
        .next_back()
        .map(|path| path.to_name())
        .unwrap_or_default()
}

/// One line for each pair of answers.
fn gpus(comparison: &Comparison) -> Vec<(Change, String)> {
    let mut groups = Vec::from_iter(
        comparison
            .gpus
            .iter()
            .map(|gpu| (gpu.change(), gpu.answers().map(|answer| answer.name()))),
    );
    groups.sort_by_key(|&(change, answers)| {
        (change != Change::Removed, change != Change::Added, answers)
    });
    groups.dedup();
    let line = |(change, [old, new]): (Change, [&str; 2])| {
        let members = comparison
            .gpus
            .iter()
            .filter(|gpu| gpu.change() == change && gpu.answers().map(Answer::name) == [old, new]);
        let verb = [(Change::Removed, "lost"), (Change::Added, "gained")]
            .into_iter()
            .find(|(kind, _)| *kind == change);
        let (verb, members) = (
            verb.map_or("changed", |(_, verb)| verb),
            Vec::from_iter(members.map(|gpu| gpu.gpu.to_string())),
        );
        (
            change,
            if old == new {
                format!("GPUs {verb} modules (still {new}): {}", members.join(", "))
            } else {
                format!("GPUs {verb} ({old} → {new}): {}", members.join(", "))
            },
        )
    };
    groups.into_iter().map(line).collect()
}

fn verdict(comparison: &Comparison) -> String {
    let scope = if comparison.unread.is_empty() && comparison.errors.is_empty() {
        ""
    } else {
        " that was read"
    };
    match comparison.files.len() {
        0 => format!("the device code{scope} is the same"),
        _ if comparison.is_of_files => {
            format!(
                "the device code differs for {}",
                count(comparison.targets.len(), "target")
            )
        }
        files => format!("the device code differs in {}", count(files, "file")),
    }
}

pub fn report(comparison: &Comparison, by_code: bool, is_markdown: bool) -> String {
    let mut document = Document::new(is_markdown);
    document.heading(&verdict(comparison), "");
    gpus(comparison)
        .into_iter()
        .for_each(|(_, line)| document.line(line));
    let row = |document: &Document, change, sizes: [u64; 2], name: &Name| {
        vec![
            word(change).into(),
            bytes(sizes[0]),
            bytes(sizes[1]),
            growth(sizes),
            document.name(name),
        ]
    };
    if comparison.is_of_files && !by_code && !is_markdown {
        document
            .text
            .extend(comparison.targets.iter().map(by_image));
    } else {
        let targets = comparison
            .targets
            .iter()
            .map(|target| row(&document, target.change, target.sizes, &target.target));
        document.table(
            &["", ">Old", ">New", ">Growth", "Target"],
            Vec::from_iter(targets),
            usize::MAX,
        );
    }
    if !comparison.is_of_files {
        let files = comparison
            .files
            .iter()
            .map(|file| row(&document, file.change, file.sizes, &file_name(file)));
        let most = if document.most_rows() == usize::MAX {
            usize::MAX
        } else {
            MOST_FILES
        };
        document.table(
            &["", ">Old", ">New", ">Growth", "File"],
            Vec::from_iter(files),
            most,
        );
    }
    for file in comparison
        .files
        .iter()
        .filter(|_| by_code)
        .take(if is_markdown { MOST_FILES } else { usize::MAX })
    {
        if !comparison.is_of_files {
            document.heading(&document.name(file_name(file)), "");
        }
        kernels(&mut document, &file.targets);
    }
    for row in comparison.unread.iter().map(UnreadRow::from) {
        document.line(format_args!("not read: {}", document.name(row)));
    }
    for error in comparison.errors.iter().filter(|_| is_markdown) {
        document.line(format_args!("**error:** {}", document.name(error)));
    }
    document.text
}

fn by_image(target: &TargetChange) -> String {
    let room = terminal_width().map_or(usize::MAX, |width| {
        width.saturating_sub("  changed kernel ".len()).max(30)
    });
    let kernels = target.kernels.iter().map(|kernel| {
        format!(
            "  {} kernel {}\n",
            label(kernel.change),
            names::shortened(&demangle(&kernel.name), room)
        )
    });
    format!(
        "{} target {} ({})\n{}",
        label(target.change),
        target.target,
        growth(target.sizes),
        String::from_iter(kernels)
    )
}

/// The largest changes first. The kernels of a target that came or went as a whole would bury them, and so come last.
fn kernels(document: &mut Document, targets: &[TargetChange]) {
    type Column = (&'static str, fn(Figures) -> Option<u64>);
    let mut changes = Vec::from_iter(
        targets
            .iter()
            .flat_map(|target| target.kernels.iter().map(|kernel| (target.change, kernel))),
    );
    changes.sort_by_key(|(of_target, kernel)| {
        (*of_target != Change::Changed, Reverse(kernel.weight()))
    });
    let changes = Vec::from_iter(
        changes
            .into_iter()
            .filter_map(|(_, kernel)| Some((kernel, kernel.own.as_ref()?))),
    );
    let mut columns: Vec<Column> = vec![
        (">Size", |figures| figures.size),
        (">Registers", |figures| figures.registers),
        (">Stack", |figures| figures.stack),
    ];
    let others: [Column; 4] = [
        (">Scalar", |figures| figures.scalar_registers),
        (">Shared", |figures| figures.shared),
        (">Spills", |figures| figures.spills),
        (">Threads", |figures| figures.max_threads),
    ];
    columns.extend(others.into_iter().filter(|(_, of)| {
        changes
            .iter()
            .any(|(_, own)| matches!(own.figures, [Some(old), Some(new)] if of(old) != of(new)))
    }));
    let rows = Vec::from_iter(changes.iter().map(|(kernel, own)| {
        let cells = columns
            .iter()
            .map(|(_, of)| match own.figures.map(|side| side.map(of)) {
                [Some(old), Some(new)] if old != new => {
                    format!("{} → {}", figure(old), figure(new))
                }
                [old, new] => figure(old.or(new).flatten()),
            });
        let change = format!(
            "{}{}",
            word(kernel.change),
            if own.is_certain { "" } else { "?" }
        );
        [change, document.name(&own.device)]
            .into_iter()
            .chain(cells)
            .chain([demangle(&kernel.name)])
            .collect()
    }));
    let headings = ["", "Target"]
        .into_iter()
        .chain(columns.iter().map(|(heading, _)| *heading))
        .chain(["Kernel"]);
    document.kernel_table(&Vec::from_iter(headings), rows, document.most_rows());
    if changes.iter().any(|(_, own)| !own.is_certain) {
        document
            .line("changed?: its image has changed, and is of a kind in which a kernel's own code is not told apart");
    }
    let elsewhere = Vec::from_iter(
        targets
            .iter()
            .filter(|target| target.kernels.is_empty() && target.change == Change::Changed),
    );
    if !elsewhere.is_empty() {
        let names = Name::list(elsewhere.iter().map(|target| document.name(&target.target)));
        document.line(format_args!(
            "no kernel's own code differs for {names}; functions, data or debug sections do"
        ));
    }
}

pub fn annotations(comparison: &Comparison) -> String {
    let errors = comparison.errors.iter().map(|error| {
        markup::annotation(
            Severity::Error,
            error.file(),
            "not read",
            &error.to_string(),
        )
    });
    let unread = comparison.unread.iter().map(|unread| {
        markup::annotation(
            Severity::Warning,
            unread.reason.file(),
            "not read",
            &unread.reason.to_string(),
        )
    });
    let gpus = gpus(comparison).into_iter().map(|(change, line)| {
        markup::annotation(
            if change == Change::Removed {
                Severity::Error
            } else {
                Severity::Note
            },
            None,
            "GPUs",
            &line,
        )
    });
    let files = comparison.files.iter().take(MOST_FILES).map(|file| {
        let targets = file.targets.iter().map(|target| {
            let kernels = target
                .kernels
                .iter()
                .map(|kernel| names::shortened(&demangle(&kernel.name), 100));
            let kernels = if target.kernels.is_empty() {
                String::new()
            } else {
                format!(": {}", Name::list(kernels))
            };
            format!(
                "\n{} {} ({}){kernels}",
                word(target.change),
                target.target,
                growth(target.sizes)
            )
        });
        let message = format!(
            "{} ({}){}",
            file_name(file),
            growth(file.sizes),
            String::from_iter(targets)
        );
        markup::annotation(
            Severity::Note,
            file.paths[1].as_ref(),
            &format!("device code {}", word(file.change)),
            &message,
        )
    });
    let verdict = markup::annotation(Severity::Note, None, "device code", &verdict(comparison));
    [verdict]
        .into_iter()
        .chain(errors)
        .chain(unread)
        .chain(gpus)
        .chain(files)
        .collect()
}
