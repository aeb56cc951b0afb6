//! Byte ranges that are read by position. All bounds checks of the decoders happen here.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::{Error, ErrorKind, Result, limits};

/// The largest struct that [`Region::record`] reads.
const LARGEST_RECORD: usize = 256;
/// A buffer for a long read starts with this size, and then doubles.
const FIRST_STEP: usize = 4 << 20;

/// Where bytes come from: a file, memory, a compressed stream or a plan.
pub trait Source: Any + Send + Sync {
    /// Fills all of `buffer` with the bytes at `offset`. The caller has checked the bounds.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// Returns the first `len` bytes, if those are all that it holds and it has a faster way to them than `read_at`.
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
struct InMemory {
    bytes: Vec<u8>,
    origin: Option<Region>,
}

impl Source for InMemory {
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
///
/// Offsets count from the start of the region. Where a method takes `what`, its errors call the bytes so.
#[derive(Clone)]
pub struct Region {
    source: Arc<dyn Source>,
    start: u64,
    len: u64,
}

impl From<Vec<u8>> for Region {
    fn from(bytes: Vec<u8>) -> Self {
        let len = bytes.len() as u64;
        let origin = None;
        Self::new(len, InMemory { bytes, origin })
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

/// Where a region lies, and its parts.
impl Region {
    /// Returns the first `len` bytes of `source`.
    pub fn new(len: u64, source: impl Source) -> Self {
        Self {
            source: Arc::new(source),
            start: 0,
            len,
        }
    }

    /// Returns the number of bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Tells whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the source, if it is a `T`.
    pub fn source<T: Source>(&self) -> Option<&T> {
        (&*self.source as &dyn Any).downcast_ref()
    }

    /// Tells whether both regions lie in one source, so that their starts and ends can be compared.
    pub fn same_source(&self, other: &Region) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
    }

    /// Returns the offset of the first byte in the source.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// Returns the offset behind the last byte in the source.
    pub fn end(&self) -> u64 {
        self.start + self.len
    }

    /// Returns the `len` bytes at `offset`, and fails if they are not all there.
    pub fn slice(&self, offset: u64, len: u64, what: impl fmt::Display) -> Result<Region> {
        self.check_bounds(offset, len, what)?;
        Ok(Self {
            source: self.source.clone(),
            start: self.start + offset,
            len,
        })
    }

    /// Returns everything from `offset` on, which may be nothing.
    pub fn skip(&self, offset: u64) -> Region {
        let offset = offset.min(self.len);
        Self {
            source: self.source.clone(),
            start: self.start + offset,
            len: self.len - offset,
        }
    }

    /// Returns at most the first `len` bytes.
    pub fn take(&self, len: u64) -> Region {
        Self {
            len: len.min(self.len),
            ..self.clone()
        }
    }

    /// Grows over `next` if that follows directly in the same source, and tells whether it did.
    pub(super) fn absorb(&mut self, next: &Region) -> bool {
        let is_adjacent = self.same_source(next) && self.end() == next.start;
        if is_adjacent {
            self.len += next.len;
        }
        is_adjacent
    }
}

/// Errors about a place in a region.
impl Region {
    /// Adds the position of the byte at `offset` to an error.
    pub fn locate(&self, offset: u64, error: Error) -> Error {
        self.source.locate(self.start + offset.min(self.len), error)
    }

    /// Returns the error for damage at `offset`.
    pub fn damaged(&self, offset: u64, cause: impl Into<String>) -> Error {
        self.locate(offset, Error::new(ErrorKind::Damaged, cause))
    }

    /// Returns the error for something at `offset` that may be sound, but cannot be handled.
    pub fn unsupported(&self, offset: u64, cause: impl Into<String>) -> Error {
        self.locate(offset, Error::unsupported(cause))
    }

    /// Fails if the name of `len` bytes at `offset` is over the limit.
    pub(crate) fn check_name(&self, offset: u64, len: u64, what: &str) -> Result<()> {
        limits::check_name(what, len).map_err(|error| self.locate(offset, error))
    }

    /// Fails if `amount`, which the bytes at `offset` state, is over `limit`.
    pub(crate) fn check_limit(
        &self,
        offset: u64,
        what: &str,
        amount: u64,
        limit: u64,
    ) -> Result<()> {
        limits::check(what, amount, limit).map_err(|error| self.locate(offset, error))
    }

    /// Fails unless there are `len` bytes at `offset`.
    pub(super) fn check_bounds(
        &self,
        offset: u64,
        len: u64,
        what: impl fmt::Display,
    ) -> Result<()> {
        let cause = match self.len.checked_sub(offset) {
            Some(left) if left >= len => return Ok(()),
            Some(left) => format!("{what} needs {len} bytes, but only {left} remain"),
            None => format!("{what} starts {} bytes past the end", offset - self.len),
        };
        Err(self.damaged(offset, cause))
    }
}

/// The ways to read a region.
impl Region {
    /// Reads all the bytes. Where they come out of a compressed stream, its hash is checked.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let bytes = self.read_all()?;
        self.verify()?;
        Ok(bytes)
    }

    /// Checks the size and hash of every compressed stream that the bytes come out of.
    pub(super) fn verify(&self) -> Result<()> {
        self.source.verify(self.start, self.len)
    }

    /// Fills `buffer` with the bytes at `offset`.
    pub fn read_into(&self, offset: u64, buffer: &mut [u8], what: &str) -> Result<()> {
        self.check_bounds(offset, buffer.len() as u64, what)?;
        if buffer.is_empty() {
            return Ok(());
        }
        self.source.read_at(self.start + offset, buffer)
    }

    /// Reads the `N` bytes at `offset`.
    pub fn array<const N: usize>(&self, offset: u64, what: &str) -> Result<[u8; N]> {
        self.record(offset, what)
    }

    /// Reads the struct at `offset`.
    pub fn record<T: zerocopy::FromBytes>(&self, offset: u64, what: &str) -> Result<T> {
        const { assert!(size_of::<T>() <= LARGEST_RECORD) };
        let mut buffer = [0; LARGEST_RECORD];
        let bytes = &mut buffer[..size_of::<T>()];
        self.read_into(offset, bytes, what)?;

        let Ok(record) = T::read_from_bytes(bytes) else {
            unreachable!("the buffer has the record's size");
        };
        Ok(record)
    }

    /// Reads the `len` bytes at `offset`.
    ///
    /// The buffer grows only as bytes arrive, so a size claimed by a compressed header allocates nothing.
    pub fn read(&self, offset: u64, len: u64, what: &str) -> Result<Vec<u8>> {
        self.check_bounds(offset, len, what)?;
        if len > limits::LOADED_BYTES {
            let cause = format!("{what} has {len} bytes, over the limit of 1 GiB for parsing");
            return Err(self.unsupported(offset, cause));
        }

        let mut bytes = Vec::new();
        while (bytes.len() as u64) < len {
            let done = bytes.len();
            let step = (len as usize - done).min(done.max(FIRST_STEP));
            if bytes.try_reserve_exact(step).is_err() {
                let cause = format!("not enough memory for the {len} bytes of {what}");
                return Err(self.unsupported(offset, cause));
            }
            bytes.resize(done + step, 0);
            self.source
                .read_at(self.start + offset + done as u64, &mut bytes[done..])?;
        }
        Ok(bytes)
    }

    /// Reads all the bytes, and checks no hash.
    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.read(0, self.len, "the data")
    }

    /// Does what [`Self::read_all`] does, but makes no copy of bytes that are in memory.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        if let Some(bytes) = self.in_memory() {
            return Ok(bytes.into());
        }
        Ok(self.read_all()?.into())
    }

    /// Returns the bytes, if they lie in memory.
    pub(super) fn in_memory(&self) -> Option<&[u8]> {
        let memory = self.source::<InMemory>()?;
        Some(&memory.bytes[self.start as usize..self.end() as usize])
    }

    /// Reads at most the first `len` bytes, for recognising a format.
    pub fn head(&self, len: u64) -> Result<Vec<u8>> {
        self.read(0, len.min(self.len), "the header")
    }

    /// Tells whether the first bytes are `magic`.
    pub fn starts_with(&self, magic: &[u8]) -> Result<bool> {
        Ok(self.head(magic.len() as u64)? == magic)
    }

    /// Returns the same bytes in memory. Errors about them still name the place that they came from.
    pub fn loaded(&self) -> Result<Region> {
        let mut whole = None;
        if self.start == 0 {
            whole = self.source.whole(self.len);
        }
        let bytes = match whole {
            Some(bytes) => bytes,
            None => self.read_all()?,
        };
        let origin = Some(self.clone());
        Ok(Self::new(self.len, InMemory { bytes, origin }))
    }
}
