//! All container formats, and the reading of those that announce themselves.

use serde::{Deserialize, Deserializer};

use super::{Container, Format, Signature};
use crate::bytes::HEAD_SIZE;
use crate::{Region, Result, limits};

/// Hosts are searched in this order.
pub(super) const FORMATS: &[Format] = &[
    Format::SYCL_REGISTRATION,
    Format::IMAGE_TABLE,
    Format::BUNDLE_SECTION,
    Format::BUNDLE,
    Format::COMPRESSED_BUNDLE,
    Format::TEXT_BUNDLE,
    Format::OFFLOAD_BINARY,
    Format::CUDA_FATBIN,
    Format::GFX_OBJECT,
    Format::GFX_BINARY,
    Format::UNDECODED,
    Format::GCC_PTX,
    Format::ADAPTIVE_CPP,
    Format::SYCLBIN,
    Format::KPACK,
    Format::AKS2,
    Format::EMBEDDED,
    Format::EMBEDDED_ZSTD,
    Format::EMBEDDED_INTEL,
    Format::EARLY,
    Format::MIC_OBJECT,
    Format::MIC_IMAGE,
    Format::MIC_COMPANION,
    Format::IN_GCC_LTO,
    Format::BARE,
];

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        match FORMATS.iter().find(|format| format.id == id) {
            Some(format) => Ok(*format),
            None => Err(serde::de::Error::custom(format!(
                "`{id}` is no container format"
            ))),
        }
    }
}

/// Returns the signature of the container that starts with `head`, if it is one that we know.
pub fn signature(head: &[u8]) -> Option<Signature> {
    FORMATS
        .iter()
        .filter_map(|format| format.signature)
        .find(|signature| (signature.matches)(head))
}

/// Decodes containers that follow one another, with or without zeros between them.
pub fn decode_all(data: &Region) -> Result<Vec<Container>> {
    let mut containers = Vec::new();
    decode_each(data, |container| containers.push(container))?;
    Ok(containers)
}

/// Does what [`decode_all`] does, but hands over each container at once, so that those before a fault are not lost.
pub(super) fn decode_each(data: &Region, mut found: impl FnMut(Container)) -> Result<()> {
    let mut offset = data.skip_zeros(0)?;
    let mut entries = 0;
    while offset < data.len() {
        let rest = data.skip(offset);
        let Some(signature) = signature(&rest.head(HEAD_SIZE)?) else {
            let cause = "a container should start here, but the bytes match no known format";
            return Err(rest.damaged(0, cause));
        };
        let container = (signature.decode)(&rest)?;
        entries += container.entry_count();
        rest.check_limit(0, "the number of images", entries, limits::ENTRIES)?;

        let size = container.stored.as_ref().unwrap_or(&rest).len();
        offset = data.skip_zeros(offset + size)?;
        found(container);
    }
    Ok(())
}
