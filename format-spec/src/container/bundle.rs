//! Clang's binary bundle: a table of target ids and byte ranges.

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::image::refuse_overlaps;
use super::note;
use super::types::offsets_in;
use super::{Candidate, Container, Format, Hidden, Image, Signature};
use crate::fields::Put;
use crate::image::Kind;
use crate::plan::Plan;
use crate::{Name, Region, Result, limits};

/// The bytes that a bundle starts with. In an object, the name of each target's section starts so too.
pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The section in which HIP's host code keeps its bundles.
pub const HIP_SECTION: &str = ".hip_fatbin";
/// The alignment that HIP gives its images.
pub const PAGE: u64 = 4096;

/// The number of entries follows the magic.
const COUNT_FIELD: u64 = MAGIC.len() as u64;
const HEADER_SIZE: u64 = COUNT_FIELD + 8;
const ROW_SIZE: u64 = size_of::<Row>() as u64;
/// The most bytes in the target ids of one bundle, together.
const ALL_IDS_BYTES: u64 = 64 * limits::NAME_BYTES;
/// A long table is read in pieces of this size.
const READ_AHEAD: u64 = 16 << 10;
const LARGEST_ALIGNMENT: u64 = 1 << 30;

/// One row of the table. The target id follows it.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Row {
    offset: U64,
    size: U64,
    id_size: U64,
}

impl Format {
    /// Clang's binary bundle.
    pub const BUNDLE: Self = Self {
        name: "clang-bundle",
        signature: Some(Signature {
            matches: |head| head.starts_with(MAGIC),
            decode,
            kind: Kind::ClangBundle,
        }),
        sections: &[HIP_SECTION],
        hidden: Some(Hidden {
            needle: MAGIC,
            decode: |candidate| Ok(among_data(candidate, decode(&candidate.rest()))),
        }),
        encode,
        may_be_empty: true,
        ..Self::named("bundle")
    };
}

/// Decodes the bundle that `data` starts with.
pub(super) fn decode(data: &Region) -> Result<Container> {
    let (images, table) = read_table(data)?;
    refuse_overlaps(images.iter().map(|image| &image.data).chain([&table]))?;

    let mut end = table.len();
    let mut size_without_padding = table.len();
    let mut offset_bits = LARGEST_ALIGNMENT;
    for image in &images {
        let offsets = offsets_in(data, &image.data);
        end = end.max(offsets.end);
        size_without_padding += image.data.len();
        if !note::is_in(image) {
            offset_bits |= offsets.start;
        }
    }

    let mut container = Container::new(Format::BUNDLE, images).stored_in(data.take(end));
    // A bundle does not state its alignment, so this is the largest that all offsets have.
    if end != size_without_padding {
        container.options.alignment = Some(1 << offset_bits.trailing_zeros());
    }
    note::take_from_bundle(&mut container);
    Ok(container)
}

/// Returns the bundle that was `decoded` among a host's data, unless it is none or holds nothing.
///
/// Every tool that reads bundles has their magic among its strings.
pub(super) fn among_data(candidate: &Candidate, decoded: Result<Container>) -> Option<Container> {
    let bundle = decoded.ok()?;
    if bundle.device_images().next().is_none() && bundle.options.note.is_none() {
        return None;
    }
    Some(candidate.place(bundle))
}

/// Returns the images, and the bytes of the header and the table.
fn read_table(data: &Region) -> Result<(Vec<Image>, Region)> {
    let count = data
        .record::<U64>(COUNT_FIELD, "the bundle's header")?
        .get();
    let least_size = count.saturating_mul(ROW_SIZE);
    data.slice(
        HEADER_SIZE,
        least_size,
        format_args!("the table of {count} entries"),
    )?;
    data.check_limit(COUNT_FIELD, "the number of entries", count, limits::ENTRIES)?;

    let mut images = Vec::new();
    let mut offset = HEADER_SIZE;
    let mut all_ids_bytes = 0;
    // The bytes from `offset` on that are in memory. They never reach beyond the table.
    let mut ahead = Region::default();
    for rows_left in (1..=count).rev() {
        if ahead.len() < ROW_SIZE {
            let len = READ_AHEAD.min(rows_left * ROW_SIZE);
            ahead = data.skip(offset).take(len).loaded()?;
        }
        let row: Row = ahead.record(0, "a bundle entry")?;
        let mut id = data.slice(offset + ROW_SIZE, row.id_size.get(), "a target id")?;
        ahead = ahead.skip(ROW_SIZE);
        if id.len() <= ahead.len() {
            id = ahead.take(id.len());
        }
        ahead = ahead.skip(id.len());
        id.check_name(0, id.len(), "a target id")?;
        all_ids_bytes += id.len();
        id.check_limit(
            0,
            "the length of the target ids",
            all_ids_bytes,
            ALL_IDS_BYTES,
        )?;
        offset += ROW_SIZE + id.len();

        let target = Name::from(id.read_all()?);
        let image = data.slice(
            row.offset.get(),
            row.size.get(),
            format_args!("the image for {target}"),
        )?;
        images.push(Image::new(target, image));
    }
    Ok((images, data.take(offset)))
}

/// A note lies in the padding behind the table.
fn alignment_of(image: &Image, usual: u64) -> u64 {
    if note::is_in(image) {
        return 1;
    }
    usual
}

fn encode(container: &Container) -> Result<Region> {
    container.check_limits()?;
    let images = &note::bundle_images(container);
    let alignment = container.options.alignment.unwrap_or(1).max(1);

    let mut table = MAGIC.to_vec();
    table.u64(images.len() as u64);
    let mut offset = HEADER_SIZE + table_size(images);
    for image in images {
        offset = offset.next_multiple_of(alignment_of(image, alignment));
        let row = Row {
            offset: offset.into(),
            size: image.data.len().into(),
            id_size: (image.target.id.len() as u64).into(),
        };
        table.raw(row.as_bytes()).raw(&image.target.id);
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

/// Returns the size of the rows and the target ids for `images`.
pub(super) fn table_size(images: &[Image]) -> u64 {
    images
        .iter()
        .map(|image| ROW_SIZE + image.target.id.len() as u64)
        .sum()
}
