//! Lends the bytes of an archive to `object`, which borrows all that it reads.

use std::ops::Range;

use object::ReadRef;
use typed_arena::Arena;

use crate::{Region, limits};

/// Keeps what was read until it is dropped.
///
/// `object`'s own cache frees in the order of a hash table, which scatters the heap. With 250,000
/// members that was measured to take a quarter of an archiver's time.
pub(super) struct Lender<'a> {
    data: &'a Region,
    lent: Arena<Vec<u8>>,
}

impl<'a> Lender<'a> {
    pub fn new(data: &'a Region) -> Self {
        Self {
            data,
            lent: Arena::new(),
        }
    }
}

impl<'a> ReadRef<'a> for &'a Lender<'_> {
    fn len(self) -> Result<u64, ()> {
        Ok(self.data.len())
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if size == 0 {
            return Ok(&[]);
        }
        let bytes = self.data.read(offset, size, "the data").map_err(drop)?;
        Ok(self.lent.alloc(bytes))
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        let size = range.end.checked_sub(range.start).ok_or(())?;
        let bytes = self.read_bytes_at(range.start, size.min(limits::NAME_BYTES))?;
        let end = memchr::memchr(delimiter, bytes).ok_or(())?;
        Ok(&bytes[..end])
    }
}
