//! NVIDIA's fatbin.

use serde::{Deserialize, Serialize};

use super::{Attributes, Container, Format, Image};
use crate::fields::{Fields, Put};
use crate::image::Kind;
use crate::plan::Plan;
use crate::stream::{self, Check, Method};
use crate::{Error, Region, Result, limits};

pub const MAGIC: &[u8] = b"\x50\xed\x55\xba";
const ENTRY_SIZE: usize = 64;

const ZLIB: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const OBFUSCATED: u64 = 0x1_0000;
const ONE_ARCHITECTURE: u64 = 0x10_0000;
const ONE_FAMILY: u64 = 0x20_0000;

/// An entry's header as stored, since only some of its fields are known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(with = "hex")]
    header: Vec<u8>,
}

impl Entry {
    pub fn kind(&self) -> Kind {
        match self.header.first() {
            Some(1) => Kind::Ptx,
            Some(2) => Kind::Cubin,
            Some(8) => Kind::CudaLto,
            _ => Kind::Opaque,
        }
    }

    fn flags(&self) -> u64 {
        self.header.u64_at(40)
    }

    fn target(&self) -> String {
        let prefix = match self.kind() {
            Kind::Ptx => "compute",
            Kind::CudaLto => "lto",
            _ => "sm",
        };
        let suffix =
            [(ONE_ARCHITECTURE, "a"), (ONE_FAMILY, "f")].into_iter().find(|(flag, _)| self.flags() & flag != 0);
        format!("{prefix}_{}{}", self.header.u32_at(28), suffix.map_or("", |(_, letter)| letter))
    }

    /// Obfuscated entries are left as they are stored.
    fn method(&self) -> Option<Method> {
        let methods = [(ZSTD, Method::Zstd), (LZ4, Method::Lz4), (ZLIB, Method::Zlib)];
        methods.into_iter().find(|(flag, _)| self.flags() & (flag | OBFUSCATED) == *flag).map(|(_, method)| method)
    }

    /// PTX comes without its terminator and padding, as `cuobjdump` gives it.
    fn image(&self, payload: &Region) -> Result<Region> {
        let is_text = self.kind() == Kind::Ptx && self.flags() & OBFUSCATED == 0;
        let Some(method) = self.method() else {
            let tail = if is_text { payload.skip(payload.len().saturating_sub(256)).read_all()? } else { Vec::new() };
            return Ok(payload.take(payload.len() - tail.iter().rev().take_while(|&&byte| byte == 0).count() as u64));
        };
        let stored = payload.slice(0, self.header.u32_at(16).into(), "the compressed image")?;
        let size = self.header.u64_at(56);
        let image = stream::decompressed(stored, method, size, if is_text { Check::FinalNul } else { Check::Nothing })?;
        Ok(image.take(size.saturating_sub(is_text.into())))
    }
}

pub(super) fn decode(data: &Region) -> Result<Container> {
    let header: [u8; 16] = data.array(0, "the fatbin's header")?;
    if header.u16_at(4) != 1 || header.u16_at(6) < 16 {
        return Err(
            data.unsupported(4, format!("fatbins of version {} and with this header are not known", header.u16_at(4)))
        );
    }
    let entries = data.slice(header.u16_at(6).into(), header.u64_at(8), "the fatbin")?;
    let (mut images, mut offset) = (Vec::new(), 0);
    while offset < entries.len() {
        let mut header = entries.read(offset, ENTRY_SIZE as u64, "a fatbin entry")?;
        let header_size = u64::from(header.u32_at(4));
        if !(ENTRY_SIZE as u64..limits::NAME_BYTES).contains(&header_size) {
            return Err(entries.damaged(offset + 4, format!("a fatbin entry claims a header of {header_size} bytes")));
        }
        header.extend(entries.read(offset + ENTRY_SIZE as u64, header_size - ENTRY_SIZE as u64, "a fatbin entry")?);
        let payload = entries.slice(offset + header_size, header.u64_at(8), "the image")?;
        offset += header_size + payload.len();
        let entry = Entry { header };
        let image = Image::new(entry.target().into(), entry.image(&payload)?);
        images.push(Image { stored: Some(payload), ..image.with(Attributes::Cuda(entry)) });
        limits::check("the number of entries", images.len() as u64, limits::ENTRIES)
            .map_err(|error| entries.locate(offset, error))?;
    }
    Ok(Container::new(Format::CudaFatbin, images).stored_in(data.take(entries.end() - data.start())))
}

/// An image whose stored form is at hand is copied as it is; any other is written uncompressed.
pub(super) fn encode(images: &[Image]) -> Result<Region> {
    let mut entries = Plan::default();
    for image in images {
        let entry = match &image.attributes {
            Attributes::Cuda(entry) if entry.header.len() >= ENTRY_SIZE => entry,
            _ => {
                return Err(Error::refused(format!("{} cannot be added to a CUDA fatbin", image.target))
                    .hint("build the fatbin with nvcc"));
            }
        };
        let mut header = entry.header.clone();
        let payload = image.stored.as_ref().unwrap_or(&image.data);
        if image.stored.is_none() {
            header.set(8, &(payload.len() + u64::from(entry.kind() == Kind::Ptx)).next_multiple_of(8).to_le_bytes());
            if entry.method().is_some() {
                header.set(16, &[0; 4]);
                header.set(40, &(entry.flags() & !(ZLIB | LZ4 | ZSTD)).to_le_bytes());
                header.set(56, &[0; 8]);
            }
        }
        entries.bytes(&header);
        let end = entries.offset() + header.u64_at(8);
        entries.copy(payload);
        entries.pad_to(end);
    }
    let mut header = MAGIC.to_vec();
    header.u16(1).u16(16).u64(entries.offset());
    Ok(crate::plan::join([&header.into(), &entries.finish()]))
}
