//! The methods of compression, and their decoders.

use std::io::{self, BufRead, Read};

use crate::{Error, Region, Result, limits};

/// The most bytes in the header of a zstd frame.
pub(super) const ZSTD_HEADER_SIZE: u64 = 18;
pub(super) const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// With this flag a frame states no window, as that is all of its contents.
const SINGLE_SEGMENT_FLAG: u8 = 0x20;

/// The most memory that an xz stream may ask for. `xz -9` needs half of it.
const XZ_MEMORY_BYTES: u64 = 128 << 20;

/// A way in which containers compress their images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One zlib stream.
    Zlib,
    /// One zstd frame.
    Zstd,
    /// One LZ4 block, without a frame.
    Lz4,
    /// One xz stream.
    Xz,
}

impl Method {
    /// Returns the most bytes that one compressed byte can expand to, so that a larger claim is false.
    pub(super) fn best_ratio(self) -> u64 {
        match self {
            Self::Zlib => 1032,
            Self::Zstd => 43_691,
            Self::Lz4 => 255,
            Self::Xz => 8192,
        }
    }

    /// Returns a decoder for `input`, which reads `stored` from its start.
    pub(super) fn decoder<'a>(
        self,
        stored: &Region,
        mut input: impl BufRead + Send + 'a,
    ) -> Result<Box<dyn Read + Send + 'a>> {
        match self {
            Self::Zlib => Ok(Box::new(flate2::bufread::ZlibDecoder::new(input))),
            Self::Zstd => {
                let head = input.fill_buf().map_err(|error| failure(stored, error))?;
                check_zstd_window(stored, head)?;
                let decoder =
                    zstd::Decoder::with_buffer(input).map_err(|error| failure(stored, error))?;
                Ok(Box::new(decoder.single_frame()))
            }
            Self::Xz => {
                let stream = liblzma::stream::Stream::new_stream_decoder(XZ_MEMORY_BYTES, 0)
                    .map_err(|error| failure(stored, error.into()))?;
                Ok(Box::new(liblzma::bufread::XzDecoder::new_stream(
                    input, stream,
                )))
            }
            Self::Lz4 => Err(stored.unsupported(0, "an LZ4 block cannot be streamed")),
        }
    }
}

/// Fails if the frame that starts with `head` asks for too large a window.
///
/// zstd checks that itself only where it cannot decompress the frame in one step.
pub(super) fn check_zstd_window(stored: &Region, head: &[u8]) -> Result<()> {
    match zstd_window(head) {
        Some(window) => stored.check_limit(0, "the zstd window", window, limits::ZSTD_WINDOW_BYTES),
        // The decoder says what is wrong with such a header.
        None => Ok(()),
    }
}

/// Returns the size of a frame's window, by section 3.1.1.1 of RFC 8878.
fn zstd_window(head: &[u8]) -> Option<u64> {
    let &[flags, window_descriptor] = head.strip_prefix(ZSTD_MAGIC)?.first_chunk()?;
    if flags & SINGLE_SEGMENT_FLAG != 0 {
        return zstd::zstd_safe::get_frame_content_size(head).ok()?;
    }
    let exponent = window_descriptor >> 3;
    let mantissa = u64::from(window_descriptor & 7);
    let base = 1_u64 << (10 + exponent);
    Some(base + base / 8 * mantissa)
}

/// Turns the error of a decoder into ours. Our own read errors travel through the decoders inside `io::Error`.
pub(super) fn failure(stored: &Region, error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(own) => own,
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            stored.damaged(0, "the compressed stream ends before its stated size")
        }
        Err(error) => stored.damaged(0, format!("the compressed stream is corrupt ({error})")),
    }
}
