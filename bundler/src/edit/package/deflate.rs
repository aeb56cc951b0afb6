//! Deflates on all cores.
//!
//! Each piece knows the bytes before it, and ends on a whole byte. So the pieces can be joined into
//! one stream.

use std::io::{self, Write};

use fatbundle_format::Region;
use fatbundle_unbundler::Context;
use flate2::{Compress, Compression, FlushCompress};

/// How far back a match may reach.
const WINDOW_BYTES: u64 = 32 << 10;

const PIECE_BYTES: u64 = 512 << 10;

/// So many pieces for each thread are in memory at once.
const PIECES_FOR_A_THREAD: usize = 8;

const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

/// Writes `data` to `output` as a deflate stream without a header.
pub(super) fn deflate(context: &Context, data: &Region, output: &mut dyn Write) -> io::Result<()> {
    let starts: Vec<u64> = (0..data.len()).step_by(PIECE_BYTES as usize).collect();
    for batch in starts.chunks(PIECES_FOR_A_THREAD * context.threads()) {
        for piece in context.map(batch, |&start| deflate_piece(context, data, start)) {
            output.write_all(&piece?)?;
        }
    }
    output.write_all(&EMPTY_LAST_BLOCK)
}

fn deflate_piece(context: &Context, data: &Region, start: u64) -> io::Result<Vec<u8>> {
    let window_len = start.min(WINDOW_BYTES);
    let bytes = data.skip(start - window_len).head(window_len + PIECE_BYTES);
    let bytes = bytes.map_err(io::Error::other)?;
    let (window, piece) = bytes.split_at(window_len as usize);

    let mut encoder = Compress::new(Compression::default(), false);
    if !window.is_empty() {
        encoder.set_dictionary(window)?;
    }
    // With room for the worst case, one call takes all.
    let mut packed = Vec::with_capacity(piece.len() + piece.len() / 4 + 1024);
    encoder.compress_vec(piece, &mut packed, FlushCompress::Sync)?;
    if encoder.total_in() != piece.len() as u64 || packed.len() == packed.capacity() {
        return Err(io::ErrorKind::WriteZero.into());
    }

    let counted = context.advance(piece.len() as u64);
    counted.map_err(io::Error::other)?;
    Ok(packed)
}
