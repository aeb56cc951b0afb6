//! What a container holds besides its images. Manifests store these, so their fields are a format.

use serde::{Deserialize, Serialize};

use super::attributes::MetadataEntry;

/// The level of zstd that LLVM's bundler uses unless it is told another.
pub(super) const DEFAULT_LEVEL: i32 = 3;
/// From this size on, a bundle might not fit into 4 GiB once it is compressed.
const TOO_LARGE_FOR_VERSION_2: u64 = 0xff00_0000;

/// How a container is written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// One line of text that a CUDA fatbin or a HIP bundle carries, and that no runtime loads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// How a bundle is compressed as a whole, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    /// The alignment of each image in a binary bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alignment: Option<u64>,
    /// What starts a comment in a text bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// Whether a text bundle has text outside its markers, which writing it again would lose.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_outer_text: bool,
    /// What the header of a CUDA fatbin holds behind the fields that are known.
    #[serde(with = "hex", skip_serializing_if = "Vec::is_empty")]
    pub header_tail: Vec<u8>,
    /// The table of a kpack archive, in MessagePack, with its lists of code objects emptied.
    #[serde(with = "hex", skip_serializing_if = "Vec::is_empty")]
    pub kpack_table: Vec<u8>,
    /// Whether a SYCL registration has the records of upstream's clang, which are read but not written.
    #[serde(skip)]
    pub has_upstream_records: bool,
    /// The version of an offload binary. `None` stands for version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offload_version: Option<u32>,
    /// The entries of an offload binary that describe no image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metadata_entries: Vec<MetadataEntry>,
}

/// How a bundle is compressed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Compression {
    /// The version of the compressed bundle, from 1 to 3.
    pub version: u16,
    /// The level of zstd.
    #[serde(default = "default_level")]
    pub level: i32,
}

fn default_level() -> i32 {
    DEFAULT_LEVEL
}

impl Compression {
    /// Returns the usual compression for a bundle of `raw_size` bytes, in `version` if that is given.
    ///
    /// Version 2 is the one that every bundler with compression reads; only 3 holds more than 4 GiB.
    pub fn new(version: Option<u16>, raw_size: u64) -> Self {
        let fitting = if raw_size < TOO_LARGE_FOR_VERSION_2 {
            2
        } else {
            3
        };
        Self {
            version: version.unwrap_or(fitting),
            level: DEFAULT_LEVEL,
        }
    }
}
