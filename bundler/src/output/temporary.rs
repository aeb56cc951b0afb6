//! Temporary names, beside the files that they will replace.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

/// Starts every temporary name.
pub const PREFIX: &str = ".fatbundle-";

/// Ends the names of those that the next run on a folder deletes, where a kill has left them.
const SWEPT_SUFFIX: &str = ".unfinished";

const RANDOM_LETTERS: usize = 6;

/// Whether a later run may delete a temporary file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    /// It may not, as the run that made the file may still be at work.
    Never,
    /// It may, as the file is made under the lock on a folder, which that run would hold.
    UnderLock,
}

/// Lets `make` create something under a new temporary name in `folder`.
pub fn make_in<T>(
    folder: &Path,
    sweep: Sweep,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    let suffix = match sweep {
        Sweep::Never => "",
        Sweep::UnderLock => SWEPT_SUFFIX,
    };
    let mut builder = Builder::new();
    builder
        .prefix(PREFIX)
        .rand_bytes(RANDOM_LETTERS)
        .suffix(suffix);
    Ok(builder.make_in(folder, make)?.into_parts())
}

/// Returns whether `path` is named as temporary files are.
pub fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// Returns whether `path` has a name that [`Sweep::UnderLock`] gives.
pub fn is_swept(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    let random = name.and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(SWEPT_SUFFIX));
    random.is_some_and(|random| {
        random.len() == RANDOM_LETTERS && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

/// A whole file that waits under a temporary name.
pub struct Staged {
    /// The file. It is deleted when this is dropped.
    pub temporary: TempPath,
    /// The name that it is to get.
    pub destination: PathBuf,
}
