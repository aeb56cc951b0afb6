//! Debian packages: an `ar` archive, whose `data.tar` holds the files that are installed.

use fatbundle_format::{Region, Result, archive};
use object::archive::Header;

use super::faults::damaged;
use super::listing::Listing;
use super::reading::Reading;
use super::tar;

/// Returns whether `head` starts a Debian package.
pub(super) fn matches(head: &[u8]) -> bool {
    head.strip_prefix(archive::MAGIC)
        .is_some_and(|member| member.starts_with(b"debian-binary"))
}

/// Adds the files of the package in `data` to `listing`.
///
/// The reader of libraries would refuse a package that is cut short, whose first files are still
/// there.
pub(super) fn list(reading: &Reading, data: &Region, listing: &mut Listing) -> Result<()> {
    let mut rest = data.skip(archive::MAGIC.len() as u64);
    loop {
        let header = rest.head(size_of::<Header>() as u64)?;
        let Some(size) = member_size(&header) else {
            return Err(damaged("the Debian package has no data.tar"));
        };
        rest = rest.skip(header.len() as u64);

        // A header starts with the member's name.
        if header.starts_with(b"data.tar") {
            return tar::list(reading, &rest.take(size), 0, listing);
        }
        rest = rest.skip(size.next_multiple_of(2));
    }
}

fn member_size(header: &[u8]) -> Option<u64> {
    let (header, _) = object::pod::from_bytes::<Header>(header).ok()?;
    str::from_utf8(&header.size).ok()?.trim_end().parse().ok()
}
