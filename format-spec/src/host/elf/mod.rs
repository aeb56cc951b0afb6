//! ELF files of either class and byte order, and the changes to linked ones.

pub mod debug;
pub(super) mod extension;
mod header;
pub(super) mod holes;
pub mod needed;
mod notes;
mod records;
#[cfg(test)]
mod samples;
mod sections;
pub mod tables;

pub use self::header::{EM_K1OM, Encoder, Header, Identity, identify};
pub(crate) use self::records::segment;
pub(super) use self::records::{R_NONE, dynamic_table, global_symbol};
