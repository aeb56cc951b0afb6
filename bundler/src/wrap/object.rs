//! The object that registers SYCL images.

use std::ops::RangeInclusive;

use fatbundle_format::container::sycl_object;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Image, Name, Region, Result};

use crate::finish;

/// The version of a record that the runtimes of 2021 to 2025 read.
pub(super) const USUAL_VERSION: u16 = 2;
const KNOWN_VERSIONS: RangeInclusive<u16> = 1..=3;

/// Returns the newest version among the images' records, as their toolchain reads that.
pub fn record_version(images: &[Image]) -> u16 {
    let records = images.iter().filter_map(Image::record);
    match records.map(|record| record.version).max() {
        Some(version) if KNOWN_VERSIONS.contains(&version) => version,
        _ => USUAL_VERSION,
    }
}

/// Returns an object that registers `images`, each of which has its record.
///
/// `ties` are the symbols that tie it to the members of a library.
pub fn object(
    images: &[Image],
    platform: Platform,
    version: Option<u16>,
    ties: &[Name],
) -> Result<Region> {
    let version = version.unwrap_or_else(|| record_version(images));
    let is_in_library = !ties.is_empty();
    let object = sycl_object::registration(images, version, is_in_library)?.object(platform)?;
    finish::ties::attach(object, ties)
}
