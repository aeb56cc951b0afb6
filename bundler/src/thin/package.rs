//! Thins a file that may be a package of others.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, ErrorKind, Name, Region, Result};
use fatbundle_unbundler::package::{self, Class};
use fatbundle_unbundler::{Inventory, tree};

use super::file::Job;
use super::patterns;

/// Fails where a pattern matches in no file below `path`, before any is changed.
pub(super) fn require_matches(job: &Job, path: &Path, files: impl Iterator<Item = PathBuf>) -> Result<()> {
    let mut unmatched = job.options.patterns();
    let files: Vec<PathBuf> = files.take(if unmatched.is_empty() { 0 } else { usize::MAX }).collect();
    for found in tree::walk(&files) {
        if let Ok(inventory) = found.open(job.context) {
            patterns::retain_unmatched(&mut unmatched, &inventory)?;
        }
        if unmatched.is_empty() {
            break;
        }
    }
    let nothing = |pattern: &&String| {
        let cause = format!("{}: no image matches", Name::from(pattern.as_str()));
        Err(Error::new(ErrorKind::NoMatch, cause).hint("`fatbundle list` shows the targets").in_file(path))
    };
    unmatched.first().map_or(Ok(()), nothing)
}

/// `None` where it stays as it is.
pub(super) fn any_file(job: &Job, path: &Path, data: Region) -> Result<Option<Region>> {
    match package::classify(&data.head(512)?, data.len()) {
        Class::Binary => job.found_file(&Inventory::of(job.context, path, data)?),
        _ => Ok(None),
    }
}
