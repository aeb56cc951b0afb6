//! The arguments of `fatbundle verify`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use fatbundle_unbundler::Checks;

use crate::commands::report::markup::Format;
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
    pub(super) files: Vec<PathBuf>,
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
    pub(super) runs_on: Vec<String>,
    /// The oldest CUDA driver that it must run with, such as 12.4 or 550.54
    #[arg(long, value_name = "VERSION", requires = "runs_on")]
    cuda_driver: Option<String>,
    /// Accept the findings that this file lists, and fail on any other
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,
    /// Write the baseline, so that it accepts what fails today
    #[arg(long, requires = "baseline")]
    pub(super) update_baseline: bool,
    /// Kernels that need not run on every GPU
    #[arg(long, value_name = "PAT")]
    ignore_kernel: Vec<String>,
    /// Fail if a kernel in this profile is hollow, and accept the other hollow ones
    #[arg(long, value_name = "PROFILE", conflicts_with = "link")]
    used: Vec<PathBuf>,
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
    pub(super) json: bool,
    /// Write for CI
    #[arg(long, value_name = "FORM", conflicts_with = "json")]
    pub(super) format: Option<Format>,
    /// Read the link command behind `--`, without running it, and say what it will lose
    #[arg(long, requires = "command")]
    #[arg(conflicts_with_all = ["files", "against", "with", "require_target", "manifest"])]
    #[arg(conflicts_with_all = ["runs_on", "finished", "exclude", "ignore_kernel"])]
    pub(super) link: bool,
    /// The link command
    #[arg(last = true, requires = "link")]
    pub(super) command: Vec<OsString>,
}

/// An unset variable in a CI job must not turn the gate off.
fn not_blank(list: &str) -> Result<String, &'static str> {
    if !list.contains(char::is_alphanumeric) {
        return Err("it names no GPU");
    }
    Ok(list.into())
}

impl Verify {
    pub(super) fn checks(&self) -> Checks {
        Checks {
            against: self.against.clone(),
            with: self.with.clone(),
            required_targets: self.require_target.clone(),
            manifest: self.manifest.clone(),
            strict: self.strict,
            runs_on: self.runs_on.clone(),
            cuda_driver: self.cuda_driver.clone(),
            ignored_kernels: self.ignore_kernel.clone(),
            used: self.used.clone(),
            excluded: self.exclude.clone(),
            finished: self.finished,
            context: CONTEXT.clone(),
        }
    }
}
