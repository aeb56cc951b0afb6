//! The checksum in the optional header of a PE file.

use std::mem::offset_of;

use object::pe::ImageOptionalHeader64;

use crate::host::coff::Image;
use crate::{Region, Result, plan};

/// Returns `file`, whose checksum must be zero, with the true one.
///
/// That is the sum of its 16-bit words, with each carry added back in, plus its length.
pub(super) fn with_checksum(file: &Region, image: &Image) -> Result<Region> {
    let mut sum = 0;
    // Only the last chunk can have an odd length.
    file.for_each_chunk(|chunk| {
        let (words, odd_byte) = chunk.as_chunks::<2>();
        for &word in words {
            sum += u64::from(u16::from_le_bytes(word));
        }
        if let [byte] = *odd_byte {
            sum += u64::from(byte);
        }
        Ok(())
    })?;
    while sum > u16::MAX.into() {
        sum = (sum & 0xffff) + (sum >> 16);
    }

    let checksum = (sum + file.len()) as u32;
    let field = image.offset + offset_of!(ImageOptionalHeader64, check_sum) as u64;
    Ok(plan::patch(file, field, &checksum.to_le_bytes()))
}
