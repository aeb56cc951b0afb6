//! One result of a check, or one remark about an edit.

use std::fmt;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Location, Name};

/// How much a finding matters. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// A program can fail, or compute something else.
    Error,
    /// Something was not read, or the evidence is not enough for a verdict.
    Undecided,
    /// Something is amiss that cannot make a program fail.
    Warning,
    /// Nothing is wrong.
    Note,
}

impl Severity {
    /// Returns whether such a finding keeps a file from passing. Under `strict`, a warning does.
    pub fn fails(self, strict: bool) -> bool {
        self < Self::Warning || (strict && self == Self::Warning)
    }

    /// Returns `error`, `undecided`, `warning` or `note`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Undecided => "undecided",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// One result of a check, or one remark about an edit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What kind of finding it is, such as `kernel-missing`. Codes stay the same across releases.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The file and member in which the cause lies.
    pub location: Location,
    /// The GPUs that it holds for. There are none where it holds for all.
    pub gpus: Vec<Gpu>,
    /// The kernels, entries or symbols concerned, as stored.
    pub symbols: Vec<Name>,
    /// How many further modules it concerns, whose kernels cannot be named.
    pub unnamed_modules: usize,
    /// What was found, and its likely cause.
    pub message: String,
    /// The command or build change that mends it.
    pub fix: Option<String>,
    /// Whether a baseline has accepted it. It is then a note.
    pub is_accepted: bool,
}

/// A row of the table of codes.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The code of its findings.
    pub code: &'static str,
    /// Their usual severity.
    pub severity: Severity,
}

impl Rule {
    /// Returns a finding of this rule that names no place yet.
    pub fn says(self, message: impl Into<String>) -> Finding {
        Finding {
            code: self.code,
            severity: self.severity,
            location: Location::default(),
            gpus: Vec::new(),
            symbols: Vec::new(),
            unnamed_modules: 0,
            message: message.into(),
            fix: None,
            is_accepted: false,
        }
    }
}

impl Finding {
    /// Returns whether it has the code of `rule`.
    pub fn is(&self, rule: Rule) -> bool {
        self.code == rule.code
    }

    /// Returns whether it has the code of one of `rules`.
    pub fn is_any(&self, rules: &[Rule]) -> bool {
        rules.iter().any(|rule| self.is(*rule))
    }

    /// Sets another severity than the rule's usual one.
    pub fn rated(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Sets the file and member in which the cause lies.
    pub fn at(mut self, location: &Location) -> Self {
        self.location = location.clone();
        self
    }

    /// Names the file, unless one is named.
    pub fn in_file(mut self, file: &FilePath) -> Self {
        if self.location.file.is_empty() {
            self.location.file = file.clone();
        }
        self
    }

    /// Sets the GPUs that it holds for.
    pub fn on<'a>(mut self, gpus: impl IntoIterator<Item = &'a Gpu>) -> Self {
        self.gpus = gpus.into_iter().cloned().collect();
        self
    }

    /// Sets the kernels, entries or symbols concerned.
    pub fn symbols<'a>(mut self, symbols: impl IntoIterator<Item = &'a Name>) -> Self {
        self.symbols = symbols.into_iter().cloned().collect();
        self
    }

    /// Sets what mends it.
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }
}

/// Shows the place and the message, on one line.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.location != Location::default() {
            write!(f, "{}: ", self.location)?;
        }
        f.write_str(&self.message)
    }
}
