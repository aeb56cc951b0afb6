//! What a whole walk covers, so that one file can leave its images to another.

use std::path::{Path, PathBuf};

use fatbundle_format::FilePath;

use super::Exclusions;
use crate::io::paths;

/// The paths that a user has named, and what they have left out.
pub(super) struct Arguments {
    pub paths: Vec<PathBuf>,
    pub exclusions: Exclusions,
}

impl Arguments {
    /// Returns whether a walk through them comes to `file`.
    pub(super) fn cover(&self, file: &FilePath) -> bool {
        let steps = file.steps();
        let Some(on_disk) = steps.first() else {
            return false;
        };
        let mut paths = self.paths.iter();
        paths.any(|given| leads_to(given, on_disk) && !self.exclusions.contains(given, file))
    }
}

/// Returns whether `given` is `file` or a folder above it, however the two are spelled.
fn leads_to(given: &Path, file: &Path) -> bool {
    if file.starts_with(given) {
        return true;
    }
    let Ok(given) = given.canonicalize() else {
        return false;
    };
    let mut places = [file, paths::folder_of(file)].into_iter();
    places.any(|place| place.canonicalize().is_ok_and(|it| it.starts_with(&given)))
}
