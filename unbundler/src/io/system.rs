//! Everything that differs between operating systems.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

pub use imp::*;

/// Returns once the file's bytes are on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::options()
        .read(true)
        .write(WINDOWS)
        .open(path)?
        .sync_all()
}

pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    os_string(bytes.to_vec()).into()
}

#[cfg(unix)]
mod imp {
    use std::fs::Permissions;
    use std::os::unix::ffi::OsStringExt;
    use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};

    use super::*;

    pub const WINDOWS: bool = false;

    /// Equal for two names of one file.
    pub type Identity = (u64, u64);

    pub fn identity(_: &Path, metadata: &Metadata) -> Identity {
        (metadata.dev(), metadata.ino())
    }

    pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.read_at(buffer, offset)
    }

    pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
        file.write_at(bytes, offset)
    }

    pub fn os_string(bytes: Vec<u8>) -> OsString {
        OsString::from_vec(bytes)
    }

    /// The owner, the group and the mode.
    pub fn ownership(metadata: &Metadata) -> [u64; 3] {
        [metadata.uid(), metadata.gid(), metadata.mode()].map(u64::from)
    }

    pub fn set_mode(file: &File, mode: u64) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(mode as u32 & 0o7777))
    }

    /// As far as the user may give files away.
    pub fn set_owner(file: &File, [user, group]: [u64; 2]) {
        let set = |user| std::os::unix::fs::fchown(file, user, Some(group as u32));
        let _ = set(Some(user as u32)).or_else(|_| set(None));
    }

    pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
        std::fs::rename(from, to)
    }

    pub fn link(program: &Path, link: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(program, link)
    }

    /// Opens what a lock on the files of `folder` is taken on. The folder itself outlives every rename in it.
    pub fn lock_handle(folder: &Path) -> io::Result<File> {
        File::open(folder)
    }
}

#[cfg(windows)]
mod imp {
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::os::windows::fs::FileExt;

    use super::*;

    pub const WINDOWS: bool = true;

    pub type Identity = (Option<PathBuf>, Option<std::time::SystemTime>);

    pub fn identity(path: &Path, metadata: &Metadata) -> Identity {
        (path.canonicalize().ok(), metadata.modified().ok())
    }

    pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.seek_read(buffer, offset)
    }

    pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
        file.seek_write(bytes, offset)
    }

    pub fn os_string(bytes: Vec<u8>) -> OsString {
        String::from_utf8_lossy(&bytes).into_owned().into()
    }

    pub fn ownership(_: &Metadata) -> [u64; 3] {
        [0, 0, 0o644]
    }

    pub fn set_mode(_: &File, _: u64) -> io::Result<()> {
        Ok(())
    }

    pub fn set_owner(_: &File, _: [u64; 2]) {}

    /// Not every Windows replaces a file that is open, as an input is. Such a file can still be moved aside.
    pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
        use std::fs::{remove_file, rename};
        let Err(error) = rename(from, to) else {
            return Ok(());
        };
        let aside = from.with_added_extension("old");
        if !to.is_file() || rename(to, &aside).is_err() {
            return Err(error);
        }
        rename(from, to)
            .inspect(|()| _ = remove_file(&aside))
            .inspect_err(|_| _ = rename(&aside, to))
    }

    /// Symbolic links need a privilege here.
    pub fn link(program: &Path, link: &Path) -> io::Result<()> {
        std::fs::hard_link(program, link).or_else(|_| std::fs::copy(program, link).map(drop))
    }

    /// A folder cannot be locked here, so a file among the user's temporary files stands for it.
    pub fn lock_handle(folder: &Path) -> io::Result<File> {
        let mut hasher = DefaultHasher::new();
        folder.canonicalize()?.hash(&mut hasher);
        let path = std::env::temp_dir().join(format!("fatbundle-{:016x}.lock", hasher.finish()));
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
    }
}

/// Appends bytes of `from` to `to` inside the kernel, and says how many. With none, the caller must copy them.
#[cfg(target_os = "linux")]
pub fn copy_range(from: &File, mut offset: u64, to: &File, len: usize) -> usize {
    use rustix::pipe::{self, SpliceFlags};
    const EXT4: u32 = 0xef53;
    const PIPE_SIZE: usize = 1 << 20;
    // Other file systems can share aligned blocks, which costs nothing.
    if offset.is_multiple_of(4096)
        && rustix::fs::fstatfs(to).is_ok_and(|found| found.f_type as u32 != EXT4)
    {
        return rustix::fs::copy_file_range(from, Some(&mut offset), to, None, len).unwrap_or(0);
    }
    // `copy_file_range` moves 64 KiB at a time. A larger pipe was measured to be almost twice as fast.
    let Ok((outlet, inlet)) = pipe::pipe_with(pipe::PipeFlags::CLOEXEC) else {
        return 0;
    };
    let _ = pipe::fcntl_setpipe_size(&inlet, PIPE_SIZE);
    let (mut taken, mut done) = (0, 0);
    while done < len {
        let moved = match taken == done {
            true => pipe::splice(
                from,
                Some(&mut offset),
                &inlet,
                None,
                len - done,
                SpliceFlags::empty(),
            )
            .inspect(|moved| taken += moved),
            false => pipe::splice(&outlet, None, to, None, taken - done, SpliceFlags::empty())
                .inspect(|moved| done += moved),
        };
        if moved.unwrap_or(0) == 0 {
            break;
        }
    }
    done
}

#[cfg(not(target_os = "linux"))]
pub fn copy_range(_: &File, _: u64, _: &File, _: usize) -> usize {
    0
}

/// Reserving a file's blocks at once spares the file system that work on every page.
#[cfg(target_os = "linux")]
pub fn preallocate(file: &File, len: u64) {
    let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, len);
}

#[cfg(not(target_os = "linux"))]
pub fn preallocate(_: &File, _: u64) {}

/// The program that started this process, where the system tells.
pub fn parent_program() -> Option<PathBuf> {
    #[cfg(unix)]
    return std::fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).ok();
    #[cfg(not(unix))]
    None
}

pub fn read_exact_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match read_at(file, buffer, offset) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(len) => (offset, buffer) = (offset + len as u64, &mut buffer[len..]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    io::Write::write_all(&mut WriterAt { file, offset }, bytes)
}

pub struct WriterAt<'a> {
    pub file: &'a File,
    pub offset: u64,
}

impl io::Write for WriterAt<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_at(self.file, bytes, self.offset).inspect(|written| self.offset += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
