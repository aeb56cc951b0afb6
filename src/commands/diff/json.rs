//! The differences as JSON.

use std::path::Path;

use fatbundle_format::{Error, Name};
use fatbundle_unbundler::report::diff::{
    Comparison, FileChange, GpuChange, KernelChange, OldAndNew, TargetChange,
};
use fatbundle_unbundler::wording::demangle;
use serde_json::{Value, json};

use super::instructions::{ChangedInstructions, KernelInstructions};
use super::wording::gpu_verb;
use crate::commands::report::{SCHEMA, UnreadRow, json_name, json_path};

/// Returns the report on the releases at `paths`.
pub fn report(
    paths: OldAndNew<&Path>,
    comparison: &Comparison,
    instructions: &ChangedInstructions,
) -> Value {
    let mut files = Vec::new();
    if !comparison.is_of_files {
        files.extend(comparison.files.iter().map(file));
    }
    let gpus: Vec<Value> = comparison.gpus.iter().map(gpu).collect();
    let unread: Vec<UnreadRow> = comparison.unread.iter().map(UnreadRow::from).collect();
    let errors: Vec<String> = comparison.errors.iter().map(Error::to_string).collect();

    let mut report = json!({
        "schema": SCHEMA,
        "old": json_name(&Name::of_path(paths.old)),
        "new": json_name(&Name::of_path(paths.new)),
        "same": comparison.is_same(),
        "gpus": gpus,
        "targets": targets(&comparison.targets),
        "files": files,
        "unread": unread,
        "unread_differs": comparison.files.iter().any(|file| file.unread_differs),
        "errors": errors,
    });
    if !instructions.kernels.is_empty() {
        report["instructions"] = instructions.kernels.iter().map(changed_lines).collect();
    }
    report
}

fn changed_lines(kernel: &KernelInstructions) -> Value {
    let mut lines = Vec::new();
    for hunk in kernel.hunks.as_deref().unwrap_or_default() {
        lines.push(hunk.heading());
        lines.extend(hunk.lines.iter().map(ToString::to_string));
    }
    json!({
        "path": json_path(&kernel.file),
        "name": json_name(kernel.name),
        "device": kernel.device,
        "lines": lines,
        "error": kernel.hunks.as_ref().err().map(Error::to_string),
    })
}

fn gpu(gpu: &GpuChange) -> Value {
    json!({
        "gpu": gpu.gpu.to_string(),
        "change": gpu_verb(gpu.change()),
        "old": gpu.answers().old.name(),
        "new": gpu.answers().new.name(),
        "old_modules": gpu.modules.old,
        "new_modules": gpu.modules.new,
    })
}

fn file(file: &FileChange) -> Value {
    json!({
        "old": file.path.old.as_ref().map(json_path),
        "new": file.path.new.as_ref().map(json_path),
        "change": file.change,
        "old_size": file.size.old,
        "new_size": file.size.new,
        "targets": targets(&file.targets),
        "unread_differs": file.unread_differs,
    })
}

fn targets(targets: &[TargetChange]) -> Vec<Value> {
    let mut rows = Vec::new();
    for target in targets {
        let kernels: Vec<Value> = target.kernels.iter().map(kernel).collect();
        rows.push(json!({
            "target": json_name(&target.target),
            "change": target.change,
            "old_size": target.size.old,
            "new_size": target.size.new,
            "kernels": kernels,
        }));
    }
    rows
}

fn kernel(kernel: &KernelChange) -> Value {
    let mut row = json!({
        "name": json_name(&kernel.name),
        "demangled": demangle(&kernel.name),
        "change": kernel.change,
    });
    if let Some(code) = &kernel.code {
        row["device"] = json!(code.device);
        row["certain"] = json!(code.is_certain);
        row["old"] = json!(code.figures().old);
        row["new"] = json!(code.figures().new);
    }
    row
}
