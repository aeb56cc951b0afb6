//! Bytes in memory, compressed in pieces that can be read in any order.

use zstd::bulk::{Compressor, Decompressor};

use crate::{Error, Result, limits};

/// The size of each piece before it is compressed.
pub(super) const PIECE: usize = 32 << 10;

/// Holds a stream that is read out of order.
#[derive(Default)]
pub(super) struct PieceCache {
    pieces: Vec<Box<[u8]>>,
    /// The size of all pieces together.
    held: u64,
    last_read: Option<OpenPiece>,
    compressor: Compressor<'static>,
    decompressor: Decompressor<'static>,
}

/// A piece that is decompressed.
struct OpenPiece {
    number: usize,
    bytes: Vec<u8>,
}

impl PieceCache {
    /// Adds the next bytes. Only the last that are added may be no multiple of [`PIECE`].
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(PIECE) {
            let compressed = self
                .compressor
                .compress(piece)
                .map_err(|error| Error::io("compress", &error))?;
            self.held += compressed.len() as u64;
            self.pieces.push(compressed.as_slice().into());
        }
        let what = "the memory for a stream whose images are out of order";
        limits::check(what, self.held, limits::LOADED_BYTES)
    }

    /// Fills `buffer` with the bytes at `offset`, which must all have been added.
    pub fn read_at(&mut self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let piece = self.open((offset / PIECE as u64) as usize)?;
            let available = &piece.bytes[(offset % PIECE as u64) as usize..];

            let len = available.len().min(buffer.len());
            buffer[..len].copy_from_slice(&available[..len]);
            buffer = &mut buffer[len..];
            offset += len as u64;
            self.last_read = Some(piece);
        }
        Ok(())
    }

    fn open(&mut self, number: usize) -> Result<OpenPiece> {
        if let Some(piece) = self.last_read.take()
            && piece.number == number
        {
            return Ok(piece);
        }
        let bytes = self
            .decompressor
            .decompress(&self.pieces[number], PIECE)
            .map_err(|error| Error::io("decompress", &error))?;
        Ok(OpenPiece { number, bytes })
    }
}
