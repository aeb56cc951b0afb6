//! DPC++'s SYCLBIN, version 1: modules of SPIR-V and of machine code, which a program loads from a file.
//!
//! The header is followed by a row for each module, a row for each image, the metadata, and the images.

use std::mem::offset_of;

use zerocopy::FromBytes;
use zerocopy::little_endian::{U32, U64};

use super::image::refuse_overlaps;
use super::{Container, Format, Image, Signature};
use crate::bytes::HEAD_SIZE;
use crate::gpu::{Model, Target};
use crate::image::{self, Kind};
use crate::{Error, Region, Result, limits};

const MAGIC: &[u8] = b"IBYS";
const MODULE_ROW_SIZE: u64 = 32;
const IMAGE_ROW_SIZE: u64 = size_of::<ImageRow>() as u64;
const IMAGES_ALIGNMENT: u64 = 8;

impl Format {
    /// DPC++'s SYCLBIN.
    pub(super) const SYCLBIN: Self = Self {
        signature: Some(Signature {
            matches: |head| head.starts_with(MAGIC),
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

/// The rows of the portable images come first.
#[derive(FromBytes)]
#[repr(C)]
struct ImageRow {
    _metadata: [U64; 2],
    offset: U64,
    size: U64,
}

fn decode(data: &Region) -> Result<Container> {
    let header: Header = data.record(0, "the SYCLBIN's header")?;
    if header.version != 1 {
        let cause = format!("SYCLBIN files of version {} are not known", header.version);
        return Err(data.unsupported(offset_of!(Header, version) as u64, cause));
    }
    let portable_count = u64::from(header.portable_images);
    let count = portable_count + u64::from(header.native_images);
    let count_field = offset_of!(Header, portable_images) as u64;
    data.check_limit(count_field, "the number of images", count, limits::ENTRIES)?;

    let rows_start = size_of::<Header>() as u64 + u64::from(header.modules) * MODULE_ROW_SIZE;
    let metadata_start = rows_start + count * IMAGE_ROW_SIZE;
    let metadata = data.slice(
        metadata_start,
        header.metadata_size.get(),
        "the SYCLBIN's metadata",
    )?;
    let images_start = (metadata_start + metadata.len()).next_multiple_of(IMAGES_ALIGNMENT);
    let all_images = data.slice(
        images_start,
        header.images_size.get(),
        "the SYCLBIN's images",
    )?;

    let mut images = Vec::new();
    for index in 0..count {
        let row: ImageRow =
            data.record(rows_start + index * IMAGE_ROW_SIZE, "an image's header")?;
        let image = all_images.slice(row.offset.get(), row.size.get(), "the image")?;
        let triple = if index < portable_count {
            "spir64"
        } else {
            native_triple(&image)?
        };
        images.push(Image::new(
            Target::of(Model::Sycl, triple.as_bytes()).id,
            image,
        ));
    }
    refuse_overlaps(images.iter().map(|image| &image.data))?;

    let stored = data.take(images_start + all_images.len());
    Ok(Container::new(Format::SYCLBIN, images).stored_in(stored))
}

fn native_triple(data: &Region) -> Result<&'static str> {
    if image::device_kind(&data.head(HEAD_SIZE)?) == Some(Kind::CpuAot) {
        Ok("spir64_x86_64")
    } else {
        Ok("spir64_gen")
    }
}
