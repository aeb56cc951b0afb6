//! The verdict as JSON.

use fatbundle_unbundler::Finding;
use fatbundle_unbundler::verify::Verdict;
use fatbundle_unbundler::wording::demangle;
use serde::Serialize;

use crate::commands::report::{Report, json_name, json_path};

#[derive(Serialize)]
pub(super) struct Json {
    #[serde(flatten)]
    report: Report<Findings>,
    passed: bool,
}

#[derive(Serialize)]
struct Findings {
    findings: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    code: &'static str,
    severity: &'static str,
    input: Option<String>,
    member: Option<String>,
    gpus: Vec<String>,
    symbols: Vec<String>,
    demangled: Vec<String>,
    message: String,
    fix: Option<String>,
    accepted: bool,
}

impl From<&Finding> for Row {
    fn from(finding: &Finding) -> Self {
        let file = Some(&finding.location.file).filter(|file| !file.is_empty());
        Self {
            code: finding.code,
            severity: finding.severity.name(),
            input: file.map(json_path),
            member: finding.location.member().map(json_name),
            gpus: finding.gpus.iter().map(ToString::to_string).collect(),
            symbols: finding.symbols.iter().map(json_name).collect(),
            demangled: finding.symbols.iter().map(demangle).collect(),
            message: finding.message.clone(),
            fix: finding.fix.clone(),
            accepted: finding.is_accepted,
        }
    }
}

pub(super) fn report(verdict: &Verdict) -> Json {
    let mut report = Report::new();
    for file in verdict.files() {
        let findings = file.findings.iter().map(Row::from).collect();
        report.add(
            &file.path,
            file.same_as.as_ref(),
            file.error.as_ref(),
            Findings { findings },
        );
    }
    Json {
        report,
        passed: verdict.passed(),
    }
}
