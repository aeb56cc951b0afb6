//! The savings as JSON.

use std::path::Path;

use fatbundle_bundler::thin::{Saving, ThinReport};
use fatbundle_format::Error;
use serde::Serialize;

use crate::commands::report::{SCHEMA, json_path};

/// The whole report.
#[derive(Serialize)]
pub struct ThinJson {
    schema: u32,
    paths: Vec<PathJson>,
}

/// What has become of one of the paths on the command line.
#[derive(Default, Serialize)]
struct PathJson {
    path: String,
    output: Option<String>,
    before: Option<u64>,
    after: Option<u64>,
    kept_by_links: u64,
    files: Vec<FileJson>,
    needs: Vec<String>,
    warnings: Vec<String>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct FileJson {
    path: String,
    before: u64,
    after: u64,
    removed_files: usize,
}

impl ThinJson {
    /// Starts a report without any path.
    pub fn new() -> Self {
        Self {
            schema: SCHEMA,
            paths: Vec::new(),
        }
    }

    /// Adds a `path` that was thinned. It has an `output` unless this is a dry run.
    pub fn add(&mut self, path: &Path, output: Option<&Path>, report: &ThinReport) {
        self.paths.push(PathJson {
            path: json_path(&path.into()),
            output: output.map(|output| json_path(&output.into())),
            before: Some(report.total.before),
            after: Some(report.total.after),
            kept_by_links: report.kept_by_links,
            files: report.files.iter().map(file).collect(),
            needs: report.needs.iter().cloned().collect(),
            warnings: report.warnings.iter().map(ToString::to_string).collect(),
            errors: Vec::new(),
        });
    }

    /// Adds a `path` for which nothing was written.
    pub fn add_failure(&mut self, path: &Path, errors: &[Error]) {
        self.paths.push(PathJson {
            path: json_path(&path.into()),
            errors: errors.iter().map(ToString::to_string).collect(),
            ..PathJson::default()
        });
    }
}

fn file(saving: &Saving) -> FileJson {
    FileJson {
        path: json_path(&saving.path),
        before: saving.before,
        after: saving.after,
        removed_files: saving.removed_files,
    }
}
