//! `fatbundle diff`.

mod describe;

use std::path::{Path, PathBuf};

use clap::Args;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::report::diff::{
    self, Change, Comparison, FileChange, GpuChange, KernelChange, TargetChange,
};
use fatbundle_unbundler::wording::demangle;
use serde_json::{Value, json};

use super::report::markup::Format;
use super::report::{UnreadRow, json_name, json_path};
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Show the GPUs, targets and kernels that differ between two files or releases
#[derive(Args)]
#[command(after_help = "Examples:
  fatbundle diff --kernels old/libscale.a new/libscale.a
  fatbundle diff scale-1.0-py3-none-linux_x86_64.whl dist/scale-1.1-py3-none-linux_x86_64.whl")]
pub struct Diff {
    /// The earlier file, folder or package
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// Compare each kernel's own code and figures
    #[arg(long)]
    kernels: bool,
    /// Print for CI
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Diff) -> Result<Status> {
    let comparison = diff::compare(
        &CONTEXT,
        [&arguments.old, &arguments.new],
        arguments.kernels,
    )?;
    let status = if comparison.files.is_empty() {
        Status::Done
    } else {
        Status::Found
    };
    let status = comparison
        .errors
        .iter()
        .map(console::report)
        .fold(status, Status::max);
    match arguments.format {
        _ if arguments.json => console::print_json(&as_json(arguments, &comparison)),
        Some(Format::Github) => console::print(&describe::annotations(&comparison)),
        format => console::print(&describe::report(
            &comparison,
            arguments.kernels,
            format.is_some(),
        )),
    }
    .map(|()| status)
}

fn path(path: &Path) -> String {
    json_name(&Name::of_path(path))
}

fn kernel(kernel: &KernelChange) -> Value {
    let mut row = json!({"name": json_name(&kernel.name), "demangled": demangle(&kernel.name), "change": kernel.change});
    if let Some(own) = &kernel.own {
        (row["device"], row["certain"]) = (json!(own.device), json!(own.is_certain));
        (row["old"], row["new"]) = (json!(own.figures[0]), json!(own.figures[1]));
    }
    row
}

fn targets(targets: &[TargetChange]) -> Value {
    let row = |TargetChange {
                   target,
                   change,
                   sizes: [old, new],
                   kernels,
               }: &TargetChange| {
        let kernels = Value::from_iter(kernels.iter().map(kernel));
        json!({"target": json_name(target), "change": change, "old_size": old, "new_size": new, "kernels": kernels})
    };
    targets.iter().map(row).collect()
}

fn file(file: &FileChange) -> Value {
    let ([old, new], [old_size, new_size]) = (
        file.paths
            .each_ref()
            .map(|side| side.as_ref().map(json_path)),
        file.sizes,
    );
    let targets = targets(&file.targets);
    json!({"old": old, "new": new, "change": file.change, "old_size": old_size, "new_size": new_size, "targets": targets})
}

fn gpu(gpu: &GpuChange) -> Value {
    let change = match gpu.change() {
        Change::Added => "gained",
        Change::Removed => "lost",
        Change::Changed => "changed",
    };
    json!({"gpu": gpu.gpu.to_string(), "change": change, "old": gpu.answers()[0].name(), "new": gpu.answers()[1].name(),
        "old_modules": gpu.modules[0], "new_modules": gpu.modules[1]})
}

fn as_json(arguments: &Diff, comparison: &Comparison) -> Value {
    json!({
        "schema": 1,
        "old": path(&arguments.old),
        "new": path(&arguments.new),
        "same": comparison.files.is_empty() && comparison.errors.is_empty(),
        "gpus": Value::from_iter(comparison.gpus.iter().map(gpu)),
        "targets": targets(&comparison.targets),
        "files": Value::from_iter(comparison.files.iter().filter(|_| !comparison.is_of_files).map(file)),
        "unread": Vec::from_iter(comparison.unread.iter().map(UnreadRow::from)),
        "errors": Vec::from_iter(comparison.errors.iter().map(Error::to_string)),
    })
}
