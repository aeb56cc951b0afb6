//! `fatbundle diff`.

use std::path::{Path, PathBuf};

use clap::Args;
use fatbundle_format::Result;
use fatbundle_unbundler::io::text::demangle;
use fatbundle_unbundler::report::diff::{self, Change, TargetChange};
use fatbundle_unbundler::{Inventory, runtime};
use serde_json::json;

use super::report::{UnreadRow, json_name};
use crate::console::{self, GREEN, RED, Status, YELLOW};
use crate::process::CONTEXT;

/// Show the targets and kernels that differ between two files
#[derive(Args)]
#[command(after_help = "Example:\n  fatbundle diff old/libscale.a new/libscale.a")]
pub struct Diff {
    /// The earlier file
    old: PathBuf,
    /// The later file
    new: PathBuf,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

fn open(path: &Path) -> Result<Inventory> {
    let inventory = runtime::with_side_files(Inventory::open_whole(&CONTEXT, path)?);
    inventory.require_known().map(|()| inventory)
}

pub fn run(arguments: &Diff) -> Result<Status> {
    let (old, new) = (open(&arguments.old)?, open(&arguments.new)?);
    let (changes, unread) =
        (diff::compare(&old, &new)?, Vec::from_iter([&old, &new].into_iter().flat_map(UnreadRow::all)));
    let printed = if arguments.json {
        let target = |target: &TargetChange| {
            let kernels = target
                .kernels
                .iter()
                .map(|(change, name)| json!({"name": json_name(name), "demangled": demangle(name), "change": change}));
            json!({"target": json_name(&target.target), "change": target.change, "kernels": kernels.collect::<Vec<_>>()})
        };
        let (old, new, targets) = (
            arguments.old.to_string_lossy(),
            arguments.new.to_string_lossy(),
            changes.iter().map(target).collect::<Vec<_>>(),
        );
        console::print_json(
            &json!({"schema": 1, "old": old, "new": new, "same": changes.is_empty(), "targets": targets, "unread": unread}),
        )
    } else {
        let scope = if unread.is_empty() { "" } else { " that was read" };
        let same = changes.is_empty().then(|| format!("the device code{scope} is the same\n"));
        console::print(&changes.iter().map(describe).chain(same).chain([UnreadRow::lines(&unread)]).collect::<String>())
    };
    let status = if changes.is_empty() { Status::Done } else { Status::Found };
    Ok(printed.map_or_else(|error| status.max(console::report(&error)), |()| status))
}

fn label(change: Change) -> String {
    match change {
        Change::Added => format!("{GREEN}added  {GREEN:#}"),
        Change::Removed => format!("{RED}removed{RED:#}"),
        Change::Changed => format!("{YELLOW}changed{YELLOW:#}"),
    }
}

fn describe(target: &TargetChange) -> String {
    let kernels =
        target.kernels.iter().map(|(change, name)| format!("  {} kernel {}\n", label(*change), demangle(name)));
    format!("{} target {}\n{}", label(target.change), target.target, kernels.collect::<String>())
}
