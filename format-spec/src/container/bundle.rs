//! Clang's binary bundle: a table of target ids and byte ranges.

use super::{Container, Format, Image, refuse_overlaps};
use crate::fields::{Fields, Put};
use crate::plan::Plan;
use crate::{Region, Result, limits};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const HEADER_SIZE: u64 = 32;
const ROW_SIZE: u64 = 24;
/// What HIP aligns its images to.
pub const PAGE: u64 = 4096;

pub(super) fn decode(data: &Region) -> Result<Container> {
    let count = data.array::<32>(0, "the bundle's header")?.u64_at(24);
    data.slice(HEADER_SIZE, count.saturating_mul(ROW_SIZE), format_args!("the table of {count} entries"))?;
    limits::check("the number of entries", count, limits::ENTRIES).map_err(|error| data.locate(24, error))?;
    let (mut images, mut table_end, mut id_bytes) = (Vec::new(), HEADER_SIZE, 0);
    for _ in 0..count {
        let row: [u8; 24] = data.array(table_end, "a bundle entry")?;
        let id = data.slice(table_end + ROW_SIZE, row.u64_at(16), "a target id")?;
        id_bytes += id.len();
        limits::check("the length of the target ids", id_bytes, limits::NAME_BYTES * 64)
            .map_err(|error| id.locate(0, error))?;
        let target = crate::Name::from(id.read_all()?);
        let image = data.slice(row.u64_at(0), row.u64_at(8), format_args!("the image for {target}"))?;
        images.push(Image::new(target, image));
        table_end += ROW_SIZE + id.len();
    }
    let table = data.take(table_end);
    refuse_overlaps(images.iter().map(|image| &image.data).chain([&table]))?;
    let offsets = || images.iter().map(|image| image.data.start() - data.start());
    let end = images.iter().map(|image| image.data.end() - data.start()).fold(table_end, u64::max);
    let packed = end == table_end + images.iter().map(|image| image.data.len()).sum::<u64>();
    let alignment = (!packed).then(|| 1 << offsets().fold(PAGE, |bits, offset| bits | offset).trailing_zeros());
    let mut container = Container::new(Format::Bundle, images).stored_in(data.take(end));
    container.options.alignment = alignment;
    Ok(container)
}

pub(super) fn encode(images: &[Image], alignment: u64) -> Region {
    let mut table = MAGIC.to_vec();
    table.u64(images.len() as u64);
    let mut offset = HEADER_SIZE + images.iter().map(|image| ROW_SIZE + image.target.len() as u64).sum::<u64>();
    for image in images {
        offset = offset.next_multiple_of(alignment.max(1));
        table.u64(offset).u64(image.data.len()).u64(image.target.len() as u64).raw(&image.target);
        offset += image.data.len();
    }
    let mut plan = Plan::default();
    plan.bytes(&table);
    for image in images {
        plan.align(alignment);
        plan.copy(&image.data);
    }
    plan.finish()
}
