//! Where a path leads.

use std::fs;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Result};

use super::system;

pub fn same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| {
        path.metadata()
            .ok()
            .map(|metadata| system::identity(path, &metadata))
    };
    identity(a).is_some_and(|first| Some(first) == identity(b))
}

/// Each way to read `path` as `PACKAGE!NAME`, the shortest package first.
pub fn splits(path: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let bytes = path.as_os_str().as_encoded_bytes();
    memchr::memchr_iter(b'!', bytes).map(|at| {
        (
            system::path_from_bytes(&bytes[..at]),
            system::path_from_bytes(&bytes[at + 1..]),
        )
    })
}

/// The folder that `path` lies in, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// The folder of the file that `path` leads to, also where that is a link to a file yet to be made.
pub fn real_folder_of(path: &Path) -> PathBuf {
    folder_of(&destination(path).ok().flatten().unwrap_or(path.into())).into()
}

/// Where a write to `path` ends up, or `None` for a pipe, a device or an open descriptor.
pub fn destination(path: &Path) -> Result<Option<PathBuf>> {
    Ok(resolve(path)?.map(|(path, _)| path))
}

/// Also gives what is there now.
pub(super) fn resolve(path: &Path) -> Result<Option<(PathBuf, Option<fs::Metadata>)>> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        if path == Path::new("-") || path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return Ok(None);
        }
        let metadata = path.symlink_metadata();
        match metadata.as_ref().map(fs::Metadata::file_type) {
            Ok(kind) if kind.is_symlink() => {
                path = folder_of(&path).join(
                    path.read_link()
                        .map_err(|error| Error::io("follow the link", &error))?,
                )
            }
            Ok(kind) if kind.is_dir() => {
                return Err(Error::refused("the output is a folder").hint("name a file"));
            }
            Ok(kind) if !kind.is_file() => return Ok(None),
            Err(_) if splits(&path).any(|(package, _)| package.is_file()) => {
                return Err(Error::refused("a file inside a package cannot be written")
                    .hint("name another output"));
            }
            _ => return Ok(Some((path, metadata.ok()))),
        }
    }
    Err(Error::refused("the output is a loop of symbolic links"))
}

/// Where the new form of a library waits while it and its companion are renamed.
pub fn pending_path(path: &Path) -> PathBuf {
    let mut name = destination(path)
        .ok()
        .flatten()
        .unwrap_or(path.into())
        .into_os_string();
    name.push(".fatbundle-pending");
    name.into()
}
