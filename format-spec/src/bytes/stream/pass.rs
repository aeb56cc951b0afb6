//! One run through a compressed stream, from its start towards its end.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use super::cache;
use super::method::{Method, ZSTD_HEADER_SIZE, failure};
use crate::bytes::digest::Md5;
use crate::{Error, Region, Result, limits};

/// So many bytes are decompressed at a time.
pub(super) const CHUNK: u64 = 8 * cache::PIECE as u64;
/// Often only a header is asked for, so the first chunk is shorter.
const FIRST_CHUNK: u64 = cache::PIECE as u64;
/// So many chunks stay, so that a header can be looked at and then read again.
const RECENT_CHUNKS: usize = 2;
/// The input is read in pieces of this size.
const INPUT_BUFFER: u64 = 128 << 10;

/// What a container says about the decompressed bytes, besides their number.
#[derive(Clone, Copy)]
pub enum Check {
    /// It says nothing more.
    Nothing,
    /// Their MD5 hash starts with these bytes.
    Md5([u8; 8]),
    /// The last of them is zero.
    FinalNul,
}

/// A compressed stream, and what its container says about it.
pub(super) struct Compressed {
    /// The bytes as they lie in the container.
    pub stored: Region,
    /// How they are compressed.
    pub method: Method,
    /// The number of decompressed bytes.
    pub size: u64,
    /// What else must hold for those.
    pub check: Check,
}

impl Compressed {
    fn decoder(&self) -> Result<Box<dyn Read + Send>> {
        if self.method == Method::Lz4 {
            return Ok(Box::new(io::Cursor::new(self.lz4_block()?)));
        }
        let capacity = self.stored.len().min(INPUT_BUFFER);
        let input = BufReader::with_capacity(capacity as usize, self.stored.reader());
        let decoder = self.method.decoder(&self.stored, input);
        // A frame with a garbled size would seem to be only beyond a limit.
        decoder.map_err(|error| self.other_stated_size().unwrap_or(error))
    }

    /// Returns the fault of a zstd frame that states another size than its container does.
    fn other_stated_size(&self) -> Option<Error> {
        let head = self.stored.head(ZSTD_HEADER_SIZE).ok()?;
        let stated = zstd::zstd_safe::get_frame_content_size(&head).ok()??;
        let cause = format!(
            "the zstd frame states {stated} bytes, where {} are due",
            self.size
        );
        (stated != self.size).then(|| self.stored.damaged(0, cause))
    }

    fn lz4_block(&self) -> Result<Vec<u8>> {
        let size = self.size as usize;
        let mut bytes = Vec::new();
        if self.size > limits::LOADED_BYTES || bytes.try_reserve_exact(size).is_err() {
            let cause = "the LZ4 block is too large to hold in memory";
            return Err(self.stored.unsupported(0, cause));
        }

        bytes.resize(size, 0);
        let len = lz4_flex::block::decompress_into(&self.stored.read_all()?, &mut bytes)
            .map_err(|error| failure(&self.stored, io::Error::other(error)))?;
        bytes.truncate(len);
        Ok(bytes)
    }
}

struct Chunk {
    start: u64,
    bytes: Arc<Vec<u8>>,
}

/// A decoder, and the bytes that it gave last. Every method takes the stream that the pass was started for.
pub(super) struct Pass {
    decoder: Box<dyn Read + Send>,
    /// How many bytes have been decompressed.
    pub position: u64,
    recent: VecDeque<Chunk>,
    hasher: Option<Md5>,
}

impl Pass {
    /// Starts at the first byte. Only a pass that `will_verify` computes the hash, and may be finished.
    pub fn start(stream: &Compressed, will_verify: bool) -> Result<Self> {
        let needs_hash = will_verify && matches!(stream.check, Check::Md5(_));
        Ok(Self {
            decoder: stream.decoder()?,
            position: 0,
            recent: VecDeque::new(),
            hasher: needs_hash.then(Md5::default),
        })
    }

    /// Tells whether the byte at `offset` has gone by, so that only a new pass can read it.
    pub fn is_past(&self, offset: u64) -> bool {
        let oldest = self
            .recent
            .front()
            .map_or(self.position, |chunk| chunk.start);
        offset < oldest
    }

    /// Decompresses the next chunk, and returns it.
    pub fn advance(&mut self, stream: &Compressed) -> Result<Arc<Vec<u8>>> {
        let most = if self.position == 0 {
            FIRST_CHUNK
        } else {
            CHUNK
        };
        let len = (stream.size - self.position).min(most);
        let mut bytes = vec![0; len as usize];
        self.decoder
            .read_exact(&mut bytes)
            .map_err(|error| failure(&stream.stored, error))?;
        let bytes = Arc::new(bytes);
        if let Some(hasher) = &mut self.hasher {
            hasher.update(bytes.clone());
        }

        if self.recent.len() == RECENT_CHUNKS {
            self.recent.pop_front();
        }
        self.recent.push_back(Chunk {
            start: self.position,
            bytes: bytes.clone(),
        });
        self.position += len;
        Ok(bytes)
    }

    /// Fills `buffer` with the bytes at `offset`, which must not have gone by.
    pub fn read(
        &mut self,
        stream: &Compressed,
        mut offset: u64,
        mut buffer: &mut [u8],
    ) -> Result<()> {
        while !buffer.is_empty() {
            // No check needs these bytes, and they are more than would stay, so they go straight to the caller.
            let is_long = buffer.len() as u64 > RECENT_CHUNKS as u64 * CHUNK;
            if self.position == offset && is_long && matches!(stream.check, Check::Nothing) {
                self.recent.clear();
                self.position += buffer.len() as u64;
                return self
                    .decoder
                    .read_exact(buffer)
                    .map_err(|error| failure(&stream.stored, error));
            }

            while self.position <= offset {
                self.advance(stream)?;
            }
            let index = self.recent.partition_point(|chunk| chunk.start <= offset) - 1;
            let chunk = &self.recent[index];
            let available = &chunk.bytes[(offset - chunk.start) as usize..];

            let len = available.len().min(buffer.len());
            buffer[..len].copy_from_slice(&available[..len]);
            buffer = &mut buffer[len..];
            offset += len as u64;
        }
        Ok(())
    }

    /// Decompresses the rest, and checks all that the container says about the stream.
    pub fn finish(mut self, stream: &Compressed) -> Result<()> {
        while self.position < stream.size {
            self.advance(stream)?;
        }
        let surplus = self
            .decoder
            .read(&mut [0])
            .map_err(|error| failure(&stream.stored, error))?;
        if surplus != 0 {
            let cause = "the compressed stream is longer than its stated size";
            return Err(stream.stored.damaged(0, cause));
        }

        let hash = self.hasher.map(Md5::finish);
        let last_byte = self.recent.back().and_then(|chunk| chunk.bytes.last());
        let cause = match stream.check {
            Check::Md5(stated) if hash != Some(stated) => {
                "the decompressed bytes do not match the hash in the header"
            }
            Check::FinalNul if last_byte != Some(&0) => "the decompressed text has no terminator",
            _ => return Ok(()),
        };
        Err(stream.stored.damaged(0, cause))
    }
}
