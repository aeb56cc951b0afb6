//! Fixed-width integers in byte records, and string tables.

use object::Pod;

use crate::limits::Budget;
use crate::{Error, Name, Region, Result};

/// Little-endian fields of a record whose length the caller has established.
pub trait Fields: AsRef<[u8]> + AsMut<[u8]> {
    fn u16_at(&self, offset: usize) -> u16 {
        u16::from_le_bytes(field(self.as_ref(), offset))
    }

    fn u32_at(&self, offset: usize) -> u32 {
        u32::from_le_bytes(field(self.as_ref(), offset))
    }

    fn u64_at(&self, offset: usize) -> u64 {
        u64::from_le_bytes(field(self.as_ref(), offset))
    }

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
    fn raw(&mut self, bytes: &[u8]) -> &mut Self;
    /// Appends a NUL-terminated string and returns its offset.
    fn c_string(&mut self, bytes: &[u8]) -> u64;
    fn align(&mut self, alignment: usize) -> u64;

    fn u16(&mut self, value: u16) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    fn u32(&mut self, value: u32) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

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
        self.raw(bytes).push(0);
        offset
    }

    fn align(&mut self, alignment: usize) -> u64 {
        self.resize(self.len().next_multiple_of(alignment), 0);
        self.len() as u64
    }
}

/// The whole records in `bytes`, as one of `object`'s raw structs.
pub fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>())
        .map_or(&[], |(records, _)| records)
}

pub fn records_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    object::slice_from_bytes_mut(bytes, bytes.len() / size_of::<T>())
        .map_or(&mut [], |(records, _)| records)
}

/// The record that `bytes` start with. The fields that they do not reach are zero.
pub fn padded<T: Pod>(bytes: &[u8]) -> T {
    records(bytes)
        .first()
        .copied()
        .unwrap_or_else(|| records(&[bytes, &vec![0; size_of::<T>()]].concat())[0])
}

/// Reads one of `object`'s raw structs.
pub fn record<T: Pod>(region: &Region, offset: u64, what: &str) -> Result<T> {
    Ok(records::<T>(&region.read(offset, size_of::<T>() as u64, what)?)[0])
}

pub(crate) fn cannot_lay_out(error: object::write::Error) -> Error {
    Error::unsupported(format!("cannot lay out the object: {error}"))
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The NUL-terminated string at `offset`, of which a file may ask for any number.
pub fn counted_name(region: &Region, offset: u64, budget: &Budget, what: &str) -> Result<Name> {
    let name = region.c_string(offset, what)?;
    budget.spend(name.len() as u64).map(|()| name.into())
}

/// A loaded table of NUL-terminated strings.
pub struct StringTable {
    origin: Region,
    bytes: Vec<u8>,
    budget: Budget,
}

impl StringTable {
    pub fn read(origin: Region) -> Result<Self> {
        let bytes = origin.read(0, origin.len(), "a string table")?;
        Ok(Self {
            budget: Budget::for_size(origin.len()),
            origin,
            bytes,
        })
    }

    pub fn get(&self, offset: u64) -> Result<Name> {
        let Some(rest) = usize::try_from(offset)
            .ok()
            .and_then(|offset| self.bytes.get(offset..))
        else {
            return Err(self.origin.damaged(
                0,
                format!("a name at {offset} lies outside its string table"),
            ));
        };
        let name = until_nul(rest);
        self.origin
            .check_name(offset, name.len() as u64, "a name in a string table")?;
        self.budget
            .spend(name.len() as u64)
            .map_err(|error| self.origin.locate(0, error))?;
        Ok(name.into())
    }
}
