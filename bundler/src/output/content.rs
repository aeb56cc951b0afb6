//! The bytes of a file that is to be written.

use std::io::{Seek, Write};

use fatbundle_format::container::{Compression, compressed};
use fatbundle_format::{Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::spool::Spool;

/// The bytes of a file that is to be written.
#[derive(Clone)]
pub enum Content {
    /// These very bytes.
    Plain(Region),
    /// A bundle that is compressed as it is written.
    Compressed(Region, Compression),
}

impl From<Region> for Content {
    fn from(region: Region) -> Self {
        Self::Plain(region)
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Plain(bytes.into())
    }
}

impl Content {
    /// Returns the final bytes, so that something can be laid out around them.
    pub fn into_region(self, context: &Context) -> Result<Region> {
        match self {
            Self::Plain(data) => Ok(data),
            Self::Compressed(raw, compression) => Spool::new(context)
                .write_with(|output| compress(context, &raw, compression, output)),
        }
    }
}

pub(super) fn compress(
    context: &Context,
    raw: &Region,
    compression: Compression,
    output: &mut (impl Write + Seek),
) -> Result<()> {
    context.expect(raw.len());
    compressed::encode(raw, compression, output, context.threads(), &|bytes| {
        context.advance(bytes)
    })
}
