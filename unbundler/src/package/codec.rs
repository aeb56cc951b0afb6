//! The compressions of packages, as streams.

use std::io::{self, BufRead, BufReader, Read};

use fatbundle_format::{Region, Result};
use liblzma::bufread::XzDecoder;
use liblzma::stream::Stream;

use super::concatenated::{Concatenated, Framing, XZ_MEMORY};
use super::faults::from_decoder;
use super::sniff;
use crate::Context;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// `pzstd` starts with a frame to skip.
const ZSTD_SKIPPABLE_MAGIC: &[u8] = b"\x50\x2a\x4d\x18";

/// So many bytes tell the compressions apart.
const MAGIC_BYTES: u64 = 16;

/// A shorter stream is not worth starting threads for.
const THREADS_FROM: u64 = 1 << 20;

const BUFFER_BYTES: u64 = 256 << 10;

/// The first bytes of a stream seldom take more than this to unpack.
const HEAD_BUFFER_BYTES: usize = 2048;

/// The compression of a package, or of one file in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// There is none.
    Stored,
    /// Deflate without a header, as in a zip file.
    Deflate,
    /// Deflate with a larger window, which Windows uses for large files in a zip file.
    Deflate64,
    /// gzip.
    Gzip,
    /// bzip2.
    Bzip2,
    /// xz.
    Xz,
    /// The format before xz.
    Lzma,
    /// Zstandard.
    Zstd,
}

impl Codec {
    /// Returns the compression of the stream that starts with `head`.
    pub fn of(head: &[u8]) -> Self {
        if head.starts_with(GZIP_MAGIC) {
            Self::Gzip
        } else if is_bzip2(head) {
            Self::Bzip2
        } else if head.starts_with(XZ_MAGIC) {
            Self::Xz
        } else if is_lzma(head) {
            Self::Lzma
        } else if head.starts_with(ZSTD_MAGIC) || head.starts_with(ZSTD_SKIPPABLE_MAGIC) {
            Self::Zstd
        } else {
            Self::Stored
        }
    }

    /// Returns the compression of `data` as a whole.
    pub fn of_file(data: &Region) -> Result<Self> {
        Ok(Self::of(&data.head(MAGIC_BYTES)?))
    }

    /// Returns a stream of what `input` unpacks to. Only xz makes use of several `threads`.
    pub fn decoder<'a>(
        self,
        input: impl BufRead + 'a,
        threads: usize,
    ) -> io::Result<Box<dyn Read + 'a>> {
        let framing = match self {
            Self::Stored => return Ok(Box::new(input)),
            Self::Deflate => return Ok(Box::new(flate2::bufread::DeflateDecoder::new(input))),
            Self::Deflate64 => {
                return Ok(Box::new(deflate64::Deflate64Decoder::with_buffer(input)));
            }
            Self::Lzma => {
                let stream = Stream::new_lzma_decoder(XZ_MEMORY)?;
                return Ok(Box::new(XzDecoder::new_stream(input, stream)));
            }
            Self::Gzip => Framing::Gzip,
            Self::Bzip2 => Framing::Bzip2,
            Self::Xz => Framing::Xz { threads },
            Self::Zstd => Framing::Zstd,
        };
        Ok(Box::new(Concatenated::new(framing, input)?))
    }

    /// Returns all that `stored` unpacks to. Reading it shows as progress, and can be cancelled.
    pub fn stream(self, context: &Context, stored: &Region) -> Result<Box<dyn Read>> {
        let mut threads = 1;
        if stored.len() > THREADS_FROM {
            threads = context.threads();
        }

        context.expect(stored.len());
        let input = WithProgress {
            context: context.clone(),
            rest: stored.clone(),
        };
        let input = BufReader::with_capacity(stored.len().min(BUFFER_BYTES) as usize, input);
        self.decoder(input, threads).map_err(from_decoder)
    }

    /// Returns the first bytes that `stored` unpacks to.
    pub fn head(self, stored: &Region) -> Result<Vec<u8>> {
        let input = BufReader::with_capacity(HEAD_BUFFER_BYTES, stored.reader());
        let decoder = self.decoder(input, 1).map_err(from_decoder)?;

        let mut head = Vec::with_capacity(sniff::HEAD as usize);
        let read = decoder.take(sniff::HEAD).read_to_end(&mut head);
        read.map_err(from_decoder)?;
        Ok(head)
    }
}

/// A digit for the size of the blocks follows the signature, and then a block or the stream's end.
fn is_bzip2(head: &[u8]) -> bool {
    const BLOCK_MAGIC: &[u8] = b"\x31\x41";
    const END_MAGIC: &[u8] = b"\x17\x72";
    match head {
        [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..] => {
            rest.starts_with(BLOCK_MAGIC) || rest.starts_with(END_MAGIC)
        }
        _ => false,
    }
}

/// The format has no signature. Its tools write the usual settings, and leave the size unknown.
fn is_lzma(head: &[u8]) -> bool {
    const UNKNOWN_SIZE: &[u8] = &[0xff; 8];
    match head {
        [0x5d, 0, 0, _, _, rest @ ..] => rest.starts_with(UNKNOWN_SIZE),
        _ => false,
    }
}

/// Reads a region, and counts that as progress.
struct WithProgress {
    context: Context,
    rest: Region,
}

impl Read for WithProgress {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.rest.reader().read(buffer)?;
        self.rest = self.rest.skip(len as u64);
        self.context.advance(len as u64).map_err(io::Error::other)?;
        Ok(len)
    }
}

impl Drop for WithProgress {
    fn drop(&mut self) {
        // What was expected and is not needed counts as done. Nothing is left to cancel.
        let _ = self.context.advance(self.rest.len());
    }
}
