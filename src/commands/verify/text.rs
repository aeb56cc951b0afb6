//! The verdicts, for a terminal.

use std::path::Path;

use fatbundle_format::Name;
use fatbundle_unbundler::Severity;

use super::verdicts::{File, Outcome, Verdicts, symbols};
use crate::console::{BOLD, CYAN, DIM, GREEN, RED, YELLOW};

fn headline(path: &Path, (outcome, word, counts): (Outcome, &str, String)) -> String {
    let style = match outcome {
        Outcome::Passed => GREEN,
        Outcome::Unsure => YELLOW,
        Outcome::Failed => RED,
    };
    format!(
        "{BOLD}{}{BOLD:#}: {style}{word}{style:#}{counts}",
        Name::of_path(path)
    )
}

pub(super) fn describe(verdicts: &Verdicts) -> String {
    let mut lines = Vec::new();
    for group in &verdicts.groups {
        if group.walked > 0 {
            lines.push(
                headline(
                    &group.path,
                    verdicts.outcome(group.findings(), group.unreadable),
                ) + &group.extent(),
            );
        }
        let (files, others) = group.deciding();
        for file in files {
            let is_headed = group.walked > 0 && file.path == group.path;
            lines.extend(
                (!is_headed)
                    .then(|| headline(&file.path, verdicts.outcome(file.findings.iter(), 0))),
            );
            lines.extend(findings(file));
        }
        lines.extend(others);
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn findings(file: &File) -> Vec<String> {
    let (mut lines, (shown, others)) = (Vec::new(), file.shown());
    for finding in shown {
        let style = match finding.severity {
            Severity::Error => RED,
            Severity::Note => DIM,
            _ => YELLOW,
        };
        let place = file
            .place(finding)
            .map_or(String::new(), |place| place + ": ");
        lines.push(format!(
            "  {style}{}[{}]{style:#} {place}{}",
            finding.severity.name(),
            finding.code,
            finding.message
        ));
        let (names, more) = symbols(finding);
        lines.extend(
            names
                .iter()
                .map(|name| format!("      {CYAN}{name}{CYAN:#}")),
        );
        lines.extend(more.map(|sentence| format!("      {sentence}")));
        lines.extend(
            finding
                .fix
                .iter()
                .map(|fix| format!("    {BOLD}fix:{BOLD:#} {fix}")),
        );
    }
    lines.extend(others.map(|sentence| format!("  {sentence}")));
    lines
}
