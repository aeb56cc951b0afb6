//! Lists a folder on disk.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Result};
use walkdir::{DirEntry, WalkDir};

use crate::Context;

/// A file, folder or link on disk.
pub struct FolderEntry {
    /// Its path, which starts with that of the listed folder.
    pub path: PathBuf,
    /// What it is. For a link, this describes the link.
    pub metadata: Metadata,
}

/// Returns all that lies below `folder`, sorted, and each folder before its contents.
///
/// Links below it are not followed.
pub fn list(context: &Context, folder: &Path) -> Vec<Result<FolderEntry>> {
    let _span = tracing::info_span!("list folder", folder = %Name::of_path(folder)).entered();
    let mut paths = Vec::new();
    // Within one folder, whole paths sort as their names do, and need not be taken apart.
    let walk = WalkDir::new(folder).min_depth(1);
    for entry in walk.sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str())) {
        paths.push(entry.map(DirEntry::into_path).map_err(|error| {
            let path = error.path().unwrap_or(folder).to_owned();
            Error::io("read", &error.into()).in_file(&path)
        }));
    }
    context.map(&paths, |path| describe(path.clone()?))
}

fn describe(path: PathBuf) -> Result<FolderEntry> {
    match path.symlink_metadata() {
        Ok(metadata) => Ok(FolderEntry { path, metadata }),
        Err(error) => Err(Error::io("read", &error).in_file(&path)),
    }
}
