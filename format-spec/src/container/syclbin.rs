//! DPC++'s SYCLBIN, version 1: modules of SPIR-V and of machine code, which a program loads from a file.

use zerocopy::FromBytes;
use zerocopy::little_endian::{U32, U64};

use super::types::refuse_overlaps;
use super::{Container, Format, Image, Signature};
use crate::gpu::{Model, Target};
use crate::image::Kind;
use crate::{Error, Region, Result, limits};

const MODULE_SIZE: u64 = 32;

impl Format {
    pub(super) const SYCLBIN: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(b"IBYS"),
            decode,
            kind: Kind::SyclBin,
        }),
        encode: |_| Err(Error::unsupported("a SYCLBIN is read, and not written")),
        ..Self::named("syclbin")
    };
}

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    _magic: [u8; 4],
    version: U32,
    modules: U32,
    portable_images: U32,
    native_images: U32,
    _padding: U32,
    metadata_size: U64,
    images_size: U64,
    _global_metadata: [U64; 2],
}

#[derive(FromBytes)]
#[repr(C)]
struct Row {
    _metadata: [U64; 2],
    offset: U64,
    size: U64,
}

fn decode(data: &Region) -> Result<Container> {
    let header: Header = data.record(0, "the SYCLBIN's header")?;
    if header.version != 1 {
        return Err(data.unsupported(
            4,
            format!("SYCLBIN files of version {} are not known", header.version),
        ));
    }
    let (portable, row_size) = (u64::from(header.portable_images), size_of::<Row>() as u64);
    let count = portable + u64::from(header.native_images);
    limits::check("the number of images", count, limits::ENTRIES)
        .map_err(|error| data.locate(12, error))?;
    let rows = size_of::<Header>() as u64 + u64::from(header.modules) * MODULE_SIZE;
    let metadata = data.slice(
        rows + count * row_size,
        header.metadata_size.get(),
        "the SYCLBIN's metadata",
    )?;
    let start = (metadata.end() - data.start()).next_multiple_of(8);
    let table = data.slice(start, header.images_size.get(), "the SYCLBIN's images")?;
    let image = |index| {
        let row: Row = data.record(rows + index * row_size, "an image's header")?;
        let image = table.slice(row.offset.get(), row.size.get(), "the image")?;
        let is_for_cpu = crate::image::device_kind(&image.head(64)?) == Some(Kind::CpuAot);
        let native = if is_for_cpu {
            "spir64_x86_64"
        } else {
            "spir64_gen"
        };
        let triple = if index < portable { "spir64" } else { native };
        Ok(Image::new(
            Target::of(Model::Sycl, triple.as_bytes()).id,
            image,
        ))
    };
    let images = (0..count).map(image).collect::<Result<Vec<_>>>()?;
    refuse_overlaps(images.iter().map(|image| &image.data))?;
    Ok(Container::new(Format::SYCLBIN, images).stored_in(data.take(start + table.len())))
}
