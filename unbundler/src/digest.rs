//! Checksums and digests of byte ranges.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use fatbundle_format::{Region, Result};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::Xxh3;

fn feed(data: &Region, mut update: impl FnMut(&[u8])) -> Result<()> {
    data.for_each_chunk(|chunk| {
        update(chunk);
        Ok(())
    })
}

/// Returns the digest of `data` by the method `D`.
pub fn of<D: Digest>(data: &Region) -> Result<Vec<u8>> {
    let mut hasher = D::new();
    feed(data, |chunk| hasher.update(chunk))?;
    Ok(hasher.finalize().to_vec())
}

/// Returns the SHA-256 digest of `data`, in hexadecimal digits.
pub fn sha256(data: &Region) -> Result<String> {
    Ok(hex::encode(of::<Sha256>(data)?))
}

/// Returns the CRC-32 of `data`, as zip and gzip use it.
pub fn crc32(data: &Region) -> Result<u32> {
    let mut hasher = crc32fast::Hasher::new();
    feed(data, |chunk| hasher.update(chunk))?;
    Ok(hasher.finalize())
}

/// Returns the XXH3-128 hash of `data`, which is many times faster than SHA-256.
///
/// It tells contents apart, unless somebody has made them collide on purpose.
pub fn fingerprint(data: &Region) -> Result<u128> {
    let mut hasher = Xxh3::new();
    feed(data, |chunk| hasher.update(chunk))?;
    Ok(hasher.digest128())
}

/// Returns a number that stands for a value which is too large to keep.
pub fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
