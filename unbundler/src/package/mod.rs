//! Packages: files that hold whole files. Each format lists its files, and a [`Package`] reads them
//! on demand.

mod codec;
pub mod conda;
mod deb;
mod image;
mod listing;
pub mod lone;
mod open;
mod packed_file;
mod registry;
mod rpm;
mod run;
pub mod sniff;
pub mod tar;
pub mod unpack;
pub mod zip;

pub use self::codec::{Codec, damaged};
pub use self::listing::{Job, codec_of, normal};
pub use self::open::Package;
pub use self::packed_file::{Class, Content, PackedFile, Place};
pub use self::registry::{classify, is_package};
