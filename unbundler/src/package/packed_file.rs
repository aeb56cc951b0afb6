//! One file of a package, and the way to its bytes.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Region, Result};
use serde::{Deserialize, Serialize};

use super::codec::Codec;
use super::faults::{damaged, from_decoder};
use super::unpack::{self, Visit};
use crate::Context;
use crate::io::spool::Spool;

/// What a file's first bytes say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    /// It cannot hold device code, and is read no further.
    Plain,
    /// It may hold device code.
    Binary,
    /// It may be a package, or is compressed.
    Packed,
}

/// A file or symbolic link in a package.
#[derive(Clone)]
pub struct PackedFile {
    /// Its bytes once it is unpacked.
    pub size: u64,
    /// Its bytes in the package, unless it shares a compressed stream with other files.
    pub packed: Option<u64>,
    /// What its first bytes say.
    pub class: Class,
    /// The way to its bytes.
    pub storage: Storage,
    /// Where it lies, which is the same for hard links. A symbolic link or a fault has no place.
    pub place: Option<Place>,
}

/// Where a file lies in its package.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// Tells apart the tar files of one package: the parts of a conda package, or layers.
    pub stream: u64,
    /// Where in that stream its data starts. In a zip file, this is where its header does.
    pub offset: u64,
}

/// The way to the bytes of a [`PackedFile`].
#[derive(Clone)]
pub enum Storage {
    /// They are at hand.
    Ready(Region),
    /// They have a stream of their own, as in a zip file.
    OwnStream {
        /// The stream.
        stored: Region,
        /// Its compression.
        codec: Codec,
        /// The CRC-32 of what it unpacks to.
        crc: u32,
    },
    /// They were passed over in a stream of many files, which must be unpacked again up to them.
    SharedStream {
        /// The stream.
        stored: Region,
        /// Its compression.
        codec: Codec,
        /// Where they start, once it is unpacked.
        offset: u64,
    },
    /// There are none, as this is a symbolic link to that name.
    Link(PathBuf),
    /// They cannot be read, for this reason.
    Fault(Error),
}

impl PackedFile {
    /// Returns a file without a place.
    pub fn new(size: u64, class: Class, storage: Storage) -> Self {
        Self {
            size,
            packed: None,
            class,
            storage,
            place: None,
        }
    }

    /// Returns a symbolic link to `target`.
    pub fn link(target: PathBuf) -> Self {
        Self::new(0, Class::Plain, Storage::Link(target))
    }

    /// Returns a file that cannot be read. It counts as a binary, as it may be one.
    pub fn fault(size: u64, fault: Error) -> Self {
        Self::new(size, Class::Binary, Storage::Fault(fault))
    }

    /// Returns whether it is a symbolic link.
    pub fn is_link(&self) -> bool {
        self.link_target().is_some()
    }

    /// Returns what it leads to, if it is a symbolic link.
    pub fn link_target(&self) -> Option<&Path> {
        match &self.storage {
            Storage::Link(target) => Some(target),
            _ => None,
        }
    }

    /// Returns its stream and its checksum, where it has its own.
    pub fn stored(&self) -> Option<(&Region, u32)> {
        match &self.storage {
            Storage::OwnStream { stored, crc, .. } => Some((stored, *crc)),
            _ => None,
        }
    }

    /// Returns its bytes, where it has a stream of its own that is not compressed.
    fn uncompressed_stream(&self) -> Option<&Region> {
        match &self.storage {
            Storage::OwnStream { stored, codec, .. } if *codec == Codec::Stored => Some(stored),
            _ => None,
        }
    }

    /// Returns its bytes, in a form that can be read in any order.
    pub fn unpack(&self, context: &Context) -> Result<Region> {
        match &self.storage {
            Storage::Ready(data) => Ok(data.clone()),
            Storage::OwnStream { .. } => self.unpack_past(context, &mut |_| Ok(())),
            Storage::SharedStream {
                stored,
                codec,
                offset,
            } => {
                let mut input = codec.stream(context, stored)?;
                unpack::skip(&mut input, *offset)?;
                unpack::keep(&mut Spool::new(context), &mut input, self.size)
            }
            Storage::Link(_) => Err(Error::refused("this is a link")),
            Storage::Fault(fault) => Err(fault.clone()),
        }
    }

    /// Unpacks a file that has a stream of its own, and shows `visit` its bytes on the way.
    pub(super) fn unpack_past(&self, context: &Context, visit: Visit) -> Result<Region> {
        if let Some(data) = self.uncompressed_stream() {
            self.read_checked(context, visit)?;
            return Ok(data.clone());
        }
        Spool::new(context).write_with(|output| {
            self.read_checked(context, &mut |chunk| {
                visit(chunk)?;
                output.write_all(chunk).map_err(from_decoder)
            })
        })
    }

    /// Returns its bytes for a reader that can tell which part of them is damaged.
    ///
    /// That reader calls [`Self::check`] afterwards.
    pub(super) fn unpack_unchecked(&self, context: &Context) -> Result<Region> {
        match self.uncompressed_stream() {
            Some(data) => Ok(data.clone()),
            None => self.unpack(context),
        }
    }

    /// Fails unless its bytes match their checksum.
    pub fn check(&self, context: &Context) -> Result<()> {
        self.read_checked(context, &mut |_| Ok(()))
    }

    /// Hands `visit` all bytes of its own stream, and then compares their checksum.
    pub(super) fn read_checked(&self, context: &Context, visit: Visit) -> Result<()> {
        let Storage::OwnStream { stored, codec, crc } = &self.storage else {
            return Err(damaged("it has no checksum"));
        };
        let mut input = codec.stream(context, stored)?;
        let mut checksum = crc32fast::Hasher::new();
        unpack::pass_on_exactly(context, &mut input, self.size, &mut |chunk| {
            checksum.update(chunk);
            visit(chunk)
        })?;

        if input.read(&mut [0]).map_err(from_decoder)? != 0 {
            return Err(damaged("it is longer than the package says"));
        }
        if checksum.finalize() != *crc {
            return Err(damaged("its bytes do not match their checksum"));
        }
        Ok(())
    }
}
