//! `fatbundle verify`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::io::text::{count, demangle};
use fatbundle_unbundler::{Checks, Finding, Severity};
use serde::Serialize;

use super::report::{Report, for_each_file, json_name};
use crate::console::{self, BOLD, CYAN, DIM, GREEN, RED, Status, YELLOW};
use crate::process::CONTEXT;

const MOST_SYMBOLS: usize = 20;
const MOST_NOTES: usize = 20;

/// Prove, without a GPU, that the kernels are there
#[derive(Args)]
#[command(after_help = "Examples:\n  fatbundle verify app --against libscale.a\n  fatbundle verify --link -- g++ \
                            main.o libscale.a -lsycl")]
pub struct Verify {
    /// Programs, libraries, objects, containers, or folders to walk
    #[arg(required_unless_present = "link", value_name = "FILE")]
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
    /// Compare the images with the digests in a manifest
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Fail on warnings and on what is undecided or was not read, and list MIC symbols that nothing known defines
    #[arg(long)]
    strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Read the link command behind `--`, without running it, and say what it will lose
    #[arg(long, requires = "command", conflicts_with_all = ["files", "against", "with", "require_target", "manifest"])]
    link: bool,
    /// The link command
    #[arg(last = true, requires = "link")]
    command: Vec<OsString>,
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
            input: finding.input.as_ref().map(|path| json_name(&Name::of_path(path))),
            member: finding.member.as_ref().map(json_name),
            symbols: finding.symbols.iter().map(json_name).collect(),
            demangled: finding.symbols.iter().map(demangle).collect(),
            message: finding.message.clone(),
            fix: finding.fix.clone(),
        }
    }
}

pub fn run(arguments: Verify) -> Result<Status> {
    let mut checks = Checks::default();
    (checks.against, checks.with, checks.required_targets) =
        (arguments.against, arguments.with, arguments.require_target);
    (checks.manifest, checks.strict, checks.context) = (arguments.manifest, arguments.strict, CONTEXT.clone());
    let fails = |finding: &Finding| {
        finding.severity == Severity::Error || (checks.strict && finding.severity != Severity::Note)
    };
    let (mut report, mut status, mut passed_quietly) = (Report::new(), Status::Done, 0);
    let mut show = |path: &Path, named: bool, findings: Result<Vec<Finding>>| {
        let failure = findings.as_ref().err();
        let found = findings.as_deref().unwrap_or_default();
        status = status.max(failure.map_or(Status::Done, console::report)).max(if found.iter().any(fails) {
            Status::Found
        } else {
            Status::Done
        });
        if !named && failure.is_none() && found.is_empty() && !arguments.json {
            passed_quietly += 1;
        } else if arguments.json {
            report.add(path, failure, Findings { findings: found.iter().map(Row::from).collect() });
        } else if failure.is_none() {
            return console::print(&describe(path, found, found.iter().any(fails)));
        }
        Ok(())
    };
    let shown = match arguments.command.first() {
        Some(program) => show(program.as_ref(), true, checks.verify_link(&arguments.command)),
        None => {
            let verifier = checks.verifier()?;
            for_each_file(
                &arguments.files,
                |found| verifier.verify(found.open(&CONTEXT), found.named),
                |found, findings| show(&found.path, found.named, findings),
            )
        }
    };
    let shown = shown.and_then(|()| match (arguments.json, passed_quietly) {
        (true, _) => console::print_json(&report),
        (false, 0) => Ok(()),
        (false, files) => console::print(&format!("{}: {GREEN}ok{GREEN:#}\n", count(files, "further file"))),
    });
    // A closed pipe must not turn a failed check into a passed one.
    Ok(shown.map_or_else(|error| status.max(console::report(&error)), |()| status))
}

fn describe(path: &Path, findings: &[Finding], failed: bool) -> String {
    let number = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let mut verdict = vec![match number(Severity::Undecided) {
        _ if failed => format!("{RED}FAILED{RED:#}"),
        0 => format!("{GREEN}ok{GREEN:#}"),
        _ => format!("{YELLOW}not fully checked{YELLOW:#}"),
    }];
    let counted =
        [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Undecided, "undecided check")];
    verdict.extend(
        counted
            .into_iter()
            .filter(|(severity, _)| number(*severity) > 0)
            .map(|(severity, noun)| count(number(severity), noun)),
    );
    let mut text = format!("{BOLD}{}{BOLD:#}: {}\n", Name::of_path(path), verdict.join(", "));
    let hidden = number(Severity::Note).saturating_sub(MOST_NOTES);
    for finding in &findings[..findings.len() - hidden] {
        let style = match finding.severity {
            Severity::Error => RED,
            Severity::Note => DIM,
            _ => YELLOW,
        };
        let place = match (finding.input.as_deref().filter(|input| *input != path).map(Name::of_path), &finding.member)
        {
            (Some(input), Some(member)) => format!("{input}({member}): "),
            (Some(name), None) => format!("{name}: "),
            (None, Some(member)) => format!("{member}: "),
            (None, None) => String::new(),
        };
        text +=
            &format!("  {style}{}[{}]{style:#} {place}{}\n", finding.severity.name(), finding.code, finding.message);
        let symbols = if finding.severity == Severity::Note { &[] } else { &finding.symbols[..] };
        text.extend(
            symbols.iter().take(MOST_SYMBOLS).map(|symbol| format!("      {CYAN}{}{CYAN:#}\n", demangle(symbol))),
        );
        text.extend(
            (symbols.len() > MOST_SYMBOLS)
                .then(|| format!("      and {} more, which --json lists\n", symbols.len() - MOST_SYMBOLS)),
        );
        text.extend(finding.fix.iter().map(|fix| format!("    {BOLD}fix:{BOLD:#} {fix}\n")));
    }
    text.extend((hidden > 0).then(|| format!("  and {}, which --json lists\n", count(hidden, "further note"))));
    text
}
