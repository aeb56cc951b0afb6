//! A compressed stream as a [`Region`] of its decompressed bytes.
//!
//! Reading forwards decompresses once, in constant memory; reading far backwards starts over, until that has
//! cost so much that the stream is better kept in memory, in a form that can be read in any order.

mod cache;
pub mod frame;
mod method;
mod pass;
mod source;
#[cfg(test)]
mod tests;

use std::io::{self, BufReader, Read, Seek};

pub use self::method::Method;
use self::method::{ZSTD_HEADER_SIZE, failure};
pub use self::pass::Check;
use self::pass::Compressed;
use self::source::Stream;
use crate::{Region, Result, limits};

/// Above this size, fresh memory for all of a stream costs more than a second look at its start.
const LOADED_FOR_TABLES: u64 = 16 << 20;

/// Returns the `size` bytes that `stored` decompresses to. Nothing is read until they are.
pub fn decompressed(stored: Region, method: Method, size: u64, check: Check) -> Result<Region> {
    if size > stored.len().saturating_mul(method.best_ratio()) {
        let cause = format!(
            "{} compressed bytes cannot hold the {size} claimed",
            stored.len()
        );
        return Err(stored.damaged(0, cause));
    }
    stored.check_limit(0, "the decompressed size", size, limits::STREAM_BYTES)?;

    let compressed = Compressed {
        stored,
        method,
        size,
        check,
    };
    Ok(Region::new(size, Stream::new(compressed)))
}

/// Returns the decompressed bytes of one zstd frame that states its own size.
pub fn zstd_frame(stored: Region) -> Result<Region> {
    let head = stored.head(ZSTD_HEADER_SIZE)?;
    let Ok(Some(size)) = zstd::zstd_safe::get_frame_content_size(&head) else {
        let cause = "the image is marked as compressed, but is no zstd frame with a size";
        return Err(stored.damaged(0, cause));
    };
    decompressed(stored, Method::Zstd, size, Check::Nothing)
}

/// Returns how many bytes the stream at the start of `stored` takes, which only decompressing it can tell.
pub fn stored_len(stored: &Region, method: Method, size: u64) -> Result<u64> {
    let mut input = BufReader::new(stored.reader());
    let decoder = method.decoder(stored, &mut input)?;
    // Asking for one byte more makes the decoder read the end of the stream.
    let bound = size.min(limits::STREAM_BYTES) + 1;
    io::copy(&mut decoder.take(bound), &mut io::sink()).map_err(|error| failure(stored, error))?;
    input
        .stream_position()
        .map_err(|error| failure(stored, error))
}

/// Tells whether `region` comes straight out of a compressed stream.
pub fn is_compressed(region: &Region) -> bool {
    region.source::<Stream>().is_some()
}

/// A whole compressed stream.
pub struct Origin {
    /// Its bytes as they lie in their container.
    pub stored: Region,
    /// The number of bytes that they decompress to.
    pub size: u64,
}

/// Returns the stream that `region` comes straight out of, if it does.
pub fn origin(region: &Region) -> Option<Origin> {
    let compressed = &region.source::<Stream>()?.compressed;
    Some(Origin {
        stored: compressed.stored.clone(),
        size: compressed.size,
    })
}

/// Returns `region` in a form that is cheap to read in any order.
pub fn seekable(region: &Region) -> Result<Region> {
    if is_compressed(region) {
        region.loaded()
    } else {
        Ok(region.clone())
    }
}

/// Returns `region` in a form that is cheap for a parser which reads only its start and its end.
pub fn for_tables(region: &Region) -> Result<Region> {
    if let Some(stream) = region.source::<Stream>()
        && stream.restarts_cheaply()
        && stream.size() == region.len()
        && region.len() > LOADED_FOR_TABLES
    {
        return Ok(region.clone());
    }
    seekable(region)
}

/// Decompresses the rest of every stream that `region` draws on, and checks its size and hash.
pub fn verify(region: &Region) -> Result<()> {
    region.verify()
}

/// Frees the decoder, whose window can be large, until the next read.
pub fn release(region: &Region) {
    if let Some(stream) = region.source::<Stream>() {
        stream.release();
    }
}
