//! The verdicts, for CI.

use fatbundle_format::Name;
use fatbundle_unbundler::Severity;

use super::verdicts::{Group, Outcome, Verdicts, symbols};
use crate::commands::report::markup::{annotation, code, text};

fn is_empty(group: &&Group) -> bool {
    group.files.is_empty() && group.walked + group.unreadable == 0
}

pub(super) fn annotations(verdicts: &Verdicts) -> String {
    let mut lines = String::new();
    for group in verdicts.groups.iter().filter(|group| !is_empty(group)) {
        let (outcome, word, counts) = verdicts.outcome(group.findings(), group.unreadable);
        let severity = match outcome {
            Outcome::Passed => Severity::Note,
            Outcome::Unsure => Severity::Warning,
            Outcome::Failed => Severity::Error,
        };
        let (files, others) = group.deciding();
        let headline = format!(
            "{}: {word}{counts}{}",
            Name::of_path(&group.path),
            group.extent()
        );
        lines += &annotation(
            severity,
            None,
            "fatbundle verify",
            &Vec::from_iter([headline].into_iter().chain(others)).join("\n"),
        );
        for (file, finding) in files
            .into_iter()
            .flat_map(|file| file.shown().0.iter().map(move |finding| (file, finding)))
        {
            let ((names, more), place) = (
                symbols(finding),
                file.place(finding)
                    .map_or(String::new(), |place| place + ": "),
            );
            let first = format!("{}: {place}{}", Name::of_path(&file.path), finding.message);
            let message = [first]
                .into_iter()
                .chain(names)
                .chain(more)
                .chain(finding.fix.iter().map(|fix| format!("fix: {fix}")));
            lines += &annotation(
                finding.severity,
                Some(&file.path),
                finding.code,
                &Vec::from_iter(message).join("\n"),
            );
        }
    }
    lines
}

pub(super) fn summary(verdicts: &Verdicts) -> String {
    let mut lines = Vec::new();
    for group in verdicts.groups.iter().filter(|group| !is_empty(group)) {
        let (_, word, counts) = verdicts.outcome(group.findings(), group.unreadable);
        lines.push(format!(
            "### {}: {word}{counts}{}\n",
            code(Name::of_path(&group.path)),
            group.extent()
        ));
        let (files, others) = group.deciding();
        for file in files {
            lines.extend(
                (file.path != group.path).then(|| format!("{}\n", code(Name::of_path(&file.path)))),
            );
            let (shown, notes) = file.shown();
            for finding in shown {
                let (place, (names, more)) = (
                    file.place(finding)
                        .map_or(String::new(), |place| code(place) + ": "),
                    symbols(finding),
                );
                lines.push(format!(
                    "- **{}** {} {place}{}",
                    finding.severity.name(),
                    code(finding.code),
                    text(&finding.message)
                ));
                let fix = finding.fix.iter().map(|fix| format!("fix: {}", text(fix)));
                lines.extend(
                    names
                        .iter()
                        .map(code)
                        .chain(more)
                        .chain(fix)
                        .map(|item| format!("  - {item}")),
                );
            }
            lines.extend(notes.map(|sentence| format!("- {sentence}")));
            lines.push(String::new());
        }
        lines.extend(others.map(|sentence| sentence + "\n"));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
