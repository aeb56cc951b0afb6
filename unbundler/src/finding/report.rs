//! One result of a check.

use std::path::PathBuf;

use fatbundle_format::{Location, Name};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Device code is lost or damaged.
    Error,
    /// Device code may get lost.
    Warning,
    /// The evidence is not enough for a verdict.
    Undecided,
    /// Nothing is wrong.
    Note,
}

impl Severity {
    /// `error`, `warning`, `undecided` or `note`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Undecided => "undecided",
            Self::Note => "note",
        }
    }
}

/// One result of a check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Stays the same across releases, such as `kernel-missing`.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The file in which the cause lies.
    pub input: Option<PathBuf>,
    /// The member of that file.
    pub member: Option<Name>,
    /// The kernels, entries or symbols concerned, as stored.
    pub symbols: Vec<Name>,
    /// What was found, and its likely cause.
    pub message: String,
    /// The command or build change that mends it.
    pub fix: Option<String>,
}

/// A row of the table of codes.
#[derive(Clone, Copy)]
pub struct Rule {
    pub code: &'static str,
    pub severity: Severity,
}

impl Rule {
    pub fn says(self, message: impl Into<String>) -> Finding {
        let Self { code, severity } = self;
        Finding {
            code,
            severity,
            input: None,
            member: None,
            symbols: Vec::new(),
            message: message.into(),
            fix: None,
        }
    }
}

#[doc(hidden)]
impl Finding {
    pub fn is_any(&self, rules: &[Rule]) -> bool {
        rules.iter().any(|rule| rule.code == self.code)
    }

    pub(crate) fn rated(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(crate) fn at(self, location: &Location) -> Self {
        Self {
            input: location.file.as_deref().map(Into::into),
            member: location.member().cloned(),
            ..self
        }
    }

    pub(crate) fn symbols<'a>(self, symbols: impl IntoIterator<Item = &'a Name>) -> Self {
        Self {
            symbols: symbols.into_iter().cloned().collect(),
            ..self
        }
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self {
            fix: Some(fix.into()),
            ..self
        }
    }
}
