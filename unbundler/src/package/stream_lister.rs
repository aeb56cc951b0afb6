//! Lists a stream of files in one pass, as tar and cpio need it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, ErrorKind, Name, Region, Result};

use super::codec::Codec;
use super::faults::{cut_short, from_decoder, is_local};
use super::listing::Listing;
use super::packed_file::{Class, PackedFile, Place, Storage};
use super::reading::Reading;
use super::{sniff, unpack};
use crate::io::spool::Spool;
use crate::records::Record;

/// JSON up to this size is kept, as it may say how the package is laid out.
const KEPT_JSON_BYTES: u64 = 1 << 20;

/// A stream of files, which may be compressed as a whole.
pub(super) struct FileStream<'a> {
    pub stored: &'a Region,
    pub codec: Codec,
    /// What the places of its files call it.
    pub number: u64,
}

/// Adds the files of one stream to a listing.
///
/// Of a compressed stream it keeps the files that will be read, and passes over the others.
pub(super) struct StreamLister<'a> {
    pub reading: &'a Reading,
    pub listing: &'a mut Listing,
    stream: FileStream<'a>,
    spool: Spool,
    last_name: Option<PathBuf>,
    /// Whether an entry was damaged, so that nothing behind it can be read.
    is_broken: bool,
}

impl<'a> StreamLister<'a> {
    pub(super) fn new(
        reading: &'a Reading,
        stream: FileStream<'a>,
        listing: &'a mut Listing,
    ) -> Self {
        Self {
            reading,
            listing,
            stream,
            spool: Spool::new(&reading.context),
            last_name: None,
            is_broken: false,
        }
    }

    fn is_compressed(&self) -> bool {
        self.stream.codec != Codec::Stored
    }

    /// Returns whether damage has ended the stream.
    pub(super) fn is_broken(&self) -> bool {
        self.is_broken
    }

    /// Checks the limits before the `size` bytes of an entry are read.
    pub(super) fn start_entry(&mut self, name: &Path, target_len: u64, size: u64) -> Result<()> {
        self.listing.count_entry(name, target_len)?;
        self.last_name = Some(name.into());
        self.reading.allowance.list(1)?;
        if self.is_compressed() {
            self.reading.allowance.unpack(size)?;
        }
        self.reading.context.check()
    }

    /// Returns the regular file whose bytes `input` gives. They lie at `offset` once unpacked.
    ///
    /// The caller passes over those of them that this has not read.
    pub(super) fn regular_file(
        &mut self,
        input: &mut dyn Read,
        offset: u64,
        size: u64,
    ) -> Result<PackedFile> {
        let head = unpack::read_exactly(input, size.min(sniff::HEAD))?;
        let class = (self.reading.classify)(&head, size);

        let is_json = size <= KEPT_JSON_BYTES && matches!(head.first(), Some(b'{' | b'['));
        let is_record = self.last_name.as_deref().and_then(Record::at).is_some();
        let storage = if !self.is_compressed() || class != Class::Plain || is_json || is_record {
            Storage::Ready(self.keep(&mut head.as_slice().chain(input), offset, size)?)
        } else {
            unpack::skip(input, size - head.len() as u64)?;
            Storage::SharedStream {
                stored: self.stream.stored.clone(),
                codec: self.stream.codec,
                offset,
            }
        };
        Ok(self.placed(PackedFile::new(size, class, storage), offset, size))
    }

    /// Returns the `size` bytes at `offset`, which `input` is about to give.
    pub(super) fn keep(&mut self, input: &mut dyn Read, offset: u64, size: u64) -> Result<Region> {
        if self.is_compressed() {
            return unpack::keep(&mut self.spool, input, size);
        }
        let data = self.stream.stored.slice(offset, size, "the data");
        data.map_err(|_| cut_short())
    }

    /// Notes in `file` that it takes `stored_size` bytes at `offset`.
    pub(super) fn placed(&self, mut file: PackedFile, offset: u64, stored_size: u64) -> PackedFile {
        file.place = Some(Place {
            stream: self.stream.number,
            offset,
        });
        if !self.is_compressed() {
            file.packed = Some(stored_size);
        }
        file
    }

    /// Adds a file of `size` bytes, or the reason why it cannot be read.
    pub(super) fn add(&mut self, name: PathBuf, size: u64, file: Result<PackedFile>) -> Result<()> {
        let file = match file {
            Ok(file) => file,
            Err(fault) if fault.kind() == ErrorKind::Damaged => {
                self.is_broken = true;
                PackedFile::fault(size, fault.context("this file and all behind it are lost"))
            }
            Err(fault) if is_local(&fault) => PackedFile::fault(size, fault),
            Err(error) => return Err(error),
        };
        self.listing.entries.insert(name, file);
        Ok(())
    }

    /// Adds to a fault between two entries where in the stream it lies.
    pub(super) fn locate(&self, fault: Error) -> Error {
        match &self.last_name {
            Some(name) if is_local(&fault) => {
                fault.context(format!("behind {}", Name::of_path(name)))
            }
            _ => fault,
        }
    }

    /// Reads up to the checksum at the end of the stream. Damage is told only once.
    pub(super) fn finish(&self, rest: impl Read) -> Result<()> {
        if self.is_broken {
            return Ok(());
        }
        match io::copy(&mut self.reading.allowance.metered(rest), &mut io::sink()) {
            Ok(_) => Ok(()),
            Err(error) => Err(self.locate(from_decoder(error))),
        }
    }
}
