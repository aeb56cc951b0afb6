//! Digests of bytes that pass by.

use std::io::{self, Read, Write};

use md5::Md5;
use sha2::{Digest as _, Sha256, Sha384, Sha512};

use super::row::{Algorithm, Digest};

/// A reader or writer that takes the digest of all bytes that go through it.
pub struct Hashing<T> {
    inner: T,
    algorithm: Algorithm,
    state: State,
}

enum State {
    Md5(Md5),
    Sha256(Sha256),
    Sha384(Sha384),
    Sha512(Sha512),
}

impl<T> Hashing<T> {
    /// Wraps the reader or writer `inner`.
    pub fn new(inner: T, algorithm: Algorithm) -> Self {
        let state = match algorithm {
            Algorithm::Md5 => State::Md5(Md5::new()),
            Algorithm::Sha256 => State::Sha256(Sha256::new()),
            Algorithm::Sha384 => State::Sha384(Sha384::new()),
            Algorithm::Sha512 => State::Sha512(Sha512::new()),
        };
        Self {
            inner,
            algorithm,
            state,
        }
    }

    /// Returns the digest of the bytes so far.
    pub fn finish(self) -> Digest {
        let bytes = match self.state {
            State::Md5(state) => state.finalize().to_vec(),
            State::Sha256(state) => state.finalize().to_vec(),
            State::Sha384(state) => state.finalize().to_vec(),
            State::Sha512(state) => state.finalize().to_vec(),
        };
        Digest {
            algorithm: self.algorithm,
            bytes,
        }
    }

    /// Adds bytes that do not go through it.
    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.state {
            State::Md5(state) => state.update(bytes),
            State::Sha256(state) => state.update(bytes),
            State::Sha384(state) => state.update(bytes),
            State::Sha512(state) => state.update(bytes),
        }
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(buffer)?;
        self.update(&buffer[..len]);
        Ok(len)
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.inner.write(bytes)?;
        self.update(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
