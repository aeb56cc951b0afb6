//! LLVM's offload binary, versions 1 and 2.
//!
//! A binary is written again in the version that it had. A new one gets version 1, which every consumer reads.

mod entry;
mod key_order;
mod layout;
mod read;
mod write;

pub use self::entry::{IMAGE_EXTENSIONS, image_kind, model_of, offload_kind};
pub use self::key_order::in_llvm_order;
use super::{Format, Signature};
use crate::image::Kind;

/// The section in which clang stores offload binaries.
pub const SECTION: &str = ".llvm.offloading";
/// The section in which upstream's clang stores SYCL images, as offload binaries or bare.
pub(super) const SYCL_SECTION: &str = ".sycl_fatbin";
/// The section that holds them after `clang -r`.
const RELOCATABLE_SECTION: &str = ".llvm.offloading.relocatable";
/// The section that holds them where they are withheld from clang.
pub const WITHHELD_SECTION: &str = ".fatbundle.withheld";

impl Format {
    /// LLVM's offload binary.
    pub const OFFLOAD_BINARY: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(&layout::MAGIC),
            decode: read::decode,
            kind: Kind::OffloadBinary,
        }),
        sections: &[SECTION, RELOCATABLE_SECTION, SYCL_SECTION, WITHHELD_SECTION],
        encode: write::encode,
        one_target_each: true,
        feeds_device_link: true,
        ..Self::named("offload-binary")
    };
}
