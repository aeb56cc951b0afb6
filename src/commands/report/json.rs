//! What all JSON reports share.

use fatbundle_format::{Error, FilePath, Name};
use fatbundle_unbundler::files::Found;
use serde::Serialize;

/// The version of the reports' format.
pub const SCHEMA: u32 = 1;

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
            schema: SCHEMA,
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
}

/// Returns a name for JSON: its text or, where it is not UTF-8, its escaped form.
pub fn json_name(name: &Name) -> String {
    str::from_utf8(name).map_or_else(|_| name.to_string(), str::to_owned)
}

/// Returns a path for JSON, as [`json_name`] does.
pub fn json_path(path: &FilePath) -> String {
    json_name(&path.to_name())
}
