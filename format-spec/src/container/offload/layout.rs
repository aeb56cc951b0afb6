//! The records of an offload binary. Every offset counts from the start of the binary.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The bytes that an offload binary starts with.
pub(super) const MAGIC: [u8; 4] = *b"\x10\xff\x10\xad";
/// The size of a [`Header`].
pub(super) const HEADER_SIZE: u64 = size_of::<Header>() as u64;
/// The size of an [`EntryRow`].
pub(super) const ENTRY_SIZE: u64 = size_of::<EntryRow>() as u64;
/// The flag of an entry that holds only metadata. Version 1 gives it no meaning.
pub(super) const OIF_METADATA: u32 = 1;

/// A version of the format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    /// A binary has one entry, and a value ends at a NUL.
    One = 1,
    /// A binary has any number of entries, and a value has a size.
    Two = 2,
}

impl Version {
    /// Returns the version that has this number, if it is one that we know.
    pub fn of(number: u32) -> Option<Self> {
        match number {
            1 => Some(Self::One),
            2 => Some(Self::Two),
            _ => None,
        }
    }

    /// Returns the size of a row of strings: the offsets of a key and a value, and from version 2 the value's size.
    pub fn string_row_size(self) -> u64 {
        match self {
            Self::One => 16,
            Self::Two => 24,
        }
    }
}

/// The start of an offload binary.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    /// It equals [`MAGIC`].
    pub magic: [u8; 4],
    /// The number of a [`Version`].
    pub version: U32,
    /// The size of the whole binary.
    pub size: U64,
    /// The offset of the table of entries.
    pub entries: U64,
    /// The number of entries. In version 1 this is the size of the one entry.
    pub entry_count: U64,
}

/// One row of the table of entries.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct EntryRow {
    /// LLVM's number for the form of the image.
    pub image_kind: U16,
    /// LLVM's number for the programming model.
    pub offload_kind: U16,
    /// Flags such as [`OIF_METADATA`].
    pub flags: U32,
    /// The offset of the entry's rows of strings.
    pub strings: U64,
    /// The number of those rows.
    pub string_count: U64,
    /// The offset of the image.
    pub image: U64,
    /// The size of the image.
    pub image_size: U64,
}
