//! Goes through the entries of a tar file.
//!
//! The tar crate decodes the fields of a header. Its own reader takes a label for damage, and does
//! not give the blocks that a writer needs to keep an entry as it is.

use std::io::{self, Read};
use std::ops::Range;

use ::tar::{EntryType, Header};
use fatbundle_format::{Region, Result};

use super::entry::{BLOCK, EntryKind, TarEntry};
use super::pax::{self, PaxRecord};
use super::sparse::Sparse;
use crate::package::faults::{cut_short, damaged, past_limit};
use crate::package::listing::normal;
use crate::package::unpack;

/// The most bytes in the headers of one entry, which are held in memory.
const HEADER_BYTES: u64 = 4 << 20;

/// No file is larger, and so sums of sizes and offsets cannot overflow.
const LARGEST_SIZE: u64 = 1 << 60;

/// Where a header has its checksum.
const CHECKSUM_FIELD: Range<usize> = 148..156;

/// Yields the entries of a tar file. Behind each, reading from it gives that entry's data.
pub struct TarReader<'a> {
    input: Input<'a>,
    position: u64,
    /// Where the data of the last entry ends.
    data_end: u64,
    has_end_marker: bool,
}

enum Input<'a> {
    Seekable(Region),
    Stream(&'a mut dyn Read),
}

/// What the headers before an entry's main one have said.
#[derive(Default)]
struct Extensions {
    long_name: Option<Vec<u8>>,
    long_link_target: Option<Vec<u8>>,
    pax: Vec<PaxRecord>,
}

impl<'a> TarReader<'a> {
    /// Reads a tar file that is not compressed. Data that is passed over is not read.
    pub fn of_region(data: &Region) -> Self {
        Self::new(Input::Seekable(data.clone()))
    }

    /// Reads the tar file that `input` gives.
    pub fn of_stream(input: &'a mut dyn Read) -> Self {
        Self::new(Input::Stream(input))
    }

    fn new(input: Input<'a>) -> Self {
        Self {
            input,
            position: 0,
            data_end: 0,
            has_end_marker: false,
        }
    }

    /// Returns whether a block of zeros has followed the last entry, as it should.
    pub fn has_end_marker(&self) -> bool {
        self.has_end_marker
    }

    /// Passes over what is left of the last entry, and returns the next.
    pub fn next_entry(&mut self) -> Result<Option<TarEntry>> {
        let Some(mut blocks) = self.first_block()? else {
            return Ok(None);
        };

        let mut extensions = Extensions::default();
        loop {
            let header = checked_header(&blocks[blocks.len() - BLOCK as usize..])?;
            let kind = header.entry_type();
            let is_extension = kind.is_gnu_longname()
                || kind.is_gnu_longlink()
                || kind.is_pax_local_extensions()
                || (kind.is_pax_global_extensions() && blocks.len() as u64 > BLOCK);
            if !is_extension {
                return self.entry(header, extensions, blocks).map(Some);
            }

            let len = size_in(&header)?;
            let mut text = self.read_header_bytes(len.next_multiple_of(BLOCK), &mut blocks)?;
            text.truncate(len as usize);
            extensions.add(kind, text)?;
            self.read_header_bytes(BLOCK, &mut blocks)?;
        }
    }

    /// Returns the first block of the next entry, or `None` where there is no further one.
    fn first_block(&mut self) -> Result<Option<Vec<u8>>> {
        self.skip_to_end_of_data()?;
        let padding = (self.position.next_multiple_of(BLOCK) - self.position) as usize;
        let mut bytes = vec![0; padding + BLOCK as usize];
        let len = unpack::fill(self, &mut bytes)?;

        let block = bytes.split_off(padding);
        let is_whole = len == padding + block.len();
        if block.iter().all(|&byte| byte == 0) {
            self.has_end_marker = is_whole;
            return Ok(None);
        }
        if !is_whole {
            return Err(cut_short());
        }
        Ok(Some(block))
    }

    fn skip_to_end_of_data(&mut self) -> Result<()> {
        match &mut self.input {
            Input::Seekable(data) if self.data_end > data.len() => return Err(cut_short()),
            Input::Seekable(_) => {}
            Input::Stream(input) => {
                unpack::skip(input, self.data_end.saturating_sub(self.position))?;
            }
        }
        self.position = self.position.max(self.data_end);
        Ok(())
    }

    /// Returns the next `len` bytes, and adds them to the `blocks` of an entry's headers.
    fn read_header_bytes(&mut self, len: u64, blocks: &mut Vec<u8>) -> Result<Vec<u8>> {
        if blocks.len() as u64 + len > HEADER_BYTES {
            return Err(past_limit("an entry's headers are over the limit of 4 MiB"));
        }
        let bytes = unpack::read_exactly(self, len)?;
        blocks.extend(&bytes);
        Ok(bytes)
    }

    fn entry(
        &mut self,
        header: Header,
        extensions: Extensions,
        mut blocks: Vec<u8>,
    ) -> Result<TarEntry> {
        let mut sparse = Sparse::of_pax(&extensions.pax);
        if header.entry_type().is_gnu_sparse() {
            let gnu = header.as_gnu().ok_or_else(corrupt_header)?;
            let read = Sparse::of_gnu(gnu, || self.read_header_bytes(BLOCK, &mut blocks));
            sparse = Some(read?);
        }

        let stored_name = extensions.name(&header);
        let stored_size = extensions.stored_size(&header)?;
        self.data_end = self.position + stored_size;
        Ok(TarEntry {
            kind: kind_of(&header, &stored_name),
            name: normal(&stored_name),
            stored_name,
            link_target: extensions.link_target(&header),
            header,
            pax: extensions.pax,
            blocks,
            data_offset: self.position,
            stored_size,
            sparse,
        })
    }
}

impl Read for TarReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = match &mut self.input {
            Input::Seekable(data) => data.skip(self.position).reader().read(buffer)?,
            Input::Stream(input) => input.read(buffer)?,
        };
        self.position += len as u64;
        Ok(len)
    }
}

impl Extensions {
    fn add(&mut self, kind: EntryType, mut text: Vec<u8>) -> Result<()> {
        if kind.is_pax_local_extensions() {
            self.pax = pax::parse(&text)?;
            return Ok(());
        }

        text.truncate(memchr::memchr(0, &text).unwrap_or(text.len()));
        if kind.is_gnu_longname() {
            self.long_name = Some(text);
        } else if kind.is_gnu_longlink() {
            self.long_link_target = Some(text);
        }
        Ok(())
    }

    fn name(&self, header: &Header) -> Vec<u8> {
        let extended = pax::value(&self.pax, "GNU.sparse.name")
            .or(self.long_name.as_deref())
            .or(pax::value(&self.pax, "path"));
        match extended {
            Some(name) => name.into(),
            None => header.path_bytes().into(),
        }
    }

    fn link_target(&self, header: &Header) -> Vec<u8> {
        let long = self.long_link_target.as_deref();
        match long.or(pax::value(&self.pax, "linkpath")) {
            Some(target) => target.into(),
            None => header.link_name_bytes().unwrap_or_default().into(),
        }
    }

    fn stored_size(&self, header: &Header) -> Result<u64> {
        // Go and Python expect no data behind these, whatever size they state.
        let has_no_data = matches!(
            header.entry_type(),
            EntryType::Link
                | EntryType::Symlink
                | EntryType::Char
                | EntryType::Block
                | EntryType::Directory
                | EntryType::Fifo
        );
        if has_no_data {
            return Ok(0);
        }

        let Some(digits) = pax::value(&self.pax, "size") else {
            return size_in(header);
        };
        let size = pax::number(digits).filter(|&size| size <= LARGEST_SIZE);
        size.ok_or_else(corrupt_header)
    }
}

fn corrupt_header() -> fatbundle_format::Error {
    damaged("an entry's header is corrupt")
}

/// Returns whether the checksum of a header is right. Some old tools sum signed bytes.
pub(super) fn has_right_checksum(header: &Header) -> bool {
    let mut bytes = *header.as_bytes();
    bytes[CHECKSUM_FIELD].fill(b' ');
    let unsigned: i64 = bytes.iter().map(|&byte| i64::from(byte)).sum();
    let signed: i64 = bytes.iter().map(|&byte| i64::from(byte as i8)).sum();
    header
        .cksum()
        .is_ok_and(|stated| [unsigned, signed].contains(&stated.into()))
}

fn checked_header(block: &[u8]) -> Result<Header> {
    let header = Header::from_byte_slice(block);
    if !has_right_checksum(header) {
        return Err(corrupt_header());
    }
    Ok(header.clone())
}

/// A label leaves the size blank.
fn size_in(header: &Header) -> Result<u64> {
    if header
        .as_old()
        .size
        .iter()
        .all(|byte| b"\0 ".contains(byte))
    {
        return Ok(0);
    }
    match header.entry_size() {
        Ok(size) if size <= LARGEST_SIZE => Ok(size),
        _ => Err(corrupt_header()),
    }
}

fn kind_of(header: &Header, stored_name: &[u8]) -> EntryKind {
    match header.entry_type() {
        EntryType::Link => EntryKind::HardLink,
        EntryType::Symlink => EntryKind::SymbolicLink,
        EntryType::Directory => EntryKind::Folder,
        // The oldest form has no type for folders.
        _ if stored_name.ends_with(b"/") => EntryKind::Folder,
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => EntryKind::File,
        _ => EntryKind::Other,
    }
}
