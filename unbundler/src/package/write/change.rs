//! The new form of one file of a package.

use std::collections::BTreeMap;

use fatbundle_format::{Error, Region, Result};
use sha2::{Digest, Sha256};

use super::compress::compress;
use crate::Context;
use crate::package::codec::Codec;
use crate::package::entry::{Content, Entry, Place};
use crate::package::spool::Spool;

pub type Changes = BTreeMap<Place, Change>;

pub struct Change {
    pub place: Place,
    pub old_size: u64,
    /// `None` removes the file.
    pub new: Option<NewFile>,
}

/// It holds on to nothing of the old file, whose temporary space is thus given back.
pub struct NewFile {
    /// Compressed, where the file has a stream of its own.
    pub stored: Region,
    pub codec: Codec,
    pub size: u64,
    pub crc: u32,
    pub sha256: [u8; 32],
}

impl Change {
    pub fn removal(entry: &Entry) -> Result<Self> {
        let cause =
            "it is stored as a sparse file or with an extended size, and cannot be replaced";
        let place = entry
            .place
            .ok_or_else(|| Error::unsupported(cause).hint("change the unpacked folder"))?;
        Ok(Self {
            place,
            old_size: entry.size,
            new: None,
        })
    }

    pub fn new(context: &Context, entry: &Entry, data: Region) -> Result<Self> {
        let is_compressed =
            matches!(entry.content, Content::Checked(_, codec, _) if codec != Codec::Stored);
        let (mut crc, mut sha256, size) = (crc32fast::Hasher::new(), Sha256::new(), data.len());
        // The bytes may be made on demand, which is cheapest once and in order.
        let data = Spool::new(context).write_with(|output| {
            data.for_each_chunk(|chunk| {
                crc.update(chunk);
                sha256.update(chunk);
                output
                    .write_all(chunk)
                    .map_err(crate::package::codec::failure)
            })?;
            fatbundle_format::stream::verify(&data)
        })?;
        let codec = if is_compressed {
            Codec::Deflate
        } else {
            Codec::Stored
        };
        let stored = compress(context, &data, codec)?;
        // Thousands of small files must not keep a temporary file open each.
        let stored = if stored.len() < 256 << 10 {
            stored.read_all()?.into()
        } else {
            stored
        };
        let new = NewFile {
            stored,
            codec,
            size,
            crc: crc.finalize(),
            sha256: sha256.finalize().into(),
        };
        Ok(Self {
            new: Some(new),
            ..Self::removal(entry)?
        })
    }
}
