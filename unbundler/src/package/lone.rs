//! One compressed file, such as `libx.so.gz`: a package that holds `libx.so`.

use std::path::Path;

use fatbundle_format::{Region, Result, limits};

use super::codec::Codec;
use super::listing::Listing;
use super::packed_file::{PackedFile, Place, Storage};
use super::reading::Reading;
use super::{sniff, unpack};
use crate::io::spool::Spool;

/// Returns whether a compressed file that unpacks to `head` and more is worth unpacking.
pub(super) fn matches(head: &[u8]) -> bool {
    // The size shows only where the whole file is in `head`.
    let mut size = head.len() as u64;
    if size >= sniff::HEAD {
        size = limits::STREAM_BYTES;
    }
    Codec::of(head) != Codec::Stored || sniff::is_binary(head, size)
}

/// Adds the file that `data` unpacks to. It is named like the package, without the ending.
pub(super) fn list(reading: &Reading, data: &Region, listing: &mut Listing) -> Result<()> {
    let context = &reading.context;
    let input = Codec::of_file(data)?.stream(context, data)?;
    let mut input = reading.allowance.metered(input);
    let unpacked = unpack::keep_all(&mut Spool::new(context), &mut input)?;

    let file = PackedFile {
        size: unpacked.len(),
        packed: Some(data.len()),
        class: (reading.classify)(&unpacked.head(sniff::HEAD)?, unpacked.len()),
        storage: Storage::Ready(unpacked),
        place: Some(Place::default()),
    };
    let stem = reading.path.name().file_stem();
    let name = stem.map_or(Path::new("-"), Path::new);
    listing.entries.insert(name.into(), file);
    Ok(())
}
