//! One file of a package, and how its bytes are had.

use std::io::{self, Read};
use std::path::PathBuf;

use fatbundle_format::{Error, Region, Result};

use super::codec::{Codec, cut_short, damaged, failure};
use super::unpack;
use crate::Context;
use crate::io::spool::Spool;

/// What a file's first bytes say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It cannot hold device code, and is read no further.
    Plain,
    Binary,
    /// A package, or something compressed.
    Packed,
}

#[derive(Clone)]
pub struct PackedFile {
    pub size: u64,
    /// Its bytes in the package, unless it shares a compressed stream with others.
    pub packed: Option<u64>,
    pub class: Class,
    pub content: Content,
    /// Equal for hard links. A file without one cannot be replaced.
    pub place: Option<Place>,
}

/// Where a stream starts in the package, and where in it a file does.
pub type Place = (u64, u64);

#[derive(Clone)]
pub enum Content {
    Ready(Region),
    /// A stream of its own, with the CRC-32 of what it unpacks to.
    Checked(Region, Codec, u32),
    /// Passed by in a stream of many files, at this offset.
    Passed(Region, Codec, u64),
    Link(PathBuf),
    Fault(Error),
}

impl PackedFile {
    pub fn new(size: u64, class: Class, content: Content) -> Self {
        Self {
            size,
            packed: None,
            class,
            content,
            place: None,
        }
    }

    pub fn link(target: PathBuf) -> Self {
        Self::new(0, Class::Plain, Content::Link(target))
    }

    /// It counts as a binary, as it may be one.
    pub fn fault(size: u64, fault: Error) -> Self {
        Self::new(size, Class::Binary, Content::Fault(fault))
    }

    pub fn is_link(&self) -> bool {
        matches!(self.content, Content::Link(_))
    }

    /// The stream and the checksum, where it has its own.
    pub fn stored(&self) -> Option<(&Region, u32)> {
        if let Content::Checked(stored, _, crc) = &self.content {
            Some((stored, *crc))
        } else {
            None
        }
    }

    /// The bytes, in a form that can be read in any order.
    pub fn unpack(&self, context: &Context) -> Result<Region> {
        match &self.content {
            Content::Ready(data) => Ok(data.clone()),
            Content::Checked(stored, Codec::Stored, _) => {
                self.check(context).map(|()| stored.clone())
            }
            Content::Checked(..) => self.read_checked(context, |input| {
                unpack::keep(&mut Spool::new(context), input, self.size)
            }),
            Content::Passed(stored, codec, offset) => {
                let mut input = codec.stream(context, stored)?;
                pass(&mut input, *offset)?;
                unpack::keep(&mut Spool::new(context), &mut input, self.size)
            }
            Content::Link(_) => Err(Error::refused("this is a link")),
            Content::Fault(fault) => Err(fault.clone()),
        }
    }

    /// For a reader that can tell which part of it is damaged, and calls [`Self::check`] afterwards.
    pub fn unpack_unchecked(&self, context: &Context) -> Result<Region> {
        if let Content::Checked(stored, Codec::Stored, _) = &self.content {
            Ok(stored.clone())
        } else {
            self.unpack(context)
        }
    }

    pub fn check(&self, context: &Context) -> Result<()> {
        self.read_checked(context, |input| pass(input, self.size))
    }

    fn read_checked<T>(
        &self,
        context: &Context,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let Content::Checked(stored, codec, crc) = &self.content else {
            return Err(damaged("it has no checksum"));
        };
        let mut input = flate2::CrcReader::new(codec.stream(context, stored)?);
        let result = read(&mut input)?;
        if input.read(&mut [0]).map_err(failure)? != 0 {
            return Err(damaged("it is longer than the package says"));
        }
        if input.crc().sum() == *crc {
            Ok(result)
        } else {
            Err(damaged("its bytes do not match their checksum"))
        }
    }
}

/// Reads exactly `len` bytes, and drops them.
pub fn pass(input: &mut dyn Read, len: u64) -> Result<()> {
    let mut input = io::BufReader::with_capacity(len.min(128 << 10) as usize, input.take(len));
    if io::copy(&mut input, &mut io::sink()).map_err(failure)? == len {
        Ok(())
    } else {
        Err(cut_short())
    }
}
