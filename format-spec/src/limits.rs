//! Bounds on what a file can make us do. `docs/limits.md` sets them beside what real libraries need.

use std::cell::Cell;

use crate::{Error, Result};

/// Containers inside images inside containers.
pub const NESTING: u32 = 8;
/// Entries in one container, and containers in one file or member.
pub const ENTRIES: u64 = 1 << 20;
/// One name of any kind, or one string of a container's tables.
pub const NAME_BYTES: u64 = 1 << 20;
/// The decompressed size of one stream.
pub const STREAM_BYTES: u64 = 64 << 30;
/// The window of one zstd frame.
pub const ZSTD_WINDOW_BYTES: u64 = 128 << 20;
/// One table or image that must be in memory to be parsed.
pub const LOADED_BYTES: u64 = 1 << 30;
/// The files of one package.
pub const PACKAGE_ENTRIES: u64 = 1 << 20;
/// The names and link targets of one package, together.
pub const PACKAGE_NAME_BYTES: u64 = 128 << 20;
/// The files of a package and of all packages in it.
pub const NESTED_ENTRIES: u64 = 4 << 20;

/// What a package of `size` bytes, with all packages in it, may unpack to.
pub fn unpacked_bytes(size: u64) -> u64 {
    size.saturating_mul(100)
        .saturating_add(4 << 30)
        .min(512 << 30)
}

/// What the table of a compressed bundle of `size` bytes may take. It stays in memory, for every member of an archive.
pub fn compressed_table_bytes(size: u64) -> u64 {
    size.saturating_mul(64).saturating_add(16 << 10)
}

pub fn check(what: &str, amount: u64, limit: u64) -> Result<()> {
    if amount > limit {
        return Err(Error::unsupported(format!(
            "{what} is {amount}, over the limit of {limit}"
        )));
    }
    Ok(())
}

/// Fails if a name of `len` bytes is over the limit. `what` says which name it is.
pub fn check_name(what: &str, len: u64) -> Result<()> {
    if len > NAME_BYTES {
        let cause = format!("{what} is longer than 1 MiB, the limit for one name");
        return Err(Error::unsupported(cause));
    }
    Ok(())
}

/// Caps the work on tables whose entries may share data, in proportion to the bytes that hold them.
pub struct Budget(Cell<u64>);

impl Budget {
    pub fn for_size(bytes: u64) -> Self {
        Self(Cell::new(bytes.saturating_mul(16).saturating_add(4 << 20)))
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        let left = self.0.get().checked_sub(bytes).ok_or_else(|| {
            Error::unsupported("its entries point at the same data over and over, past the limit of 16 times its size")
        })?;
        self.0.set(left);
        Ok(())
    }
}
