//! The one error type of all three crates.

use std::fmt;
use std::io;

use crate::location::{Location, MemberStep};
use crate::{FilePath, Name};

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A file is truncated or contradicts itself.
    Damaged,
    /// A file may be sound, but its form or size is beyond what can be handled.
    Unsupported,
    /// The request cannot be carried out as given.
    Refused,
    /// A selection matched nothing.
    NoMatch,
    /// The system failed to read or write.
    Io,
    /// The reader of an output pipe went away.
    ClosedPipe,
    /// A signal asked the process to stop.
    Interrupted,
}

/// A cause, with the file, member and offset where they apply, and the next step.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    cause: String,
    location: Location,
    offset: Option<u64>,
    hint: Option<String>,
}

impl Error {
    /// Returns an error that names no place yet.
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            cause: cause.into(),
            location: Location::default(),
            offset: None,
            hint: None,
        }))
    }

    /// Returns an error of the kind [`ErrorKind::Refused`].
    pub fn refused(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, cause)
    }

    /// Returns an error of the kind [`ErrorKind::Unsupported`].
    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    /// Returns the error for a failed system call. `action` completes "cannot ...".
    pub fn io(action: &str, error: &io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::BrokenPipe => ErrorKind::ClosedPipe,
            _ => ErrorKind::Io,
        };
        let text = error.to_string();
        let reason = text.split(" (os error").next().unwrap_or(&text);
        let failure = Self::new(kind, format!("cannot {action}: {reason}"));

        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                failure.hint("free some space and run the command again")
            }
            io::ErrorKind::FileTooLarge => {
                failure.hint("raise the file-size limit (ulimit -f) and run the command again")
            }
            _ => failure,
        }
    }

    /// Returns what kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the place concerned, as far as it is known.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// Returns the file concerned.
    pub fn file(&self) -> Option<&FilePath> {
        Some(&self.0.location.file).filter(|file| !file.is_empty())
    }

    /// Returns the archive member concerned.
    pub fn member(&self) -> Option<&Name> {
        self.0.location.member()
    }

    /// Returns the offset of the fault from the start of the file.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// Returns the offset and the cause, for reports that name the file and member themselves.
    pub fn description(&self) -> String {
        match self.0.offset {
            Some(offset) => format!("at offset {offset:#x}: {}", self.0.cause),
            None => self.0.cause.clone(),
        }
    }

    /// Sets the step that the user should take next.
    pub fn hint(mut self, next_step: impl Into<String>) -> Self {
        self.0.hint = Some(next_step.into());
        self
    }

    /// Names the file, unless one is named. The innermost wins, as the offset refers to it.
    pub fn in_file(mut self, file: impl Into<FilePath>) -> Self {
        if self.0.location.file.is_empty() {
            self.0.location.file = file.into();
        }
        self
    }

    /// Names the archive member, unless one is named.
    pub fn in_member(mut self, member: Option<&Name>) -> Self {
        if let Some(name) = member
            && self.0.location.members.is_empty()
        {
            self.0.location.members.push(MemberStep {
                name: name.clone(),
                ..MemberStep::default()
            });
        }
        self
    }

    /// Forgets the member, so that the error is about the whole file.
    pub fn without_member(mut self) -> Self {
        self.0.location.members.clear();
        self
    }

    /// Takes the file and the member from `outer`, where they are not known yet.
    pub fn within(mut self, outer: &Location) -> Self {
        if self.0.location.members.is_empty() {
            self.0.location.members.clone_from(&outer.members);
        }
        self.in_file(&outer.file)
    }

    /// Sets the offset of the fault.
    pub fn at(mut self, offset: u64) -> Self {
        self.0.offset = Some(offset);
        self
    }

    /// Puts `place` before the cause.
    pub fn context(mut self, place: impl fmt::Display) -> Self {
        self.0.cause = format!("{place}: {}", self.0.cause);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.file().is_some() || self.member().is_some() {
            write!(f, "{}: ", self.0.location)?;
        }
        f.write_str(&self.description())?;

        if let Some(hint) = &self.0.hint {
            write!(f, "; {hint}")?;
        } else if self.kind() == ErrorKind::Damaged {
            f.write_str("; rebuild the file or get an intact copy")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
