//! `fatbundle split`.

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
    let mut text: String = table.plain_lines(&rows).skip(1).collect();

    for (path, code) in &report.staying {
        for (reason, &size) in &code.0 {
            let size = bytes(size);
            text += &format!("{path}: {size} of device code stay in the host: {reason}\n");
        }
    }
    text
}
