//! The findings of all files, summed up for each path that the user named.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fatbundle_format::{Name, Result};
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::tree::Found;
use fatbundle_unbundler::{Finding, Severity};

/// How many files of a folder or package are shown: with something wrong, and with notes alone.
const MOST_FILES: usize = 30;
const MOST_NOTED_FILES: usize = 5;

pub(super) struct Verdicts {
    pub groups: Vec<Group>,
    strict: bool,
    /// How many findings each file had, so that a copy with no others is not shown again.
    numbers: HashMap<PathBuf, usize>,
}

/// A named file, or the files of a folder or package.
#[derive(Default)]
pub(super) struct Group {
    pub path: PathBuf,
    /// Those with findings, or one that was named.
    pub files: Vec<File>,
    /// How many there are in a folder or package.
    pub walked: usize,
    pub unreadable: usize,
}

pub(super) struct File {
    pub path: PathBuf,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Passed,
    Unsure,
    Failed,
}

impl Verdicts {
    pub fn new(paths: &[PathBuf], strict: bool) -> Self {
        let groups = paths
            .iter()
            .map(|path| Group {
                path: path.clone(),
                ..Group::default()
            })
            .collect();
        Self {
            groups,
            strict,
            numbers: HashMap::new(),
        }
    }

    pub fn add(&mut self, found: &Found, findings: Result<Vec<Finding>>) {
        let group = &mut self.groups[found.argument];
        group.walked += usize::from(!found.named);
        match findings {
            Err(_) => group.unreadable += 1,
            Ok(findings) if findings.is_empty() && !found.named => {}
            Ok(findings)
                if found
                    .same_as
                    .as_ref()
                    .and_then(|path| self.numbers.get(path))
                    == Some(&findings.len()) => {}
            Ok(findings) => {
                self.numbers.insert(found.path.clone(), findings.len());
                group.files.push(File {
                    path: found.path.clone(),
                    findings,
                });
            }
        }
    }

    /// Those of a link command, or of all paths together.
    pub fn add_overall(&mut self, findings: Result<Vec<Finding>>) {
        let Ok(findings) = findings else { return };
        if self.groups.len() > 1 {
            self.groups.insert(
                0,
                Group {
                    path: "all files".into(),
                    ..Group::default()
                },
            );
        }
        let group = &mut self.groups[0];
        let findings = findings.into_iter().map(|mut finding| {
            finding.input = finding
                .input
                .filter(|_| group.walked == 0 && group.path != Path::new("all files"));
            finding
        });
        let file = File {
            path: group.path.clone(),
            findings: findings.collect(),
        };
        group.files.insert(0, file);
    }

    fn fails(&self, finding: &Finding) -> bool {
        finding.severity == Severity::Error || (self.strict && finding.severity != Severity::Note)
    }

    pub fn failed(&self) -> bool {
        self.groups
            .iter()
            .flat_map(Group::findings)
            .any(|finding| self.fails(finding))
    }

    /// With the words for it, and then those that count what was found, such as `, 2 errors`.
    pub fn outcome<'a>(
        &self,
        findings: impl Iterator<Item = &'a Finding> + Clone,
        unreadable: usize,
    ) -> (Outcome, &'static str, String) {
        let number = |severity| {
            findings
                .clone()
                .filter(|finding| finding.severity == severity)
                .count()
        };
        let kinds = [
            (Severity::Error, "error"),
            (Severity::Warning, "warning"),
            (Severity::Undecided, "undecided check"),
        ];
        let kinds = kinds
            .map(|(severity, noun)| (number(severity), noun))
            .into_iter()
            .chain([(unreadable, "unreadable file")]);
        let counts = kinds
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| format!(", {}", count(number, noun)))
            .collect();
        match number(Severity::Undecided) + unreadable {
            _ if findings.clone().any(|finding| self.fails(finding)) => {
                (Outcome::Failed, "FAILED", counts)
            }
            0 => (Outcome::Passed, "ok", counts),
            _ => (Outcome::Unsure, "not fully checked", counts),
        }
    }
}

impl Group {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.files.iter().flat_map(|file| &file.findings)
    }

    /// The files that decide, the gravest first, and a sentence on the others.
    pub fn deciding(&self) -> (Vec<&File>, Option<String>) {
        let gravity = |file: &File| {
            file.findings
                .first()
                .map_or(Severity::Note, |finding| finding.severity) as u8
        };
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_key(|file| gravity(file));
        let faulty = files.partition_point(|file| gravity(file) < Severity::Note as u8);
        let left_out = files.split_off(files.len().min(if faulty > MOST_FILES {
            MOST_FILES
        } else {
            faulty + MOST_NOTED_FILES
        }));
        let what = if faulty > MOST_FILES {
            "findings"
        } else {
            "notes"
        };
        let sentence = format!(
            "and {} with {what}, which --json lists",
            count(left_out.len(), "further file")
        );
        (files, (!left_out.is_empty()).then_some(sentence))
    }

    /// Such as ` (15 files)`.
    pub fn extent(&self) -> String {
        if self.walked == 0 {
            String::new()
        } else {
            format!(" ({})", count(self.walked, "file"))
        }
    }
}

impl File {
    /// Where the cause lies, if not in the file as a whole.
    pub fn place(&self, finding: &Finding) -> Option<String> {
        match (
            finding
                .input
                .as_deref()
                .filter(|input| *input != self.path)
                .map(Name::of_path),
            &finding.member,
        ) {
            (Some(input), Some(member)) => Some(format!("{input}({member})")),
            (input, member) => input.as_ref().or(member.as_ref()).map(Name::to_string),
        }
    }

    /// The findings to show, and a sentence on the others.
    pub fn shown(&self) -> (&[Finding], Option<String>) {
        const MOST_NOTES: usize = 20;
        let notes = self
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Note)
            .count();
        let hidden = notes.saturating_sub(MOST_NOTES);
        let sentence = (hidden > 0)
            .then(|| format!("and {}, which --json lists", count(hidden, "further note")));
        (&self.findings[..self.findings.len() - hidden], sentence)
    }
}

/// The names to show under a finding, and a sentence on the others.
pub(super) fn symbols(finding: &Finding) -> (Vec<String>, Option<String>) {
    const MOST_SYMBOLS: usize = 20;
    let all = if finding.severity == Severity::Note {
        &[]
    } else {
        &finding.symbols[..]
    };
    let sentence = (all.len() > MOST_SYMBOLS)
        .then(|| format!("and {} more, which --json lists", all.len() - MOST_SYMBOLS));
    let cut = |name: String| {
        if name.len() > 400 {
            format!("{name:.400}…")
        } else {
            name
        }
    };
    (
        all.iter()
            .take(MOST_SYMBOLS)
            .map(fatbundle_unbundler::io::text::demangle)
            .map(cut)
            .collect(),
        sentence,
    )
}
