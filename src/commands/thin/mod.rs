//! `fatbundle thin`.

mod json;
mod used;

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use fatbundle_bundler::edit::wheel::LocalVersion;
use fatbundle_bundler::edit::{Destinations, Permissions};
use fatbundle_bundler::thin::{self, Saving, ThinReport};
use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::io::paths;

use self::json::ThinJson;
use crate::console::{self, Status, bytes};
use crate::process::CONTEXT;

/// Drop the device code that some GPUs do not need, and compress the rest
#[derive(Args)]
#[command(after_help = "Examples:
  fatbundle thin libkernels.a --keep sm_90 -o libkernels-sm90.a
  fatbundle thin site-packages --for h100 --recompress -o site-packages
  fatbundle thin dist/*.whl --for h100 --local-version h100 -o wheelhouse
  docker save app | fatbundle thin - --for l40s -o - | docker load")]
#[command(group = ArgGroup::new("work").required(true).multiple(true))]
pub struct Thin {
    /// Objects, libraries, programs, packages, folders or saved container images; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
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
    /// Give each wheel this local version, as in 1.0+LABEL
    #[arg(long, value_name = "LABEL", value_parser = local_version)]
    local_version: Option<LocalVersion>,
    /// Drop even a kernel's last image, and remove a signature that the change voids
    #[arg(long)]
    force: bool,
    /// Print the saving, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the savings as JSON
    #[arg(long)]
    json: bool,
    /// The file or folder to write; it may be PATH. In a folder, each file keeps its name
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
}

fn local_version(typed: &str) -> Result<LocalVersion, &'static str> {
    let label = typed.parse();
    label.map_err(|_| "expected letters and digits, with dots between them, as in sm90")
}

impl Thin {
    fn options(&self) -> Result<thin::Thin> {
        let gpus = GpuList::parse(&CONTEXT, &self.gpus)?;
        Ok(thin::Thin {
            used: self.used.find(&self.paths, &gpus)?,
            gpus,
            keep_portable: self.keep_portable,
            keep: self.keep.clone(),
            drop: self.drop.clone(),
            recompress: self.recompress,
            strip_debug: self.strip_debug,
            excluded: self.exclude.clone(),
            local_version: self.local_version.clone().map(|it| it.for_all(&self.paths)),
            permissions: Permissions {
                force: self.force,
                cuda_driver: None,
            },
            on_long_wait: Some(tell_of_wait),
        })
    }

    /// Returns where the results go, unless nothing is to be written.
    fn destinations(&self) -> Result<Option<Destinations>> {
        let Some(output) = &self.output else {
            return Ok(None);
        };
        if self.dry_run {
            return Ok(None);
        }
        let is_standard_output = output == "-" || paths::same_file(output, "/dev/stdout".as_ref());
        if self.json && is_standard_output {
            let refusal = Error::refused("the JSON and the result cannot share standard output");
            return Err(refusal.hint("name a file as the output"));
        }
        Destinations::prepare(&self.paths, output, self.local_version.as_ref()).map(Some)
    }

    fn print(
        &self,
        options: &thin::Thin,
        report: &ThinReport,
        output: Option<&Path>,
    ) -> Result<()> {
        // Patterns on one file are a step of a build, which says nothing when it succeeds.
        let has_only_patterns =
            self.gpus.is_empty() && self.recompress.is_none() && !self.strip_debug;
        if self.dry_run || !has_only_patterns || !report.files.is_empty() {
            for saving in report.files.iter().chain([&report.total]) {
                console::tell(output, describe(saving, self.dry_run))?;
            }
        }
        if let Some(used) = &options.used {
            for line in used::summary(used, &report.hollowing) {
                console::tell(output, line)?;
            }
        }
        if report.kept_by_links > 0 {
            let line = format!(
                "{} of the old files stay on the disk, as they have other hard links; if those lie \
                 in a cache, `uv cache clean` or `conda clean --all` frees them",
                bytes(report.kept_by_links)
            );
            console::tell(output, line)?;
        }
        for need in &report.needs {
            console::tell(output, format!("the result needs {need}"))?;
        }
        Ok(())
    }
}

/// Runs the command. Each path is written whole or not at all, and one that fails stops no other.
pub fn run(arguments: Thin) -> Result<Status> {
    // With --used, the input is read twice.
    let _pipes = arguments.used.is_given().then(|| CONTEXT.keep_pipes());
    let options = arguments.options()?;
    let destinations = arguments.destinations()?;

    let mut status = Status::Done;
    let mut json = ThinJson::new();
    for (position, path) in arguments.paths.iter().enumerate() {
        let output = destinations.as_ref().map(|it| &*it.outputs[position]);
        let report = match options.run(&CONTEXT, path, output) {
            Ok(report) => report,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                status = status.max(console::report(&error));
                json.add_failure(path, &[error]);
                continue;
            }
        };
        if !report.failures.is_empty() {
            tell_of_failures(path, &report.failures);
            status = Status::Failed;
            json.add_failure(path, &report.failures);
            continue;
        }

        console::warn(&report.warnings);
        json.add(path, output, &report);
        if !arguments.json {
            arguments.print(&options, &report, output)?;
        }
    }

    if arguments.json {
        console::print_json(&json)?;
    }
    Ok(status)
}

fn tell_of_failures(path: &Path, failures: &[Error]) {
    for failure in failures {
        console::report(failure);
    }
    console::note(format_args!(
        "nothing was written for {}; --exclude leaves a file as it is",
        Name::of_path(path)
    ));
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
