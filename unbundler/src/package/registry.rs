//! The formats of packages, told by content.

use fatbundle_format::{Region, Result};

use super::codec::Codec;
use super::listing::{Format, Job, Layout, Listing, codec_of};
use super::packed_file::Class;
use super::{conda, deb, image, lone, rpm, sniff, tar, zip};

const FORMATS: &[Format] = &[
    zip::FORMAT,
    deb::FORMAT,
    rpm::FORMAT,
    tar::FORMAT,
    lone::FORMAT,
];
const LAYOUTS: &[Layout] = &[conda::list, image::list];

/// Of the file of `size` bytes that starts with `head`.
pub fn classify(head: &[u8], size: u64) -> Class {
    if Codec::of(head) != Codec::Stored
        || FORMATS.iter().any(|format| (format.matches)(head, false))
    {
        Class::Packed
    } else if sniff::is_binary(head, size) {
        Class::Binary
    } else {
        Class::Plain
    }
}

/// `None` also for a compressed file that is no binary, such as a manual page.
pub fn format_of(data: &Region) -> Result<Option<Format>> {
    let codec = codec_of(data)?;
    let (head, compressed) = (codec.head(data)?, codec != Codec::Stored);
    Ok(FORMATS
        .iter()
        .find(|format| (format.compressible || !compressed) && (format.matches)(&head, compressed))
        .copied())
}

pub fn is_package(data: &Region) -> Result<bool> {
    Ok(format_of(data)?.is_some())
}

pub fn list(job: &Job, format: Format, data: &Region) -> Result<Listing> {
    let mut listing = Listing::default();
    let listed = (format.list)(job, data, &mut listing);
    listing.survive(listed)?;
    for layout in LAYOUTS {
        if let Some(mut inner) = layout(job, &listing)? {
            inner.faults.append(&mut listing.faults);
            return Ok(inner);
        }
    }
    Ok(listing)
}
