//! The header in front of each member.

use super::member::Stamp;
use crate::fields::Put;

/// The size of a header.
pub(super) const HEADER_SIZE: u64 = 60;
/// The size of the field for the name, which a header starts with.
pub(super) const NAME_FIELD_SIZE: usize = 16;
/// The largest number that the field for the size can hold.
pub(super) const LARGEST_MEMBER: u64 = 9_999_999_999;
/// The name of the second index of a COFF library, for ARM64EC.
pub(super) const EC_INDEX: &[u8] = b"/<ECSYMBOLS>/";

/// Returns a header with `name_field` as it is given. A number in the stamp keeps as many last digits as fit.
pub(super) fn encode(name_field: &[u8], stamp: Stamp, size: u64) -> Vec<u8> {
    let date = stamp.date % 1_000_000_000_000;
    let user = stamp.user % 1_000_000;
    let group = stamp.group % 1_000_000;
    let mode = stamp.mode & 0o7777_7777;

    let mut bytes = Vec::with_capacity(HEADER_SIZE as usize);
    bytes.raw(name_field);
    bytes.resize(NAME_FIELD_SIZE, b' ');
    bytes.raw(format!("{date:<12}{user:<6}{group:<6}{mode:<8o}{size:<10}`\n").as_bytes());
    bytes
}

/// Returns the size of the contents behind the header that `bytes` start with, or `None` if that is cut short.
pub(super) fn stated_size(bytes: &[u8]) -> Option<u64> {
    let (header, _) = object::from_bytes::<object::archive::Header>(bytes).ok()?;
    let digits = String::from_utf8_lossy(&header.size);
    Some(digits.trim().parse().unwrap_or(0))
}
