//! Finds the real paths of many files, which mostly share their folders.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use fatbundle_unbundler::io::paths;

/// The real path of each folder that was asked about.
#[derive(Default)]
pub(super) struct RealFolders(Mutex<HashMap<OsString, Option<PathBuf>>>);

impl RealFolders {
    /// Returns the path without any link of the file that `path` leads to, if there is one.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        // Elsewhere, a name may differ from the real one in its letter case.
        if !cfg!(target_os = "linux") || !path.symlink_metadata().ok()?.is_file() {
            return path.canonicalize().ok();
        }
        let folder = paths::folder_of(path);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let real_folder = known
            .entry(folder.into())
            .or_insert_with(|| folder.canonicalize().ok());
        Some(real_folder.as_ref()?.join(path.file_name()?))
    }
}
