//! `fatbundle split`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use fatbundle_bundler::edit::Permissions;
use fatbundle_bundler::split::{self, SplitReport};
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::wording::bytes;
use serde_json::{Value, json};

use super::report::table::Table;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// The summary names no more files than this that keep device code for one reason.
const MOST_NAMED_FILES: usize = 8;

/// Move device code out of a wheel or library, into a companion for each GPU
#[derive(Args)]
#[command(after_help = "Examples:
  fatbundle split demo-1.0-py3-none-linux_x86_64.whl --for t4 --for a100,l4 --for h100 -o dist
  fatbundle split libkernels.so --for gfx90a --for gfx1100 -o lib")]
pub struct Split {
    /// A wheel, a folder, a shared library or a program
    path: PathBuf,
    /// Write one companion for these GPUs, such as h100 or a100,l4
    #[arg(long = "for", value_name = "GPUS", required = true)]
    groups: Vec<String>,
    /// Let users install only some companions; those of a wheel become extras
    #[arg(long)]
    optional: bool,
    /// Files of a folder or wheel to leave as they are
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Remove a signature that the change voids
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The folder to write to
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
}

/// Runs the command.
pub fn run(arguments: Split) -> Result<Status> {
    let mut groups = Vec::new();
    for list in &arguments.groups {
        groups.push(GpuList::parse(&CONTEXT, &[list])?);
    }
    let options = split::Split {
        groups,
        is_optional: arguments.optional,
        excluded: arguments.exclude,
        permissions: Permissions {
            force: arguments.force,
            cuda_driver: None,
        },
    };
    let report = options.run(&CONTEXT, &arguments.path, &arguments.output)?;

    if !report.failures.is_empty() {
        for failure in &report.failures {
            console::report(failure);
        }
        console::note("nothing was written; --exclude leaves a file as it is");
        return Ok(Status::Failed);
    }
    console::warn(&report.warnings);
    if arguments.json {
        console::print_json(&to_json(&report))?;
    } else {
        console::print(&describe(&report))?;
    }
    Ok(Status::Done)
}

fn to_json(report: &SplitReport) -> Value {
    let mut companions = Vec::new();
    for companion in &report.companions {
        companions.push(json!({
            "gpus": companion.gpus.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "path": Name::of_path(&companion.path),
            "size": companion.size,
        }));
    }
    let mut staying = Vec::new();
    for (path, code) in &report.staying {
        for (reason, size) in &code.0 {
            staying.push(json!({"path": path.to_name(), "size": size, "reason": reason}));
        }
    }
    json!({
        "schema": 1,
        "host": Name::of_path(&report.host),
        "host_size": report.host_size,
        "companions": companions,
        "stays_in_host": staying,
    })
}

/// One file that was written, as the table shows it.
struct FileRow {
    path: Name,
    size: u64,
    purpose: String,
}

fn describe(report: &SplitReport) -> String {
    let mut rows = vec![FileRow {
        path: Name::of_path(&report.host),
        size: report.host_size,
        purpose: format!("the host; it was {}", bytes(report.size_before)),
    }];
    for companion in &report.companions {
        let purpose = if companion.gpus.is_empty() {
            "for all other GPUs".into()
        } else {
            format!("for {}", Name::list(&companion.gpus))
        };
        rows.push(FileRow {
            path: Name::of_path(&companion.path),
            size: companion.size,
            purpose,
        });
    }

    let mut table: Table<FileRow> = Table::new();
    table.names("", |row| row.path.to_string());
    table.figures("", |row| bytes(row.size));
    table.words("", |row| row.purpose.clone());
    let text: String = table.plain_lines(&rows).skip(1).collect();
    text + &describe_staying(report)
}

/// Returns a line for each file that keeps device code, or one for all that keep it for one reason.
fn describe_staying(report: &SplitReport) -> String {
    let mut by_reason: BTreeMap<&str, Vec<(String, u64)>> = BTreeMap::new();
    for (path, code) in &report.staying {
        for (reason, &size) in &code.0 {
            let files = by_reason.entry(reason).or_default();
            files.push((path.to_string(), size));
        }
    }

    let mut text = String::new();
    for (reason, mut files) in by_reason {
        if files.len() > MOST_NAMED_FILES {
            let name = format!("{} and {} more", files[0].0, files.len() - 1);
            files = vec![(name, files.iter().map(|(_, size)| size).sum())];
        }
        for (name, size) in files {
            let size = bytes(size);
            text += &format!("{name}: {size} of device code stay in the host: {reason}\n");
        }
    }
    text
}
