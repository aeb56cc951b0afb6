//! NVIDIA's fatbin.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Attributes, Container, Format, Hidden, Image, Signature};
use crate::host::Object;
use crate::image::Kind;
use crate::plan::{self, Plan};
use crate::stream::{self, Check, Method};
use crate::{Error, Region, Result, limits};

pub const MAGIC: [u8; 4] = *b"\x50\xed\x55\xba";
pub const RELOCATABLE_SECTION: &str = "__nv_relfatbin";

const ZLIB: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const OBFUSCATED: u64 = 0x1_0000;
const ONE_ARCHITECTURE: u64 = 0x10_0000;
const ONE_FAMILY: u64 = 0x20_0000;

impl Format {
    pub const CUDA_FATBIN: Self = Self {
        signature: Some(Signature { matches: |head| head.starts_with(&MAGIC), decode, kind: Kind::CudaFatbin }),
        sections: &[".nv_fatbin", ".nv_fatb", RELOCATABLE_SECTION],
        hidden: Some(Hidden { needle: b"\x50\xed\x55\xba\x01\0\x10\0", decode: decode_hidden }),
        encode,
        feeds_device_link: true,
        may_be_empty: true,
        ..Self::named("cuda-fatbin")
    };
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    version: U16,
    header_size: U16,
    size: U64,
}

/// The start of an entry's header. Names and options may follow it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct EntryHeader {
    kind: U16,
    version: U16,
    header_size: U32,
    padded_size: U64,
    compressed_size: U32,
    options: U32,
    minor: U16,
    major: U16,
    architecture: U32,
    name: [U32; 2],
    flags: U64,
    reserved: U64,
    raw_size: U64,
}

impl EntryHeader {
    pub fn of(image: &Image) -> Option<Self> {
        let Attributes::Cuda { header } = &image.attributes else { return None };
        Self::read_from_prefix(header).ok().map(|(header, _)| header)
    }

    pub fn kind(&self) -> Kind {
        match self.kind.get() {
            1 => Kind::Ptx,
            2 => Kind::Cubin,
            8 => Kind::CudaLto,
            _ => Kind::Opaque,
        }
    }

    fn has(&self, flag: u64) -> bool {
        self.flags.get() & flag != 0
    }

    fn target(&self) -> String {
        let prefix = match self.kind() {
            Kind::Ptx => "compute",
            Kind::CudaLto => "lto",
            _ => "sm",
        };
        let suffix = [(ONE_ARCHITECTURE, "a"), (ONE_FAMILY, "f")].into_iter().find(|(flag, _)| self.has(*flag));
        format!("{prefix}_{}{}", self.architecture, suffix.map_or("", |(_, letter)| letter))
    }

    /// Obfuscated entries are left as they are stored.
    fn method(&self) -> Option<Method> {
        let methods = [(ZSTD, Method::Zstd), (LZ4, Method::Lz4), (ZLIB, Method::Zlib)];
        methods.into_iter().find(|(flag, _)| self.has(*flag) && !self.has(OBFUSCATED)).map(|(_, method)| method)
    }

    /// PTX comes without its terminator and padding, as `cuobjdump` gives it.
    fn image(&self, payload: &Region) -> Result<Region> {
        let is_text = self.kind() == Kind::Ptx && !self.has(OBFUSCATED);
        let Some(method) = self.method() else {
            let tail = if is_text { payload.skip(payload.len().saturating_sub(256)).read_all()? } else { Vec::new() };
            return Ok(payload.take(payload.len() - tail.iter().rev().take_while(|&&byte| byte == 0).count() as u64));
        };
        let stored = payload.slice(0, self.compressed_size.into(), "the compressed image")?;
        let size = self.raw_size.get();
        // Up to CUDA 10.1 the text has no terminator. An LZ4 block ends with its last bytes as they are.
        let is_terminated =
            is_text && (method != Method::Lz4 || stored.skip(stored.len().saturating_sub(1)).starts_with(&[0])?);
        let image =
            stream::decompressed(stored, method, size, if is_terminated { Check::FinalNul } else { Check::Nothing })?;
        Ok(image.take(size.saturating_sub(is_terminated.into())))
    }
}

fn decode(data: &Region) -> Result<Container> {
    const FIXED: u64 = size_of::<EntryHeader>() as u64;
    let Header { version, header_size, size, .. } = data.record(0, "the fatbin's header")?;
    if version != 1 || header_size < 16 {
        return Err(data.unsupported(4, format!("fatbins of version {version} and with this header are not known")));
    }
    let entries = data.slice(header_size.into(), size.get(), "the fatbin")?;
    let (mut images, mut offset) = (Vec::new(), 0);
    while offset < entries.len() {
        let entry: EntryHeader = entries.record(offset, "a fatbin entry")?;
        let header_size = u64::from(entry.header_size);
        if !(FIXED..limits::NAME_BYTES).contains(&header_size) {
            return Err(entries.damaged(offset + 4, format!("a fatbin entry claims a header of {header_size} bytes")));
        }
        let header = [entry.as_bytes(), &entries.read(offset + FIXED, header_size - FIXED, "a fatbin entry")?].concat();
        let payload = entries.slice(offset + header_size, entry.padded_size.get(), "the image")?;
        offset += header_size + payload.len();
        let image = Image::new(entry.target(), entry.image(&payload)?);
        images.push(Image { stored: Some(payload), ..image.with(Attributes::Cuda { header }) });
        limits::check("the number of entries", images.len() as u64, limits::ENTRIES)
            .map_err(|error| entries.locate(offset, error))?;
    }
    Ok(Container::new(Format::CUDA_FATBIN, images).stored_in(data.take(entries.end() - data.start())))
}

/// Eight bytes may be chance, but not entries that chain exactly to the stated end.
fn decode_hidden(object: &Object, section: usize, offset: u64) -> Option<Container> {
    let container = decode(&object.section_data(section).skip(offset)).ok()?;
    (!container.images.is_empty()).then(|| container.placed(object, section))
}

/// An image whose stored form is at hand is copied as it is; any other is written uncompressed.
fn encode(container: &Container) -> Result<Region> {
    let mut entries = Plan::default();
    for image in &container.images {
        let (Some(mut entry), Attributes::Cuda { header }) = (EntryHeader::of(image), &image.attributes) else {
            let cause = format!("{} cannot be added to a CUDA fatbin", image.target);
            return Err(Error::refused(cause).hint("build the fatbin with nvcc"));
        };
        if image.stored.is_none() {
            entry.padded_size.set((image.data.len() + u64::from(entry.kind() == Kind::Ptx)).next_multiple_of(8));
            if entry.method().is_some() {
                (entry.compressed_size, entry.raw_size) = (0.into(), 0.into());
                entry.flags &= !(ZLIB | LZ4 | ZSTD);
            }
        }
        entries.bytes(&[entry.as_bytes(), &header[size_of_val(&entry)..]].concat());
        let end = entries.offset() + entry.padded_size.get();
        entries.copy(image.as_stored());
        entries.pad_to(end);
    }
    let header = Header { magic: MAGIC, version: 1.into(), header_size: 16.into(), size: entries.offset().into() };
    Ok(plan::join([&header.as_bytes().to_vec().into(), &entries.finish()]))
}
