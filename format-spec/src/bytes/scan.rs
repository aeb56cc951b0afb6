//! Goes through a region piece by piece, without holding all of it.

use super::region::Region;
use crate::{Result, limits};

/// The size of the pieces in which a whole region is read.
const CHUNK: u64 = 256 << 10;
/// Two regions that differ mostly do so early, so they are compared in smaller pieces.
const COMPARED_AT_ONCE: u64 = 64 << 10;

impl Region {
    /// Reads the NUL-terminated string at `offset`.
    pub fn c_string(&self, offset: u64, what: &str) -> Result<Vec<u8>> {
        self.terminated(offset, 0, what)
    }

    /// Reads the name that starts at `offset` and ends before the next `terminator`.
    pub(crate) fn terminated(&self, offset: u64, terminator: u8, what: &str) -> Result<Vec<u8>> {
        self.check_bounds(offset, 1, what)?;
        let left = self.len() - offset;
        // Most names are short, so little is read at first.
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

    /// Calls `visit` with each piece in turn. All but the last have the same size, which is a power of two.
    pub fn for_each_chunk(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let Some(bytes) = self.in_memory() else {
            return self.for_each_window(0, |_, chunk| visit(chunk));
        };
        for chunk in bytes.chunks(CHUNK as usize) {
            visit(chunk)?;
        }
        Ok(())
    }

    /// Each window comes with its offset, and reaches `overlap` bytes into the next.
    fn for_each_window(
        &self,
        overlap: u64,
        mut visit: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = vec![0; self.len().min(CHUNK + overlap) as usize];
        for offset in (0..self.len()).step_by(CHUNK as usize) {
            let len = (self.len() - offset).min(CHUNK + overlap);
            let window = &mut buffer[..len as usize];
            self.read_into(offset, window, "the data")?;
            visit(offset, window)?;
        }
        Ok(())
    }

    /// Returns the first offset from `offset` on whose byte is not zero, or else the length.
    pub fn skip_zeros(&self, mut offset: u64) -> Result<u64> {
        // Most runs of zeros are short, so little is read at first.
        let mut window = 64;
        while offset < self.len() {
            let bytes = self.skip(offset).head(window)?;
            if let Some(found) = bytes.iter().position(|&byte| byte != 0) {
                return Ok(offset + found as u64);
            }
            offset += bytes.len() as u64;
            window = (window * 8).min(CHUNK);
        }
        Ok(self.len())
    }

    /// Tells whether `other` has the same bytes.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        if self.len() != other.len() {
            return Ok(false);
        }
        for offset in (0..self.len()).step_by(COMPARED_AT_ONCE as usize) {
            let own = self.skip(offset).head(COMPARED_AT_ONCE)?;
            if own != other.skip(offset).head(COMPARED_AT_ONCE)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Tells whether every byte is zero.
    pub fn is_all_zeros(&self) -> Result<bool> {
        Ok(self.skip_zeros(0)? == self.len())
    }

    /// Calls `found` with every offset at which `needle` starts, in order.
    pub fn search(&self, needle: &[u8], mut found: impl FnMut(u64) -> Result<()>) -> Result<()> {
        let finder = memchr::memmem::Finder::new(needle);
        self.for_each_window(needle.len() as u64 - 1, |start, window| {
            for offset in finder.find_iter(window) {
                found(start + offset as u64)?;
            }
            Ok(())
        })
    }
}
