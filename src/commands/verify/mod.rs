//! `fatbundle verify`.

mod markup;
mod text;
mod verdicts;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::io::text::demangle;
use fatbundle_unbundler::{Checks, Finding};
use serde::Serialize;

use self::verdicts::Verdicts;
use super::report::markup::Format;
use super::report::{Report, json_name};
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Prove, without a GPU, that the kernels are there
#[derive(Args)]
#[command(
    after_help = "Examples:\n  fatbundle verify --runs-on sm_80,sm_90 dist/*.whl\n  fatbundle verify app --against libscale.a\n  fatbundle verify --link -- g++ \
                            main.o libscale.a -lsycl"
)]
pub struct Verify {
    /// Programs, libraries, objects, containers, folders or packages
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
    /// Fail on warnings and on what is undecided or was not read, and list MIC symbols that nothing known defines
    #[arg(long)]
    strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Write for CI
    #[arg(long, value_name = "FORM", conflicts_with = "json")]
    format: Option<Format>,
    /// Read the link command behind `--`, without running it, and say what it will lose
    #[arg(long, requires = "command", conflicts_with_all = ["files", "against", "with", "require_target", "manifest", "runs_on", "finished", "exclude", "ignore_kernel"])]
    link: bool,
    /// The link command
    #[arg(last = true, requires = "link")]
    command: Vec<OsString>,
}

/// An unset variable in a CI job must not turn the gate off.
fn not_blank(list: &str) -> Result<String, &'static str> {
    list.contains(char::is_alphanumeric)
        .then(|| list.into())
        .ok_or("it names no GPU")
}

#[derive(Default, Serialize)]
struct Findings {
    findings: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    code: &'static str,
    severity: &'static str,
    input: Option<String>,
    member: Option<String>,
    symbols: Vec<String>,
    demangled: Vec<String>,
    message: String,
    fix: Option<String>,
}

impl From<&Finding> for Row {
    fn from(finding: &Finding) -> Self {
        Self {
            code: finding.code,
            severity: finding.severity.name(),
            input: finding
                .input
                .as_ref()
                .map(|path| json_name(&Name::of_path(path))),
            member: finding.member.as_ref().map(json_name),
            symbols: finding.symbols.iter().map(json_name).collect(),
            demangled: finding.symbols.iter().map(demangle).collect(),
            message: finding.message.clone(),
            fix: finding.fix.clone(),
        }
    }
}

impl Verify {
    fn checks(&self) -> Checks {
        let mut checks = Checks::default();
        (checks.against, checks.with) = (self.against.clone(), self.with.clone());
        (checks.required_targets, checks.manifest) =
            (self.require_target.clone(), self.manifest.clone());
        (checks.runs_on, checks.cuda_driver) = (self.runs_on.clone(), self.cuda_driver.clone());
        (checks.ignored_kernels, checks.excluded) =
            (self.ignore_kernel.clone(), self.exclude.clone());
        (checks.strict, checks.finished, checks.context) =
            (self.strict, self.finished, CONTEXT.clone());
        checks
    }
}

fn rows(findings: &[Finding]) -> Findings {
    Findings {
        findings: findings.iter().map(Row::from).collect(),
    }
}

pub fn run(arguments: Verify) -> Result<Status> {
    let (checks, mut report, mut status) = (arguments.checks(), Report::new(), Status::Done);
    let subjects = arguments
        .command
        .first()
        .map_or(arguments.files.clone(), |program| vec![program.into()]);
    let mut verdicts = Verdicts::new(&subjects, arguments.strict);
    let overall = if arguments.link {
        checks.verify_link(&arguments.command)
    } else {
        Ok(checks.verifier()?.walk(&subjects, |found, findings| {
            status = status.max(
                findings
                    .as_ref()
                    .err()
                    .map_or(Status::Done, console::report),
            );
            if arguments.json {
                report.add_found(
                    found,
                    findings.as_ref().err(),
                    rows(findings.as_deref().unwrap_or_default()),
                );
            }
            verdicts.add(found, findings);
            Ok(())
        })?)
    };
    status = status.max(overall.as_ref().err().map_or(Status::Done, console::report));
    if arguments.link || overall.as_ref().is_ok_and(|findings| !findings.is_empty()) {
        report.add(
            &subjects[0],
            overall.as_ref().err(),
            rows(overall.as_deref().unwrap_or_default()),
        );
        verdicts.add_overall(overall);
    }
    status = status.max(if verdicts.failed() {
        Status::Found
    } else {
        Status::Done
    });
    match arguments.format {
        _ if arguments.json => console::print_json(&report),
        Some(Format::Github) => console::print(&markup::annotations(&verdicts)),
        Some(Format::Markdown) => console::print(&markup::summary(&verdicts)),
        None => console::print(&text::describe(&verdicts)),
    }
    .map(|()| status)
}
