//! The headers of a zip file's entries, as PKWARE's APPNOTE lays them out.

use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Starts the header before an entry's data.
pub const LOCAL_MAGIC: [u8; 4] = *b"PK\x03\x04";

/// Starts the record at the end of the directory.
pub const END_MAGIC: [u8; 4] = *b"PK\x05\x06";

/// The flag of an entry that is encrypted.
pub const ENCRYPTED: u16 = 1;

/// The flag of an entry whose checksum and sizes follow its data.
pub const HAS_DESCRIPTOR: u16 = 1 << 3;

/// The id of the extra field that holds the numbers which need more than 32 bits.
pub const ZIP64_FIELD: u16 = 1;

/// What an entry's own header and the directory both say.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct SharedFields {
    /// The version of the format that a reader must know, times ten.
    pub version_needed: U16,
    /// The general-purpose flags.
    pub flags: U16,
    /// The number of its compression.
    pub method: U16,
    /// The time and the date of its last change, as MS-DOS writes them.
    pub modified: U32,
    /// The CRC-32 of the file.
    pub crc: U32,
    /// The bytes of its stream.
    pub packed: U32,
    /// The bytes of the file.
    pub size: U32,
    /// The length of the name, which follows the header.
    pub name_len: U16,
    /// The length of the extra fields, which follow the name.
    pub extra_len: U16,
}

/// The header before an entry's data.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct LocalHeader {
    /// This is [`LOCAL_MAGIC`].
    pub magic: [u8; 4],
    /// All that it says.
    pub fields: SharedFields,
}

impl LocalHeader {
    /// Returns its length with the name and the extra fields.
    pub fn full_len(&self) -> u64 {
        size_of::<Self>() as u64
            + u64::from(self.fields.name_len.get())
            + u64::from(self.fields.extra_len.get())
    }
}

/// One of the extra fields of a header.
pub struct ExtraField<'a> {
    /// Says what it holds.
    pub id: u16,
    /// What it holds.
    pub data: &'a [u8],
}

/// Returns the extra fields in `bytes`, as far as they are whole.
pub fn extra_fields(mut bytes: &[u8]) -> Vec<ExtraField<'_>> {
    let mut fields = Vec::new();
    while let Ok(([id, len], rest)) = <[U16; 2]>::read_from_prefix(bytes)
        && let Some((data, rest)) = rest.split_at_checked(len.get().into())
    {
        fields.push(ExtraField { id: id.get(), data });
        bytes = rest;
    }
    fields
}
