//! The files below the paths that a user names.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Result};

use crate::{Context, Inventory};

/// A file that a user named, or that was found in a folder that they named.
pub struct Found {
    pub path: PathBuf,
    pub named: bool,
    pub error: Option<Error>,
}

impl Found {
    pub fn open(&self, context: &Context) -> Result<Inventory> {
        Inventory::open_in(context, &self.path)
    }
}

/// Replaces each folder by the regular files below it, sorted. Links inside a folder are not followed.
pub fn walk(paths: &[PathBuf]) -> Vec<Found> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() || path == Path::new("-") {
            found.push(Found { path: path.clone(), named: true, error: None });
            continue;
        }
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            match entry {
                Ok(entry) if !entry.file_type().is_file() => {}
                Ok(entry) => found.push(Found { path: entry.into_path(), named: false, error: None }),
                Err(error) => {
                    let path = error.path().unwrap_or(path).to_owned();
                    let error = Some(Error::io("read", &error.into()).in_file(&path));
                    found.push(Found { path, named: true, error });
                }
            }
        }
    }
    found
}
