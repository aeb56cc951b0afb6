//! The last bytes that are loaded from a companion: the digest of its content, and a magic.

use super::identity::IDENTITY_OFFSET;
use crate::host::Object;
use crate::{Region, Result};

/// The section of a companion that holds its trailer.
pub(super) const SECTION: &str = ".companion.end";
const MAGIC: [u8; 8] = *b"FBDEVEND";
const SIZE: u64 = (size_of::<ContentDigest>() + MAGIC.len()) as u64;

/// The XXH3-128 hash of a companion's content, as a little-endian number.
pub type ContentDigest = [u8; 16];

/// The digest that a companion states, with the bytes that it is of.
pub struct Trailer {
    /// The digest that `split` recorded.
    pub digest: ContentDigest,
    /// All from the identity up to the trailer. The ELF headers are left out, as `strip` changes them.
    pub content: Region,
}

impl Trailer {
    /// Reads the trailer that ends at `loaded_size`, where the loader looks for it.
    pub fn ending_at(companion: &Region, loaded_size: u64) -> Result<Self> {
        let offset = loaded_size.saturating_sub(SIZE);
        let bytes = companion.skip(offset).head(SIZE)?;
        let digest = bytes.strip_suffix(&MAGIC).map(ContentDigest::try_from);
        let Some(Ok(digest)) = digest else {
            return Err(companion.damaged(offset, "the end of this companion is damaged"));
        };
        Ok(Self {
            digest,
            content: companion.take(offset).skip(IDENTITY_OFFSET),
        })
    }

    /// Reads the trailer of a companion whose host is not at hand. `object` is `companion`, parsed.
    pub fn read(companion: &Region, object: &Object) -> Result<Self> {
        let Some(section) = object.find_section_data(SECTION) else {
            return Err(companion.damaged(0, "this companion has no trailer"));
        };
        Self::ending_at(companion, section.start() - companion.start() + SIZE)
    }
}

/// Returns the bytes of a trailer.
pub(super) fn encode(digest: ContentDigest) -> Vec<u8> {
    [&digest[..], &MAGIC].concat()
}

/// Returns `companion` with this digest in the trailer that ends at `loaded_size`.
pub(super) fn with_digest(companion: &Region, loaded_size: u64, digest: ContentDigest) -> Region {
    crate::plan::patch(companion, loaded_size - SIZE, &digest)
}
