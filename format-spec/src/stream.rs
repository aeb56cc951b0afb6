//! A compressed stream as a [`Region`] of its decompressed bytes.
//!
//! Reading forwards decompresses once, in constant memory; reading far backwards starts over.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::digest::Md5;
use crate::{Error, Region, Result, Source, limits};

const CHUNK: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Zlib,
    Zstd,
    /// One LZ4 block, without a frame.
    Lz4,
}

/// What a container says about the decompressed bytes, besides their number.
#[derive(Clone, Copy)]
pub enum Check {
    Nothing,
    Md5([u8; 8]),
    FinalNul,
}

pub fn decompressed(stored: Region, method: Method, size: u64, check: Check) -> Result<Region> {
    // No method here can expand more than this, so a larger claim is false.
    let best_ratio = match method {
        Method::Zlib => 1032,
        Method::Zstd => 43_691,
        Method::Lz4 => 255,
    };
    if size > stored.len().saturating_mul(best_ratio) {
        return Err(stored.damaged(0, format!("{} compressed bytes cannot hold the {size} claimed", stored.len())));
    }
    limits::check("the decompressed size", size, limits::STREAM_BYTES).map_err(|error| stored.locate(0, error))?;
    Ok(Region::new(size, Stream { stored, method, size, check, state: Mutex::default() }))
}

/// The decompressed bytes of one zstd frame that states its own size.
pub fn zstd_frame(stored: Region) -> Result<Region> {
    match zstd::zstd_safe::get_frame_content_size(&stored.head(18)?) {
        Ok(Some(size)) => decompressed(stored, Method::Zstd, size, Check::Nothing),
        _ => Err(stored.damaged(0, "the image is marked as compressed, but is no zstd frame with a size")),
    }
}

/// How many bytes the stream at the start of `stored` takes, which only decompressing it can tell.
pub fn stored_len(stored: &Region, method: Method, size: u64) -> Result<u64> {
    let mut input = BufReader::new(stored.reader());
    let bound = size.min(limits::STREAM_BYTES).saturating_add(1);
    let drained = decoder(method, &mut input).and_then(|decoder| io::copy(&mut decoder.take(bound), &mut io::sink()));
    drained.and_then(|_| input.stream_position()).map_err(|error| failure(stored, error))
}

pub fn is_compressed(region: &Region) -> bool {
    region.source::<Stream>().is_some()
}

/// `region` in a form that is cheap to read in any order.
pub fn seekable(region: &Region) -> Result<Region> {
    if is_compressed(region) { region.loaded() } else { Ok(region.clone()) }
}

/// Decompresses the rest of every stream that `region` draws on, and checks its size and hash.
pub fn verify(region: &Region) -> Result<()> {
    region.verify()
}

/// Frees the decoder, whose window can be large, until the next read.
pub fn release(region: &Region) {
    if let Some(stream) = region.source::<Stream>() {
        stream.state().pass = None;
    }
}

fn decoder<'a>(method: Method, input: impl BufRead + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    match method {
        Method::Zlib => Ok(Box::new(flate2::bufread::ZlibDecoder::new(input))),
        Method::Zstd => Ok(Box::new(zstd::Decoder::with_buffer(input)?.single_frame())),
        Method::Lz4 => Err(io::Error::other("an LZ4 block cannot be streamed")),
    }
}

/// Our own read errors travel through the decoders inside `io::Error`.
fn failure(stored: &Region, error: io::Error) -> Error {
    error.downcast::<Error>().unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => stored.damaged(0, "the compressed stream ends before its stated size"),
        _ => stored.damaged(0, format!("the compressed stream is corrupt ({error})")),
    })
}

struct Stream {
    stored: Region,
    method: Method,
    size: u64,
    check: Check,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pass: Option<Pass>,
    verdict: Option<Result<()>>,
}

/// One run through the stream. The last two chunks stay, so a header can be looked at and then read again.
struct Pass {
    decoder: Box<dyn Read + Send>,
    position: u64,
    recent: VecDeque<(u64, Arc<Vec<u8>>)>,
    hasher: Option<Md5>,
}

impl Stream {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(&self, hashed: bool) -> Result<Pass> {
        let decoder = if self.method == Method::Lz4 {
            Box::new(io::Cursor::new(self.lz4_block()?))
        } else {
            let input = BufReader::with_capacity(self.stored.len().min(128 << 10) as usize, self.stored.reader());
            decoder(self.method, input).map_err(|error| failure(&self.stored, error))?
        };
        let hasher = (hashed && matches!(self.check, Check::Md5(_))).then(Md5::default);
        Ok(Pass { decoder, position: 0, recent: VecDeque::new(), hasher })
    }

    fn lz4_block(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.size > limits::LOADED_BYTES || bytes.try_reserve_exact(self.size as usize).is_err() {
            return Err(self.stored.unsupported(0, "the LZ4 block is too large to hold in memory"));
        }
        bytes.resize(self.size as usize, 0);
        let len = lz4_flex::block::decompress_into(&self.stored.read_all()?, &mut bytes)
            .map_err(|error| failure(&self.stored, io::Error::other(error)))?;
        bytes.truncate(len);
        Ok(bytes)
    }

    fn advance(&self, pass: &mut Pass) -> Result<()> {
        let mut chunk = vec![0; (self.size - pass.position).min(CHUNK) as usize];
        pass.decoder.read_exact(&mut chunk).map_err(|error| failure(&self.stored, error))?;
        let chunk = Arc::new(chunk);
        if let Some(hasher) = &mut pass.hasher {
            hasher.update(chunk.clone());
        }
        if pass.recent.len() == 2 {
            pass.recent.pop_front();
        }
        let start = pass.position;
        pass.position += chunk.len() as u64;
        pass.recent.push_back((start, chunk));
        Ok(())
    }

    fn finish(&self, mut pass: Pass) -> Result<()> {
        while pass.position < self.size {
            self.advance(&mut pass)?;
        }
        if pass.decoder.read(&mut [0]).map_err(|error| failure(&self.stored, error))? != 0 {
            return Err(self.stored.damaged(0, "the compressed stream is longer than its stated size"));
        }
        match self.check {
            Check::Md5(hash) if pass.hasher.map(Md5::finish) != Some(hash) => {
                Err(self.stored.damaged(0, "the decompressed bytes do not match the hash in the header"))
            }
            Check::FinalNul if pass.recent.back().and_then(|(_, chunk)| chunk.last()) != Some(&0) => {
                Err(self.stored.damaged(0, "the decompressed text has no terminator"))
            }
            _ => Ok(()),
        }
    }
}

impl Source for Stream {
    fn verify(&self, _: u64, _: u64) -> Result<()> {
        let mut state = self.state();
        let pass = state.pass.take();
        state.verdict.get_or_insert_with(|| self.finish(pass.map_or_else(|| self.start(true), Ok)?)).clone()
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        let mut state = self.state();
        let usable = |pass: &Pass| pass.recent.front().is_none_or(|(start, _)| *start <= offset);
        let mut pass = state.pass.take().filter(usable).map_or_else(|| self.start(state.verdict.is_none()), Ok)?;
        while !buffer.is_empty() {
            while pass.position <= offset {
                self.advance(&mut pass)?;
            }
            let (start, chunk) = &pass.recent[pass.recent.partition_point(|(start, _)| *start <= offset) - 1];
            let available = &chunk[(offset - start) as usize..];
            let (part, rest) = buffer.split_at_mut(available.len().min(buffer.len()));
            part.copy_from_slice(&available[..part.len()]);
            offset += part.len() as u64;
            buffer = rest;
        }
        state.pass = Some(pass);
        Ok(())
    }

    fn locate(&self, offset: u64, error: Error) -> Error {
        self.stored.locate(0, error.context(format_args!("{offset} bytes into the decompressed stream")))
    }
}
