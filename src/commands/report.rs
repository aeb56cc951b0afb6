//! What the commands that report on several files share.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::tree::{self, Found};
use serde::Serialize;

use crate::process::CONTEXT;

pub mod document;
pub mod markup;

/// Works on the files in parallel, and hands over the results in order, a few at a time.
pub fn for_each_file<T: Send>(
    paths: &[PathBuf],
    work: impl Fn(&Found) -> Result<T> + Sync,
    show: impl FnMut(&Found, Result<T>) -> Result<()>,
) -> Result<()> {
    tree::each_file(&CONTEXT, tree::files(&CONTEXT, paths), work, show)
}

/// The frame of every JSON report on several files.
#[derive(Serialize)]
pub struct Report<T> {
    schema: u32,
    files: Vec<FileReport<T>>,
}

#[derive(Serialize)]
struct FileReport<T> {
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
    pub fn new() -> Self {
        Self {
            schema: 1,
            files: Vec::new(),
        }
    }

    pub fn add(&mut self, path: &Path, error: Option<&Error>, contents: T) {
        self.files.push(FileReport {
            path: json_name(&Name::of_path(path)),
            package: None,
            same_as: None,
            error: error.map(Error::to_string),
            contents,
        });
    }

    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Report<U> {
        let file = |FileReport {
                        path,
                        package,
                        same_as,
                        error,
                        contents,
                    }| FileReport {
            path,
            package,
            same_as,
            error,
            contents: convert(contents),
        };
        Report {
            schema: self.schema,
            files: self.files.into_iter().map(file).collect(),
        }
    }

    /// As `add`, and says which package the file is in, and which file it is a copy of.
    pub fn add_found(&mut self, found: &Found, error: Option<&Error>, contents: T) {
        let name = |path: &Path| json_name(&Name::of_path(path));
        self.files.push(FileReport {
            path: name(&found.path),
            package: found.package().map(|package| name(&package.path)),
            same_as: found.same_as.as_deref().map(name),
            error: error.map(Error::to_string),
            contents,
        });
    }
}

/// A name in JSON: its text, or where it is not UTF-8, its escaped form.
pub fn json_name(name: &Name) -> String {
    str::from_utf8(name).map_or_else(|_| name.to_string(), str::to_owned)
}

/// A part of a file that was passed by.
#[derive(Clone, Serialize)]
pub struct UnreadRow {
    location: String,
    size: Option<u64>,
    reason: String,
}

impl UnreadRow {
    pub fn of(reason: &Error) -> Self {
        Self {
            location: reason.location().to_string(),
            size: None,
            reason: reason.description(),
        }
    }

    pub fn all(inventory: &Inventory) -> Vec<Self> {
        inventory.unread().map(Self::from).collect()
    }

    pub fn lines(rows: &[Self]) -> String {
        rows.iter()
            .map(|row| format!("  not read: {row}\n"))
            .collect()
    }
}

impl From<&tree::Unread> for UnreadRow {
    fn from(unread: &tree::Unread) -> Self {
        Self {
            size: unread.size,
            ..Self::of(&unread.reason)
        }
    }
}

impl std::fmt::Display for UnreadRow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let size = self.size.map_or(String::new(), |size| {
            format!(" ({})", crate::console::bytes(size))
        });
        write!(f, "{}{size}: {}", self.location, self.reason)
    }
}
