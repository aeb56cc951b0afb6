//! `fatbundle verify`.

mod baseline;
mod grouping;
mod json;
mod markup;
mod outline;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use fatbundle_format::Result;
use fatbundle_unbundler::Checks;
use fatbundle_unbundler::verify::Verdict;

use self::outline::{Detail, Outline};
use super::report::markup::Format;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Prove, without a GPU, that the kernels are there
#[derive(Args)]
#[command(after_help = "Examples:
  fatbundle verify --runs-on sm_80,sm_90 dist/*.whl
  fatbundle verify --runs-on sm_80,sm_90 --baseline gpu-baseline.toml dist/*.whl
  fatbundle verify app --against libscale.a
  fatbundle verify --link -- g++ main.o libscale.a -lsycl")]
pub struct Verify {
    /// Programs, libraries, objects, containers, folders or packages; each is judged by itself
    #[arg(required_unless_present = "link", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// An object or library that went into the link
    #[arg(long, value_name = "INPUT")]
    against: Vec<PathBuf>,
    /// A library that may supply kernels or device symbols
    #[arg(long, value_name = "LIBRARY")]
    with: Vec<PathBuf>,
    /// Fail unless this target has code for every kernel
    #[arg(long, value_name = "PAT")]
    require_target: Vec<String>,
    /// Fail unless the code runs on these GPUs, such as sm_89, 8.9, h100, gfx90a, mi300x, pvc or native
    #[arg(long, value_name = "GPU", value_parser = not_blank)]
    runs_on: Vec<String>,
    /// The oldest CUDA driver that it must run with, such as 12.4 or 550.54
    #[arg(long, value_name = "VERSION", requires = "runs_on")]
    cuda_driver: Option<String>,
    /// Accept the findings that this file lists, and fail on any other
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the baseline, so that it accepts what fails today
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Kernels that need not run on every GPU
    #[arg(long, value_name = "PAT")]
    ignore_kernel: Vec<String>,
    /// Files of a folder or package to pass over
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Fail a static library that still needs a vendor's device link
    #[arg(long)]
    finished: bool,
    /// Compare the images with the digests in a manifest
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Fail on warnings too, and list MIC symbols that nothing known defines
    #[arg(long)]
    strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Write for CI
    #[arg(long, value_name = "FORM", conflicts_with = "json")]
    format: Option<Format>,
    /// Read the link command behind `--`, without running it, and say what it will lose
    #[arg(long, requires = "command")]
    #[arg(conflicts_with_all = ["files", "against", "with", "require_target", "manifest"])]
    #[arg(conflicts_with_all = ["runs_on", "finished", "exclude", "ignore_kernel"])]
    link: bool,
    /// The link command
    #[arg(last = true, requires = "link")]
    command: Vec<OsString>,
}

/// An unset variable in a CI job must not turn the gate off.
fn not_blank(list: &str) -> Result<String, &'static str> {
    if !list.contains(char::is_alphanumeric) {
        return Err("it names no GPU");
    }
    Ok(list.into())
}

impl Verify {
    fn checks(&self) -> Checks {
        Checks {
            against: self.against.clone(),
            with: self.with.clone(),
            required_targets: self.require_target.clone(),
            manifest: self.manifest.clone(),
            strict: self.strict,
            runs_on: self.runs_on.clone(),
            cuda_driver: self.cuda_driver.clone(),
            ignored_kernels: self.ignore_kernel.clone(),
            excluded: self.exclude.clone(),
            finished: self.finished,
            context: CONTEXT.clone(),
        }
    }

    fn judge(&self) -> Result<Verdict> {
        if self.link {
            return Ok(self.checks().judge_link(&self.command));
        }
        self.checks().judge(&self.files)
    }

    fn print(&self, verdict: &Verdict, is_verbose: bool) -> Result<()> {
        if self.json {
            return console::print_json(&json::report(verdict));
        }
        let detail = if is_verbose {
            Detail::All
        } else {
            Detail::Fitting
        };
        let mut outline = Outline::of(verdict, detail);
        outline.footer.extend(baseline::advice(self, verdict));
        console::print(&match self.format {
            Some(Format::Github) => markup::annotations(&outline),
            Some(Format::Markdown) => markup::summary(&outline),
            None => text::describe(&outline),
        })
    }
}

/// Runs the command. With `is_verbose`, it shows every finding in full.
pub fn run(arguments: &Verify, is_verbose: bool) -> Result<Status> {
    let baseline = baseline::read(arguments)?;
    let mut verdict = arguments.judge()?;

    let mut status = Status::Done;
    for error in verdict.files().filter_map(|file| file.error.as_ref()) {
        status = status.max(console::report(error));
    }
    if let Some(baseline) = baseline {
        baseline::apply(arguments, baseline, &mut verdict)?;
    }
    if !verdict.passed() {
        status = status.max(Status::Found);
    }
    arguments.print(&verdict, is_verbose)?;
    Ok(status)
}
