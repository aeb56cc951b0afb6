//! Compresses on all cores. The result is one ordinary stream, whose bytes do not depend on how many there are.

use std::io::{self, Write};

use fatbundle_format::{Error, Region, Result};
use flate2::{Compress, Compression, FlushCompress};
use liblzma::stream::{Check, LzmaOptions, MtStreamBuilder, Stream};
use liblzma::write::XzEncoder;

use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::package::Codec;
use fatbundle_unbundler::{Context, digest};

const XZ_PRESET: u32 = 6;
const ZSTD_LEVEL: i32 = 15;
const ZSTD_WINDOW_LOG: u32 = 24;
/// Each thread of xz and zstd takes about 200 MiB.
const MOST_THREADS: usize = 8;

fn failed(error: impl Into<io::Error>) -> Error {
    error
        .into()
        .downcast::<Error>()
        .unwrap_or_else(|error| Error::io("compress", &error))
}

pub fn compress(context: &Context, data: &Region, codec: Codec) -> Result<Region> {
    if codec == Codec::Stored {
        return Ok(data.clone());
    }
    context.expect(data.len());
    let threads = context.threads().min(MOST_THREADS) as u32;
    let feed = |encoder: &mut dyn Write| {
        data.for_each_chunk(|chunk| {
            encoder
                .write_all(chunk)
                .map_err(failed)
                .and(context.advance(chunk.len() as u64))
        })
    };
    let xz = |output: &mut dyn Write, stream: Result<Stream, liblzma::stream::Error>| {
        let mut encoder = XzEncoder::new_stream(output, stream.map_err(failed)?);
        feed(&mut encoder).and_then(|()| encoder.finish().map(drop).map_err(failed))
    };
    Spool::new(context).write_with(|output| match codec {
        Codec::Stored | Codec::Deflate => deflate(context, data, output),
        Codec::Gzip => {
            // No name and no time.
            output
                .write_all(b"\x1f\x8b\x08\0\0\0\0\0\0\xff")
                .map_err(failed)?;
            deflate(context, data, output)?;
            output
                .write_all(
                    [digest::crc32(data)?, data.len() as u32]
                        .map(u32::to_le_bytes)
                        .as_flattened(),
                )
                .map_err(failed)
        }
        Codec::Bzip2 => bzip2(context, data, output),
        Codec::Xz => xz(
            output,
            MtStreamBuilder::new()
                .threads(threads)
                .preset(XZ_PRESET)
                .check(Check::Crc64)
                .encoder(),
        ),
        Codec::Lzma => xz(
            output,
            LzmaOptions::new_preset(XZ_PRESET)
                .and_then(|options| Stream::new_lzma_encoder(&options)),
        ),
        Codec::Zstd => {
            let mut encoder = zstd::Encoder::new(output, ZSTD_LEVEL).map_err(failed)?;
            encoder
                .multithread(threads)
                .and(encoder.include_checksum(true))
                .map_err(failed)?;
            encoder
                .window_log(ZSTD_WINDOW_LOG)
                .and(encoder.set_pledged_src_size(Some(data.len())))
                .map_err(failed)?;
            feed(&mut encoder).and_then(|()| encoder.finish().map(drop).map_err(failed))
        }
    })
}

/// Packs the pieces that start every `step` bytes, a few for each thread at a time, and hands them over in order.
fn in_pieces(
    context: &Context,
    data: &Region,
    step: u64,
    pack: impl Fn(u64, &[u8]) -> Result<Vec<u8>> + Sync,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let starts = Vec::from_iter((0..data.len()).step_by(step as usize));
    let one = |&start: &u64| {
        let piece = data.skip(start).head(step)?;
        context
            .advance(piece.len() as u64)
            .and_then(|()| pack(start, &piece))
    };
    let mut batches = starts.chunks(8 * context.threads());
    batches.try_for_each(|batch| {
        context
            .map(batch, one)
            .into_iter()
            .try_for_each(|packed| take(&packed?))
    })
}

/// Each piece knows the bytes before it, and ends on a whole byte, so that they can be joined.
fn deflate(context: &Context, data: &Region, output: &mut dyn Write) -> Result<()> {
    const WINDOW: u64 = 32 << 10;
    const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];
    let pack = |start: u64, piece: &[u8]| {
        let mut encoder = Compress::new(Compression::default(), false);
        if start > 0 {
            encoder
                .set_dictionary(&data.take(start).skip(start - WINDOW).read_all()?)
                .map_err(failed)?;
        }
        // With room for the worst case, one call takes all.
        let mut packed = Vec::with_capacity(piece.len() + piece.len() / 4 + 1024);
        encoder
            .compress_vec(piece, &mut packed, FlushCompress::Sync)
            .map_err(failed)?;
        let is_whole = encoder.total_in() == piece.len() as u64 && packed.len() < packed.capacity();
        if is_whole {
            Ok(packed)
        } else {
            Err(failed(io::ErrorKind::WriteZero))
        }
    };
    in_pieces(context, data, 512 << 10, pack, |packed| {
        output.write_all(packed).map_err(failed)
    })?;
    output.write_all(&EMPTY_LAST_BLOCK).map_err(failed)
}

/// Bits, the highest first.
#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    pending: u64,
    count: u32,
}

impl Bits {
    fn push(&mut self, value: u64, count: u32) {
        (self.pending, self.count) = (self.pending << count | value, self.count + count);
        while self.count >= 8 {
            self.count -= 8;
            self.bytes.push((self.pending >> self.count) as u8);
        }
    }
}

/// Several streams would be simpler, but Python's `tarfile` stops behind the first. So their blocks are joined bit by bit.
fn bzip2(context: &Context, data: &Region, output: &mut dyn Write) -> Result<()> {
    const MAGIC: &[u8] = b"BZh9";
    const END: u64 = 0x1772_4538_5090;
    /// Fits one block of 900,000 bytes, though the first step can make five bytes of four.
    const PIECE: u64 = 700_000;
    let pack = |_, piece: &[u8]| {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best());
        encoder
            .write_all(piece)
            .and_then(|()| encoder.finish())
            .map_err(failed)
    };
    let (mut bits, mut combined) = (
        Bits {
            bytes: MAGIC.into(),
            ..Bits::default()
        },
        0_u32,
    );
    in_pieces(context, data, PIECE, pack, |stream| {
        // The stream ends with 48 bits of `END`, 32 of the checksum, and up to 7 of padding.
        let (block, tail) = stream[MAGIC.len()..].split_at(stream.len() - MAGIC.len() - 11);
        let tail = tail
            .iter()
            .fold(0_u128, |tail, &byte| tail << 8 | u128::from(byte));
        let padding =
            (0..8).find(|padding| (tail >> (padding + 32)) as u64 & ((1 << 48) - 1) == END);
        let padding = padding.ok_or_else(|| failed(io::ErrorKind::InvalidData))?;
        block.iter().for_each(|&byte| bits.push(byte.into(), 8));
        bits.push((tail >> (padding + 80)) as u64, 8 - padding);
        combined = combined.rotate_left(1) ^ (tail >> padding) as u32;
        output
            .write_all(&std::mem::take(&mut bits.bytes))
            .map_err(failed)
    })?;
    bits.push(END, 48);
    bits.push(combined.into(), 32);
    bits.push(0, 7);
    output.write_all(&bits.bytes).map_err(failed)
}
