//! Deflates on all cores.
//!
//! Each piece knows the bytes before it, and ends on a whole byte. So the pieces can be joined into
//! one stream, which does not depend on how many are worked on at once.

use std::io::{self, Write};

use fatbundle_unbundler::Context;
use flate2::{Compress, Compression, Crc, FlushCompress};

/// How far back a match may reach.
const WINDOW_BYTES: usize = 32 << 10;

const PIECE_BYTES: usize = 512 << 10;

/// So many pieces for each thread are in memory at once, and never more than [`MOST_PIECES`].
const PIECES_FOR_A_THREAD: usize = 8;
const MOST_PIECES: usize = 64;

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

fn deflate_piece(buffer: &[u8], start: usize, level: Compression) -> io::Result<Vec<u8>> {
    let window = &buffer[start.saturating_sub(WINDOW_BYTES)..start];
    let piece = &buffer[start..buffer.len().min(start + PIECE_BYTES)];

    let mut encoder = Compress::new(level, false);
    if !window.is_empty() {
        encoder.set_dictionary(window)?;
    }
    // With room for the worst case, one call takes all.
    let mut packed = Vec::with_capacity(piece.len() + piece.len() / 4 + 1024);
    encoder.compress_vec(piece, &mut packed, FlushCompress::Sync)?;
    if encoder.total_in() != piece.len() as u64 || packed.len() == packed.capacity() {
        return Err(io::ErrorKind::WriteZero.into());
    }
    Ok(packed)
}
