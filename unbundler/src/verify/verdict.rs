//! The result of checking: findings by file, and whether all passed.

use std::path::PathBuf;

use fatbundle_format::{Error, FilePath};

use crate::{Finding, Severity};

/// The result of checking some paths, or a link command.
pub struct Verdict {
    /// One for each path, which is judged by itself.
    pub subjects: Vec<Subject>,
    /// Whether warnings fail too.
    pub strict: bool,
}

/// One path that the user named: a file, a folder or a package.
pub struct Subject {
    /// The path.
    pub path: FilePath,
    /// Every file that was checked. A finding about a folder or package as a whole has a report
    /// of its own.
    pub files: Vec<FileReport>,
    /// How many files the folder or package has. This is zero for a single file.
    pub file_count: usize,
}

/// The findings of one file.
pub struct FileReport {
    /// The file.
    pub path: FilePath,
    /// Its path within its own folder or package, which stays the same wherever that lies.
    pub name_in_tree: PathBuf,
    /// The earlier file that it is a copy of.
    pub same_as: Option<FilePath>,
    /// Why it could not be checked at all.
    pub error: Option<Error>,
    /// Its findings, the gravest first.
    pub findings: Vec<Finding>,
}

/// How a file or a subject has fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// All was checked, and nothing fails.
    Passed,
    /// Nothing is known to be wrong, but something was not read or cannot be decided.
    NotFullyChecked,
    /// Something is wrong.
    Failed,
}

impl Verdict {
    /// Returns whether every subject was checked in full, and nothing fails.
    pub fn passed(&self) -> bool {
        self.outcome_of(self.files()) == Outcome::Passed
    }

    /// Returns the reports of all subjects.
    pub fn files(&self) -> impl Iterator<Item = &FileReport> + Clone {
        self.subjects.iter().flat_map(|subject| &subject.files)
    }

    /// Returns whether `finding` keeps its file from passing.
    pub fn fails(&self, finding: &Finding) -> bool {
        finding.severity.fails(self.strict)
    }

    fn outcome_by(&self, finding: &Finding) -> Outcome {
        match finding.severity {
            Severity::Error => Outcome::Failed,
            Severity::Undecided => Outcome::NotFullyChecked,
            Severity::Warning if self.strict => Outcome::Failed,
            Severity::Warning | Severity::Note => Outcome::Passed,
        }
    }

    /// Returns how these files have fared together.
    pub fn outcome_of<'a>(&self, files: impl IntoIterator<Item = &'a FileReport>) -> Outcome {
        let mut outcome = Outcome::Passed;
        for file in files {
            if file.error.is_some() {
                outcome = outcome.max(Outcome::NotFullyChecked);
            }
            for finding in &file.findings {
                outcome = outcome.max(self.outcome_by(finding));
            }
        }
        outcome
    }
}

impl Subject {
    /// Returns the report on `path`, which is made where there is none.
    pub(super) fn report_on(&mut self, path: &FilePath) -> &mut FileReport {
        let existing = self.files.iter().position(|file| file.path == *path);
        let position = existing.unwrap_or_else(|| {
            self.files.insert(0, FileReport::on(path));
            0
        });
        &mut self.files[position]
    }

    /// Returns the report on the subject as a whole.
    pub(super) fn report_on_itself(&mut self) -> &mut FileReport {
        self.report_on(&self.path.clone())
    }
}

impl FileReport {
    /// Returns a report without findings on a file, folder or package as a whole.
    pub(super) fn on(path: &FilePath) -> Self {
        Self {
            path: path.clone(),
            name_in_tree: path.file_name().into(),
            same_as: None,
            error: None,
            findings: Vec::new(),
        }
    }

    /// Adds findings. Those that name no file are about this one.
    pub(super) fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.findings.push(finding.in_file(&self.path));
        }
        self.findings.sort_by_key(|finding| finding.severity);
    }
}
