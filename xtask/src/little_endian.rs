//! The numbers in the headers of files that the tasks lay out themselves.

/// The place of a little-endian number in a header.
#[derive(Clone, Copy)]
pub struct Field {
    offset: usize,
    width: usize,
}

impl Field {
    /// Returns the field of `width` bytes at `offset`.
    pub const fn new(offset: usize, width: usize) -> Self {
        Self { offset, width }
    }

    /// Reads the number from the header with which `bytes` start.
    pub fn get(self, bytes: &[u8]) -> usize {
        let mut number = [0; 8];
        number[..self.width].copy_from_slice(&bytes[self.offset..][..self.width]);
        u64::from_le_bytes(number) as usize
    }

    /// Writes `value` into the header with which `bytes` start. It must fit.
    pub fn set(self, bytes: &mut [u8], value: usize) {
        let number = (value as u64).to_le_bytes();
        bytes[self.offset..][..self.width].copy_from_slice(&number[..self.width]);
        assert_eq!(self.get(bytes), value, "the field is too narrow");
    }
}
