//! One run through a stream of files, as tar and cpio are.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fatbundle_format::{Name, Region, Result};

use super::codec::{Codec, cut_short, failure};
use super::listing::{Job, Listing, is_local};
use super::packed_file::{self, Class, Content, PackedFile};
use super::sniff;
use super::unpack::{self, fill};
use crate::io::spool::Spool;

/// JSON up to this size is kept, as it may say how the package is laid out.
const KEPT_JSON: u64 = 1 << 20;

pub struct Run<'a> {
    pub job: &'a Job,
    pub listing: &'a mut Listing,
    stored: &'a Region,
    codec: Codec,
    spool: Spool,
    last: Option<PathBuf>,
    is_broken: bool,
}

impl<'a> Run<'a> {
    pub fn new(job: &'a Job, stored: &'a Region, codec: Codec, listing: &'a mut Listing) -> Self {
        Self {
            job,
            listing,
            stored,
            codec,
            spool: Spool::new(&job.context),
            last: None,
            is_broken: false,
        }
    }

    /// Checks the limits before an entry's data is read.
    pub fn start(&mut self, name: &Path, target_len: usize, size: u64) -> Result<()> {
        self.last = Some(name.into());
        self.listing.count(name.as_os_str().len() + target_len)?;
        self.job.spent.list(1)?;
        if self.codec == Codec::Stored {
            self.job.context.check()
        } else {
            self.job.spent.unpack(size)
        }
    }

    /// A regular file, whose bytes `input` gives. They lie at `offset` in the unpacked stream.
    pub fn file(&mut self, input: &mut dyn Read, offset: u64, size: u64) -> Result<PackedFile> {
        let mut head = vec![0; size.min(sniff::HEAD) as usize];
        if fill(input, &mut head)? < head.len() {
            return Err(cut_short());
        }
        let class = (self.job.classify)(&head, size);
        let is_json = size <= KEPT_JSON && matches!(head.first(), Some(b'{' | b'['));
        let content = if self.codec == Codec::Stored {
            Content::Ready(
                self.stored
                    .slice(offset, size, "the data")
                    .map_err(|_| cut_short())?,
            )
        } else if class != Class::Plain || is_json {
            Content::Ready(unpack::keep(
                &mut self.spool,
                &mut head.as_slice().chain(input),
                size,
            )?)
        } else {
            packed_file::pass(input, size - head.len() as u64)?;
            Content::Passed(self.stored.clone(), self.codec, offset)
        };
        let packed = (self.codec == Codec::Stored).then_some(size);
        Ok(PackedFile {
            size,
            packed,
            class,
            content,
            place: Some((self.stored.start(), offset)),
        })
    }

    /// A file whose bytes do not lie in the stream as they are.
    pub fn keep(&mut self, input: &mut dyn Read, size: u64) -> Result<PackedFile> {
        if self.codec == Codec::Stored {
            self.job.spent.unpack(size)?;
        }
        let data = unpack::keep(&mut self.spool, input, size)?;
        let class = (self.job.classify)(&data.head(sniff::HEAD)?, size);
        Ok(PackedFile::new(size, class, Content::Ready(data)))
    }

    pub fn pass(&mut self, input: &mut dyn Read, size: u64) -> Result<()> {
        if self.codec == Codec::Stored {
            Ok(())
        } else {
            packed_file::pass(input, size)
        }
    }

    /// Says whether the stream can be read on.
    pub fn add(&mut self, name: PathBuf, size: u64, made: Result<PackedFile>) -> Result<bool> {
        self.is_broken = made
            .as_ref()
            .is_err_and(|fault| fault.kind() == fatbundle_format::ErrorKind::Damaged);
        let entry = match made {
            Err(fault) if self.is_broken => {
                PackedFile::fault(size, fault.context("this file and all behind it are lost"))
            }
            Err(fault) if is_local(&fault) => PackedFile::fault(size, fault),
            other => other?,
        };
        self.listing.entries.insert(name, entry);
        Ok(!self.is_broken)
    }

    /// Takes how the stream ended. Damage is told once.
    pub fn end(&mut self, result: Result<()>) -> Result<()> {
        match (result, &self.last) {
            (Err(_), _) if self.is_broken => Ok(()),
            (Err(fault), Some(last)) if is_local(&fault) => {
                Err(fault.context(format!("behind {}", Name::of_path(last))))
            }
            (result, _) => result,
        }
    }

    /// Reads up to the checksum at the end of the stream.
    pub fn finish(&mut self, rest: impl Read) -> Result<()> {
        if self.is_broken {
            return Ok(());
        }
        let drained = io::copy(&mut self.job.spent.metered(rest), &mut io::sink());
        self.end(drained.map(drop).map_err(failure))
    }
}
