//! What `verify` reports. `docs/findings.md` explains every code.

use std::path::PathBuf;

use fatbundle_format::{Error, ErrorKind, Name};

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

impl Finding {
    pub(super) fn new(severity: Severity, code: &'static str, message: impl Into<String>) -> Self {
        Self { code, severity, input: None, member: None, symbols: Vec::new(), message: message.into(), fix: None }
    }

    pub(super) fn error(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub(super) fn at(self, part: &super::Part) -> Self {
        Self { input: Some(part.path.to_path_buf()), member: part.member.clone(), ..self }
    }

    pub(super) fn symbols<'a>(self, symbols: impl IntoIterator<Item = &'a Name>) -> Self {
        Self { symbols: symbols.into_iter().cloned().collect(), ..self }
    }

    pub(super) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Damage is a finding, and so is a form that cannot be read. A failure to read is not.
    pub(super) fn of_fault(fault: &Error) -> Result<Self, Error> {
        let finding = match fault.kind() {
            ErrorKind::Damaged => {
                Self::error("damaged", fault.description()).fix("rebuild the file or get an intact copy")
            }
            ErrorKind::Unsupported => Self::new(Severity::Undecided, "unreadable", fault.description()),
            _ => return Err(fault.clone()),
        };
        Ok(Self { input: fault.file().map(Into::into), member: fault.member().cloned(), ..finding })
    }
}
