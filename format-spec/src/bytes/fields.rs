//! Fixed-width integers in byte records, and the raw structs of the `object` crate.

use object::Pod;

use crate::{Error, Region, Result};

/// Little-endian fields of a record whose length the caller has established.
pub trait Fields: AsRef<[u8]> + AsMut<[u8]> {
    /// Returns the two bytes at `offset` as a number.
    fn u16_at(&self, offset: usize) -> u16 {
        u16::from_le_bytes(field(self.as_ref(), offset))
    }

    /// Returns the four bytes at `offset` as a number.
    fn u32_at(&self, offset: usize) -> u32 {
        u32::from_le_bytes(field(self.as_ref(), offset))
    }

    /// Returns the eight bytes at `offset` as a number.
    fn u64_at(&self, offset: usize) -> u64 {
        u64::from_le_bytes(field(self.as_ref(), offset))
    }

    /// Overwrites the bytes at `offset`.
    fn set(&mut self, offset: usize, bytes: &[u8]) {
        self.as_mut()[offset..offset + bytes.len()].copy_from_slice(bytes);
    }
}

impl Fields for [u8] {}

fn field<const N: usize>(record: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| record[offset + index])
}

/// Appends little-endian fields.
pub trait Put {
    /// Appends bytes as they are.
    fn raw(&mut self, bytes: &[u8]) -> &mut Self;

    /// Appends a NUL-terminated string, and returns its offset.
    fn c_string(&mut self, bytes: &[u8]) -> u64;

    /// Appends zeros up to a multiple of `alignment`, and returns the new length.
    fn align(&mut self, alignment: usize) -> u64;

    /// Appends a number as two bytes.
    fn u16(&mut self, value: u16) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    /// Appends a number as four bytes.
    fn u32(&mut self, value: u32) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    /// Appends a number as eight bytes.
    fn u64(&mut self, value: u64) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }
}

impl Put for Vec<u8> {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    fn c_string(&mut self, bytes: &[u8]) -> u64 {
        let offset = self.len() as u64;
        self.extend_from_slice(bytes);
        self.push(0);
        offset
    }

    fn align(&mut self, alignment: usize) -> u64 {
        self.resize(self.len().next_multiple_of(alignment), 0);
        self.len() as u64
    }
}

/// Returns the whole records in `bytes`, as one of `object`'s raw structs.
pub fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    let count = bytes.len() / size_of::<T>();
    match object::slice_from_bytes(bytes, count) {
        Ok((records, _)) => records,
        Err(()) => &[],
    }
}

/// Returns the whole records in `bytes`, to be changed in place.
pub fn records_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    let count = bytes.len() / size_of::<T>();
    match object::slice_from_bytes_mut(bytes, count) {
        Ok((records, _)) => records,
        Err(()) => &mut [],
    }
}

/// Returns the record that `bytes` start with. The fields that they do not reach are zero.
pub fn padded<T: Pod>(bytes: &[u8]) -> T {
    if let Some(record) = records(bytes).first() {
        return *record;
    }
    let mut longer = bytes.to_vec();
    longer.resize(size_of::<T>(), 0);
    records(&longer)[0]
}

/// Returns a record whose fields are all zero.
pub(crate) fn zeroed<T: Pod>() -> T {
    padded(&[])
}

/// Reads one of `object`'s raw structs.
pub fn record<T: Pod>(region: &Region, offset: u64, what: &str) -> Result<T> {
    let bytes = region.read(offset, size_of::<T>() as u64, what)?;
    Ok(records(&bytes)[0])
}

/// Turns an error of `object`'s writers into ours.
pub(crate) fn cannot_lay_out(error: object::write::Error) -> Error {
    Error::unsupported(format!("cannot lay out the object: {error}"))
}
