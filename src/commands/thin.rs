//! `fatbundle thin`.

mod used;

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use fatbundle_bundler::edit::Permissions;
use fatbundle_bundler::thin::{self, Saving};
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::gpus::GpuList;

use crate::console::{self, Status, bytes};
use crate::process::CONTEXT;

/// Drop the device code that some GPUs do not need, and compress the rest
#[derive(Args)]
#[command(
    after_help = "Examples:\n  fatbundle thin libkernels.a --keep sm_90 -o libkernels-sm90.a\n  fatbundle thin \
                            site-packages --for h100 --recompress -o site-packages"
)]
#[command(group = ArgGroup::new("work").required(true).multiple(true))]
pub struct Thin {
    /// An object, library, program, container, package or folder
    path: PathBuf,
    /// Keep in each module what this GPU would load, such as sm_90, h100, gfx1100 or native
    #[arg(long = "for", value_name = "GPU", group = "work")]
    gpus: Vec<String>,
    /// With --for, keep the PTX or SPIR-V too
    #[arg(long, requires = "gpus")]
    keep_portable: bool,
    #[command(flatten)]
    used: used::UsedArguments,
    /// Keep this target; without --for, drop all that no --keep names
    #[arg(long, value_name = "PAT", group = "work")]
    keep: Vec<String>,
    /// Drop this target
    #[arg(long, value_name = "PAT", group = "work")]
    drop: Vec<String>,
    /// Store images with zstd, at a level from 1 to 22 [default: 12]
    #[arg(long, value_name = "LEVEL", group = "work", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "12", value_parser = clap::value_parser!(i32).range(1..=22))]
    recompress: Option<i32>,
    /// Remove the debug sections inside images
    #[arg(long, group = "work")]
    strip_debug: bool,
    /// Files of a folder or package to leave as they are
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Drop even a kernel's last image, and remove a signature that the change voids
    #[arg(long)]
    force: bool,
    /// Print the saving, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The file or folder to write; it may be PATH
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
}

/// Runs the command.
pub fn run(arguments: Thin) -> Result<Status> {
    // With --used, the input is read twice.
    let _pipes = CONTEXT.keep_pipes();
    let gpus = GpuList::parse(&CONTEXT, &arguments.gpus)?;
    let options = thin::Thin {
        used: arguments
            .used
            .find(std::slice::from_ref(&arguments.path), &gpus)?,
        gpus,
        keep_portable: arguments.keep_portable,
        keep: arguments.keep,
        drop: arguments.drop,
        recompress: arguments.recompress,
        strip_debug: arguments.strip_debug,
        excluded: arguments.exclude,
        permissions: Permissions {
            force: arguments.force,
            cuda_driver: None,
        },
        on_long_wait: Some(tell_of_wait),
    };
    let dry_run = arguments.dry_run;
    let output = arguments.output.as_deref().filter(|_| !dry_run);
    let report = options.run(&CONTEXT, &arguments.path, output)?;

    if !report.failures.is_empty() {
        for failure in &report.failures {
            console::report(failure);
        }
        console::note("nothing was written; --exclude leaves a file as it is");
        return Ok(Status::Failed);
    }
    console::warn(&report.warnings);

    // Patterns on one file are a step of a build, which says nothing when it succeeds.
    let has_only_patterns =
        options.gpus.is_empty() && options.recompress.is_none() && !options.strip_debug;
    if dry_run || !has_only_patterns || !report.files.is_empty() {
        for saving in report.files.iter().chain([&report.total]) {
            console::tell(output, describe(saving, dry_run))?;
        }
    }
    if let Some(used) = &options.used {
        for line in used::summary(used, &report.hollowing) {
            console::tell(output, line)?;
        }
    }
    for need in &report.needs {
        console::tell(output, format!("the result needs {need}"))?;
    }
    Ok(Status::Done)
}

fn tell_of_wait(folder: &Path) {
    console::note(format_args!(
        "waiting for another run on {}",
        Name::of_path(folder)
    ));
}

fn describe(saving: &Saving, dry_run: bool) -> String {
    let sizes = format!(
        "{}: {} -> {}",
        saving.path,
        bytes(saving.before),
        bytes(saving.after)
    );
    if saving.after >= saving.before {
        return format!("{sizes}, no saving");
    }
    let saved = saving.before - saving.after;
    let percent = 100.0 * saved as f64 / saving.before as f64;
    let verb = if dry_run { "would save" } else { "saved" };
    format!("{sizes}, {verb} {} ({percent:.0}%)", bytes(saved))
}
