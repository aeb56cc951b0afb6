//! ROCm's kpack archive: the code objects of several HIP hosts, which hold only a reference to it.

mod read;
mod reference;
mod table;
mod write;

pub use self::reference::{GPU_PLACEHOLDER, Reference};
use super::{Format, Signature};
use crate::image::Kind;

impl Format {
    /// ROCm's kpack archive.
    pub const KPACK: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(&table::MAGIC),
            decode: read::decode,
            kind: Kind::Opaque,
        }),
        encode: write::encode,
        may_be_empty: true,
        ..Self::named("kpack")
    };
}
