//! The parts of a file that were not read, as reports show them.

use std::fmt;

use fatbundle_format::Error;
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::model::Unread;
use fatbundle_unbundler::wording::bytes;
use serde::Serialize;

/// A part of a file that was passed by.
#[derive(Clone, Serialize)]
pub struct UnreadRow {
    location: String,
    size: Option<u64>,
    reason: String,
}

impl UnreadRow {
    /// Returns the row for the part that `reason` names.
    pub fn of(reason: &Error) -> Self {
        Self {
            location: reason.location().to_string(),
            size: None,
            reason: reason.description(),
        }
    }

    /// Returns the rows of a file and its side files.
    pub fn all(inventory: &Inventory) -> Vec<Self> {
        inventory.unread().iter().map(Self::from).collect()
    }
}

impl From<&Unread> for UnreadRow {
    fn from(unread: &Unread) -> Self {
        Self {
            size: unread.size,
            ..Self::of(&unread.reason)
        }
    }
}

impl fmt::Display for UnreadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location)?;
        if let Some(size) = self.size {
            write!(f, " ({})", bytes(size))?;
        }
        write!(f, ": {}", self.reason)
    }
}
