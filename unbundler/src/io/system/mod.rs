//! Everything that differs between operating systems.

mod fast_copy;
mod ownership;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use self::fast_copy::{copy_range, create_nameless, give_name, preallocate};
pub use self::ownership::Ownership;
#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

/// Whether this is Windows.
pub const WINDOWS: bool = cfg!(windows);

/// Returns once the file's bytes are on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    let file = File::options().read(true).write(WINDOWS).open(path)?;
    file.sync_all()
}

/// Returns the path that a name in a file stands for.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    os_string(bytes.to_vec()).into()
}

/// Fills `buffer` from `offset` on. Threads may share the file.
pub fn read_exact_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match read_at(file, buffer, offset) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(len) => {
                offset += len as u64;
                buffer = &mut buffer[len..];
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Writes `bytes` at `offset`. Threads may share the file.
pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    io::Write::write_all(&mut WriterAt { file, offset }, bytes)
}

/// Writes a file from some offset on, while other threads write other parts of it.
pub struct WriterAt<'a> {
    /// The file.
    pub file: &'a File,
    /// Where the next byte goes.
    pub offset: u64,
}

impl io::Write for WriterAt<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = write_at(self.file, bytes, self.offset)?;
        self.offset += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
