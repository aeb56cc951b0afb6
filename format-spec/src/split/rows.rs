//! The index as it is stored. `loader/tables.h` has the same records for the loader.
//!
//! A text is stated by its offset among the texts, each of which ends with a NUL.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::identity::Build;

pub(super) const MAGIC: [u8; 8] = *b"FBHOST\0\0";
/// The flag for a host whose companions need not all be installed.
pub(super) const OPTIONAL: u32 = 1;
pub(super) const CUDA_FATBIN: u16 = 1;
pub(super) const HIP_BUNDLE: u16 = 2;

/// The companions, modules, slots, pieces and texts follow it, in that order.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    pub magic: [u8; 8],
    pub version: U32,
    pub flags: U32,
    pub build: Build,
    pub companion_count: U32,
    pub module_count: U32,
    pub slot_count: U32,
    pub piece_count: U32,
    pub texts_size: U32,
    pub page_size: U32,
    pub host_name: U32,
    pub advice: U32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct CompanionRow {
    pub size: U64,
    pub file_name: U32,
    pub gpus: U32,
    pub serves: U32,
    pub wheel: U32,
    pub remedy: U32,
    pub reserved: U32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct ModuleRow {
    pub first_slot: U32,
    pub slot_count: U32,
    pub first_piece: U32,
    pub piece_count: U32,
    pub container: U16,
    pub is_aligned: U16,
    pub host_id: U32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct PieceRow {
    pub number: U32,
    pub companion: U32,
    pub container: U64,
    pub offset: U64,
    pub size: U64,
    pub padded_size: U64,
    pub needs: U64,
    pub image_count: U32,
    pub id: U32,
}
