//! Reads and writes a whole fatbin: its header, and its entries end to end.

use std::mem::offset_of;

use zerocopy::little_endian::{U16, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::concatenated;
use super::entry_header::{EntryHeader, FIXED_SIZE, WholeHeader};
use super::filler;
use super::new_entry::beside;
use super::new_entry::entry;
use super::storage::{USUAL_LEVEL, stored_with, unpacked};
use crate::container::note;
use crate::container::{Attributes, Candidate, Container, Format, Image};
use crate::plan::{self, Plan};
use crate::{Error, Region, Result, limits};

/// The bytes that a fatbin starts with.
pub const MAGIC: [u8; 4] = *b"\x50\xed\x55\xba";
/// The magic, version 1, and a header of 16 bytes.
pub(crate) const USUAL_START: &[u8] = b"\x50\xed\x55\xba\x01\0\x10\0";
const VERSION: u16 = 1;
const HEADER_SIZE: u64 = size_of::<Header>() as u64;
/// The header of an entry is seldom longer than this.
const USUAL_HEADER_SIZE: u64 = 256;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    version: U16,
    header_size: U16,
    /// The size of the entries.
    size: U64,
}

/// Decodes the fatbin that `data` starts with.
pub(super) fn decode(data: &Region) -> Result<Container> {
    let header: Header = data.record(0, "the fatbin's header")?;
    let header_size = u64::from(header.header_size);
    if header.version != VERSION || header_size < HEADER_SIZE {
        let cause = format!(
            "fatbins of version {} and with this header are not known",
            header.version
        );
        return Err(data.unsupported(offset_of!(Header, version) as u64, cause));
    }
    let entries = data.slice(header_size, header.size.get(), "the fatbin")?;

    let mut images = Vec::new();
    let mut offset = 0;
    while offset < entries.len() {
        let (image, end) = read_entry(&entries, offset)?;
        match concatenated::split(&image)? {
            Some(parts) => images.extend(parts),
            None if filler::is_filler(&image)? => {}
            None => images.push(image),
        }
        offset = end;
        entries.check_limit(
            offset,
            "the number of entries",
            images.len() as u64,
            limits::ENTRIES,
        )?;
    }

    let mut container = Container::new(Format::CUDA_FATBIN, images);
    note::take_from_fatbin(&mut container);
    container.options.header_tail = data.take(header_size).skip(HEADER_SIZE).read_all()?;
    Ok(container.stored_in(data.take(header_size + entries.len())))
}

/// Returns the image of the entry at `offset`, and the offset behind that entry.
fn read_entry(entries: &Region, offset: u64) -> Result<(Image, u64)> {
    const WHAT: &str = "a fatbin entry";
    let fixed_size = FIXED_SIZE as u64;
    // One read gives nearly every header whole.
    let mut header = entries.skip(offset).head(USUAL_HEADER_SIZE)?;
    let fixed = match EntryHeader::read_from_prefix(&header) {
        Ok((fixed, _)) => fixed,
        Err(_) => entries.record(offset, WHAT)?,
    };
    let header_size = u64::from(fixed.header_size);
    if !(fixed_size..limits::NAME_BYTES).contains(&header_size) {
        let field = offset + offset_of!(EntryHeader, header_size) as u64;
        let cause = format!("a fatbin entry claims a header of {header_size} bytes");
        return Err(entries.damaged(field, cause));
    }
    if header_size <= header.len() as u64 {
        header = header[..header_size as usize].to_vec();
    } else {
        header = entries.read(offset, header_size, WHAT)?;
    }

    let payload = entries.slice(offset + header_size, fixed.padded_size.get(), "the image")?;
    let end = offset + header_size + payload.len();
    let target = WholeHeader {
        fixed,
        bytes: &header,
    }
    .target();
    let mut image = Image::new(target, unpacked(&fixed, &payload)?);
    image.stored = Some(payload);
    Ok((image.with(Attributes::Cuda { header }), end))
}

/// Decodes a fatbin among a host's data. Eight bytes may be chance, but not entries that chain exactly to the
/// stated end.
pub(super) fn decode_hidden(candidate: &Candidate) -> Option<Container> {
    let container = decode(&candidate.rest()).ok()?;
    if container.images.is_empty() && container.options.note.is_none() {
        return None;
    }
    Some(candidate.place(container))
}

/// Writes a fatbin. An image whose stored form is at hand is copied as it is; any other is compressed as its
/// header says.
pub(super) fn encode(container: &Container) -> Result<Region> {
    let mut entries = Plan::default();
    let note = container.options.note.as_deref().map(note::fatbin_entry);
    let note = note
        .map(|(target, text)| entry(&target, text))
        .transpose()?;
    for image in concatenated::join(&container.images)?.iter().chain(&note) {
        let image = match EntryHeader::of(image) {
            Some(_) if image.stored.is_some() => image.clone(),
            Some(header) => stored_with(image, header.method(), USUAL_LEVEL)?,
            None => beside(image, &container.images)?,
        };
        let header = WholeHeader::required(&image)?;
        entries.bytes(header.bytes);
        let end = entries.offset() + header.fixed.padded_size.get();
        entries.copy(image.as_stored());
        entries.pad_to(end);
    }

    let tail = &container.options.header_tail;
    let Ok(header_size) = u16::try_from(size_of::<Header>() + tail.len()) else {
        return Err(Error::refused("a fatbin's header cannot pass 64 KiB"));
    };
    let header = Header {
        magic: MAGIC,
        version: VERSION.into(),
        header_size: header_size.into(),
        size: entries.offset().into(),
    };
    let head = Region::from([header.as_bytes(), tail].concat());
    Ok(plan::join([&head, &entries.finish()]))
}
