//! Clang's binary bundle: a table of target ids and byte ranges.

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::types::refuse_overlaps;
use super::{Container, Format, Image, Signature};
use crate::fields::Put;
use crate::image::Kind;
use crate::plan::Plan;
use crate::{Region, Result, limits};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const HEADER_SIZE: u64 = 32;
const ROW_SIZE: u64 = size_of::<Row>() as u64;
pub const HIP_SECTION: &str = ".hip_fatbin";
/// What HIP aligns its images to.
pub const PAGE: u64 = 4096;

/// The id follows it.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Row {
    offset: U64,
    size: U64,
    id_size: U64,
}

impl Format {
    pub const BUNDLE: Self = Self {
        name: "clang-bundle",
        signature: Some(Signature {
            matches: |head| head.starts_with(MAGIC),
            decode,
            kind: Kind::ClangBundle,
        }),
        sections: &[HIP_SECTION],
        encode,
        may_be_empty: true,
        ..Self::named("bundle")
    };
}

pub(super) fn decode(data: &Region) -> Result<Container> {
    let count = data
        .record::<U64>(MAGIC.len() as u64, "the bundle's header")?
        .get();
    data.slice(
        HEADER_SIZE,
        count.saturating_mul(ROW_SIZE),
        format_args!("the table of {count} entries"),
    )?;
    limits::check("the number of entries", count, limits::ENTRIES)
        .map_err(|error| data.locate(24, error))?;
    let (mut images, mut table_end, mut id_bytes) = (Vec::new(), HEADER_SIZE, 0);
    for _ in 0..count {
        let row: Row = data.record(table_end, "a bundle entry")?;
        let id = data.slice(table_end + ROW_SIZE, row.id_size.get(), "a target id")?;
        id.check_name(0, id.len(), "a target id")?;
        id_bytes += id.len();
        limits::check(
            "the length of the target ids",
            id_bytes,
            limits::NAME_BYTES * 64,
        )
        .map_err(|error| id.locate(0, error))?;
        let target = crate::Name::from(id.read_all()?);
        let image = data.slice(
            row.offset.get(),
            row.size.get(),
            format_args!("the image for {target}"),
        )?;
        images.push(Image::new(target, image));
        table_end += ROW_SIZE + id.len();
    }
    let table = data.take(table_end);
    refuse_overlaps(images.iter().map(|image| &image.data).chain([&table]))?;
    // A note lies in the padding behind the table.
    let aligned = images.iter().filter(|image| !super::note::is_in(image));
    let offsets = || {
        aligned
            .clone()
            .map(|image| image.data.start() - data.start())
    };
    let end = images
        .iter()
        .map(|image| image.data.end() - data.start())
        .fold(table_end, u64::max);
    let packed = end == table_end + images.iter().map(|image| image.data.len()).sum::<u64>();
    let alignment = (!packed).then(|| {
        1 << offsets()
            .fold(1 << 30, |bits, offset| bits | offset)
            .trailing_zeros()
    });
    let mut container = Container::new(Format::BUNDLE, images).stored_in(data.take(end));
    container.options.alignment = alignment;
    super::note::take_from_bundle(&mut container);
    Ok(container)
}

fn alignment_of(image: &Image, usual: u64) -> u64 {
    if super::note::is_in(image) {
        return 1;
    }
    usual.max(1)
}

fn encode(container: &Container) -> Result<Region> {
    let images = &super::note::bundle_images(container);
    let alignment = container.options.alignment.unwrap_or(1);
    container.check_limits()?;
    let mut table = MAGIC.to_vec();
    table.u64(images.len() as u64);
    let mut offset = HEADER_SIZE
        + images
            .iter()
            .map(|image| ROW_SIZE + image.target.id.len() as u64)
            .sum::<u64>();
    for image in images {
        offset = offset.next_multiple_of(alignment_of(image, alignment));
        let [size, id_size] = [image.data.len(), image.target.id.len() as u64].map(U64::new);
        table
            .raw(
                Row {
                    offset: offset.into(),
                    size,
                    id_size,
                }
                .as_bytes(),
            )
            .raw(&image.target.id);
        offset += image.data.len();
    }
    let mut plan = Plan::default();
    plan.bytes(&table);
    for image in images {
        plan.align(alignment_of(image, alignment));
        plan.copy(&image.data);
    }
    Ok(plan.finish())
}
