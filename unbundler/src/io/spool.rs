//! Where bytes wait: a little in memory, and the rest in a file that has no name, and so cannot be
//! left behind.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use fatbundle_format::{Error, Region, Result, Source};

use super::system;
use crate::Context;

/// How many bytes of one spool stay in memory.
const IN_MEMORY: u64 = 1 << 20;

/// Once the file has this size, its blocks are reserved so many bytes at a time.
const RESERVED_AT_ONCE: u64 = 8 << 20;

/// Keeps any number of byte strings in at most one open file.
///
/// The space is given back when the spool and all regions that it returned are dropped.
pub struct Spool {
    context: Context,
    file: Option<Arc<File>>,
    /// The length of the file.
    end: u64,
    /// The offset from which no blocks have been reserved.
    reserved_end: u64,
    memory_left: u64,
}

impl Spool {
    /// Returns an empty spool. It opens no file until it needs one.
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            file: None,
            end: 0,
            reserved_end: RESERVED_AT_ONCE,
            memory_left: IN_MEMORY,
        }
    }

    /// Keeps a copy of `data`.
    pub fn keep(&mut self, data: &Region) -> Result<Region> {
        self.write_with(|output| {
            data.for_each_chunk(|chunk| {
                output
                    .write_all(chunk)
                    .map_err(|error| failure("write", error))
            })
        })
    }

    /// Keeps all that `produce` writes.
    pub fn write_with(
        &mut self,
        produce: impl FnOnce(&mut SpoolWriter) -> Result<()>,
    ) -> Result<Region> {
        let start = self.end;
        let mut writer = SpoolWriter {
            spool: self,
            in_memory: Some(io::Cursor::default()),
            start,
            position: start,
        };
        produce(&mut writer)?;

        if let Some(bytes) = writer.in_memory {
            let bytes = bytes.into_inner();
            self.memory_left -= bytes.len() as u64;
            return Ok(bytes.into());
        }
        let file = self.file()?;
        file.set_len(self.end).map_err(no_room)?;
        let source = Spooled {
            context: self.context.clone(),
            file,
            start,
        };
        Ok(Region::new(self.end - start, source))
    }

    fn file(&mut self) -> Result<Arc<File>> {
        if let Some(file) = &self.file {
            return Ok(file.clone());
        }
        let file = tempfile::tempfile().map_err(no_room)?;
        Ok(self.file.insert(Arc::new(file)).clone())
    }

    fn write_at(&mut self, bytes: &[u8], offset: u64) -> Result<()> {
        // Zeros behind the end take no space.
        let is_hole = offset >= self.end && bytes.iter().all(|&byte| byte == 0);
        if !is_hole {
            let file = self.file()?;
            if offset >= self.reserved_end {
                system::preallocate(&file, offset, RESERVED_AT_ONCE);
                self.reserved_end = offset + RESERVED_AT_ONCE;
            }
            system::write_all_at(&file, bytes, offset).map_err(no_room)?;
        }
        self.end = self.end.max(offset + bytes.len() as u64);
        Ok(())
    }
}

/// Writes one byte string into a [`Spool`].
pub struct SpoolWriter<'a> {
    spool: &'a mut Spool,
    /// The bytes so far, for as long as they fit into memory.
    in_memory: Option<io::Cursor<Vec<u8>>>,
    /// Where the bytes start in the spool's file, and where the next one goes.
    start: u64,
    position: u64,
}

impl SpoolWriter<'_> {
    fn move_to_file(&mut self) -> Result<()> {
        if let Some(bytes) = self.in_memory.take() {
            self.spool.write_at(bytes.get_ref(), self.start)?;
            self.position = self.start + bytes.position();
        }
        Ok(())
    }
}

impl Write for SpoolWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.spool.context.check().map_err(io::Error::other)?;
        if let Some(memory) = &mut self.in_memory
            && memory.position() + bytes.len() as u64 <= self.spool.memory_left
        {
            return memory.write(bytes);
        }

        self.move_to_file().map_err(io::Error::other)?;
        self.spool
            .write_at(bytes, self.position)
            .map_err(io::Error::other)?;
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for SpoolWriter<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        if let Some(memory) = &mut self.in_memory {
            return memory.seek(to);
        }
        self.position = match to {
            SeekFrom::Start(offset) => self.start + offset,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(step) => self.spool.end.saturating_add_signed(step),
        };
        Ok(self.position - self.start)
    }
}

/// One byte string in a spool's file.
struct Spooled {
    context: Context,
    file: Arc<File>,
    start: u64,
}

impl Source for Spooled {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.context.check()?;
        system::read_exact_at(&self.file, buffer, self.start + offset).map_err(no_room)
    }
}

fn no_room(error: io::Error) -> Error {
    let failed = Error::io("use a temporary file", &error);
    if error.kind() == io::ErrorKind::FileTooLarge {
        return failed;
    }
    failed.hint("set TMPDIR to a folder with room")
}

/// Returns our own error where `error` carries one, and else the failure of `action`.
pub fn failure(action: &str, error: io::Error) -> Error {
    error
        .downcast::<Error>()
        .unwrap_or_else(|error| Error::io(action, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_can_be_completed_after_the_bytes_have_moved_to_the_file() {
        let mut spool = Spool::new(&Context::default());
        let first = spool.keep(&vec![1; 3 << 20].into()).unwrap();
        let second = spool.write_with(|output| {
            output.write_all(&[9; 4]).unwrap();
            output.write_all(&vec![2; 2 << 20]).unwrap();
            output.rewind().unwrap();
            output.write_all(&[0; 2]).unwrap();
            Ok(())
        });

        assert_eq!(first.to_vec().unwrap(), vec![1; 3 << 20]);
        let second = second.unwrap();
        assert_eq!(second.len(), 4 + (2 << 20));
        assert_eq!(second.head(5).unwrap(), [0, 0, 9, 9, 2]);
    }
}
