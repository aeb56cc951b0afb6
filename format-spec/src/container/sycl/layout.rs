//! The names, numbers and sizes of a SYCL registration, for its reader and its writer.

/// The section that lists the address and the size of each image.
pub const IMAGE_TABLE: &str = ".tgtimg";
/// The runtime's function that takes a descriptor when the program starts.
pub const REGISTER: &str = "__sycl_register_lib";
/// The runtime's function that takes a descriptor when the program ends.
pub const UNREGISTER: &str = "__sycl_unregister_lib";
/// The format of an image that is stored as one zstd frame.
pub const COMPRESSED: u8 = 4;

/// The version of a descriptor.
pub const DESCRIPTOR_VERSION: u16 = 1;
/// The offload kind in a record of DPC++.
pub const KIND: u8 = 4;
/// The offload kind in a record of upstream's clang, and in each of LLVM's entries.
pub const UPSTREAM_KIND: u8 = 8;
/// The version in one of LLVM's entries.
pub const WIDE_ENTRY_VERSION: u16 = 1;
/// The size of a pointer, and the alignment of every table.
pub const WORD: u64 = 8;

/// Tells whether a record of this version has the two ends of a manifest.
pub fn has_manifest(version: u16) -> bool {
    version < 3
}

/// Returns the size of an image's record of this version.
pub fn record_size(version: u16) -> u64 {
    if has_manifest(version) {
        12 * WORD
    } else {
        10 * WORD
    }
}
