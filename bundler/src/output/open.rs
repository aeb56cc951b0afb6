//! An output that is written while it is made, as it is too large to wait anywhere else.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use fatbundle_format::{Error, Result};

use super::Attributes;
use super::temporary::Staged;

const BUFFER_BYTES: usize = 256 << 10;

/// An output that is being written.
///
/// A file has a temporary name, and is deleted when this is dropped. A pipe gets the bytes at once.
pub struct OpenOutput {
    writer: BufWriter<Box<dyn Write>>,
    /// This is `None` for a pipe or a device.
    file: Option<OpenFile>,
}

/// A file under its temporary name, with the attributes that it is to get.
pub(super) struct OpenFile {
    pub file: File,
    pub staged: Staged,
    pub attributes: Attributes,
}

impl OpenOutput {
    pub(super) fn of_file(file: OpenFile) -> Result<Self> {
        let handle = file.file.try_clone();
        let handle = handle.map_err(|error| Error::io("create the file", &error))?;
        Ok(Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(handle)),
            file: Some(file),
        })
    }

    pub(super) fn of_stream(path: &Path) -> Result<Self> {
        let stream: Box<dyn Write> = if path == Path::new("-") {
            Box::new(io::stdout())
        } else {
            Box::new(File::create(path).map_err(|error| Error::io("open", &error))?)
        };
        Ok(Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, stream),
            file: None,
        })
    }

    /// Returns whether its bytes are gone, and cannot be taken back.
    pub fn is_stream(&self) -> bool {
        self.file.is_none()
    }

    /// Writes what is left, and returns the file if it is one.
    pub(super) fn finish(mut self) -> Result<Option<OpenFile>> {
        self.flush().map_err(|error| Error::io("write", &error))?;
        Ok(self.file)
    }
}

impl Write for OpenOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
