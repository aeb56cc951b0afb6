//! The container of Intel's virtual GPU instruction set.

use super::{Details, Kernel};
use crate::{Region, Result};

pub(super) const MAGIC: &[u8] = b"CISA";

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

    fn number(&mut self, width: u64) -> Result<u64> {
        Ok(self
            .bytes(width)?
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn code(&mut self) -> Result<u64> {
        let (offset, size) = (self.number(4)?, self.number(4)?);
        Ok(self.data.slice(offset, size, "a vISA kernel")?.len())
    }
}

pub(super) fn inspect(data: &Region) -> Result<Details> {
    let mut cursor = Cursor {
        data,
        offset: MAGIC.len() as u64,
    };
    let name_width = if (cursor.number(1)?, cursor.number(1)?) <= (3, 6) {
        1
    } else {
        2
    };
    let mut details = Details::default();
    for _ in 0..cursor.number(2)? {
        let name_len = cursor.number(name_width)?;
        let name = cursor.bytes(name_len)?;
        if name.is_empty() || !name.iter().all(u8::is_ascii_graphic) {
            return Err(data.damaged(cursor.offset - name_len, "a vISA kernel has no valid name"));
        }
        details.kernels.push(Kernel {
            name: name.into(),
            size: cursor.code()?,
        });
        let _inputs = cursor.number(4)?;
        for _relocation_list in 0..2 {
            cursor.offset += cursor.number(2)? * 4;
        }
        for _native_binary in 0..cursor.number(1)? {
            let _platform = cursor.number(1)?;
            cursor.code()?;
        }
    }
    Ok(details)
}
