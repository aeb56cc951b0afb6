//! Compresses a file or a package.
//!
//! The result is one ordinary stream, whose bytes do not depend on the number of cores.

use std::io::{self, Write};

use bzip2::write::BzEncoder;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::io::spool::{self, Spool};
use fatbundle_unbundler::package::Codec;
use fatbundle_unbundler::{Context, digest};
use liblzma::stream::{Check, LzmaOptions, MtStreamBuilder, Stream};
use liblzma::write::XzEncoder;

use super::deflate::deflate;

/// The header of a gzip stream that has no name and no time, and comes from an unknown system.
const GZIP_HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\xff";

const XZ_PRESET: u32 = 6;
const ZSTD_LEVEL: i32 = 15;
const ZSTD_WINDOW_LOG: u32 = 24;

/// Each thread of xz and zstd takes about 200 MiB.
const MOST_THREADS: usize = 8;

/// Returns `data` compressed by `codec`.
pub(in crate::edit) fn compress(context: &Context, data: &Region, codec: Codec) -> Result<Region> {
    if codec == Codec::Stored {
        return Ok(data.clone());
    }
    context.expect(data.len());
    let compressor = Compressor { context, data };
    Spool::new(context).write_with(|output| compressor.write(codec, output).map_err(failure))
}

fn failure(error: io::Error) -> Error {
    spool::failure("compress", error)
}

/// Compresses one region. Our own errors travel inside [`io::Error`], as they do through encoders.
struct Compressor<'a> {
    context: &'a Context,
    data: &'a Region,
}

impl Compressor<'_> {
    fn write(&self, codec: Codec, output: &mut dyn Write) -> io::Result<()> {
        match codec {
            Codec::Stored => self.feed(output),
            Codec::Deflate | Codec::Deflate64 => deflate(self.context, self.data, output),
            Codec::Gzip => self.gzip(output),
            Codec::Bzip2 => self.bzip2(output),
            Codec::Xz => {
                let stream = MtStreamBuilder::new()
                    .threads(self.threads())
                    .preset(XZ_PRESET)
                    .check(Check::Crc64)
                    .encoder()?;
                self.xz(stream, output)
            }
            Codec::Lzma => {
                let options = LzmaOptions::new_preset(XZ_PRESET)?;
                self.xz(Stream::new_lzma_encoder(&options)?, output)
            }
            Codec::Zstd => self.zstd(output),
        }
    }

    fn threads(&self) -> u32 {
        self.context.threads().min(MOST_THREADS) as u32
    }

    /// Gives all of the data to `encoder`.
    fn feed(&self, encoder: &mut dyn Write) -> io::Result<()> {
        let fed = self.data.for_each_chunk(|chunk| {
            encoder.write_all(chunk).map_err(failure)?;
            self.context.advance(chunk.len() as u64)
        });
        fed.map_err(io::Error::other)
    }

    fn gzip(&self, output: &mut dyn Write) -> io::Result<()> {
        output.write_all(GZIP_HEADER)?;
        deflate(self.context, self.data, output)?;

        let crc = digest::crc32(self.data).map_err(io::Error::other)?;
        output.write_all(&crc.to_le_bytes())?;
        output.write_all(&(self.data.len() as u32).to_le_bytes())
    }

    /// This takes one core. Several streams would be quicker, but Python's `tarfile` stops behind
    /// the first where it reads a pipe.
    fn bzip2(&self, output: &mut dyn Write) -> io::Result<()> {
        let mut encoder = BzEncoder::new(output, bzip2::Compression::best());
        self.feed(&mut encoder)?;
        encoder.finish()?;
        Ok(())
    }

    fn xz(&self, stream: Stream, output: &mut dyn Write) -> io::Result<()> {
        let mut encoder = XzEncoder::new_stream(output, stream);
        self.feed(&mut encoder)?;
        encoder.finish()?;
        Ok(())
    }

    fn zstd(&self, output: &mut dyn Write) -> io::Result<()> {
        let mut encoder = zstd::Encoder::new(output, ZSTD_LEVEL)?;
        encoder.multithread(self.threads())?;
        encoder.include_checksum(true)?;
        encoder.window_log(ZSTD_WINDOW_LOG)?;
        encoder.set_pledged_src_size(Some(self.data.len()))?;

        self.feed(&mut encoder)?;
        encoder.finish()?;
        Ok(())
    }
}
