//! A region as a seekable stream, for the crates that want one.

use std::io;

use super::region::Region;

/// Reads a region through [`io::Read`] and [`io::Seek`]. Our own errors travel inside [`io::Error`].
pub struct RegionReader {
    region: Region,
    position: u64,
}

impl Region {
    /// Returns a stream that starts at the first byte.
    pub fn reader(&self) -> RegionReader {
        RegionReader {
            region: self.clone(),
            position: 0,
        }
    }
}

impl io::Read for RegionReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.region.len().saturating_sub(self.position);
        let len = left.min(buffer.len() as u64) as usize;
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
            io::SeekFrom::End(delta) => self.region.len().saturating_add_signed(delta),
            io::SeekFrom::Current(delta) => self.position.saturating_add_signed(delta),
        };
        Ok(self.position)
    }
}
