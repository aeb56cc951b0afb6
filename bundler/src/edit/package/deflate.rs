//! Deflates on all cores.
//!
//! Each piece knows the bytes before it, and ends on a whole byte. So the pieces can be joined into
//! one stream, which does not depend on how many are worked on at once.

use std::io::{self, Write};
use std::ops::Range;

use fatbundle_unbundler::Context;
use flate2::{Compress, Compression, Crc, FlushCompress};

/// How far back a match may reach.
const WINDOW_BYTES: usize = 32 << 10;

const PIECE_BYTES: usize = 512 << 10;

/// A part of a piece is deflated if zstd, which is much quicker at this level, saves a hundredth of it.
const PART_BYTES: usize = 64 << 10;
const PROBE_LEVEL: i32 = 1;
const LEAST_SAVING: usize = PART_BYTES / 100;

/// So many pieces for each thread are in memory at once, and never more than [`MOST_PIECES`].
const PIECES_FOR_A_THREAD: usize = 8;
const MOST_PIECES: usize = 32;

const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

/// Writes a deflate stream without a header.
pub(in crate::edit) struct Deflater<W> {
    context: Context,
    output: W,
    level: Compression,
    /// The end of what is written already, and then what is not.
    buffer: Vec<u8>,
    window_len: usize,
    /// So many bytes are worked on at once.
    batch_len: usize,
    crc: Crc,
}

impl<W: Write> Deflater<W> {
    pub(super) fn new(context: &Context, output: W, level: Compression) -> Self {
        let pieces = (PIECES_FOR_A_THREAD * context.threads()).min(MOST_PIECES);
        Self {
            context: context.clone(),
            output,
            level,
            buffer: Vec::new(),
            window_len: 0,
            batch_len: pieces * PIECE_BYTES,
            crc: Crc::new(),
        }
    }

    /// Ends the stream. Returns the output, and the checksum of all that it was given.
    pub(super) fn finish(mut self) -> io::Result<(W, Crc)> {
        self.write_batch()?;
        self.output.write_all(&EMPTY_LAST_BLOCK)?;
        Ok((self.output, self.crc))
    }

    fn write_batch(&mut self) -> io::Result<()> {
        let buffer = &self.buffer;
        let level = self.level;
        let starts: Vec<usize> = (self.window_len..buffer.len())
            .step_by(PIECE_BYTES)
            .collect();
        for piece in self
            .context
            .map(&starts, |&start| deflate_piece(buffer, start, level))
        {
            self.output.write_all(&piece?)?;
        }
        self.crc.update(&buffer[self.window_len..]);

        self.window_len = buffer.len().min(WINDOW_BYTES);
        self.buffer.drain(..self.buffer.len() - self.window_len);
        Ok(())
    }
}

impl<W: Write> Write for Deflater<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.window_len + self.batch_len - self.buffer.len();
        let len = bytes.len().min(room);
        self.buffer.extend(&bytes[..len]);
        if len == room {
            self.write_batch()?;
        }
        Ok(len)
    }

    /// This writes no piece early, as that would change the stream.
    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Much device code is compressed already. Deflate is at its slowest there, so such parts are stored.
fn deflate_piece(buffer: &[u8], start: usize, level: Compression) -> io::Result<Vec<u8>> {
    let piece = &buffer[start..buffer.len().min(start + PIECE_BYTES)];
    let mut probe = zstd::bulk::Compressor::new(PROBE_LEVEL)?;
    let mut levels = Vec::new();
    for part in piece.chunks(PART_BYTES) {
        let saving = part.len().saturating_sub(probe.compress(part)?.len());
        if part.len() == PART_BYTES && saving < LEAST_SAVING {
            levels.push(Compression::none());
        } else {
            levels.push(level);
        }
    }

    let mut packed = Vec::new();
    let mut run_start = start;
    for run in levels.chunk_by(|a, b| a == b) {
        let run_end = (start + piece.len()).min(run_start + run.len() * PART_BYTES);
        deflate_run(buffer, run_start..run_end, run[0], &mut packed)?;
        run_start = run_end;
    }
    Ok(packed)
}

/// Adds the bytes in this `range` of `buffer` to `packed`, and ends on a whole byte.
fn deflate_run(
    buffer: &[u8],
    range: Range<usize>,
    level: Compression,
    packed: &mut Vec<u8>,
) -> io::Result<()> {
    let window = &buffer[range.start.saturating_sub(WINDOW_BYTES)..range.start];
    let run = &buffer[range];

    let mut encoder = Compress::new(level, false);
    if !window.is_empty() && level != Compression::none() {
        encoder.set_dictionary(window)?;
    }
    // With room for the worst case, one call takes all.
    packed.reserve_exact(run.len() + run.len() / 4 + 1024);
    encoder.compress_vec(run, packed, FlushCompress::Sync)?;
    if encoder.total_in() != run.len() as u64 || packed.len() == packed.capacity() {
        return Err(io::ErrorKind::WriteZero.into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn noise_is_stored_and_the_text_around_it_is_compressed() {
        let mut state = 1_u64;
        let mut noise = Vec::new();
        for _ in 0..700_000 {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            noise.push((state >> 56) as u8);
        }
        let text = b"some text, again and again; ".repeat(10_000);
        let bytes = [&text[..], &noise, &text, &noise[..100]].concat();

        let mut deflater = Deflater::new(&Context::default(), Vec::new(), Compression::default());
        deflater.write_all(&bytes).unwrap();
        let (packed, _) = deflater.finish().unwrap();
        assert!(packed.len() < noise.len() + 10_000);

        let mut unpacked = Vec::new();
        let mut decoder = flate2::read::DeflateDecoder::new(&packed[..]);
        decoder.read_to_end(&mut unpacked).unwrap();
        assert!(unpacked == bytes);
    }
}
