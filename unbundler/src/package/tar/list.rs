//! Lists the files of a tar file.

use std::io::BufReader;
use std::path::Path;

use ::tar::Header;
use fatbundle_format::{Region, Result};

use super::entry::{BLOCK, EntryKind, TarEntry};
use super::reader::{TarReader, has_right_checksum};
use crate::io::system;
use crate::package::codec::Codec;
use crate::package::faults::cut_short;
use crate::package::listing::{Listing, normal};
use crate::package::packed_file::{PackedFile, Storage};
use crate::package::reading::Reading;
use crate::package::sniff;
use crate::package::stream_lister::{FileStream, StreamLister};

/// Decoders are slow where they are asked for one header at a time.
const BUFFER_BYTES: usize = 64 << 10;

/// Returns whether `head` starts a tar file.
///
/// The oldest form has no signature, but all have a checksum.
pub fn matches(head: &[u8]) -> bool {
    let Some(block) = head.get(..BLOCK as usize) else {
        return false;
    };
    let header = Header::from_byte_slice(block);
    header.as_ustar().is_some() || header.as_gnu().is_some() || has_right_checksum(header)
}

/// Adds the files of the tar file in `data` to `listing`. Their places get this `stream` number.
pub fn list(reading: &Reading, data: &Region, stream: u64, listing: &mut Listing) -> Result<()> {
    let codec = Codec::of_file(data)?;
    let stream = FileStream {
        stored: data,
        codec,
        number: stream,
    };
    let mut lister = StreamLister::new(reading, stream, listing);

    if codec != Codec::Stored {
        let input = codec.stream(&reading.context, data)?;
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        list_entries(&mut lister, &mut TarReader::of_stream(&mut input))?;
        return lister.finish(input);
    }

    let mut reader = TarReader::of_region(data);
    list_entries(&mut lister, &mut reader)?;
    // Without the zeros at its end, a file that is cut between two entries would pass for whole.
    if !reader.has_end_marker() && !lister.is_broken() {
        return Err(lister.locate(cut_short()));
    }
    Ok(())
}

/// Adds the files of an unpacked layer, which may lack the zeros that end a tar file.
pub fn list_layer(reading: &Reading, data: &Region, listing: &mut Listing) -> Result<()> {
    let stream = FileStream {
        stored: data,
        codec: Codec::Stored,
        number: 0,
    };
    let mut lister = StreamLister::new(reading, stream, listing);
    list_entries(&mut lister, &mut TarReader::of_region(data))
}

/// Gives `lister` the entries of `reader`, up to the last one or to the first that is damaged.
pub(in crate::package) fn list_entries(
    lister: &mut StreamLister,
    reader: &mut TarReader,
) -> Result<()> {
    while !lister.is_broken() {
        let next = reader.next_entry().map_err(|fault| lister.locate(fault))?;
        let Some(entry) = next else {
            break;
        };
        let target_len = entry.link_target.len() as u64;
        lister.start_entry(&entry.name, target_len, entry.stored_size)?;

        let file = match entry.kind {
            EntryKind::File => regular_file(lister, reader, &entry),
            EntryKind::HardLink => Ok(hard_link(lister.listing, &entry)),
            EntryKind::SymbolicLink => {
                let target = system::path_from_bytes(&entry.link_target);
                Ok(PackedFile::link(target))
            }
            EntryKind::Folder => {
                lister.listing.folders.push(entry.name);
                continue;
            }
            EntryKind::Other => continue,
        };
        lister.add(entry.name, entry.stored_size, file)?;
    }
    Ok(())
}

fn regular_file(
    lister: &mut StreamLister,
    reader: &mut TarReader,
    entry: &TarEntry,
) -> Result<PackedFile> {
    let Some(sparse) = &entry.sparse else {
        return lister.regular_file(reader, entry.data_offset, entry.stored_size);
    };
    let stored = lister.keep(reader, entry.data_offset, entry.stored_size)?;
    let data = sparse.expand(&stored, &lister.reading.allowance)?;

    let class = (lister.reading.classify)(&data.head(sniff::HEAD)?, data.len());
    let file = PackedFile::new(data.len(), class, Storage::Ready(data));
    Ok(lister.placed(file, entry.data_offset, entry.stored_size))
}

fn hard_link(listing: &mut Listing, entry: &TarEntry) -> PackedFile {
    let target = normal(&entry.link_target);
    if let Some(file) = listing.get(&target) {
        return file.clone();
    }
    listing.outward_links.push(entry.name.clone());
    PackedFile::link(Path::new("/").join(target))
}
