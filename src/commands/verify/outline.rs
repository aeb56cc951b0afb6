//! What is shown of a verdict, in whichever form.

use std::collections::HashMap;

use fatbundle_format::{FilePath, Location};
use fatbundle_unbundler::kernels::names::shortened;
use fatbundle_unbundler::verify::{FileReport, Outcome, Subject, Verdict};
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Finding, Severity};

use super::grouping;

/// The findings of a subject are grouped where they would take more lines than this.
const LINES_OF_A_SCREEN: usize = 40;
const COLUMNS_OF_A_SCREEN: usize = 120;

/// How many names stand under a finding, and how long each may be.
const MOST_NAMES: usize = 20;
const LONGEST_NAME: usize = 110;

/// How much is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// Every finding, with all of its names in full.
    All,
    /// What fits a screen for each subject.
    Fitting,
}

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

/// One finding, or one that stands for many.
pub(super) struct Item {
    pub severity: Severity,
    pub code: &'static str,
    /// The file that it is about.
    pub file: FilePath,
    /// Where the cause lies, if not in that file as a whole.
    pub place: Option<String>,
    pub message: String,
    /// Kernels or symbols.
    pub names: Vec<String>,
    /// Further sentences.
    pub remarks: Vec<String>,
    pub fix: Option<String>,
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
    let mut numbers: HashMap<&FilePath, usize> = HashMap::new();
    let mut files = Vec::new();
    for file in &subject.files {
        let number = file.findings.len();
        let of_original = file.same_as.as_ref().and_then(|path| numbers.get(path));
        if file.error.is_some() || (number > 0 && of_original != Some(&number)) {
            numbers.insert(&file.path, number);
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

impl Item {
    /// Returns the item for a finding in the report on `file`.
    pub(super) fn of(file: &FilePath, finding: &Finding, detail: Detail) -> Self {
        let mut item = Self {
            severity: finding.severity,
            code: finding.code,
            file: file.clone(),
            place: place(file, &finding.location),
            message: finding.message.clone(),
            names: Vec::new(),
            remarks: Vec::new(),
            fix: finding.fix.clone(),
        };
        if finding.is_accepted {
            item.message.insert_str(0, "accepted: ");
        }
        match detail {
            Detail::All => item.names = finding.symbols.iter().map(demangle).collect(),
            Detail::Fitting => item.show_names(finding, MOST_NAMES),
        }
        item
    }

    /// Shows the first names of `finding`, shortened. A note needs none.
    pub(super) fn show_names(&mut self, finding: &Finding, most: usize) {
        self.names.clear();
        self.remarks.clear();
        if finding.severity == Severity::Note {
            return;
        }
        for name in finding.symbols.iter().take(most) {
            self.names.push(shortened(&demangle(name), LONGEST_NAME));
        }
        if let more @ 1.. = finding.symbols.len() - self.names.len() {
            self.remarks
                .push(format!("and {more} more, which --verbose and --json list"));
        }
    }

    /// Returns its message behind its place.
    pub(super) fn sentence(&self) -> String {
        match &self.place {
            Some(place) => format!("{place}: {}", self.message),
            None => self.message.clone(),
        }
    }

    fn lines(&self) -> usize {
        let sentences = [&self.message].into_iter().chain(&self.fix);
        let wrapped = sentences.map(|text| text.len().div_ceil(COLUMNS_OF_A_SCREEN));
        wrapped.sum::<usize>() + self.names.len() + self.remarks.len()
    }
}

fn place(file: &FilePath, location: &Location) -> Option<String> {
    let other_file = Some(&location.file).filter(|it| *it != file && !it.is_empty());
    match (other_file, location.member()) {
        (Some(file), Some(member)) => Some(format!("{file}({member})")),
        (Some(file), None) => Some(file.to_string()),
        (None, member) => member.map(ToString::to_string),
    }
}
