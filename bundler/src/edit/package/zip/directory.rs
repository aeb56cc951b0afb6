//! The directory at the end of a zip file.

use fatbundle_format::plan::Plan;
use fatbundle_format::{Region, Result};
use fatbundle_unbundler::package::zip::headers::END_MAGIC;
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{Immutable, IntoBytes};

use super::entry::{Described, IN_ZIP64, ZIP64_VERSION, narrow};

const ZIP64_END_MAGIC: [u8; 4] = *b"PK\x06\x06";
const ZIP64_LOCATOR_MAGIC: [u8; 4] = *b"PK\x06\x07";

/// Stands in a field of 16 bits for a count that is in the zip64 record.
const COUNT_IN_ZIP64: u64 = u16::MAX as u64;

/// Ends a zip file, but for its comment.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct End {
    magic: [u8; 4],
    disks: [U16; 2],
    /// The entries on this disk, and on all.
    counts: [U16; 2],
    directory_len: U32,
    directory_offset: U32,
    comment_len: U16,
}

/// Says with numbers of 64 bits what [`End`] does.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Zip64End {
    magic: [u8; 4],
    /// The bytes that follow this field.
    rest_len: U64,
    /// The versions of the writer, and of a reader that will do.
    versions: [U16; 2],
    disks: [U32; 2],
    counts: [U64; 2],
    directory_len: U64,
    directory_offset: U64,
}

/// Says where the [`Zip64End`] is.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Zip64Locator {
    magic: [u8; 4],
    disk: U32,
    end_offset: U64,
    disk_count: U32,
}

/// Adds the directory of `entries` to `plan`, and returns the zip file. Offsets count from `base`.
pub(super) fn finish(
    mut plan: Plan,
    entries: &[Described],
    base: u64,
    comment: &Region,
) -> Result<Region> {
    let offset = plan.offset() - base;
    for entry in entries {
        entry.write_to_directory(&mut plan, base)?;
    }
    let len = plan.offset() - base - offset;

    let count = entries.len() as u64;
    if count >= COUNT_IN_ZIP64 || offset.max(len) >= IN_ZIP64 {
        add_zip64_end(&mut plan, count, offset, len);
    }
    let end = End {
        magic: END_MAGIC,
        disks: Default::default(),
        counts: [(count.min(COUNT_IN_ZIP64) as u16).into(); 2],
        directory_len: narrow(len),
        directory_offset: narrow(offset),
        comment_len: (comment.len() as u16).into(),
    };
    plan.bytes(end.as_bytes());
    plan.copy(comment);
    Ok(plan.finish())
}

/// The directory has `count` entries, and takes `len` bytes at `offset`.
fn add_zip64_end(plan: &mut Plan, count: u64, offset: u64, len: u64) {
    let rest_len = size_of::<Zip64End>() - std::mem::offset_of!(Zip64End, versions);
    let end = Zip64End {
        magic: ZIP64_END_MAGIC,
        rest_len: (rest_len as u64).into(),
        versions: [ZIP64_VERSION.into(); 2],
        disks: Default::default(),
        counts: [count.into(); 2],
        directory_len: len.into(),
        directory_offset: offset.into(),
    };
    let locator = Zip64Locator {
        magic: ZIP64_LOCATOR_MAGIC,
        disk: U32::ZERO,
        end_offset: (offset + len).into(),
        disk_count: 1.into(),
    };
    plan.bytes(end.as_bytes());
    plan.bytes(locator.as_bytes());
}
