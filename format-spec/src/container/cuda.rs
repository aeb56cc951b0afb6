//! NVIDIA's fatbin.

use std::io::Write;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::{Attributes, Container, Format, Hidden, Image, Signature};
use crate::gpu::{Gpu, Nvidia, Target};
use crate::host::Object;
use crate::image::Kind;
use crate::plan::{self, Plan};
use crate::stream::{self, Check, Method};
use crate::{Error, Region, Result, limits};

pub const MAGIC: [u8; 4] = *b"\x50\xed\x55\xba";
pub const RELOCATABLE_SECTION: &str = "__nv_relfatbin";

const WIDE_ADDRESSES: u64 = 0x1;
const LINUX: u64 = 0x10;
const HOSTS: u64 = 0x70;
const ZLIB: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const OBFUSCATED: u64 = 0x1_0000;
const ONE_ARCHITECTURE: u64 = 0x10_0000;
const ONE_FAMILY: u64 = 0x20_0000;
/// From `sm_100` on, a cubin also holds a form that the driver can adapt to the GPU.
const ADAPTABLE: u64 = 0x100_0000;
const METHODS: [(u64, Method); 3] = [
    (ZSTD, Method::Zstd),
    (LZ4, Method::Lz4),
    (ZLIB, Method::Zlib),
];
const FIXED: u64 = size_of::<EntryHeader>() as u64;
const USUAL_LEVEL: i32 = 3;

impl Format {
    pub const CUDA_FATBIN: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(&MAGIC),
            decode,
            kind: Kind::CudaFatbin,
        }),
        sections: &[".nv_fatbin", ".nv_fatb", RELOCATABLE_SECTION],
        hidden: Some(Hidden {
            needle: b"\x50\xed\x55\xba\x01\0\x10\0",
            decode: decode_hidden,
        }),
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
        let Attributes::Cuda { header } = &image.attributes else {
            return None;
        };
        Self::read_from_prefix(header)
            .ok()
            .map(|(header, _)| header)
    }

    pub fn kind(&self) -> Kind {
        match self.kind.get() {
            1 => Kind::Ptx,
            2 => Kind::Cubin,
            8 => Kind::CudaLto,
            _ => Kind::Opaque,
        }
    }

    /// For PTX, that of its instruction set; for a cubin, 1 and that of its ABI.
    pub fn version(&self) -> (u16, u16) {
        (self.major.get(), self.minor.get())
    }

    pub fn is_zstd(&self) -> bool {
        self.has(ZSTD)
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
        let suffix = [(ONE_ARCHITECTURE, "a"), (ONE_FAMILY, "f")]
            .into_iter()
            .find(|(flag, _)| self.has(*flag));
        format!(
            "{prefix}_{}{}",
            self.architecture,
            suffix.map_or("", |(_, letter)| letter)
        )
    }

    /// Obfuscated entries are left as they are stored.
    pub fn method(&self) -> Option<Method> {
        METHODS
            .into_iter()
            .find(|(flag, _)| self.has(*flag) && !self.has(OBFUSCATED))
            .map(|(_, method)| method)
    }

    /// PTX comes without its terminator and padding, as `cuobjdump` gives it.
    fn image(&self, payload: &Region) -> Result<Region> {
        let is_text = self.kind() == Kind::Ptx && !self.has(OBFUSCATED);
        let Some(method) = self.method() else {
            let tail = if is_text {
                payload.skip(payload.len().saturating_sub(256)).read_all()?
            } else {
                Vec::new()
            };
            return Ok(payload.take(
                payload.len() - tail.iter().rev().take_while(|&&byte| byte == 0).count() as u64,
            ));
        };
        let stored = payload.slice(0, self.compressed_size.into(), "the compressed image")?;
        let size = self.raw_size.get();
        // Up to CUDA 10.1 the text has no terminator. An LZ4 block ends with its last bytes as they are.
        let is_terminated = is_text
            && (method != Method::Lz4
                || stored
                    .skip(stored.len().saturating_sub(1))
                    .starts_with(&[0])?);
        let image = stream::decompressed(
            stored,
            method,
            size,
            if is_terminated {
                Check::FinalNul
            } else {
                Check::Nothing
            },
        )?;
        Ok(image.take(size.saturating_sub(is_terminated.into())))
    }
}

fn decode(data: &Region) -> Result<Container> {
    let Header {
        version,
        header_size,
        size,
        ..
    } = data.record(0, "the fatbin's header")?;
    if version != 1 || header_size < 16 {
        return Err(data.unsupported(
            4,
            format!("fatbins of version {version} and with this header are not known"),
        ));
    }
    let entries = data.slice(header_size.into(), size.get(), "the fatbin")?;
    let (mut images, mut offset) = (Vec::new(), 0);
    while offset < entries.len() {
        let entry: EntryHeader = entries.record(offset, "a fatbin entry")?;
        let header_size = u64::from(entry.header_size);
        if !(FIXED..limits::NAME_BYTES).contains(&header_size) {
            return Err(entries.damaged(
                offset + 4,
                format!("a fatbin entry claims a header of {header_size} bytes"),
            ));
        }
        let header = [
            entry.as_bytes(),
            &entries.read(offset + FIXED, header_size - FIXED, "a fatbin entry")?,
        ]
        .concat();
        let payload = entries.slice(offset + header_size, entry.padded_size.get(), "the image")?;
        offset += header_size + payload.len();
        let image = Image::new(entry.target(), entry.image(&payload)?);
        images.push(Image {
            stored: Some(payload),
            ..image.with(Attributes::Cuda { header })
        });
        limits::check(
            "the number of entries",
            images.len() as u64,
            limits::ENTRIES,
        )
        .map_err(|error| entries.locate(offset, error))?;
    }
    let mut container = Container::new(Format::CUDA_FATBIN, images);
    super::note::take_from_fatbin(&mut container);
    container.options.header_tail = data.take(header_size.into()).skip(16).read_all()?;
    Ok(container.stored_in(data.take(entries.end() - data.start())))
}

/// Eight bytes may be chance, but not entries that chain exactly to the stated end.
fn decode_hidden(object: &Object, section: usize, offset: u64) -> Option<Container> {
    let container = decode(&object.section_data(section).skip(offset)).ok()?;
    (!container.images.is_empty() || container.options.note.is_some())
        .then(|| container.placed(object, section))
}

/// An image whose stored form is at hand is copied as it is; any other is compressed as its header says.
fn encode(container: &Container) -> Result<Region> {
    let mut entries = Plan::default();
    let note = container
        .options
        .note
        .as_deref()
        .map(super::note::fatbin_entry);
    let note = note
        .map(|(target, text)| entry(&target, text))
        .transpose()?;
    for image in container.images.iter().chain(&note) {
        let image = match EntryHeader::of(image) {
            Some(_) if image.stored.is_some() => image.clone(),
            Some(entry) => stored_with(image, entry.method(), USUAL_LEVEL)?,
            None => beside(image, &container.images)?,
        };
        let (entry, header) = header_of(&image)?;
        entries.bytes(header);
        let end = entries.offset() + entry.padded_size.get();
        entries.copy(image.as_stored());
        entries.pad_to(end);
    }
    let tail = &container.options.header_tail;
    let header_size = u16::try_from(16 + tail.len())
        .map_err(|_| Error::refused("a fatbin's header cannot pass 64 KiB"))?;
    let header = Header {
        magic: MAGIC,
        version: 1.into(),
        header_size: header_size.into(),
        size: entries.offset().into(),
    };
    Ok(plan::join([
        &[header.as_bytes(), tail].concat().into(),
        &entries.finish(),
    ]))
}

fn header_of(image: &Image) -> Result<(EntryHeader, &[u8])> {
    match (EntryHeader::of(image), &image.attributes) {
        (Some(entry), Attributes::Cuda { header }) => Ok((entry, header)),
        _ => Err(Error::refused(format!(
            "{} is no entry of a CUDA fatbin",
            image.target
        ))),
    }
}

/// The entry as `method` stores it; `level` is zstd's. An obfuscated entry cannot be compressed, and stays as it is.
pub fn stored_with(image: &Image, method: Option<Method>, level: i32) -> Result<Image> {
    let (mut entry, header) = header_of(image)?;
    let mut stored = image.data.clone();
    if !entry.has(OBFUSCATED) {
        stored = plan::join([
            &stored,
            &vec![0; usize::from(entry.kind() == Kind::Ptx)].into(),
        ]);
        (entry.compressed_size, entry.raw_size) = (0.into(), 0.into());
        entry.flags &= !(ZLIB | LZ4 | ZSTD);
        if let Some((flag, method)) = METHODS
            .into_iter()
            .find(|(_, known)| Some(*known) == method)
        {
            entry.raw_size.set(stored.len());
            stored = compress(&stored.read_all()?, method, level)
                .map_err(|error| Error::io("compress", &error))?
                .into();
            let size = u32::try_from(stored.len())
                .map_err(|_| Error::unsupported("a fatbin entry passes 4 GiB"))?;
            (entry.compressed_size, entry.flags) = (size.into(), entry.flags | flag);
        }
    }
    entry.padded_size.set(stored.len().next_multiple_of(8));
    let padding = vec![0; (entry.padded_size.get() - stored.len()) as usize];
    let header = [entry.as_bytes(), &header[FIXED as usize..]].concat();
    Ok(Image {
        stored: Some(plan::join([&stored, &padding.into()])),
        ..image.clone().with(Attributes::Cuda { header })
    })
}

/// The entry stored with zstd, unless that is no smaller than it is now.
pub fn recompressed(image: &Image, level: i32) -> Result<Image> {
    let new = stored_with(image, Some(Method::Zstd), level)?;
    Ok(if new.as_stored().len() < image.as_stored().len() {
        new
    } else {
        image.clone()
    })
}

fn compress(raw: &[u8], method: Method, level: i32) -> std::io::Result<Vec<u8>> {
    match method {
        Method::Zstd => zstd::bulk::compress(raw, level),
        Method::Lz4 => Ok(lz4_flex::block::compress(raw)),
        Method::Zlib => {
            let mut encoder =
                flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(raw).and_then(|()| encoder.finish())
        }
    }
}

/// An entry for a cubin (`sm_90`) or PTX (`compute_90`), without compression.
pub fn entry(target: &Target, data: Region) -> Result<Image> {
    described(target, data, None)
}

/// `image` as an entry of the fatbin that holds `neighbours`: for their host, and compressed as its like are there.
pub fn beside(image: &Image, neighbours: &[Image]) -> Result<Image> {
    let new = if EntryHeader::of(image).is_some() {
        image.clone()
    } else {
        entry(&image.target, image.data.clone())?
    };
    let (mut entry, header) = header_of(&new)?;
    let others = || neighbours.iter().filter_map(EntryHeader::of);
    let Some(model) = others()
        .find(|other| other.kind == entry.kind)
        .or(others().next())
    else {
        return stored_with(&new, entry.method(), USUAL_LEVEL);
    };
    entry
        .flags
        .set(entry.flags.get() & !HOSTS | model.flags.get() & HOSTS);
    let header = [entry.as_bytes(), &header[FIXED as usize..]].concat();
    stored_with(
        &new.with(Attributes::Cuda { header }),
        model.method(),
        USUAL_LEVEL,
    )
}

/// `old` with other bytes. Its name, its options for the JIT and its compression stay.
pub fn replaced(old: &Image, data: Region) -> Result<Image> {
    let (entry, header) = header_of(old)?;
    let new = match entry.kind() {
        Kind::Ptx | Kind::Cubin => described(&old.target, data, Some((entry, header)))?,
        _ => {
            let cause = format!(
                "the image for {} is in a form that only NVIDIA's tools write",
                old.target
            );
            return Err(Error::refused(cause).hint("build the fatbin again with nvcc"));
        }
    };
    stored_with(&new, entry.method(), USUAL_LEVEL)
}

/// The bytes of `header` that a pair of offset and size names.
fn field(header: &[u8], [offset, size]: [U32; 2]) -> &[u8] {
    header
        .get(offset.get() as usize..)
        .and_then(|rest| rest.get(..size.get() as usize))
        .unwrap_or_default()
}

fn options_in(entry: EntryHeader, header: &[u8]) -> Vec<u8> {
    let rest = header
        .get(entry.options.get() as usize..)
        .filter(|_| entry.options != 0)
        .unwrap_or_default();
    <[U32; 2]>::read_from_prefix(rest)
        .map_or(Vec::new(), |(place, _)| field(header, place).to_vec())
}

/// The options with which the driver is to compile a PTX entry.
pub fn jit_options(image: &Image) -> Vec<u8> {
    header_of(image).map_or(Vec::new(), |(entry, header)| options_in(entry, header))
}

fn described(target: &Target, data: Region, old: Option<(EntryHeader, &[u8])>) -> Result<Image> {
    let (kind, mut entry) = (
        crate::image::kind(&data, &data.head(512)?),
        EntryHeader::new_zeroed(),
    );
    let wanted = if target.parts().processor.starts_with("compute_") {
        Kind::Ptx
    } else {
        Kind::Cubin
    };
    let (Some(Gpu::Nvidia(Nvidia { version, suffix })), true) = (&target.gpu, kind == wanted)
    else {
        let cause = format!("a CUDA fatbin cannot hold {} as {target}", kind.name());
        return Err(Error::refused(cause)
            .hint("it takes a cubin as sm_90 or the like, and PTX as compute_90"));
    };
    let kept = old.map_or(WIDE_ADDRESSES | LINUX, |(old, _)| {
        old.flags.get() & !(OBFUSCATED | ADAPTABLE)
    });
    let tie = [('a', ONE_ARCHITECTURE), ('f', ONE_FAMILY)]
        .into_iter()
        .find(|(letter, _)| Some(*letter) == *suffix);
    entry.flags.set(kept | tie.map_or(0, |(_, flag)| flag));
    (entry.version, entry.architecture) = (0x101.into(), (*version).into());
    let (mut options, [major, minor]) = (
        None,
        if kind == Kind::Ptx {
            ptx_version(&data)?
        } else {
            [1, 8]
        },
    );
    (entry.kind, entry.major, entry.minor) = (
        if kind == Kind::Ptx { 1 } else { 2 }.into(),
        major.into(),
        minor.into(),
    );
    if kind == Kind::Ptx {
        options = Some(old.map_or(Vec::new(), |(old, header)| options_in(old, header)));
    } else if let Some(cubin) = Object::parse(&data)? {
        let [abi] = data.array(
            object::elf::ELFMAG.len() as u64 + 4,
            "the cubin's ABI version",
        )?;
        entry.minor.set(abi.into());
        if cubin
            .sections_where(|name| name.starts_with(b".nv.merc."))
            .next()
            .is_some()
        {
            entry.flags |= ADAPTABLE;
            options = cubin
                .find_section(".nv.compat")
                .map(|index| cubin.section_data(index).read_all())
                .transpose()?;
        }
    }
    let mut tail = Vec::new();
    let append = |tail: &mut Vec<u8>, text: &[u8]| {
        let place = [FIXED as usize + tail.len(), text.len()].map(|number| U32::new(number as u32));
        tail.extend(text);
        tail.resize((tail.len() + 1).next_multiple_of(8), 0);
        place
    };
    if let Some(name) = old
        .map(|(old, header)| field(header, old.name))
        .filter(|name| !name.is_empty())
    {
        entry.name = append(&mut tail, name);
    }
    if let Some(options) = options {
        entry.options.set((FIXED as usize + tail.len()) as u32);
        tail.extend([entry.options + 8, U32::new(options.len() as u32)].as_bytes());
        // In a cubin's entry, an empty string that the size leaves out comes first.
        append(
            &mut tail,
            &[&[0][..usize::from(kind == Kind::Cubin)], &options].concat(),
        );
    }
    entry.header_size.set((FIXED as usize + tail.len()) as u32);
    let image = Image::new(entry.target(), data).with(Attributes::Cuda {
        header: [entry.as_bytes(), &tail].concat(),
    });
    stored_with(&image, None, 0)
}

/// By this the driver knows whether it can compile the text.
fn ptx_version(data: &Region) -> Result<[u16; 2]> {
    let head = data.head(512)?;
    let text = String::from_utf8_lossy(&head);
    let number = text.lines().find_map(|line| {
        line.trim()
            .strip_prefix(".version")?
            .split_whitespace()
            .next()
    });
    let parse = |(major, minor): (&str, &str)| Some([major.parse().ok()?, minor.parse().ok()?]);
    number
        .and_then(|number| parse(number.split_once('.')?))
        .ok_or_else(|| data.damaged(0, "the PTX states no version"))
}
