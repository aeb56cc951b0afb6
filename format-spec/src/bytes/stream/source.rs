//! Serves reads at any offset of a compressed stream, with as few passes as it can.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::cache::PieceCache;
use super::method::{Method, check_zstd_window};
use super::pass::{CHUNK, Check, Compressed, Pass};
use crate::{Error, Result, Source};

/// How many times its size may be decompressed before a stream is kept in memory.
pub(super) const MOST_PASSES: u64 = 6;
/// The largest stream that is decompressed in one call.
const DECOMPRESSED_AT_ONCE: u64 = 64 << 20;

/// The source of the decompressed bytes of a stream.
pub(super) struct Stream {
    /// What it decompresses.
    pub compressed: Compressed,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pass: Option<Pass>,
    /// What came of checking the size and the hash, once that is done.
    verdict: Option<Result<()>>,
    /// The bytes that passes have decompressed before they were given up.
    wasted: u64,
    cache: Option<Result<Box<PieceCache>>>,
}

impl Stream {
    /// Returns a source that has read nothing yet.
    pub fn new(compressed: Compressed) -> Self {
        Self {
            compressed,
            state: Mutex::default(),
        }
    }

    /// Tells whether starting over costs only as much as is then read. An LZ4 block is decompressed whole.
    pub fn restarts_cheaply(&self) -> bool {
        self.compressed.method != Method::Lz4
    }

    /// Returns the number of decompressed bytes.
    pub fn size(&self) -> u64 {
        self.compressed.size
    }

    /// Ends a pass that has gone too far. One that is nearly through gives the verdict, which spares another.
    fn give_up(&self, state: &mut State, pass: Pass) {
        state.wasted += pass.position;
        if state.verdict.is_none() && self.compressed.size - pass.position <= CHUNK {
            state.verdict = Some(pass.finish(&self.compressed));
        }
    }

    /// Tells whether the size and the hash have been checked.
    #[cfg(test)]
    pub fn has_verdict(&self) -> bool {
        self.state().verdict.is_some()
    }

    /// Forgets all but the verdict.
    pub fn release(&self) {
        let mut state = self.state();
        *state = State {
            verdict: state.verdict.take(),
            ..State::default()
        };
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the pass that is under way out of `state`, or starts one.
    fn take_pass(&self, state: &mut State) -> Result<Pass> {
        match state.pass.take() {
            Some(pass) => Ok(pass),
            None => Pass::start(&self.compressed, state.verdict.is_none()),
        }
    }

    fn read_from_cache(&self, state: &mut State, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let cache = state
            .cache
            .get_or_insert_with(|| self.fill_cache(&mut state.verdict));
        match cache {
            Ok(cache) => cache.read_at(offset, buffer),
            Err(error) => Err(error.clone()),
        }
    }

    /// That takes a whole pass, which gives the verdict too.
    fn fill_cache(&self, verdict: &mut Option<Result<()>>) -> Result<Box<PieceCache>> {
        let stream = &self.compressed;
        let mut pass = Pass::start(stream, verdict.is_none())?;
        let mut cache = Box::<PieceCache>::default();
        while pass.position < stream.size {
            let chunk = pass.advance(stream)?;
            cache
                .append(&chunk)
                .map_err(|error| stream.stored.locate(0, error))?;
        }

        if verdict.is_none() {
            *verdict = Some(pass.finish(stream));
        }
        Ok(cache)
    }
}

impl Source for Stream {
    /// In one call, zstd clears and copies no buffer. Where that fails, a pass says what is wrong.
    fn whole(&self, len: u64) -> Option<Vec<u8>> {
        let stream = &self.compressed;
        let terminator: &[u8] = match stream.check {
            Check::Nothing => b"",
            Check::FinalNul => b"\0",
            Check::Md5(_) => return None,
        };
        let is_all = len + terminator.len() as u64 == stream.size;
        let is_small = stream.size.max(stream.stored.len()) <= DECOMPRESSED_AT_ONCE;
        if !is_all || stream.method != Method::Zstd || !is_small {
            return None;
        }

        let stored = stream.stored.read_all().ok()?;
        check_zstd_window(&stream.stored, &stored).ok()?;
        let frame_size = zstd::zstd_safe::find_frame_compressed_size(&stored).ok()?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(stream.size as usize).ok()?;
        let written = zstd::zstd_safe::decompress(&mut bytes, stored.get(..frame_size)?).ok()?;
        if written as u64 != stream.size || !bytes.ends_with(terminator) {
            return None;
        }
        bytes.truncate(len as usize);

        *self.state() = State {
            verdict: Some(Ok(())),
            ..State::default()
        };
        Some(bytes)
    }

    fn verify(&self, _: u64, _: u64) -> Result<()> {
        let mut state = self.state();
        if let Some(verdict) = state.verdict.clone() {
            state.pass = None;
            return verdict;
        }
        let verdict = self
            .take_pass(&mut state)
            .and_then(|pass| pass.finish(&self.compressed));
        state.verdict = Some(verdict.clone());
        verdict
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut state = self.state();
        if let Some(given_up) = state.pass.take_if(|pass| pass.is_past(offset)) {
            self.give_up(&mut state, given_up);
        }
        if state.wasted > MOST_PASSES * self.compressed.size.max(CHUNK) {
            return self.read_from_cache(&mut state, offset, buffer);
        }

        let mut pass = self.take_pass(&mut state)?;
        let result = pass.read(&self.compressed, offset, buffer);
        match result {
            Ok(()) => state.pass = Some(pass),
            Err(_) => state.wasted += pass.position,
        }
        result
    }

    fn locate(&self, offset: u64, error: Error) -> Error {
        let error = error.context(format_args!("{offset} bytes into the decompressed stream"));
        self.compressed.stored.locate(0, error)
    }
}
