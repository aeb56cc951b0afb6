//! Packages: files that hold whole files. Each format lists its entries, and a [`Package`] reads them on demand.

mod codec;
mod conda;
mod deb;
mod entry;
mod image;
mod listing;
mod lone;
mod open;
mod registry;
mod rpm;
mod run;
pub(crate) mod sniff;
mod spool;
mod tar;
pub mod write;
mod zip;

pub use self::entry::{Class, Entry, checksum};
pub use self::open::Package;
pub use self::registry::{classify, is_package};
