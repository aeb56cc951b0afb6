//! The help that Linux gives in writing files fast. Elsewhere, these functions do nothing.

use std::fs::File;
use std::io;
use std::path::Path;

/// Appends bytes of `from` to `to` inside the kernel, and returns how many.
///
/// The caller must copy the rest.
#[cfg(target_os = "linux")]
pub fn copy_range(from: &File, mut offset: u64, to: &File, len: usize) -> usize {
    const EXT4_SUPER_MAGIC: u32 = 0xef53;
    const BLOCK: u64 = 4096;
    const WORTH_A_PIPE: usize = 256 << 10;

    // Other file systems can share aligned blocks, which costs nothing.
    if len < WORTH_A_PIPE
        || (offset.is_multiple_of(BLOCK)
            && rustix::fs::fstatfs(to).is_ok_and(|found| found.f_type as u32 != EXT4_SUPER_MAGIC))
    {
        return rustix::fs::copy_file_range(from, Some(&mut offset), to, None, len).unwrap_or(0);
    }
    copy_through_pipe(from, offset, to, len)
}

/// `copy_file_range` moves 64 KiB at a time. A larger pipe was measured to be almost twice as fast.
#[cfg(target_os = "linux")]
fn copy_through_pipe(from: &File, mut offset: u64, to: &File, len: usize) -> usize {
    use rustix::pipe::{self, PipeFlags, SpliceFlags};
    const PIPE_SIZE: usize = 1 << 20;

    let Ok((outlet, inlet)) = pipe::pipe_with(PipeFlags::CLOEXEC) else {
        return 0;
    };
    let _ = pipe::fcntl_setpipe_size(&inlet, PIPE_SIZE);

    let flags = SpliceFlags::empty();
    let mut taken = 0;
    let mut done = 0;
    while done < len {
        if taken == done {
            match pipe::splice(from, Some(&mut offset), &inlet, None, len - done, flags) {
                Ok(moved @ 1..) => taken += moved,
                _ => break,
            }
        }
        match pipe::splice(&outlet, None, to, None, taken - done, flags) {
            Ok(moved @ 1..) => done += moved,
            _ => break,
        }
    }
    done
}

/// Copies nothing, so the caller must copy all.
#[cfg(not(target_os = "linux"))]
pub fn copy_range(_: &File, _: u64, _: &File, _: usize) -> usize {
    0
}

/// Reserves the blocks for a range of a file at once, which spares the file system that work on every page.
#[cfg(target_os = "linux")]
pub fn preallocate(file: &File, offset: u64, len: u64) {
    let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, offset, len);
}

/// Reserves nothing.
#[cfg(not(target_os = "linux"))]
pub fn preallocate(_: &File, _: u64, _: u64) {}

/// Creates a file without a name in `folder`, for which threads need not wait for each other.
#[cfg(target_os = "linux")]
pub fn create_nameless(folder: &Path, mode: u32) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    Ok(rustix::fs::open(folder, flags, Mode::from_raw_mode(mode))?.into())
}

/// Gives a file from [`create_nameless`] a name that no other has.
#[cfg(target_os = "linux")]
pub fn give_name(file: &File, path: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD};
    use std::os::fd::AsRawFd;

    // Before Linux 6.10, only root may take this shorter way.
    if rustix::fs::linkat(file, "", CWD, path, AtFlags::EMPTY_PATH).is_ok() {
        return Ok(());
    }
    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(
        CWD,
        own,
        CWD,
        path,
        AtFlags::SYMLINK_FOLLOW,
    )?)
}

/// Fails, as every file has a name.
#[cfg(not(target_os = "linux"))]
pub fn create_nameless(_: &Path, _: u32) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Fails, as every file has a name.
#[cfg(not(target_os = "linux"))]
pub fn give_name(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
