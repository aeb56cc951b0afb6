//! Ranges of bytes, and the ways to read, decompress and assemble them. Nothing here knows a file format.

pub(crate) mod digest;
pub mod fields;
pub mod plan;
mod reader;
mod region;
mod scan;
pub mod stream;
pub(crate) mod strings;

pub use self::region::{Region, Source};

/// So many bytes at the start of a host file or a container tell its format.
pub(crate) const HEAD_SIZE: u64 = 64;
