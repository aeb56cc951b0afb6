//! NVIDIA's fatbin.

mod concatenated;
mod entry_header;
mod fatbin;
pub(crate) mod filler;
mod new_entry;
mod storage;

pub use self::concatenated::is_concatenated;
pub use self::entry_header::{EntryHeader, jit_options};
pub use self::fatbin::MAGIC;
pub(crate) use self::fatbin::USUAL_START;
pub use self::new_entry::{beside, entry, replaced};
pub use self::storage::{recompressed, stored_compactly, stored_with};
use super::{Format, Hidden, Signature};
use crate::image::Kind;

/// The section that holds the fatbins of an ELF file.
pub const SECTION: &str = ".nv_fatbin";
/// The section that holds the fatbins of relocatable device code.
pub const RELOCATABLE_SECTION: &str = "__nv_relfatbin";

impl Format {
    /// NVIDIA's fatbin.
    pub const CUDA_FATBIN: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(&MAGIC),
            decode: fatbin::decode,
            kind: Kind::CudaFatbin,
        }),
        sections: &[SECTION, ".nv_fatb", RELOCATABLE_SECTION],
        hidden: Some(Hidden {
            needle: fatbin::USUAL_START,
            decode: |candidate| Ok(fatbin::decode_hidden(candidate)),
        }),
        encode: fatbin::encode,
        feeds_device_link: true,
        may_be_empty: true,
        ..Self::named("cuda-fatbin")
    };
}
