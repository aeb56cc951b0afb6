//! Turns the payload of a fatbin's entry into its image, and back: compression, padding, and the terminator of PTX.

use std::io::{self, Write};

use super::entry_header::{EntryHeader, OBFUSCATED, WholeHeader};
use crate::container::Image;
use crate::image::Kind;
use crate::plan::Plan;
use crate::stream::{self, Check, Method};
use crate::{Error, Region, Result};

/// The level of zstd for an entry that is compressed only because it, or its neighbour, was.
pub(super) const USUAL_LEVEL: i32 = 3;
/// A payload is padded to a multiple of this.
pub(super) const ALIGNMENT: u64 = 8;
/// At most so many zeros behind PTX are taken for its terminator and padding.
const LONGEST_PADDING: u64 = 256;

/// Returns the image in an entry's payload. PTX comes without its terminator and padding, as `cuobjdump` gives it.
pub(super) fn unpacked(header: &EntryHeader, payload: &Region) -> Result<Region> {
    let is_text = header.kind() == Kind::Ptx && !header.has(OBFUSCATED);
    let Some(method) = header.method() else {
        if is_text {
            return without_final_zeros(payload);
        }
        return Ok(payload.clone());
    };

    let stored = payload.slice(0, header.compressed_size.into(), "the compressed image")?;
    let size = header.raw_size.get();
    if is_text && has_terminator(&stored, method)? {
        let text = stream::decompressed(stored, method, size, Check::FinalNul)?;
        return Ok(text.take(size.saturating_sub(1)));
    }
    stream::decompressed(stored, method, size, Check::Nothing)
}

/// Returns PTX without its terminator and padding.
pub(super) fn without_final_zeros(text: &Region) -> Result<Region> {
    let tail = text
        .skip(text.len().saturating_sub(LONGEST_PADDING))
        .read_all()?;
    let zeros = tail.iter().rev().take_while(|&&byte| byte == 0).count();
    Ok(text.take(text.len() - zeros as u64))
}

/// Up to CUDA 10.1 compressed text has no terminator. An LZ4 block ends with its last bytes as they are.
fn has_terminator(compressed: &Region, method: Method) -> Result<bool> {
    if method != Method::Lz4 {
        return Ok(true);
    }
    let last_byte = compressed.skip(compressed.len().saturating_sub(1));
    last_byte.starts_with(&[0])
}

/// Returns the entry as `method` stores it; `level` is zstd's. An obfuscated entry cannot be compressed, and
/// stays as it is.
pub fn stored_with(image: &Image, method: Option<Method>, level: i32) -> Result<Image> {
    let header = WholeHeader::required(image)?;
    let mut fixed = header.fixed;
    let mut payload = Plan::default();
    if fixed.has(OBFUSCATED) {
        payload.copy(&image.data);
    } else {
        payload.copy(&packed(&mut fixed, &image.data, method, level)?);
    }
    payload.align(ALIGNMENT);
    fixed.padded_size.set(payload.offset());

    let mut stored = image.clone().with(header.with_fixed(&fixed));
    stored.stored = Some(payload.finish());
    Ok(stored)
}

/// Works as [`stored_with`] does, but keeps only the compressed bytes in memory.
pub fn stored_compactly(image: &Image, method: Method, level: i32) -> Result<Image> {
    let mut new = stored_with(image, Some(method), level)?;
    if let Some(payload) = &new.stored {
        new.data = unpacked(&WholeHeader::required(&new)?.fixed, payload)?;
    }
    Ok(new)
}

/// Returns the payload for `data` without its padding, and makes `header` describe it.
pub(super) fn packed(
    header: &mut EntryHeader,
    data: &Region,
    method: Option<Method>,
    level: i32,
) -> Result<Region> {
    let mut raw = Plan::default();
    raw.copy(data);
    if header.kind() == Kind::Ptx {
        raw.bytes(&[0]);
    }
    let raw = raw.finish();

    header.set_method(method);
    let Some(method) = method else {
        header.compressed_size.set(0);
        header.raw_size.set(0);
        return Ok(raw);
    };
    let compressed =
        compress(&raw.read_all()?, method, level).map_err(|error| Error::io("compress", &error))?;
    let Ok(compressed_size) = u32::try_from(compressed.len()) else {
        return Err(Error::unsupported("a fatbin entry passes 4 GiB"));
    };
    header.compressed_size.set(compressed_size);
    header.raw_size.set(raw.len());
    Ok(compressed.into())
}

fn compress(raw: &[u8], method: Method, level: i32) -> io::Result<Vec<u8>> {
    match method {
        Method::Zstd => zstd::bulk::compress(raw, level),
        Method::Lz4 => Ok(lz4_flex::block::compress(raw)),
        Method::Zlib => {
            let mut encoder =
                flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(raw)?;
            encoder.finish()
        }
        Method::Xz => Err(io::Error::other("a fatbin has no flag for xz")),
    }
}

/// Returns the entry stored with zstd, unless that is no smaller than it is now.
pub fn recompressed(image: &Image, level: i32) -> Result<Image> {
    let new = stored_with(image, Some(Method::Zstd), level)?;
    if new.stored_size() < image.stored_size() {
        Ok(new)
    } else {
        Ok(image.clone())
    }
}
