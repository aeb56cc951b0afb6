//! RPM packages: a lead, two headers, and the files as a compressed cpio stream.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use fatbundle_format::{Error, Region, Result, limits};
use zerocopy::FromBytes;
use zerocopy::big_endian::U32;

use super::codec::Codec;
use super::faults::{cut_short, damaged, require_within};
use super::listing::{Listing, normal};
use super::packed_file::PackedFile;
use super::reading::Reading;
use super::stream_lister::{FileStream, StreamLister};
use super::unpack;
use crate::io::system;

const LEAD_MAGIC: &[u8] = b"\xed\xab\xee\xdb";
const LEAD_BYTES: u64 = 96;
const HEADER_MAGIC: &[u8] = b"\x8e\xad\xe8";
const HEADER_ALIGNMENT: u64 = 8;
const INDEX_ENTRY_BYTES: u64 = 16;

const CPIO_MAGIC_BYTES: u64 = 6;
const CPIO_ALIGNMENT: u64 = 4;
const CPIO_TRAILER: &[u8] = b"TRAILER!!!";

const S_IFMT: u64 = 0o170000;
const S_IFREG: u64 = 0o100000;
const S_IFLNK: u64 = 0o120000;

/// Starts the signature and the main header.
#[derive(FromBytes)]
#[repr(C)]
struct RpmHeader {
    magic: [u8; 8],
    entries: U32,
    data_len: U32,
}

/// A number as eight hexadecimal digits.
type Hex = [u8; 8];

/// What follows the signature of a cpio entry.
#[derive(FromBytes)]
#[repr(C)]
struct CpioHeader {
    inode: Hex,
    mode: Hex,
    _owner: [Hex; 2],
    links: Hex,
    _modified: Hex,
    size: Hex,
    _devices: [Hex; 4],
    name_len: Hex,
    _checksum: Hex,
}

/// One entry of the cpio stream, without its data.
struct CpioEntry {
    name: PathBuf,
    inode: u64,
    /// The bits of its mode that say what it is.
    file_type: u64,
    link_count: u64,
    size: u64,
}

/// Returns whether `head` starts an RPM package.
pub(super) fn matches(head: &[u8]) -> bool {
    head.starts_with(LEAD_MAGIC)
}

/// Adds the files of the package in `data` to `listing`.
pub(super) fn list(reading: &Reading, data: &Region, listing: &mut Listing) -> Result<()> {
    let signature_end = LEAD_BYTES + header_len(data, LEAD_BYTES)?;
    let main_header = signature_end.next_multiple_of(HEADER_ALIGNMENT);
    let payload = data.skip(main_header + header_len(data, main_header)?);

    let codec = Codec::of_file(&payload)?;
    let mut cpio = CpioReader {
        input: BufReader::new(codec.stream(&reading.context, &payload)?),
        offset: 0,
    };
    let stream = FileStream {
        stored: &payload,
        codec,
        number: 0,
    };
    let mut lister = StreamLister::new(reading, stream, listing);

    // Of the names of one file, only the last comes with the data.
    let mut earlier_names: HashMap<u64, Vec<PathBuf>> = HashMap::new();
    while !lister.is_broken()
        && let Some(entry) = cpio.next_entry().map_err(|fault| lister.locate(fault))?
    {
        let file = cpio.read_file(&mut lister, &entry);
        if entry.file_type == S_IFREG && entry.link_count > 1 {
            let names = earlier_names.entry(entry.inode).or_default();
            match &file {
                Ok(file) if entry.size > 0 => {
                    for name in names.drain(..) {
                        lister.listing.entries.insert(name, file.clone());
                    }
                }
                _ => names.push(entry.name.clone()),
            }
        }
        if file.is_err() || [S_IFREG, S_IFLNK].contains(&entry.file_type) {
            lister.add(entry.name, entry.size, file)?;
        }
    }
    lister.finish(cpio.input)
}

/// Returns the length of the RPM header at `offset`, with its index and its data.
fn header_len(data: &Region, offset: u64) -> Result<u64> {
    let header: RpmHeader = data.record(offset, "the RPM header")?;
    if !header.magic.starts_with(HEADER_MAGIC) {
        return Err(data.damaged(offset, "an RPM header should start here"));
    }
    let index_len = u64::from(header.entries.get()) * INDEX_ENTRY_BYTES;
    Ok(size_of::<RpmHeader>() as u64 + index_len + u64::from(header.data_len.get()))
}

fn corrupt_header() -> Error {
    damaged("a file's header is corrupt")
}

fn number(digits: Hex) -> Result<u64> {
    let digits = str::from_utf8(&digits).map_err(|_| corrupt_header())?;
    u64::from_str_radix(digits, 16).map_err(|_| corrupt_header())
}

struct CpioReader<R> {
    input: R,
    offset: u64,
}

impl<R: Read> CpioReader<R> {
    fn read_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        self.offset += len;
        unpack::read_exactly(&mut self.input, len)
    }

    fn align(&mut self) -> Result<()> {
        self.read_bytes(self.offset.next_multiple_of(CPIO_ALIGNMENT) - self.offset)?;
        Ok(())
    }

    fn next_entry(&mut self) -> Result<Option<CpioEntry>> {
        self.align()?;
        match self.read_bytes(CPIO_MAGIC_BYTES)?.as_slice() {
            b"070701" | b"070702" => {}
            b"07070X" => {
                let cause =
                    "the files are in the form of RPM 6 and of files over 4 GiB, which is not read";
                return Err(Error::unsupported(cause).hint("convert the package with rpm2archive"));
            }
            _ => return Err(corrupt_header()),
        }
        let header = self.read_bytes(size_of::<CpioHeader>() as u64)?;
        let header = CpioHeader::read_from_bytes(&header).map_err(|_| cut_short())?;

        let name_len = number(header.name_len)?;
        require_within("the length of a name", name_len, limits::NAME_BYTES)?;
        let name = self.read_bytes(name_len)?;
        let name = name.strip_suffix(b"\0").unwrap_or(&name);
        self.align()?;
        if name == CPIO_TRAILER {
            return Ok(None);
        }

        Ok(Some(CpioEntry {
            name: normal(name),
            inode: number(header.inode)?,
            file_type: number(header.mode)? & S_IFMT,
            link_count: number(header.links)?,
            size: number(header.size)?,
        }))
    }

    /// Reads the data of `entry`, which for a symbolic link is what it leads to.
    fn read_file(&mut self, lister: &mut StreamLister, entry: &CpioEntry) -> Result<PackedFile> {
        if entry.file_type == S_IFLNK {
            lister.start_entry(&entry.name, entry.size, entry.size)?;
            let target = self.read_bytes(entry.size)?;
            return Ok(PackedFile::link(system::path_from_bytes(&target)));
        }

        lister.start_entry(&entry.name, 0, entry.size)?;
        let mut data = self.input.by_ref().take(entry.size);
        let file = lister.regular_file(&mut data, self.offset, entry.size)?;
        let unread = data.limit();
        unpack::skip(&mut data, unread)?;
        self.offset += entry.size;
        Ok(file)
    }
}
