//! A zstd frame among other bytes, where nothing but the frame itself says what and how long it is.
//!
//! The layout is that of section 3.1 of RFC 8878.

use std::io::{self, Read};

use super::method::{Method, ZSTD_HEADER_SIZE, check_zstd_window, failure};
use super::{Check, decompressed};
use crate::plan::Plan;
use crate::{Error, Region, Result, limits};

/// The bytes that a frame starts with.
pub const MAGIC: &[u8] = super::method::ZSTD_MAGIC;

/// The bytes that a frame starts with which decoders pass over. Its 32-bit size follows.
const SKIPPABLE_MAGIC: &[u8] = b"\x50\x2a\x4d\x18";
const SKIPPABLE_HEADER_SIZE: u64 = 8;

const SINGLE_SEGMENT_FLAG: u8 = 0x20;
const RESERVED_FLAG: u8 = 0x08;
const CHECKSUM_FLAG: u8 = 0x04;
const DICTIONARY_ID_FLAGS: u8 = 0x03;
const CHECKSUM_SIZE: u64 = 4;

const BLOCK_HEADER_SIZE: u64 = 3;
const RLE_BLOCK: u32 = 1;
const LARGEST_BLOCK: u64 = 128 << 10;
/// What follows the magic in a frame that states no size, and whose window is one largest block.
const SMALL_WINDOW_HEADER: &[u8] = &[0x00, 0x38];

/// A frame that states no size is decompressed to learn it, so it may expand only so many times.
const MOST_UNSTATED_RATIO: u64 = 256;

/// The frame that some bytes start with.
pub struct Frame {
    /// The bytes from its magic on, which may reach further than it does.
    bytes: Region,
    descriptor: u8,
}

impl Frame {
    /// Returns the frame that `bytes` start with, unless its header is wrong or needs a dictionary.
    pub fn at(bytes: Region) -> Option<Self> {
        let descriptor: u8 = bytes.record(MAGIC.len() as u64, "the frame").ok()?;
        if descriptor & (RESERVED_FLAG | DICTIONARY_ID_FLAGS) != 0 {
            return None;
        }
        Some(Self { bytes, descriptor })
    }

    fn header_size(&self) -> u64 {
        let is_single_segment = self.descriptor & SINGLE_SEGMENT_FLAG != 0;
        let content_size_field = match self.descriptor >> 6 {
            0 => u64::from(is_single_segment),
            flag => 1 << flag,
        };
        MAGIC.len() as u64 + 1 + u64::from(!is_single_segment) + content_size_field
    }

    /// Returns the first `N` decompressed bytes, at the cost of one block.
    ///
    /// The first blocks need no large window, so they are decoded behind a header that asks for none.
    pub fn head<const N: usize>(&self) -> Option<[u8; N]> {
        let blocks = self.bytes.skip(self.header_size()).take(2 * LARGEST_BLOCK);
        let input = MAGIC.chain(SMALL_WINDOW_HEADER).chain(blocks.reader());
        let mut decoder = zstd::Decoder::with_buffer(io::BufReader::new(input)).ok()?;
        let mut head = [0; N];
        decoder.read_exact(&mut head).ok()?;
        Some(head)
    }

    /// Returns the frame's own bytes. This reads the header of each block.
    pub fn stored(&self) -> Result<Region> {
        let mut offset = self.header_size();
        for _ in 0..limits::ENTRIES {
            let [low, middle, high] = self.bytes.array(offset, "a block of the zstd frame")?;
            let header = u32::from_le_bytes([low, middle, high, 0]);
            let is_last = header & 1 != 0;
            let is_one_byte = (header >> 1) & 3 == RLE_BLOCK;
            offset += BLOCK_HEADER_SIZE
                + if is_one_byte {
                    1
                } else {
                    u64::from(header >> 3)
                };

            if is_last {
                if self.descriptor & CHECKSUM_FLAG != 0 {
                    offset += CHECKSUM_SIZE;
                }
                return self.bytes.slice(0, offset, "the zstd frame");
            }
        }
        let cause = format!("the zstd frame has more than {} blocks", limits::ENTRIES);
        Err(self.bytes.unsupported(0, cause))
    }
}

/// Returns the decompressed bytes of the whole frame `stored`, which are to be parsed in memory.
///
/// A frame that is past the limits is refused before its size is decompressed.
pub fn contents(stored: &Region) -> Result<Region> {
    const WHAT: &str = "the size of the zstd frame's contents";
    let head = stored.head(ZSTD_HEADER_SIZE)?;
    let size = match zstd::zstd_safe::get_frame_content_size(&head) {
        Ok(Some(size)) => size,
        _ => {
            let most = limits::LOADED_BYTES.min(stored.len() * MOST_UNSTATED_RATIO + LARGEST_BLOCK);
            let size = count_bytes(stored, most + 1)?;
            if size > most {
                let cause = format!("{WHAT} is not stated, and is over the limit of {most}");
                return Err(stored.unsupported(0, cause));
            }
            size
        }
    };
    stored.check_limit(0, WHAT, size, limits::LOADED_BYTES)?;
    check_zstd_window(stored, &head)?;
    decompressed(stored.clone(), Method::Zstd, size, Check::Nothing)
}

fn count_bytes(stored: &Region, most: u64) -> Result<u64> {
    let decoder = Method::Zstd.decoder(stored, io::BufReader::new(stored.reader()))?;
    io::copy(&mut decoder.take(most), &mut io::sink()).map_err(|error| failure(stored, error))
}

/// Returns what takes the place of a frame of `old_size` bytes, in front of zeros up to that size.
///
/// Whoever reads it still passes the old size, so those zeros are made a frame that decoders skip.
pub fn in_place_of(frame: &Region, old_size: u64) -> Result<Region> {
    if frame.len() >= old_size {
        return Ok(frame.clone());
    }
    let zeros = (old_size - frame.len()).checked_sub(SKIPPABLE_HEADER_SIZE);
    let Some(zeros) = zeros.and_then(|zeros| u32::try_from(zeros).ok()) else {
        let cause = "a zstd frame must keep its size, or get at least 8 bytes shorter";
        return Err(Error::refused(cause));
    };

    let mut plan = Plan::default();
    plan.copy(frame);
    plan.bytes(SKIPPABLE_MAGIC);
    plan.bytes(&zeros.to_le_bytes());
    Ok(plan.finish())
}

/// Returns whether [`in_place_of`] can fill `old_size` bytes with a shorter frame of `size`.
pub fn fits_in_place_of(size: u64, old_size: u64) -> bool {
    size + SKIPPABLE_HEADER_SIZE <= old_size
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text() -> Vec<u8> {
        (0..100_000u32)
            .flat_map(|number| number.to_le_bytes())
            .collect()
    }

    #[test]
    fn a_frame_tells_its_end_with_or_without_a_stated_size() {
        let stated = zstd::bulk::compress(&text(), 3).unwrap();
        let unstated = zstd::encode_all(&text()[..], 3).unwrap();
        for bytes in [stated, unstated] {
            let frame = Frame::at([&bytes[..], b"more data"].concat().into()).unwrap();
            assert_eq!(frame.head::<64>().unwrap(), text()[..64]);
            let stored = frame.stored().unwrap();
            assert_eq!(stored.len(), bytes.len() as u64);
            assert_eq!(contents(&stored).unwrap().to_vec().unwrap(), text());
        }
    }

    #[test]
    fn a_frame_that_hides_a_huge_size_is_refused() {
        let bomb = zstd::encode_all(io::repeat(0).take(64 << 20), 1).unwrap();
        let error = contents(&bomb.into()).unwrap_err();
        assert!(error.to_string().contains("over the limit"), "{error}");
    }

    #[test]
    fn zstd_takes_a_shorter_frame_under_the_old_size() {
        let frame = Region::from(zstd::bulk::compress(b"kernel", 3).unwrap());
        let mut bytes = in_place_of(&frame, 500).unwrap().to_vec().unwrap();
        bytes.resize(500, 0);
        assert_eq!(zstd::bulk::decompress(&bytes, 100).unwrap(), b"kernel");
        assert!(in_place_of(&frame, frame.len() + 7).is_err());
    }
}
