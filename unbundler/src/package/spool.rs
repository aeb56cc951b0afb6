//! Where unpacked bytes wait: a little in memory, and the rest in a file that has no name, and so cannot be left behind.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::Arc;

use fatbundle_format::{Error, Region, Result, Source};

use super::codec::{cut_short, failure};
use crate::Context;
use crate::io::system;

const IN_MEMORY: u64 = 1 << 20;
const BUFFER: usize = 256 << 10;

pub struct Spool {
    context: Context,
    file: Option<Arc<File>>,
    end: u64,
    in_memory: u64,
}

struct Part {
    context: Context,
    file: Arc<File>,
    start: u64,
}

impl Source for Part {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.context.check()?;
        system::read_exact_at(&self.file, buffer, self.start + offset).map_err(no_room)
    }
}

fn no_room(error: io::Error) -> Error {
    let failed = Error::io("use a temporary file", &error);
    if error.kind() == io::ErrorKind::FileTooLarge {
        failed
    } else {
        failed.hint("set TMPDIR to a folder with room")
    }
}

/// Reads until `buffer` is full or the input ends.
pub fn fill(input: &mut dyn Read, buffer: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..]).map_err(failure)? {
            0 => break,
            len => filled += len,
        }
    }
    Ok(filled)
}

impl Spool {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            file: None,
            end: 0,
            in_memory: 0,
        }
    }

    /// Takes exactly `len` bytes.
    pub fn add(&mut self, input: &mut dyn Read, len: u64) -> Result<Region> {
        let data = if len <= IN_MEMORY - self.in_memory {
            self.in_memory += len;
            let mut bytes = vec![0; len as usize];
            fill(input, &mut bytes).map(|filled| Region::from(bytes).take(filled as u64))?
        } else {
            self.add_all(&mut input.take(len))?
        };
        if data.len() == len {
            Ok(data)
        } else {
            Err(cut_short())
        }
    }

    pub fn add_all(&mut self, input: &mut dyn Read) -> Result<Region> {
        let mut buffer = vec![0; BUFFER];
        self.write_with(|output| {
            while let len @ 1.. = fill(input, &mut buffer)? {
                output.write_all(&buffer[..len]).map_err(failure)?;
            }
            Ok(())
        })
    }

    /// All that `produce` writes.
    pub fn write_with(
        &mut self,
        produce: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Region> {
        let file = self
            .file
            .take()
            .map_or_else(|| tempfile::tempfile().map(Arc::new).map_err(no_room), Ok)?;
        let (file, start) = (self.file.insert(file).clone(), self.end);
        produce(&mut Appender {
            context: &self.context,
            file: &file,
            end: &mut self.end,
        })?;
        file.set_len(self.end).map_err(no_room)?;
        Ok(Region::new(
            self.end - start,
            Part {
                context: self.context.clone(),
                file,
                start,
            },
        ))
    }
}

struct Appender<'a> {
    context: &'a Context,
    file: &'a File,
    end: &'a mut u64,
}

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.context.check().map_err(io::Error::other)?;
        // Zeros take no space.
        if bytes.iter().any(|&byte| byte != 0) {
            system::write_all_at(self.file, bytes, *self.end)
                .map_err(|error| io::Error::other(no_room(error)))?;
        }
        *self.end += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
