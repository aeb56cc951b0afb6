//! Splits a wheel into a host wheel, and a device wheel for each group.

mod description;
mod store_digest;
mod store_files;
mod writer;

pub(super) use self::description::Description;
pub(in crate::split) use self::store_digest::StoreDigest;
pub(super) use self::writer::{slashed, split};
