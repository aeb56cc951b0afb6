//! `fatbundle thin`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use fatbundle_bundler::Warnings;
use fatbundle_bundler::thin::{self, Saving};
use fatbundle_format::Result;
use fatbundle_unbundler::gpus;

use crate::console;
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

pub fn run(arguments: Thin) -> Result<Warnings> {
    let Thin {
        path,
        gpus,
        keep_portable,
        keep,
        drop,
        recompress,
        strip_debug,
        force,
        dry_run,
        output,
    } = arguments;
    let gpus = if gpus.is_empty() {
        Vec::new()
    } else {
        gpus::parse(&gpus)?
    };
    let is_silent = gpus.is_empty() && recompress.is_none() && !strip_debug && !dry_run;
    let options = thin::Thin {
        gpus,
        keep_portable,
        keep,
        drop,
        recompress,
        strip_debug,
        force,
    };
    let output = output.as_deref().filter(|_| !dry_run);
    let mut outcome = options.run(&CONTEXT, &path, output)?;

    console::warn(&outcome.warnings);
    // Patterns on one file are a step of a build, which says nothing when it succeeds.
    let savings = outcome
        .files
        .iter()
        .chain([&outcome.total])
        .filter(|_| !is_silent || !outcome.files.is_empty());
    let needs = outcome
        .needs
        .iter()
        .map(|need| format!("the result needs {need}"));
    for line in savings.map(|saving| line(saving, dry_run)).chain(needs) {
        console::tell(output, line)?;
    }
    let last = outcome.failures.pop();
    outcome
        .failures
        .iter()
        .for_each(|failure| _ = console::report(failure));
    last.map_or(Ok(Warnings::new()), Err)
}

fn line(
    Saving {
        name,
        before,
        after,
    }: &Saving,
    dry_run: bool,
) -> String {
    let ([old, new], share) = (
        [*before, *after].map(console::bytes),
        100.0 * *after as f64 / *before.max(&1) as f64,
    );
    match before.checked_sub(*after) {
        Some(saved @ 1..) => {
            let (verb, saved) = (
                if dry_run { "would save" } else { "saved" },
                console::bytes(saved),
            );
            format!(
                "{name}: {old} -> {new}, {verb} {saved} ({:.0}%)",
                100.0 - share
            )
        }
        _ => format!("{name}: {old} -> {new}, no saving"),
    }
}
