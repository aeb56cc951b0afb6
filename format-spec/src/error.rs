//! The one error type of all three crates.

use std::fmt;
use std::path::Path;

use crate::Name;
use crate::location::{Location, MemberStep};

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file concerned.
    pub fn file(&self) -> Option<&Path> {
        self.0.location.file.as_deref()
    }

    /// The archive member concerned.
    pub fn member(&self) -> Option<&Name> {
        self.0.location.member()
    }

    /// The offset of the fault from the start of the file.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }
}

#[doc(hidden)]
impl Error {
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            cause: cause.into(),
            location: Location::default(),
            offset: None,
            hint: None,
        }))
    }

    pub fn refused(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, cause)
    }

    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    /// `action` completes "cannot ...".
    pub fn io(action: &str, error: &std::io::Error) -> Self {
        use std::io::ErrorKind as System;
        let kind = if error.kind() == System::BrokenPipe {
            ErrorKind::ClosedPipe
        } else {
            ErrorKind::Io
        };
        let text = error.to_string();
        let failure = Self::new(
            kind,
            format!(
                "cannot {action}: {}",
                text.split(" (os error").next().unwrap_or(&text)
            ),
        );
        match error.kind() {
            System::StorageFull | System::QuotaExceeded => {
                failure.hint("free some space and run the command again")
            }
            System::FileTooLarge => {
                failure.hint("raise the file-size limit (ulimit -f) and run the command again")
            }
            _ => failure,
        }
    }

    pub fn hint(mut self, next_step: impl Into<String>) -> Self {
        self.0.hint = Some(next_step.into());
        self
    }

    /// The innermost file wins, as it is the one that the offset refers to.
    pub fn in_file(mut self, file: &Path) -> Self {
        self.0.location.file.get_or_insert_with(|| file.into());
        self
    }

    pub fn in_member(self, member: Option<&Name>) -> Self {
        let step = member.map(|name| MemberStep {
            name: name.clone(),
            ..MemberStep::default()
        });
        self.within(&Location {
            members: Vec::from_iter(step),
            ..Location::default()
        })
    }

    /// Fills in what is not known yet.
    pub fn within(mut self, outer: &Location) -> Self {
        let own = &mut self.0.location;
        own.file = own.file.take().or_else(|| outer.file.clone());
        if own.members.is_empty() {
            own.members.clone_from(&outer.members);
        }
        self
    }

    pub fn location(&self) -> &Location {
        &self.0.location
    }

    pub fn at(mut self, offset: u64) -> Self {
        self.0.offset = Some(offset);
        self
    }

    pub fn context(mut self, place: impl fmt::Display) -> Self {
        self.0.cause = format!("{place}: {}", self.0.cause);
        self
    }

    /// The offset and the cause, for reports that name the file and member themselves.
    pub fn description(&self) -> String {
        match self.0.offset {
            Some(offset) => format!("at offset {offset:#x}: {}", self.0.cause),
            None => self.0.cause.clone(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.file().is_some() || self.member().is_some() {
            write!(f, "{}: ", self.0.location)?;
        }
        f.write_str(&self.description())?;
        let damaged =
            (self.kind() == ErrorKind::Damaged).then_some("rebuild the file or get an intact copy");
        self.0
            .hint
            .as_deref()
            .or(damaged)
            .map_or(Ok(()), |hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Error {}
