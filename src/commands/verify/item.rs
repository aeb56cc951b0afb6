//! What is shown of one finding.

use fatbundle_format::{FilePath, Location};
use fatbundle_unbundler::kernels::names::shortened;
use fatbundle_unbundler::wording::demangle;
use fatbundle_unbundler::{Finding, Severity};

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
        // Instances of one template may read alike once they are shortened.
        for name in finding.symbols.iter().take(MOST_NAMES) {
            let short = shortened(&demangle(name), LONGEST_NAME);
            if self.names.len() < most && !self.names.contains(&short) {
                self.names.push(short);
            }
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

    /// Returns how many lines of a screen it takes.
    pub(super) fn lines(&self) -> usize {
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
