//! Lists a folder on disk.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Result};
use walkdir::WalkDir;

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
pub fn list(folder: &Path) -> Vec<Result<FolderEntry>> {
    let _span = tracing::info_span!("list folder", folder = %Name::of_path(folder)).entered();
    let mut entries = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name() {
        entries.push(match entry {
            Ok(entry) => describe(entry.into_path()),
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                Err(Error::io("read", &error.into()).in_file(&path))
            }
        });
    }
    entries
}

fn describe(path: PathBuf) -> Result<FolderEntry> {
    match path.symlink_metadata() {
        Ok(metadata) => Ok(FolderEntry { path, metadata }),
        Err(error) => Err(Error::io("read", &error).in_file(&path)),
    }
}
