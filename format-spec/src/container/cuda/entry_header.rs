//! The header in front of each image of a fatbin.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::container::{Attributes, Image};
use crate::image::Kind;
use crate::stream::Method;
use crate::{Error, Result};

/// The kind of an entry that holds PTX.
pub(super) const KIND_PTX: u16 = 1;
/// The kind of an entry that holds a cubin.
pub(super) const KIND_CUBIN: u16 = 2;
const KIND_LTO: u16 = 8;
const KIND_TILE_IR: u16 = 0x80;
/// The kind of an entry that holds several others, compressed together.
pub(super) const KIND_CONCATENATED: u16 = 0x100;

/// The flag for 64-bit addresses.
pub(super) const WIDE_ADDRESSES: u64 = 0x1;
/// The flag for a host that runs Linux.
pub(super) const LINUX: u64 = 0x10;
/// The flags for all operating systems.
pub(super) const HOSTS: u64 = 0x70;
const ZLIB: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// The flag for bytes that only NVIDIA's tools can read.
pub(super) const OBFUSCATED: u64 = 0x1_0000;
/// The flag for a target with the suffix `a`.
pub(super) const ONE_ARCHITECTURE: u64 = 0x10_0000;
/// The flag for a target with the suffix `f`.
pub(super) const ONE_FAMILY: u64 = 0x20_0000;
/// From `sm_100` on, a cubin also holds a form that the driver can adapt to the GPU.
pub(super) const ADAPTABLE: u64 = 0x100_0000;

/// The attribute by which a cubin says that it is for one GPU alone.
const ACCELERATOR_TARGET: [u8; 4] = [2, 9, 1, 0];

/// Each string in a header is padded to a multiple of this.
pub(super) const STRING_ALIGNMENT: usize = 8;
/// The size of the part that every entry's header has.
pub(super) const FIXED_SIZE: usize = size_of::<EntryHeader>();

/// Where some bytes lie in an entry's header.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Span {
    /// The offset from the start of the header.
    pub offset: U32,
    /// The number of bytes.
    pub size: U32,
}

/// The start of an entry's header. Names and options may follow it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct EntryHeader {
    /// The form of the image.
    pub(super) kind: U16,
    /// The version of this header's layout.
    pub(super) layout_version: U16,
    /// The size of the whole header.
    pub(super) header_size: U32,
    /// The size of what follows the header, with its padding.
    pub(super) padded_size: U64,
    /// The size of a compressed image without its padding, and otherwise 0.
    pub(super) compressed_size: U32,
    /// The offset of the [`Span`] of the options, or 0.
    pub(super) options: U32,
    /// The second part of the image's version.
    pub(super) minor: U16,
    /// The first part of the image's version.
    pub(super) major: U16,
    /// The number in the target, such as 90.
    pub(super) architecture: U32,
    /// The name of the source file.
    pub(super) name: Span,
    /// Flags such as [`OBFUSCATED`].
    pub(super) flags: U64,
    reserved: U64,
    /// The size of a compressed image once it is decompressed, and otherwise 0.
    pub(super) raw_size: U64,
}

impl EntryHeader {
    /// Returns the header of an image that is an entry of a fatbin.
    pub fn of(image: &Image) -> Option<Self> {
        Some(WholeHeader::of(image)?.fixed)
    }

    /// Returns the form of the image.
    pub fn kind(&self) -> Kind {
        match self.kind.get() {
            KIND_PTX => Kind::Ptx,
            KIND_CUBIN => Kind::Cubin,
            KIND_LTO => Kind::CudaLto,
            KIND_TILE_IR => Kind::TileIr,
            _ => Kind::Opaque,
        }
    }

    /// Returns the major and minor version: for PTX, that of its instruction set; for a cubin, 1 and that of its ABI.
    pub fn version(&self) -> (u16, u16) {
        (self.major.get(), self.minor.get())
    }

    /// Tells whether the image is compressed with zstd.
    pub fn is_zstd(&self) -> bool {
        self.has(ZSTD)
    }

    /// Tells whether the image must be an ELF file or PTX text that anybody can read.
    pub fn promises_plain_code(&self) -> bool {
        matches!(self.kind(), Kind::Cubin | Kind::Ptx) && !self.has(OBFUSCATED)
    }

    /// Tells whether a flag is set.
    pub(super) fn has(&self, flag: u64) -> bool {
        self.flags.get() & flag != 0
    }

    /// Returns the target id, such as `sm_90a`.
    pub(super) fn target(&self) -> String {
        let prefix = match self.kind() {
            Kind::Ptx | Kind::TileIr => "compute",
            Kind::CudaLto => "lto",
            _ => "sm",
        };
        let suffix = if self.has(ONE_ARCHITECTURE) {
            "a"
        } else if self.has(ONE_FAMILY) {
            "f"
        } else {
            ""
        };
        format!("{prefix}_{}{suffix}", self.architecture)
    }

    /// Returns how the image is to be decompressed. An obfuscated entry is left as it is stored.
    pub fn method(&self) -> Option<Method> {
        if self.has(OBFUSCATED) {
            None
        } else if self.has(ZSTD) {
            Some(Method::Zstd)
        } else if self.has(LZ4) {
            Some(Method::Lz4)
        } else if self.has(ZLIB) {
            Some(Method::Zlib)
        } else {
            None
        }
    }

    /// Sets the flag for a method of compression, and clears the others.
    pub(super) fn set_method(&mut self, method: Option<Method>) {
        self.flags &= !(ZLIB | LZ4 | ZSTD);
        self.flags |= match method {
            Some(Method::Zlib) => ZLIB,
            Some(Method::Lz4) => LZ4,
            Some(Method::Zstd) => ZSTD,
            Some(Method::Xz) | None => 0,
        };
    }
}

/// An entry's header, with all that follows its fixed part.
#[derive(Clone, Copy)]
pub(super) struct WholeHeader<'a> {
    /// The fixed part, decoded.
    pub fixed: EntryHeader,
    /// All of it, as stored.
    pub bytes: &'a [u8],
}

impl<'a> WholeHeader<'a> {
    /// Returns the header of an image that is an entry of a fatbin.
    pub fn of(image: &'a Image) -> Option<Self> {
        let Attributes::Cuda { header: bytes } = &image.attributes else {
            return None;
        };
        let (fixed, _) = EntryHeader::read_from_prefix(bytes).ok()?;
        Some(Self { fixed, bytes })
    }

    /// Returns the header of an image that must be an entry of a fatbin.
    pub fn required(image: &'a Image) -> Result<Self> {
        Self::of(image)
            .ok_or_else(|| Error::refused(format!("{} is no entry of a CUDA fatbin", image.target)))
    }

    /// Returns the attributes for this header with another fixed part.
    pub fn with_fixed(self, fixed: &EntryHeader) -> Attributes {
        let header = [fixed.as_bytes(), &self.bytes[FIXED_SIZE..]].concat();
        Attributes::Cuda { header }
    }

    /// Returns the target id. Only its options say that a cubin of tile kernels is tied to one GPU.
    pub fn target(self) -> String {
        let mut fixed = self.fixed;
        if fixed.kind() == Kind::Cubin && !fixed.has(ONE_FAMILY) {
            // An empty string that the size leaves out comes first.
            let attributes = self.options().get(1..).unwrap_or_default();
            if attributes
                .chunks(ACCELERATOR_TARGET.len())
                .any(|it| it == ACCELERATOR_TARGET)
            {
                fixed.flags |= ONE_ARCHITECTURE;
            }
        }
        fixed.target()
    }

    /// Returns the name of the source file, which may be empty.
    pub fn name(self) -> &'a [u8] {
        self.field(self.fixed.name).unwrap_or_default()
    }

    /// Returns the options for the driver, which may be empty.
    pub fn options(self) -> &'a [u8] {
        let span = self.options_span();
        span.and_then(|span| self.field(span)).unwrap_or_default()
    }

    fn options_span(self) -> Option<Span> {
        let offset = self.fixed.options.get() as usize;
        if offset == 0 {
            return None;
        }
        let (span, _) = Span::read_from_prefix(self.bytes.get(offset..)?).ok()?;
        Some(span)
    }

    /// Returns where it ends by its own strings, each of which has a terminator and is padded.
    pub fn own_size(self) -> usize {
        let mut end = FIXED_SIZE;
        for span in [Some(self.fixed.name), self.options_span()]
            .into_iter()
            .flatten()
        {
            if span.offset != 0 {
                end = end.max(span.offset.get() as usize + span.size.get() as usize + 1);
            }
        }
        end.next_multiple_of(STRING_ALIGNMENT)
    }

    fn field(self, span: Span) -> Option<&'a [u8]> {
        let rest = self.bytes.get(span.offset.get() as usize..)?;
        rest.get(..span.size.get() as usize)
    }
}

/// Returns the options with which the driver is to compile a PTX entry.
pub fn jit_options(image: &Image) -> Vec<u8> {
    match WholeHeader::of(image) {
        Some(header) => header.options().to_vec(),
        None => Vec::new(),
    }
}
