//! Bounds on what a file can make us do. `docs/limits.md` sets them beside what real libraries need.

use std::cell::Cell;

use crate::{Error, Result};

/// The deepest that containers may lie inside the images of other containers.
pub const NESTING: u32 = 8;
/// The most images in one container, file or member, and the most members in an archive.
pub const ENTRIES: u64 = 1 << 20;
/// The most bytes in one name of any kind, or in one string of a container's tables.
pub const NAME_BYTES: u64 = 1 << 20;
/// The most bytes that one stream may decompress to.
pub const STREAM_BYTES: u64 = 64 << 30;
/// The largest window that a zstd frame may ask for.
pub const ZSTD_WINDOW_BYTES: u64 = 128 << 20;
/// The most bytes in one table or image that must be in memory to be parsed.
pub const LOADED_BYTES: u64 = 1 << 30;
/// The most files in one package.
pub const PACKAGE_ENTRIES: u64 = 1 << 20;
/// The most bytes in the names and link targets of one package, together.
pub const PACKAGE_NAME_BYTES: u64 = 128 << 20;
/// The most files in a package and in all packages in it.
pub const NESTED_ENTRIES: u64 = 4 << 20;
/// The most layers in one container image.
pub const IMAGE_LAYERS: u64 = 1024;
/// The most manifests in one archive or folder of container images.
pub const IMAGE_MANIFESTS: u64 = 1024;

/// Returns what a package of `size` bytes, with all packages in it, may unpack to.
pub fn unpacked_bytes(size: u64) -> u64 {
    size.saturating_mul(100)
        .saturating_add(4 << 30)
        .min(512 << 30)
}

/// Returns what the table of a compressed bundle of `size` bytes may take.
///
/// That table stays in memory, for every member of an archive.
pub fn compressed_table_bytes(size: u64) -> u64 {
    size.saturating_mul(64).saturating_add(16 << 10)
}

/// Fails if `amount` is over `limit`. `what` names the amount, as in "the number of images".
pub fn check(what: &str, amount: u64, limit: u64) -> Result<()> {
    if amount > limit {
        let cause = format!("{what} is {amount}, over the limit of {limit}");
        return Err(Error::unsupported(cause));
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
pub struct Budget {
    left: Cell<u64>,
}

impl Budget {
    /// Returns the budget for tables of so many bytes: 16 times as many, and 4 MiB more.
    pub fn for_size(bytes: u64) -> Self {
        let total = bytes.saturating_mul(16).saturating_add(4 << 20);
        Self {
            left: Cell::new(total),
        }
    }

    /// Counts work on so many bytes, and fails if the budget does not cover it.
    pub fn spend(&self, bytes: u64) -> Result<()> {
        let Some(left) = self.left.get().checked_sub(bytes) else {
            return Err(Error::unsupported(
                "its entries point at the same data over and over, past the limit of 16 times its size",
            ));
        };
        self.left.set(left);
        Ok(())
    }
}
