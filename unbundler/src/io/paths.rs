//! Where a path on disk leads.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, FilePath, Result};

use super::system::{self, Identity};

/// How many symbolic links are followed, as by Linux.
pub const MOST_LINKS: usize = 40;

/// Returns what tells the file that `path` leads to from all others.
pub fn identity(path: &Path) -> Option<Identity> {
    Some(system::identity(path, &path.metadata().ok()?))
}

/// Returns whether both paths lead to one file that exists.
pub fn same_file(a: &Path, b: &Path) -> bool {
    identity(a).is_some_and(|first| Some(first) == identity(b))
}

/// Returns each way to read what a user typed as `PACKAGE!NAME`, the shortest package first.
pub fn package_splits(typed: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let bytes = typed.as_os_str().as_encoded_bytes();
    memchr::memchr_iter(b'!', bytes).map(|mark| {
        let package = system::path_from_bytes(&bytes[..mark]);
        let name = system::path_from_bytes(&bytes[mark + 1..]);
        (package, name)
    })
}

/// Returns the steps of `file` that lie below what a user has `typed`, which may lead into packages.
///
/// The first is what is left of the step in which `typed` ends, and may be empty.
pub fn steps_below<'a>(typed: &Path, file: &'a FilePath) -> Vec<&'a Path> {
    let mut rest = typed.to_owned();
    let mut steps = file.steps();
    while steps.len() > 1 {
        let Some((_, name)) = package_splits(&rest).find(|(package, _)| package == steps[0]) else {
            break;
        };
        rest = name;
        steps.remove(0);
    }
    steps[0] = steps[0].strip_prefix(&rest).unwrap_or(steps[0]);
    steps
}

/// Returns the folder that `path` lies in, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

/// Returns the folder of the file that `path` leads to, even if that is yet to be made.
pub fn real_folder_of(path: &Path) -> PathBuf {
    folder_of(&destination_or_self(path)).into()
}

/// A regular file that a write ends up in.
pub struct Destination {
    /// Its path, which is no symbolic link.
    pub path: PathBuf,
    /// What is there now.
    pub existing: Option<Metadata>,
}

/// Returns where a write to `path` ends up, or `None` for a pipe, a device or an open descriptor.
pub fn destination(path: &Path) -> Result<Option<Destination>> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if path == Path::new("-") || path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return Ok(None);
        }

        let existing = path.symlink_metadata().ok();
        match &existing {
            Some(found) if found.is_symlink() => {
                let target = path
                    .read_link()
                    .map_err(|error| Error::io("follow the link", &error))?;
                path = folder_of(&path).join(target);
            }
            Some(found) if found.is_dir() => {
                return Err(Error::refused("the output is a folder").hint("name a file"));
            }
            Some(found) if !found.is_file() => return Ok(None),
            None if package_splits(&path).any(|(package, _)| package.is_file()) => {
                let cause = "a file inside a package cannot be written";
                return Err(Error::refused(cause).hint("name another output"));
            }
            _ => return Ok(Some(Destination { path, existing })),
        }
    }
    Err(Error::refused("the output is a loop of symbolic links"))
}

/// Returns the file that `path` leads to through links, or else `path` itself.
pub fn destination_or_self(path: &Path) -> PathBuf {
    match destination(path) {
        Ok(Some(destination)) => destination.path,
        _ => path.into(),
    }
}

/// Returns where the new form of a library waits while it and its MIC companion are renamed.
pub fn pending_path(path: &Path) -> PathBuf {
    let mut name = destination_or_self(path).into_os_string();
    name.push(".fatbundle-pending");
    name.into()
}
