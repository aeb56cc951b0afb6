//! Files on Unix.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{
    DirBuilderExt, FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt,
};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::Ownership;

/// Tells a file from all others. It is equal for two names of one file.
pub type Identity = (u64, u64);

/// Returns the identity of the file that `metadata` describes.
pub fn identity(_: &Path, metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

/// Returns how many names the file that `metadata` describes has.
pub fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub(super) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

/// Returns the name or argument that these bytes spell.
pub fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

/// Returns the id of the user as whom this process acts.
pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Returns the owner and the mode of a file.
pub fn ownership(metadata: &Metadata) -> Ownership {
    Ownership {
        user: metadata.uid(),
        group: metadata.gid(),
        mode: metadata.mode(),
    }
}

/// Creates a file that is not there yet, with `mode` less the umask.
pub fn create(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true).mode(mode);
    options.open(path)
}

/// Creates a folder that only its owner may enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Copies a symbolic link, a named pipe or a device, with its owner and its time.
///
/// A socket is passed over, as it means nothing without the process that made it.
pub fn copy_special(from: &Path, metadata: &Metadata, to: &Path) -> io::Result<()> {
    if metadata.file_type().is_socket() {
        return Ok(());
    }
    if metadata.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)?;
    } else {
        make_node(metadata, to)?;
    }

    // Only root may give a file away.
    if std::os::unix::fs::lchown(to, Some(metadata.uid()), Some(metadata.gid())).is_err() {
        let _ = std::os::unix::fs::lchown(to, None, Some(metadata.gid()));
    }
    if !metadata.is_symlink() {
        fs::set_permissions(to, metadata.permissions())?;
    }
    let time = Timespec {
        tv_sec: metadata.mtime(),
        tv_nsec: metadata.mtime_nsec() as _,
    };
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    Ok(rustix::fs::utimensat(
        CWD,
        to,
        &times,
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

#[cfg(target_os = "linux")]
fn make_node(metadata: &Metadata, path: &Path) -> io::Result<()> {
    use rustix::fs::{FileType, Mode};

    let kind = FileType::from_raw_mode(metadata.mode());
    Ok(rustix::fs::mknodat(
        CWD,
        path,
        kind,
        Mode::empty(),
        metadata.rdev(),
    )?)
}

#[cfg(not(target_os = "linux"))]
fn make_node(_: &Metadata, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Sets the permission bits of a file or folder.
pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode & 0o7777))
}

/// Sets the user and the group of a file or folder, as far as the caller may give files away.
pub fn set_owner(file: &File, user: Option<u32>, group: Option<u32>) {
    if std::os::unix::fs::fchown(file, user, group).is_err() {
        let _ = std::os::unix::fs::fchown(file, None, group);
    }
}

/// Renames `from` to `to`, in place of whatever has that name.
pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Gives `program` the further name `link`.
pub fn link(program: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(program, link)
}

/// Opens what a lock on the files of `folder` is taken on.
///
/// The folder itself outlives every rename in it.
pub fn lock_handle(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Returns the program that started this process, where the system tells.
pub fn parent_program() -> Option<PathBuf> {
    fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).ok()
}
