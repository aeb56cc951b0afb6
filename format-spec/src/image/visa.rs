//! The container of Intel's virtual GPU instruction set.

use super::{Details, Kernel};
use crate::{Region, Result};

/// The bytes that such a container starts with.
pub(super) const MAGIC: &[u8] = b"CISA";
/// Up to this version, one byte holds the length of a kernel's name. Later ones have two.
const LAST_WITH_SHORT_NAMES: (u64, u64) = (3, 6);
const RELOCATION_SIZE: u64 = 4;
/// The magic is followed up at so many places in one section at most.
const MOST_CANDIDATES: usize = 4096;

/// Reads the fields of the kernel table one after the other.
struct Cursor<'a> {
    data: &'a Region,
    offset: u64,
}

impl Cursor<'_> {
    fn bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        let bytes = self.data.read(self.offset, len, "the vISA kernel table")?;
        self.offset += len;
        Ok(bytes)
    }

    /// Reads a little-endian number of `width` bytes.
    fn number(&mut self, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        bytes[..width].copy_from_slice(&self.bytes(width as u64)?);
        Ok(u64::from_le_bytes(bytes))
    }

    /// Reads the offset and the size of some code, and returns the size if that code is there.
    fn code_size(&mut self) -> Result<u64> {
        let offset = self.number(4)?;
        let size = self.number(4)?;
        self.data.slice(offset, size, "a vISA kernel")?;
        Ok(size)
    }

    fn kernel(&mut self, name_width: usize) -> Result<Kernel> {
        let name_len = self.number(name_width)?;
        let name_offset = self.offset;
        let name = self.bytes(name_len)?;
        if name.is_empty() || !name.iter().all(u8::is_ascii_graphic) {
            return Err(self
                .data
                .damaged(name_offset, "a vISA kernel has no valid name"));
        }
        let size = self.code_size()?;

        let _inputs = self.number(4)?;
        for _relocation_list in 0..2 {
            let count = self.number(2)?;
            self.offset += count * RELOCATION_SIZE;
        }
        let native_binaries = self.number(1)?;
        for _ in 0..native_binaries {
            let _platform = self.number(1)?;
            self.code_size()?;
        }
        Ok(Kernel::new(name.into(), size))
    }
}

/// Returns the kernels of the container that `data` starts with.
pub(super) fn inspect(data: &Region) -> Result<Details> {
    let offset = MAGIC.len() as u64;
    let mut cursor = Cursor { data, offset };
    let major = cursor.number(1)?;
    let minor = cursor.number(1)?;
    let name_width = if (major, minor) <= LAST_WITH_SHORT_NAMES {
        1
    } else {
        2
    };

    let mut details = Details::default();
    let count = cursor.number(2)?;
    for _ in 0..count {
        details.kernels.push(cursor.kernel(name_width)?);
    }
    Ok(details)
}

/// Returns the kernels of the containers anywhere in a GFX section, whose own layout is unknown.
pub(crate) fn within(data: &Region) -> Result<Details> {
    let mut details = Details::default();
    let mut candidates = 0;
    data.search(MAGIC, |offset| {
        candidates += 1;
        if candidates <= MOST_CANDIDATES
            && let Ok(found) = inspect(&data.skip(offset))
        {
            details.absorb(found);
        }
        Ok(())
    })?;
    Ok(details)
}
