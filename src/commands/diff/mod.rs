//! `fatbundle diff`.

mod annotations;
mod describe;
mod instructions;
mod json;
mod kernels;
mod wording;

use std::path::PathBuf;

use clap::Args;
use fatbundle_format::Result;
use fatbundle_unbundler::report::diff::{Compare, OldAndNew};

use self::instructions::ChangedInstructions;
use super::report::document::Document;
use super::report::markup::Format;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Show the GPUs, targets and kernels that differ between two files or releases
#[derive(Args)]
#[command(after_help = "Examples:
  fatbundle diff --kernels old/libscale.a new/libscale.a
  fatbundle diff old/libkernels.so new/libkernels.so --kernel gemm --target sm_90
  fatbundle diff scale-1.0-py3-none-linux_x86_64.whl dist/scale-1.1-py3-none-linux_x86_64.whl")]
pub struct Diff {
    /// The earlier file, folder or package
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// Compare each kernel's own code and figures
    #[arg(long)]
    kernels: bool,
    /// Compare only this kernel, and show the instructions that changed
    #[arg(long, value_name = "PAT")]
    kernel: Vec<String>,
    /// Compare only this target: a glob on the whole id or the architecture, such as 'sm_*'
    #[arg(long, value_name = "PAT")]
    target: Vec<String>,
    /// Print for CI
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

/// Runs the command.
pub fn run(arguments: &Diff) -> Result<Status> {
    let options = Compare {
        by_code: arguments.kernels,
        targets: arguments.target.clone(),
        kernels: arguments.kernel.clone(),
    };
    let paths = OldAndNew {
        old: arguments.old.as_path(),
        new: arguments.new.as_path(),
    };
    let comparison = options.run(&CONTEXT, paths)?;

    let mut status = Status::Done;
    if !comparison.is_same() {
        status = Status::Found;
    }
    for error in &comparison.errors {
        status.report(error);
    }

    if arguments.format == Some(Format::Github) {
        console::print(&annotations::all(&options, &comparison))?;
        return Ok(status);
    }

    let instructions = ChangedInstructions::of(&comparison)?;
    if arguments.json {
        console::print_json(&json::report(paths, &comparison, &instructions))?;
    } else {
        let mut document = Document::new(arguments.format);
        describe::add(&mut document, &options, &comparison);
        instructions.add_to(&mut document);
        console::print(&document.finish())?;
    }
    Ok(status)
}
