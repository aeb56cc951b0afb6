//! Bytes in memory, compressed in pieces that can be read in any order.

use zstd::bulk::{Compressor, Decompressor};

use crate::{Error, Result, limits};

pub const PIECE: usize = 32 << 10;

#[derive(Default)]
pub struct Shelf {
    pieces: Vec<Box<[u8]>>,
    held: u64,
    /// The piece that was read last, by its number.
    open: Option<(usize, Vec<u8>)>,
    compressor: Compressor<'static>,
    decompressor: Decompressor<'static>,
}

impl Shelf {
    /// Only the last `bytes` may be no multiple of [`PIECE`].
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(PIECE) {
            let piece = self
                .compressor
                .compress(piece)
                .map_err(|error| Error::io("compress", &error))?;
            self.held += piece.len() as u64;
            self.pieces.push(piece[..].into());
        }
        limits::check(
            "the memory for a stream whose images are out of order",
            self.held,
            limits::LOADED_BYTES,
        )
    }

    pub fn read_at(&mut self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let (number, within) = (
                (offset / PIECE as u64) as usize,
                (offset % PIECE as u64) as usize,
            );
            let piece = match self.open.take() {
                Some((open, piece)) if open == number => piece,
                _ => (self.decompressor.decompress(&self.pieces[number], PIECE))
                    .map_err(|error| Error::io("decompress", &error))?,
            };
            let (part, rest) = buffer.split_at_mut(buffer.len().min(piece.len() - within));
            part.copy_from_slice(&piece[within..][..part.len()]);
            (offset, buffer, self.open) = (offset + part.len() as u64, rest, Some((number, piece)));
        }
        Ok(())
    }
}
