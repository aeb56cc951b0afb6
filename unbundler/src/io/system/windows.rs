//! Files on Windows, which have no mode and no numbered owner.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::windows::fs::{FileExt, FileTypeExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Ownership;

/// Tells a file from all others.
pub type Identity = (Option<PathBuf>, Option<SystemTime>);

/// Returns the identity of the file at `path`, which `metadata` describes.
pub fn identity(path: &Path, metadata: &Metadata) -> Identity {
    (path.canonicalize().ok(), metadata.modified().ok())
}

/// Returns 1, as the standard library does not tell how many names a file has on Windows.
pub fn link_count(_: &Metadata) -> u64 {
    1
}

pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub(super) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(bytes, offset)
}

/// Returns the name or argument that these bytes spell.
pub fn os_string(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Returns the id of this process's user, which is that of every owner.
pub fn user() -> u32 {
    0
}

/// Returns what an archive records for any file.
pub fn ownership(_: &Metadata) -> Ownership {
    Ownership {
        user: 0,
        group: 0,
        mode: 0o644,
    }
}

/// Creates a file that is not there yet. It inherits its rights from its folder.
pub fn create(path: &Path, _mode: u32) -> io::Result<File> {
    File::create_new(path)
}

/// Creates a folder. It inherits its rights from the one above it.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

/// Copies a symbolic link.
pub fn copy_special(from: &Path, metadata: &Metadata, to: &Path) -> io::Result<()> {
    let target = from.read_link()?;
    if metadata.file_type().is_symlink_dir() {
        return std::os::windows::fs::symlink_dir(target, to);
    }
    std::os::windows::fs::symlink_file(target, to)
}

/// Does nothing.
pub fn set_mode(_: &File, _: u32) -> io::Result<()> {
    Ok(())
}

/// Does nothing.
pub fn set_owner(_: &File, _: Option<u32>, _: Option<u32>) {}

/// Renames `from` to `to`, in place of whatever has that name.
///
/// Not every Windows replaces a file that is open, as an input is. Such a file can still be moved
/// aside.
pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
    let Err(error) = fs::rename(from, to) else {
        return Ok(());
    };
    let aside = from.with_added_extension("old");
    if !to.is_file() || fs::rename(to, &aside).is_err() {
        return Err(error);
    }
    let renamed = fs::rename(from, to);
    let _ = match renamed {
        Ok(()) => fs::remove_file(&aside),
        Err(_) => fs::rename(&aside, to),
    };
    renamed
}

/// Gives `program` the further name `link`. Symbolic links need a privilege here.
pub fn link(program: &Path, link: &Path) -> io::Result<()> {
    fs::hard_link(program, link).or_else(|_| fs::copy(program, link).map(drop))
}

/// Opens what a lock on the files of `folder` is taken on.
///
/// A folder cannot be locked here, so a file among the user's temporary files stands for it.
pub fn lock_handle(folder: &Path) -> io::Result<File> {
    let mut hasher = DefaultHasher::new();
    folder.canonicalize()?.hash(&mut hasher);
    let path = std::env::temp_dir().join(format!("fatbundle-{:016x}.lock", hasher.finish()));
    let mut options = File::options();
    options.write(true).create(true).truncate(false).open(path)
}

/// Returns `None`, as the system does not tell which program started this process.
pub fn parent_program() -> Option<PathBuf> {
    None
}
