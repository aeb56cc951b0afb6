//! What is shown of a verdict, in whichever form.

use std::collections::HashMap;

use fatbundle_format::FilePath;
use fatbundle_unbundler::Severity;
use fatbundle_unbundler::verify::{FileReport, Outcome, Subject, Verdict};
use fatbundle_unbundler::wording::count;

use super::grouping;
use super::item::{Detail, Item};

/// The findings of a subject are grouped where they would take more lines than this.
const LINES_OF_A_SCREEN: usize = 40;

/// All that is shown.
pub(super) struct Outline {
    pub sections: Vec<Section>,
    /// The sentences at the end.
    pub footer: Vec<String>,
}

/// What is shown of one subject.
pub(super) struct Section {
    pub headline: Headline,
    pub blocks: Vec<Block>,
    /// The sentence that tells what was left out.
    pub omission: Option<String>,
}

/// Some items, with the file that they are about unless that is the subject.
pub(super) struct Block {
    pub headline: Option<Headline>,
    pub items: Vec<Item>,
}

/// How a subject or a file has fared.
pub(super) struct Headline {
    pub path: FilePath,
    pub outcome: Outcome,
    /// Words such as `, 2 errors (15 files)`.
    pub counts: String,
}

impl Outline {
    pub(super) fn of(verdict: &Verdict, detail: Detail) -> Self {
        let mut sections = Vec::new();
        for subject in &verdict.subjects {
            // A named file that could not be read has had its error.
            if subject.file_count > 0 || subject.files.iter().all(|file| file.error.is_none()) {
                sections.push(Section::of(verdict, subject, detail));
            }
        }
        Self {
            sections,
            footer: Vec::new(),
        }
    }
}

impl Section {
    fn of(verdict: &Verdict, subject: &Subject, detail: Detail) -> Self {
        let files = files_to_show(subject);
        let mut headline = Headline::of(verdict, &subject.path, &files);
        if subject.file_count > 0 {
            headline.counts += &format!(" ({})", count(subject.file_count, "file"));
        }

        let mut section = Self {
            headline,
            blocks: Vec::new(),
            omission: None,
        };
        for &file in files.iter().filter(|file| !file.findings.is_empty()) {
            let is_subject = file.path == subject.path;
            let items = file
                .findings
                .iter()
                .map(|it| Item::of(&file.path, it, detail));
            section.blocks.push(Block {
                headline: Some(Headline::of(verdict, &file.path, &[file])).filter(|_| !is_subject),
                items: items.collect(),
            });
            if detail == Detail::Fitting && section.lines() > LINES_OF_A_SCREEN {
                section.group(subject, &files);
                break;
            }
        }
        section
    }

    fn group(&mut self, subject: &Subject, files: &[&FileReport]) {
        let findings = files.iter().map(|file| file.findings.len()).sum();
        self.omission = Some(format!(
            "--verbose and --json show all {}.",
            count(findings, "finding")
        ));
        self.blocks = vec![Block {
            headline: None,
            items: grouping::items(subject, files),
        }];
    }

    fn lines(&self) -> usize {
        let blocks = self.blocks.iter();
        blocks
            .map(|block| 1 + block.items.iter().map(Item::lines).sum::<usize>())
            .sum()
    }
}

/// Returns the files with findings or an error, the gravest first.
///
/// A copy that has as many findings as its original is left out.
fn files_to_show(subject: &Subject) -> Vec<&FileReport> {
    let mut severities: HashMap<&FilePath, Vec<Severity>> = HashMap::new();
    let mut files = Vec::new();
    for file in &subject.files {
        let own: Vec<Severity> = file.findings.iter().map(|it| it.severity).collect();
        let of_original = file.same_as.as_ref().and_then(|path| severities.get(path));
        if file.error.is_some() || (!own.is_empty() && of_original != Some(&own)) {
            severities.insert(&file.path, own);
            files.push(file);
        }
    }
    files.sort_by_key(|file| {
        let gravest = file.findings.first().map(|finding| finding.severity);
        (file.path != subject.path, gravest)
    });
    files
}

impl Headline {
    fn of(verdict: &Verdict, path: &FilePath, files: &[&FileReport]) -> Self {
        let findings = files.iter().flat_map(|file| &file.findings);
        let with_severity = |severity| {
            findings
                .clone()
                .filter(|it| it.severity == severity)
                .count()
        };
        let numbers = [
            (with_severity(Severity::Error), "error"),
            (with_severity(Severity::Warning), "warning"),
            (with_severity(Severity::Undecided), "undecided check"),
            (
                files.iter().filter(|it| it.error.is_some()).count(),
                "unreadable file",
            ),
            (
                findings.clone().filter(|it| it.is_accepted).count(),
                "accepted finding",
            ),
        ];

        let mut counts = String::new();
        for (number, noun) in numbers {
            if number > 0 {
                counts += &format!(", {}", count(number, noun));
            }
        }
        Self {
            path: path.clone(),
            outcome: verdict.outcome_of(files.iter().copied()),
            counts,
        }
    }

    /// Returns the outcome in words.
    pub(super) fn word(&self) -> &'static str {
        match self.outcome {
            Outcome::Passed => "ok",
            Outcome::NotFullyChecked => "not fully checked",
            Outcome::Failed => "FAILED",
        }
    }
}
