//! Byte ranges that are read by position. All bounds checks of the decoders happen here.

use std::any::Any;
use std::fmt;
use std::io;
use std::sync::Arc;

use crate::{Error, ErrorKind, Result, limits};

/// Where bytes come from: a file, memory, a compressed stream or a plan.
#[doc(hidden)]
pub trait Source: Any + Send + Sync {
    /// Fills all of `buffer`. The caller has checked the bounds.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// All of the source, if that is `len` bytes and it has a faster way to them than `read_at`.
    fn whole(&self, _len: u64) -> Option<Vec<u8>> {
        None
    }

    /// Adds the position `offset` of this source to an error.
    fn locate(&self, offset: u64, error: Error) -> Error {
        error.at(offset)
    }

    /// Checks the size and hash of every compressed stream that this range draws on.
    fn verify(&self, _offset: u64, _len: u64) -> Result<()> {
        Ok(())
    }
}

/// Bytes in memory that remember where they were loaded from.
struct Memory {
    bytes: Vec<u8>,
    origin: Option<Region>,
}

impl Source for Memory {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.copy_from_slice(&self.bytes[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn locate(&self, offset: u64, error: Error) -> Error {
        match &self.origin {
            Some(origin) => origin.locate(offset, error),
            None => error.at(offset),
        }
    }
}

/// A range of bytes that is read only on demand. Cloning one copies no data.
#[derive(Clone)]
pub struct Region {
    source: Arc<dyn Source>,
    start: u64,
    len: u64,
}

impl From<Vec<u8>> for Region {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(
            bytes.len() as u64,
            Memory {
                bytes,
                origin: None,
            },
        )
    }
}

impl Default for Region {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Region({:#x}, {} bytes)", self.start, self.len)
    }
}

impl Region {
    /// The number of bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Reads all the bytes. Where they come out of a compressed stream, its hash is checked.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let bytes = self.read_all()?;
        self.verify()?;
        Ok(bytes)
    }
}

#[doc(hidden)]
impl Region {
    pub fn new(len: u64, source: impl Source) -> Self {
        Self {
            source: Arc::new(source),
            start: 0,
            len,
        }
    }

    pub fn source<T: Source>(&self) -> Option<&T> {
        (&*self.source as &dyn Any).downcast_ref()
    }

    pub fn same_source(&self, other: &Region) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
    }

    /// The offset in the source.
    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.start + self.len
    }

    /// Grows over `next` if that follows directly in the same source.
    pub(crate) fn absorb(&mut self, next: &Region) -> bool {
        let adjacent = self.same_source(next) && self.end() == next.start;
        if adjacent {
            self.len += next.len;
        }
        adjacent
    }

    pub(crate) fn verify(&self) -> Result<()> {
        self.source.verify(self.start, self.len)
    }

    pub fn locate(&self, offset: u64, error: Error) -> Error {
        self.source.locate(self.start + offset.min(self.len), error)
    }

    pub fn damaged(&self, offset: u64, cause: impl Into<String>) -> Error {
        self.locate(offset, Error::new(ErrorKind::Damaged, cause))
    }

    pub fn unsupported(&self, offset: u64, cause: impl Into<String>) -> Error {
        self.locate(offset, Error::unsupported(cause))
    }

    /// Fails if the name of `len` bytes at `offset` is over the limit.
    pub(crate) fn check_name(&self, offset: u64, len: u64, what: &str) -> Result<()> {
        limits::check_name(what, len).map_err(|error| self.locate(offset, error))
    }

    fn check(&self, offset: u64, len: u64, what: impl fmt::Display) -> Result<()> {
        match self.len.checked_sub(offset) {
            Some(left) if left >= len => Ok(()),
            Some(left) => Err(self.damaged(
                offset,
                format!("{what} needs {len} bytes, but only {left} remain"),
            )),
            None => Err(self.damaged(
                offset,
                format!("{what} starts {} bytes past the end", offset - self.len),
            )),
        }
    }

    pub fn slice(&self, offset: u64, len: u64, what: impl fmt::Display) -> Result<Region> {
        self.check(offset, len, what)?;
        Ok(Self {
            source: self.source.clone(),
            start: self.start + offset,
            len,
        })
    }

    /// Everything from `offset` on, which may be nothing.
    pub fn skip(&self, offset: u64) -> Region {
        let offset = offset.min(self.len);
        Self {
            source: self.source.clone(),
            start: self.start + offset,
            len: self.len - offset,
        }
    }

    /// At most the first `len` bytes.
    pub fn take(&self, len: u64) -> Region {
        Self {
            len: len.min(self.len),
            ..self.clone()
        }
    }

    pub fn read_into(&self, offset: u64, buffer: &mut [u8], what: &str) -> Result<()> {
        self.check(offset, buffer.len() as u64, what)?;
        if buffer.is_empty() {
            Ok(())
        } else {
            self.source.read_at(self.start + offset, buffer)
        }
    }

    pub fn array<const N: usize>(&self, offset: u64, what: &str) -> Result<[u8; N]> {
        self.record(offset, what)
    }

    pub fn record<T: zerocopy::FromBytes>(&self, offset: u64, what: &str) -> Result<T> {
        const LARGEST: usize = 256;
        const { assert!(size_of::<T>() <= LARGEST) };
        let bytes = &mut [0; LARGEST][..size_of::<T>()];
        self.read_into(offset, bytes, what)?;
        Ok(T::read_from_bytes(bytes)
            .unwrap_or_else(|_| unreachable!("the buffer has the record's size")))
    }

    /// The buffer grows only as bytes arrive, so a size claimed by a compressed header allocates nothing.
    pub fn read(&self, offset: u64, len: u64, what: &str) -> Result<Vec<u8>> {
        self.check(offset, len, what)?;
        if len > limits::LOADED_BYTES {
            let cause = format!("{what} has {len} bytes, over the limit of 1 GiB for parsing");
            return Err(self.unsupported(offset, cause));
        }
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < len {
            let done = bytes.len();
            let step = (len as usize - done).min(done.max(4 << 20));
            if bytes.try_reserve_exact(step).is_err() {
                return Err(self.unsupported(
                    offset,
                    format!("not enough memory for the {len} bytes of {what}"),
                ));
            }
            bytes.resize(done + step, 0);
            self.source
                .read_at(self.start + offset + done as u64, &mut bytes[done..])?;
        }
        Ok(bytes)
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.read(0, self.len, "the data")
    }

    /// At most the first `len` bytes, for recognising a format.
    pub fn head(&self, len: u64) -> Result<Vec<u8>> {
        self.read(0, len.min(self.len), "the header")
    }

    pub fn starts_with(&self, magic: &[u8]) -> Result<bool> {
        Ok(self.head(magic.len() as u64)? == magic)
    }

    /// The same bytes in memory.
    pub fn loaded(&self) -> Result<Region> {
        let bytes = self
            .source
            .whole(self.len)
            .map_or_else(|| self.read_all(), Ok)?;
        Ok(Self::new(
            self.len,
            Memory {
                bytes,
                origin: Some(self.clone()),
            },
        ))
    }

    /// The NUL-terminated string at `offset`.
    pub fn c_string(&self, offset: u64, what: &str) -> Result<Vec<u8>> {
        self.terminated(offset, 0, what)
    }

    /// Reads the name that starts at `offset` and ends before the next `terminator`.
    pub(crate) fn terminated(&self, offset: u64, terminator: u8, what: &str) -> Result<Vec<u8>> {
        self.check(offset, 1, what)?;
        let left = self.len - offset;
        let mut window = 256;
        loop {
            let mut bytes = self.read(offset, window.min(left), what)?;
            let end = memchr::memchr(terminator, &bytes);
            self.check_name(offset, end.unwrap_or(bytes.len()) as u64, what)?;
            if let Some(end) = end {
                bytes.truncate(end);
                return Ok(bytes);
            }
            if window >= left {
                return Err(self.damaged(offset, format!("{what} has no end")));
            }
            window = (window * 4).min(limits::NAME_BYTES + 1);
        }
    }

    /// Calls `visit` with each piece in turn, without holding more than one.
    pub fn for_each_chunk(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.for_each_window(0, |_, chunk| visit(chunk))
    }

    /// Each window comes with its offset, and reaches `overlap` bytes into the next.
    fn for_each_window(
        &self,
        overlap: u64,
        mut visit: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        const STEP: u64 = 256 << 10;
        let mut buffer = vec![0; self.len.min(STEP + overlap) as usize];
        for offset in (0..self.len).step_by(STEP as usize) {
            let window = &mut buffer[..(self.len - offset).min(STEP + overlap) as usize];
            self.read_into(offset, window, "the data")?;
            visit(offset, window)?;
        }
        Ok(())
    }

    /// The first offset from `offset` on whose byte is not zero, or the length.
    pub fn skip_zeros(&self, mut offset: u64) -> Result<u64> {
        let mut window = 64;
        while offset < self.len {
            let bytes = self.skip(offset).head(window)?;
            if let Some(found) = bytes.iter().position(|&byte| byte != 0) {
                return Ok(offset + found as u64);
            }
            offset += bytes.len() as u64;
            window = (window * 8).min(1 << 18);
        }
        Ok(self.len)
    }

    /// Calls `found` with every offset at which `needle` starts, in order.
    pub fn search(&self, needle: &[u8], mut found: impl FnMut(u64) -> Result<()>) -> Result<()> {
        let finder = memchr::memmem::Finder::new(needle);
        let visit = |start, window: &[u8]| {
            finder
                .find_iter(window)
                .try_for_each(|at| found(start + at as u64))
        };
        self.for_each_window(needle.len() as u64 - 1, visit)
    }

    pub fn reader(&self) -> RegionReader {
        RegionReader {
            region: self.clone(),
            position: 0,
        }
    }
}

/// A region as a seekable stream, for the crates that want one.
#[doc(hidden)]
pub struct RegionReader {
    region: Region,
    position: u64,
}

impl io::Read for RegionReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self
            .region
            .len
            .saturating_sub(self.position)
            .min(buffer.len() as u64) as usize;
        if len > 0 {
            self.region
                .read_into(self.position, &mut buffer[..len], "the data")
                .map_err(io::Error::other)?;
        }
        self.position += len as u64;
        Ok(len)
    }
}

impl io::Seek for RegionReader {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.position = match to {
            io::SeekFrom::Start(offset) => offset,
            io::SeekFrom::End(delta) => self.region.len.saturating_add_signed(delta),
            io::SeekFrom::Current(delta) => self.position.saturating_add_signed(delta),
        };
        Ok(self.position)
    }
}
