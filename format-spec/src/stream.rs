//! A compressed stream as a [`Region`] of its decompressed bytes.
//!
//! Reading forwards decompresses once, in constant memory; reading far backwards starts over, until that has
//! cost so much that the stream is better kept in memory, in a form that can be read in any order.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::digest::Md5;
use crate::shelf::{self, Shelf};
use crate::{Error, Region, Result, Source, limits};

const CHUNK: u64 = 8 * shelf::PIECE as u64;
/// How many times its size may be decompressed before a stream is kept in memory.
const MOST_PASSES: u64 = 6;
/// With a whole frame at hand and room for all of its output, zstd needs no window of its own.
const READ_WHOLE: u64 = 2 << 20;
const DECOMPRESSED_AT_ONCE: u64 = 64 << 20;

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
        return Err(stored.damaged(
            0,
            format!(
                "{} compressed bytes cannot hold the {size} claimed",
                stored.len()
            ),
        ));
    }
    limits::check("the decompressed size", size, limits::STREAM_BYTES)
        .map_err(|error| stored.locate(0, error))?;
    Ok(Region::new(
        size,
        Stream {
            stored,
            method,
            size,
            check,
            state: Mutex::default(),
        },
    ))
}

/// The decompressed bytes of one zstd frame that states its own size.
pub fn zstd_frame(stored: Region) -> Result<Region> {
    match zstd::zstd_safe::get_frame_content_size(&stored.head(18)?) {
        Ok(Some(size)) => decompressed(stored, Method::Zstd, size, Check::Nothing),
        _ => Err(stored.damaged(
            0,
            "the image is marked as compressed, but is no zstd frame with a size",
        )),
    }
}

/// How many bytes the stream at the start of `stored` takes, which only decompressing it can tell.
pub fn stored_len(stored: &Region, method: Method, size: u64) -> Result<u64> {
    if method == Method::Zstd {
        check_window(stored, &stored.head(18)?)?;
    }
    let mut input = BufReader::new(stored.reader());
    let bound = size.min(limits::STREAM_BYTES).saturating_add(1);
    let drained = decoder(method, &mut input)
        .and_then(|decoder| io::copy(&mut decoder.take(bound), &mut io::sink()));
    drained
        .and_then(|_| input.stream_position())
        .map_err(|error| failure(stored, error))
}

pub fn is_compressed(region: &Region) -> bool {
    region.source::<Stream>().is_some()
}

/// `region` in a form that is cheap to read in any order.
pub fn seekable(region: &Region) -> Result<Region> {
    if is_compressed(region) {
        region.loaded()
    } else {
        Ok(region.clone())
    }
}

/// Decompresses the rest of every stream that `region` draws on, and checks its size and hash.
pub fn verify(region: &Region) -> Result<()> {
    region.verify()
}

/// Frees the decoder, whose window can be large, until the next read.
pub fn release(region: &Region) {
    if let Some(stream) = region.source::<Stream>() {
        let mut state = stream.state();
        *state = State {
            verdict: state.verdict.take(),
            ..State::default()
        };
    }
}

fn decoder<'a>(
    method: Method,
    input: impl BufRead + Send + 'a,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    match method {
        Method::Zlib => Ok(Box::new(flate2::bufread::ZlibDecoder::new(input))),
        Method::Zstd => Ok(Box::new(zstd::Decoder::with_buffer(input)?.single_frame())),
        Method::Lz4 => Err(io::Error::other("an LZ4 block cannot be streamed")),
    }
}

/// zstd checks a frame's window itself only where it cannot decompress the frame in one step.
fn check_window(stored: &Region, head: &[u8]) -> Result<()> {
    let [0x28, 0xb5, 0x2f, 0xfd, flags, descriptor, ..] = *head else {
        return Ok(());
    };
    let window = if flags & 0x20 != 0 {
        zstd::zstd_safe::get_frame_content_size(head)
            .ok()
            .flatten()
            .unwrap_or(0)
    } else {
        let base = 1_u64 << (10 + (descriptor >> 3));
        base + base / 8 * u64::from(descriptor & 7)
    };
    limits::check("the zstd window", window, limits::ZSTD_WINDOW_BYTES)
        .map_err(|error| stored.locate(0, error))
}

/// Our own read errors travel through the decoders inside `io::Error`.
fn failure(stored: &Region, error: io::Error) -> Error {
    error
        .downcast::<Error>()
        .unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                stored.damaged(0, "the compressed stream ends before its stated size")
            }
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
    /// The bytes that passes have decompressed before they were given up.
    wasted: u64,
    shelf: Option<Result<Box<Shelf>>>,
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
            let capacity = if self.stored.len() <= READ_WHOLE {
                self.stored.len()
            } else {
                128 << 10
            };
            let mut input = BufReader::with_capacity(capacity as usize, self.stored.reader());
            if self.method == Method::Zstd {
                let head = input
                    .fill_buf()
                    .map_err(|error| failure(&self.stored, error))?;
                check_window(&self.stored, head)?;
            }
            decoder(self.method, input).map_err(|error| failure(&self.stored, error))?
        };
        let hasher = (hashed && matches!(self.check, Check::Md5(_))).then(Md5::default);
        Ok(Pass {
            decoder,
            position: 0,
            recent: VecDeque::new(),
            hasher,
        })
    }

    fn lz4_block(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.size > limits::LOADED_BYTES || bytes.try_reserve_exact(self.size as usize).is_err()
        {
            return Err(self
                .stored
                .unsupported(0, "the LZ4 block is too large to hold in memory"));
        }
        bytes.resize(self.size as usize, 0);
        let len = lz4_flex::block::decompress_into(&self.stored.read_all()?, &mut bytes)
            .map_err(|error| failure(&self.stored, io::Error::other(error)))?;
        bytes.truncate(len);
        Ok(bytes)
    }

    fn advance(&self, pass: &mut Pass) -> Result<()> {
        let mut chunk = vec![0; (self.size - pass.position).min(CHUNK) as usize];
        pass.decoder
            .read_exact(&mut chunk)
            .map_err(|error| failure(&self.stored, error))?;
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

    fn read(&self, pass: &mut Pass, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            // Nothing else needs these bytes, and they are more than would stay.
            if pass.position == offset
                && buffer.len() as u64 > 2 * CHUNK
                && matches!(self.check, Check::Nothing)
            {
                pass.recent.clear();
                pass.position += buffer.len() as u64;
                return pass
                    .decoder
                    .read_exact(buffer)
                    .map_err(|error| failure(&self.stored, error));
            }
            while pass.position <= offset {
                self.advance(pass)?;
            }
            let (start, chunk) =
                &pass.recent[pass.recent.partition_point(|(start, _)| *start <= offset) - 1];
            let available = &chunk[(offset - start) as usize..];
            let (part, rest) = buffer.split_at_mut(available.len().min(buffer.len()));
            part.copy_from_slice(&available[..part.len()]);
            offset += part.len() as u64;
            buffer = rest;
        }
        Ok(())
    }

    fn shelve(&self, verdict: &mut Option<Result<()>>) -> Result<Box<Shelf>> {
        let (mut pass, mut shelf) = (self.start(verdict.is_none())?, Box::<Shelf>::default());
        while pass.position < self.size {
            self.advance(&mut pass)?;
            let appended = pass
                .recent
                .back()
                .map_or(Ok(()), |(_, chunk)| shelf.append(chunk));
            appended.map_err(|error| self.stored.locate(0, error))?;
        }
        verdict.get_or_insert_with(|| self.finish(pass));
        Ok(shelf)
    }

    fn finish(&self, mut pass: Pass) -> Result<()> {
        while pass.position < self.size {
            self.advance(&mut pass)?;
        }
        if pass
            .decoder
            .read(&mut [0])
            .map_err(|error| failure(&self.stored, error))?
            != 0
        {
            return Err(self
                .stored
                .damaged(0, "the compressed stream is longer than its stated size"));
        }
        match self.check {
            Check::Md5(hash) if pass.hasher.map(Md5::finish) != Some(hash) => {
                Err(self.stored.damaged(
                    0,
                    "the decompressed bytes do not match the hash in the header",
                ))
            }
            Check::FinalNul
                if pass.recent.back().and_then(|(_, chunk)| chunk.last()) != Some(&0) =>
            {
                Err(self
                    .stored
                    .damaged(0, "the decompressed text has no terminator"))
            }
            _ => Ok(()),
        }
    }
}

impl Source for Stream {
    /// In one call, zstd clears and copies no buffer. Where that fails, a pass says what is wrong.
    fn whole(&self, len: u64) -> Option<Vec<u8>> {
        let is_plain = self.method == Method::Zstd && matches!(self.check, Check::Nothing);
        if len != self.size || !is_plain || self.size.max(self.stored.len()) > DECOMPRESSED_AT_ONCE
        {
            return None;
        }
        let (stored, mut bytes) = (self.stored.read_all().ok()?, Vec::new());
        check_window(&self.stored, &stored).ok()?;
        let frame = stored.get(..zstd::zstd_safe::find_frame_compressed_size(&stored).ok()?)?;
        bytes.try_reserve_exact(self.size as usize).ok()?;
        zstd::zstd_safe::decompress(&mut bytes, frame)
            .ok()
            .filter(|&written| written as u64 == len)?;
        *self.state() = State {
            verdict: Some(Ok(())),
            ..State::default()
        };
        Some(bytes)
    }

    fn verify(&self, _: u64, _: u64) -> Result<()> {
        let mut state = self.state();
        let pass = state.pass.take();
        state
            .verdict
            .get_or_insert_with(|| self.finish(pass.map_or_else(|| self.start(true), Ok)?))
            .clone()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut state = self.state();
        let is_past = |pass: &mut Pass| {
            pass.recent
                .front()
                .map_or(pass.position, |(start, _)| *start)
                > offset
        };
        state.wasted += state.pass.take_if(is_past).map_or(0, |pass| pass.position);
        if state.wasted > MOST_PASSES * self.size.max(CHUNK) {
            let State { shelf, verdict, .. } = &mut *state;
            let shelf = shelf.get_or_insert_with(|| self.shelve(verdict));
            return shelf
                .as_mut()
                .map_err(|error| error.clone())?
                .read_at(offset, buffer);
        }
        let mut pass = state
            .pass
            .take()
            .map_or_else(|| self.start(state.verdict.is_none()), Ok)?;
        let result = self.read(&mut pass, offset, buffer);
        match result {
            Ok(()) => state.pass = Some(pass),
            Err(_) => state.wasted += pass.position,
        }
        result
    }

    fn locate(&self, offset: u64, error: Error) -> Error {
        self.stored.locate(
            0,
            error.context(format_args!("{offset} bytes into the decompressed stream")),
        )
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use super::*;

    /// Counts the bytes that are read from it.
    struct Counted(Vec<u8>, AtomicU64);

    impl Source for Counted {
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
            self.1.fetch_add(buffer.len() as u64, Relaxed);
            buffer.copy_from_slice(&self.0[offset as usize..][..buffer.len()]);
            Ok(())
        }
    }

    fn sample() -> (Vec<u8>, Vec<u8>) {
        let raw = (0..20_000_u32)
            .map(|number| number.to_le_bytes().repeat(100))
            .collect::<Vec<_>>()
            .concat();
        (zstd::bulk::compress(&raw, 1).unwrap(), raw)
    }

    /// What reading 200 pieces from last to first gives, and how many times over that reads the stored bytes.
    fn backwards(stored: Vec<u8>, size: u64, check: Check) -> (Vec<Result<Vec<u8>>>, u64, Region) {
        let stored = Region::new(stored.len() as u64, Counted(stored, AtomicU64::new(0)));
        let raw = decompressed(stored.clone(), Method::Zstd, size, check).unwrap();
        let pieces = Vec::from_iter(
            (0..200)
                .rev()
                .map(|piece| raw.read(piece * size / 200, size / 200, "a piece")),
        );
        (
            pieces,
            stored.source::<Counted>().unwrap().1.load(Relaxed) / stored.len(),
            raw,
        )
    }

    #[test]
    fn reading_backwards_takes_a_few_passes_and_still_checks_the_hash() {
        let (stored, raw) = sample();
        let hash = *fast_md5::digest(&raw).first_chunk().unwrap();
        for (hash, is_right) in [(hash, true), ([0; 8], false)] {
            let (pieces, passes, stream) =
                backwards(stored.clone(), raw.len() as u64, Check::Md5(hash));
            assert!(
                pieces
                    .into_iter()
                    .rev()
                    .map(Result::unwrap)
                    .eq(raw.chunks(raw.len() / 200))
            );
            assert!(passes <= MOST_PASSES + 3, "{passes}");
            assert_eq!(verify(&stream).is_ok(), is_right);
        }
    }

    #[test]
    fn a_stream_that_is_cut_short_is_not_tried_again_for_every_piece() {
        let (stored, raw) = sample();
        let (pieces, passes, _) = backwards(
            stored[..stored.len() / 2].to_vec(),
            raw.len() as u64,
            Check::Nothing,
        );
        assert!(pieces[..50].iter().all(Result::is_err));
        assert!(passes <= 4 * MOST_PASSES, "{passes}");
    }

    #[test]
    fn a_whole_frame_is_loaded_only_where_its_size_is_true() {
        let (stored, raw) = sample();
        let load = |stored: &[u8], size: usize| {
            let stream = decompressed(
                stored.to_vec().into(),
                Method::Zstd,
                size as u64,
                Check::Nothing,
            )?;
            seekable(&stream)?
                .read_all()
                .and_then(|bytes| verify(&stream).map(|()| bytes))
        };
        assert!(load(&[&stored[..], &[0; 7]].concat(), raw.len()).unwrap() == raw);
        for (stored, size) in [
            (&stored[..], raw.len() - 1),
            (&stored, raw.len() + 1),
            (&stored[..999], raw.len()),
        ] {
            assert!(load(stored, size).is_err());
        }
    }

    #[test]
    fn a_long_read_leaves_the_stream_ready_for_any_other() {
        let (stored, raw) = sample();
        let stream = zstd_frame(stored.into()).unwrap();
        for (offset, len) in [
            (0, 1 << 20),
            (1 << 20, 9),
            ((1 << 20) - 9, 9),
            (5, 3 << 20),
            (0, raw.len()),
        ] {
            assert!(
                stream.read(offset as u64, len as u64, "a part").unwrap() == raw[offset..][..len]
            );
        }
        verify(&stream).unwrap();
    }
}
