//! `fatbundle diff`.

use std::path::Path;

use fatbundle_format::Result;
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::diff::{self, Change, TargetChange};
use fatbundle_unbundler::text::demangle;
use serde_json::json;

use super::json_name;
use crate::arguments::Diff;
use crate::console::{self, GREEN, RED, Status, YELLOW};

fn open(path: &Path) -> Result<Inventory> {
    let inventory = Inventory::open_whole(path)?.with_side_files();
    inventory.unknown_format().map_or(Ok(inventory), Err)
}

pub fn run(arguments: &Diff) -> Result<Status> {
    let changes = diff::compare(&open(&arguments.old)?, &open(&arguments.new)?)?;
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
            &json!({"schema": 1, "old": old, "new": new, "same": changes.is_empty(), "targets": targets}),
        )
    } else if changes.is_empty() {
        console::print("the device code is the same\n")
    } else {
        console::print(&changes.iter().map(describe).collect::<String>())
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
