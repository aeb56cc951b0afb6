//! Splits a SPIR-V module into instructions. The first word of each has its opcode, and above that its length in words.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use crate::fields::Fields;
use crate::{Region, Result};

/// The number of bytes before the first instruction.
pub const HEADER_SIZE: usize = 20;
/// The first word of a module.
pub(crate) const MAGIC: u32 = 0x0723_0203;
/// The number of bytes in a word.
pub(super) const WORD: usize = 4;
/// So many bytes are read at a time where a module is not loaded.
const WINDOW: u64 = 4096;

/// Tells whether `head` is the start of a SPIR-V module, in either byte order.
pub fn is_spirv(head: &[u8]) -> bool {
    head.starts_with(&MAGIC.to_le_bytes()) || head.starts_with(&MAGIC.to_be_bytes())
}

/// Reads a module, and makes its words little-endian.
pub fn load(data: &Region) -> Result<Vec<u8>> {
    let mut bytes = data.read_all()?;
    if bytes.len() < HEADER_SIZE || !bytes.len().is_multiple_of(WORD) {
        return Err(data.damaged(data.len(), "the SPIR-V module is cut short"));
    }
    if bytes.u32_at(0) != MAGIC {
        for word in bytes.chunks_exact_mut(WORD) {
            word.reverse();
        }
    }
    Ok(bytes)
}

/// Returns the number of bytes in the instruction that starts with `word`.
pub(super) fn instruction_size(word: u32) -> usize {
    (word >> 16) as usize * WORD
}

/// Calls `visit` with the offset and the bytes of each instruction. `bytes` is what [`load`] gave for `data`.
pub fn walk(data: &Region, bytes: &[u8], mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
    let mut offset = HEADER_SIZE;
    while let Some(&first_word) = bytes[offset..].first_chunk() {
        let size = instruction_size(u32::from_le_bytes(first_word));
        if size == 0 {
            return Err(data.damaged(offset as u64, "a SPIR-V instruction has a length of zero"));
        }
        let Some(instruction) = bytes.get(offset..offset + size) else {
            let cause = "a SPIR-V instruction runs past the end of the module";
            return Err(data.damaged(offset as u64, cause));
        };
        visit(offset, instruction);
        offset += size;
    }
    Ok(())
}

/// Returns the opcode and the operands of an instruction that [`walk`] gave.
pub fn decode(instruction: &[u8]) -> (u16, &[U32]) {
    match <[U32]>::ref_from_bytes(instruction) {
        Ok([first, operands @ ..]) => (first.get() as u16, operands),
        _ => (0, &[]),
    }
}

/// Returns where the module that `data` starts with ends, which is at padding or at the magic of the next.
pub(in crate::image) fn extent(data: &Region) -> Result<u64> {
    let mut words = Words::of(data)?;
    let mut offset = HEADER_SIZE as u64;
    while let Some(word) = words.at(offset)? {
        if word == MAGIC || instruction_size(word) == 0 {
            break;
        }
        offset += instruction_size(word) as u64;
    }
    Ok(offset)
}

/// Reads some words of a module that is not loaded.
pub(super) struct Words<'a> {
    data: &'a Region,
    is_big_endian: bool,
    window: Vec<u8>,
    window_start: u64,
}

impl<'a> Words<'a> {
    /// Starts on the module that `data` starts with.
    pub fn of(data: &'a Region) -> Result<Self> {
        Ok(Self {
            data,
            is_big_endian: data.starts_with(&MAGIC.to_be_bytes())?,
            window: Vec::new(),
            window_start: 0,
        })
    }

    /// Returns the word at `offset`, or `None` behind the end of the data.
    pub fn at(&mut self, offset: u64) -> Result<Option<u32>> {
        let end = offset + WORD as u64;
        if end > self.data.len() {
            return Ok(None);
        }
        if offset < self.window_start || end > self.window_start + self.window.len() as u64 {
            self.window = self.data.skip(offset).head(WINDOW)?;
            self.window_start = offset;
        }

        let word = self.window.u32_at((offset - self.window_start) as usize);
        if self.is_big_endian {
            return Ok(Some(word.swap_bytes()));
        }
        Ok(Some(word))
    }
}
