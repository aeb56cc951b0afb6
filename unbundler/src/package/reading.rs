//! What the reader of one package works with, and the limits that it works under.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fatbundle_format::{FilePath, Result, limits};

use super::faults::require_within;
use super::packed_file::Class;
use crate::Context;

/// The reading of one package.
#[derive(Clone)]
pub struct Reading {
    /// What the work runs in.
    pub context: Context,
    /// Where the package lies.
    pub path: FilePath,
    /// Tells what a file of the package is, from its first bytes and its size.
    pub classify: fn(&[u8], u64) -> Class,
    /// What it may still cost.
    pub allowance: Arc<Allowance>,
}

/// How much a package, with all packages in it, may unpack and list.
pub struct Allowance {
    most_bytes: u64,
    unpacked_bytes: AtomicU64,
    listed_files: AtomicU64,
}

impl Allowance {
    /// Returns the allowance of a package that has `size` bytes.
    pub fn for_size(size: u64) -> Arc<Self> {
        Arc::new(Self {
            most_bytes: limits::unpacked_bytes(size),
            unpacked_bytes: AtomicU64::new(0),
            listed_files: AtomicU64::new(0),
        })
    }

    /// Counts `bytes` as unpacked, and fails once that is too much.
    pub fn unpack(&self, bytes: u64) -> Result<()> {
        // A size that a header claims must not make the counter wrap round.
        let counted = bytes.min(self.most_bytes + 1);
        let before = self.unpacked_bytes.fetch_add(counted, Relaxed);
        let total = before.saturating_add(bytes);
        require_within("its unpacked size in bytes", total, self.most_bytes)
    }

    /// Counts so many `files` of one package as listed, and fails once they are too many.
    pub fn list(&self, files: u64) -> Result<()> {
        require_within("the number of its files", files, limits::PACKAGE_ENTRIES)?;
        let total = self.listed_files.fetch_add(files, Relaxed) + files;
        let what = "the number of files in it and its packages";
        require_within(what, total, limits::NESTED_ENTRIES)
    }

    /// Counts all that is read from `input` as unpacked, as a stream does not say how long it is.
    pub fn metered<'a>(&'a self, input: impl Read + 'a) -> impl Read + 'a {
        Metered {
            input,
            allowance: self,
        }
    }
}

struct Metered<'a, R> {
    input: R,
    allowance: &'a Allowance,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        let counted = self.allowance.unpack(len as u64);
        counted.map_err(io::Error::other)?;
        Ok(len)
    }
}
