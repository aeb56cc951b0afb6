//! Tells the format of a package by its content, and calls the reader of that format.

use fatbundle_format::{Region, Result};

use super::codec::Codec;
use super::format::PackageFormat;
use super::listing::Listing;
use super::packed_file::Class;
use super::reading::Reading;
use super::{conda, container_image, deb, lone, rpm, sniff, tar, zip};

/// Returns what the file of `size` bytes that starts with `head` is.
pub fn classify(head: &[u8], size: u64) -> Class {
    if Codec::of(head) != Codec::Stored || uncompressed_format(head).is_some() {
        Class::Packed
    } else if sniff::is_binary(head, size) {
        Class::Binary
    } else if zip::may_follow_script(head, size) {
        Class::Packed
    } else {
        Class::Plain
    }
}

fn uncompressed_format(head: &[u8]) -> Option<PackageFormat> {
    if zip::matches(head) {
        Some(PackageFormat::Zip)
    } else if deb::matches(head) {
        Some(PackageFormat::Debian)
    } else if rpm::matches(head) {
        Some(PackageFormat::Rpm)
    } else if tar::matches(head) {
        Some(PackageFormat::Tar)
    } else {
        None
    }
}

/// Returns the format of `data`, as far as that shows before it is listed.
///
/// That is `None` also for a compressed file that is no binary, such as a manual page.
pub(super) fn format_of(data: &Region) -> Result<Option<PackageFormat>> {
    let codec = Codec::of_file(data)?;
    let head = codec.head(data)?;
    if codec == Codec::Stored {
        if zip::may_follow_script(&head, data.len()) && zip::ends(data)? {
            return Ok(Some(PackageFormat::Zip));
        }
        return Ok(uncompressed_format(&head));
    }

    if tar::matches(&head) {
        return Ok(Some(PackageFormat::Tar));
    }
    if lone::matches(&head) {
        return Ok(Some(PackageFormat::Lone));
    }
    Ok(None)
}

/// Returns whether `data` is a package.
pub fn is_package(data: &Region) -> Result<bool> {
    Ok(format_of(data)?.is_some())
}

/// Lists the package in `data`, whose first bytes are those of `format`.
///
/// It may turn out to be a conda package, or a container image. Of that, this lists the saved files.
pub(super) fn list(reading: &Reading, format: PackageFormat, data: &Region) -> Result<Listing> {
    let mut listing = Listing::new(format);
    let listed = match format {
        PackageFormat::Zip | PackageFormat::Conda => zip::list(reading, data, &mut listing),
        PackageFormat::Tar | PackageFormat::ContainerImage => {
            tar::list(reading, data, 0, &mut listing)
        }
        PackageFormat::Debian => deb::list(reading, data, &mut listing),
        PackageFormat::Rpm => rpm::list(reading, data, &mut listing),
        PackageFormat::Lone => lone::list(reading, data, &mut listing),
    };
    listing.keep_damage(listed)?;

    if conda::is_conda(&listing) {
        let mut inner = conda::list(reading, &listing)?;
        inner.faults.append(&mut listing.faults);
        return Ok(inner);
    }
    let may_hold_image = matches!(format, PackageFormat::Tar | PackageFormat::Zip);
    if may_hold_image && container_image::is_saved_in(&reading.context, &listing) {
        listing.format = PackageFormat::ContainerImage;
    }
    Ok(listing)
}
