//! What the commands that report on several files share.

pub mod document;
pub mod markup;

use std::fmt;
use std::path::PathBuf;

use fatbundle_format::{Error, FilePath, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::files::{self, Found, Links, Walk};
use fatbundle_unbundler::model::Unread;
use fatbundle_unbundler::wording::bytes;
use serde::Serialize;

use crate::process::CONTEXT;

/// Works on the files below `paths` in parallel, and hands the results to `show` in order.
pub fn for_each_file<T: Send>(
    paths: &[PathBuf],
    work: impl Fn(&Found) -> Result<T> + Sync,
    show: impl FnMut(&Found, Result<T>) -> Result<()>,
) -> Result<()> {
    files::for_each_file(
        &CONTEXT,
        Walk::new(&CONTEXT, paths, Links::Follow),
        work,
        show,
    )
}

/// The frame of every JSON report on several files.
#[derive(Serialize)]
pub struct Report<T> {
    schema: u32,
    files: Vec<FileRow<T>>,
}

#[derive(Serialize)]
struct FileRow<T> {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_as: Option<String>,
    error: Option<String>,
    #[serde(flatten)]
    contents: T,
}

impl<T> Report<T> {
    /// Returns a report on no file.
    pub fn new() -> Self {
        Self {
            schema: 1,
            files: Vec::new(),
        }
    }

    /// Adds the file at `path`, which may be a copy of an earlier one.
    pub fn add(
        &mut self,
        path: &FilePath,
        same_as: Option<&FilePath>,
        error: Option<&Error>,
        contents: T,
    ) {
        self.files.push(FileRow {
            path: json_path(path),
            package: path.package().map(json_path),
            same_as: same_as.map(json_path),
            error: error.map(Error::to_string),
            contents,
        });
    }

    /// Adds a file of a walk.
    pub fn add_found(&mut self, found: &Found, error: Option<&Error>, contents: T) {
        self.add(found.path(), found.same_as.as_ref(), error, contents);
    }

    /// Returns the same report with other contents for each file.
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Report<U> {
        let files = self.files.into_iter().map(|row| FileRow {
            path: row.path,
            package: row.package,
            same_as: row.same_as,
            error: row.error,
            contents: convert(row.contents),
        });
        Report {
            schema: self.schema,
            files: files.collect(),
        }
    }
}

/// Returns a name for JSON: its text or, where it is not UTF-8, its escaped form.
pub fn json_name(name: &Name) -> String {
    str::from_utf8(name).map_or_else(|_| name.to_string(), str::to_owned)
}

/// Returns a path for JSON, as [`json_name`] does.
pub fn json_path(path: &FilePath) -> String {
    json_name(&path.to_name())
}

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

    /// Returns the rows as text.
    pub fn lines(rows: &[Self]) -> String {
        rows.iter()
            .map(|row| format!("  not read: {row}\n"))
            .collect()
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
