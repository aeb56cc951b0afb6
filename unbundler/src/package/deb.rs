//! Debian packages: an `ar` archive, whose `data.tar` holds the files that are installed.

use fatbundle_format::{Region, Result, archive};
use object::archive::Header;

use super::codec::damaged;
use super::listing::{Format, Job, Listing};
use super::tar;

pub const FORMAT: Format = Format {
    compressible: false,
    matches,
    list,
};

fn matches(head: &[u8], _: bool) -> bool {
    head.strip_prefix(archive::MAGIC)
        .is_some_and(|member| member.starts_with(b"debian-binary"))
}

/// The reader of libraries would refuse a package that is cut short, whose first files are still there.
fn list(job: &Job, data: &Region, listing: &mut Listing) -> Result<()> {
    let mut rest = data.skip(archive::MAGIC.len() as u64);
    loop {
        let bytes = rest.head(size_of::<Header>() as u64)?;
        let header = object::pod::from_bytes::<Header>(&bytes)
            .ok()
            .map(|(header, _)| header);
        let size = header.and_then(|header| {
            str::from_utf8(&header.size)
                .ok()?
                .trim_end()
                .parse::<u64>()
                .ok()
        });
        let (header, size) = header
            .zip(size)
            .ok_or_else(|| damaged("the Debian package has no data.tar"))?;
        rest = rest.skip(bytes.len() as u64);
        if header.name.starts_with(b"data.tar") {
            let listed = tar::list(job, &rest.take(size), listing);
            listing.format = "a Debian package";
            return listed;
        }
        rest = rest.skip(size.next_multiple_of(2));
    }
}
