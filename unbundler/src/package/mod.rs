//! Packages: files that hold whole files. Each format lists its files, and a [`Package`] reads them
//! on demand.

mod codec;
mod concatenated;
pub mod conda;
pub mod container_image;
mod deb;
pub mod faults;
mod format;
mod listing;
mod lone;
mod open;
mod packed_file;
mod reading;
mod registry;
mod rpm;
pub mod sniff;
mod stream_lister;
pub mod tar;
pub mod unpack;
pub mod zip;

pub use self::codec::Codec;
pub use self::format::PackageFormat;
pub use self::listing::{Listing, normal};
pub use self::open::{Package, read_through};
pub use self::packed_file::{Class, PackedFile, Place, Storage};
pub use self::reading::{Allowance, Reading};
pub use self::registry::{classify, is_package};
