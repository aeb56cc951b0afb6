//! Compresses a file, a package or a layer.
//!
//! The result is one ordinary stream, whose bytes do not depend on the number of cores.

use std::io::{self, Write};

use bzip2::write::BzEncoder;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::spool::{self, Spool};
use fatbundle_unbundler::package::Codec;
use liblzma::stream::{Check, LzmaOptions, MtStreamBuilder, Stream};
use liblzma::write::XzEncoder;

use super::deflate::Deflater;

/// The header of a gzip stream that has no name and no time, and comes from an unknown system.
const GZIP_HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\xff";

const XZ_PRESET: u32 = 6;

/// How hard the compressions try.
#[derive(Clone, Copy)]
pub(in crate::edit) struct Effort {
    deflate_level: u32,
    zstd_level: i32,
    zstd_window_log: u32,
    /// The most threads of xz and zstd, each of which has buffers of its own.
    most_threads: usize,
}

impl Effort {
    /// For a package, which an index may refuse for its size. A thread takes about 200 MiB.
    pub(in crate::edit) const PACKAGE: Self = Self {
        deflate_level: 6,
        zstd_level: 15,
        zstd_window_log: 24,
        most_threads: 8,
    };

    /// For the gigabytes of a container image. It packs about as well as the tools that build one.
    pub(in crate::edit) const LAYER: Self = Self {
        deflate_level: 3,
        zstd_level: 6,
        zstd_window_log: 21,
        most_threads: 4,
    };
}

/// Returns `data` compressed by `codec`, as part of a package.
pub(super) fn compress(context: &Context, data: &Region, codec: Codec) -> Result<Region> {
    if codec == Codec::Stored {
        return Ok(data.clone());
    }
    Spool::new(context).write_with(|output| {
        let encoder = Encoder::new(context, output, codec, Effort::PACKAGE, Some(data.len()));
        let mut encoder = encoder.map_err(failure)?;
        feed(context, data, &mut encoder)?;
        encoder.finish().map_err(failure)?;
        Ok(())
    })
}

/// Gives all of `data` to `encoder`, and counts that as progress.
pub(in crate::edit) fn feed(
    context: &Context,
    data: &Region,
    encoder: &mut dyn Write,
) -> Result<()> {
    context.expect(data.len());
    data.for_each_chunk(|chunk| {
        encoder.write_all(chunk).map_err(failure)?;
        context.advance(chunk.len() as u64)
    })
}

/// Returns what the failure of an [`Encoder`] means.
pub(in crate::edit) fn failure(error: io::Error) -> Error {
    spool::failure("compress", error)
}

/// Compresses what is written to it.
pub(in crate::edit) enum Encoder<W: Write> {
    Stored(W),
    Deflate(Deflater<W>),
    Gzip(Deflater<W>),
    /// This takes one core. Several streams would be quicker, but Python's `tarfile` stops behind
    /// the first where it reads a pipe.
    Bzip2(BzEncoder<W>),
    Xz(XzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Encoder<W> {
    /// Starts a stream in `output`. `size` is the number of bytes that it will get, if known.
    pub(in crate::edit) fn new(
        context: &Context,
        mut output: W,
        codec: Codec,
        effort: Effort,
        size: Option<u64>,
    ) -> io::Result<Self> {
        let deflate_level = flate2::Compression::new(effort.deflate_level);
        let threads = context.threads().min(effort.most_threads) as u32;
        Ok(match codec {
            Codec::Stored => Self::Stored(output),
            Codec::Deflate | Codec::Deflate64 => {
                Self::Deflate(Deflater::new(context, output, deflate_level))
            }
            Codec::Gzip => {
                output.write_all(GZIP_HEADER)?;
                Self::Gzip(Deflater::new(context, output, deflate_level))
            }
            Codec::Bzip2 => Self::Bzip2(BzEncoder::new(output, bzip2::Compression::best())),
            Codec::Xz => {
                let mut builder = MtStreamBuilder::new();
                builder
                    .threads(threads)
                    .preset(XZ_PRESET)
                    .check(Check::Crc64);
                Self::Xz(XzEncoder::new_stream(output, builder.encoder()?))
            }
            Codec::Lzma => {
                let stream = Stream::new_lzma_encoder(&LzmaOptions::new_preset(XZ_PRESET)?)?;
                Self::Xz(XzEncoder::new_stream(output, stream))
            }
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(output, effort.zstd_level)?;
                encoder.multithread(threads)?;
                encoder.include_checksum(true)?;
                encoder.window_log(effort.zstd_window_log)?;
                encoder.set_pledged_src_size(size)?;
                Self::Zstd(encoder)
            }
        })
    }

    /// Ends the stream, and returns its output.
    pub(in crate::edit) fn finish(self) -> io::Result<W> {
        match self {
            Self::Stored(output) => Ok(output),
            Self::Deflate(deflater) => Ok(deflater.finish()?.0),
            Self::Gzip(deflater) => {
                let (mut output, crc) = deflater.finish()?;
                output.write_all(&crc.sum().to_le_bytes())?;
                output.write_all(&crc.amount().to_le_bytes())?;
                Ok(output)
            }
            Self::Bzip2(encoder) => encoder.finish(),
            Self::Xz(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stored(output) => output,
            Self::Deflate(deflater) | Self::Gzip(deflater) => deflater,
            Self::Bzip2(encoder) => encoder,
            Self::Xz(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
