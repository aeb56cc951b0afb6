//! The entry in which `nvcc --concat` compresses the images for several GPUs together.
//!
//! Behind the fixed part of its header come a count, a size, and a row for each image. A row is an
//! entry's header, with the image's offset in place of the header's size.

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::entry_header::{
    EntryHeader, FIXED_SIZE, HOSTS, KIND_CONCATENATED, WIDE_ADDRESSES, WholeHeader,
};
use super::storage::{ALIGNMENT, packed, without_final_zeros};
use crate::container::image::refuse_overlaps;
use crate::container::{Attributes, Image};
use crate::image::Kind;
use crate::plan::Plan;
use crate::{Error, Region, Result, stream};

/// nvcc asks for this form to save bytes, so it is compressed harder than a lone entry.
const LEVEL: i32 = 17;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Table {
    count: U32,
    /// The size of the rows, and of this.
    size: U32,
}

/// Returns whether `image` was read out of such an entry.
pub fn is_concatenated(image: &Image) -> bool {
    EntryHeader::of(image).is_some() && image.stored.is_none() && image.is_compressed()
}

/// Returns the images in `entry`, each with the header that it would have by itself.
///
/// That is `None` for an entry of any other kind.
pub(super) fn split(entry: &Image) -> Result<Option<Vec<Image>>> {
    let outer = WholeHeader::required(entry)?;
    if outer.fixed.kind != KIND_CONCATENATED || outer.fixed.method().is_none() {
        return Ok(None);
    }
    let Some(rows) = rows_of(outer) else {
        let cause = "the table of a concatenated entry does not fit its header";
        return Err(entry.as_stored().damaged(0, cause));
    };

    let mut images = Vec::new();
    for row in rows {
        let mut fixed = row.fixed;
        let mut data = entry.data.slice(
            fixed.header_size.into(),
            fixed.padded_size.get(),
            "the image",
        )?;
        if fixed.kind() == Kind::Ptx {
            data = without_final_zeros(&data)?;
        }
        fixed.header_size.set(row.bytes.len() as u32);
        fixed.set_method(outer.fixed.method());
        images.push(Image::new(row.target(), data).with(row.with_fixed(&fixed)));
    }
    stream::release(&entry.data);
    refuse_overlaps(images.iter().map(|image| &image.data))?;
    Ok(Some(images))
}

fn rows_of(outer: WholeHeader<'_>) -> Option<Vec<WholeHeader<'_>>> {
    let (table, rest) = Table::read_from_prefix(outer.bytes.get(FIXED_SIZE..)?).ok()?;
    let mut rest = rest.get(..(table.size.get() as usize).checked_sub(size_of::<Table>())?)?;
    let mut rows = Vec::new();
    for _ in 0..table.count.get() {
        let (fixed, _) = EntryHeader::read_from_prefix(rest).ok()?;
        let len = WholeHeader { fixed, bytes: rest }.own_size();
        let (bytes, after) = rest.split_at_checked(len)?;
        rows.push(WholeHeader { fixed, bytes });
        rest = after;
    }
    rest.is_empty().then_some(rows)
}

/// Returns `images` as entries, of which those that were compressed together are one again.
pub(super) fn join(images: &[Image]) -> Result<Vec<Image>> {
    let mut entries = Vec::new();
    for group in images.chunk_by(were_together) {
        match group {
            [alone] => entries.push(alone.clone()),
            _ => entries.push(entry_for(group)?),
        }
    }
    Ok(entries)
}

fn were_together(a: &Image, b: &Image) -> bool {
    is_concatenated(a) && is_concatenated(b) && a.data.same_source(&b.data)
}

fn entry_for(group: &[Image]) -> Result<Image> {
    let first = WholeHeader::required(&group[0])?.fixed;
    let mut fixed = EntryHeader::new_zeroed();
    fixed.kind.set(KIND_CONCATENATED);
    fixed.layout_version = first.layout_version;
    fixed.options.set(FIXED_SIZE as u32);
    fixed.minor.set(1);
    fixed
        .flags
        .set(first.flags.get() & (WIDE_ADDRESSES | HOSTS));

    let mut rows = Vec::new();
    let mut contents = Plan::default();
    let mut is_unmoved = true;
    for image in group {
        is_unmoved &= contents.offset() == image.data.start();
        rows.extend(add_image(image, &mut contents)?);
    }
    let table = Table {
        count: (group.len() as u32).into(),
        size: ((size_of::<Table>() + rows.len()) as u32).into(),
    };

    let contents = contents.finish();
    let old = stream::origin(&group[0].data).filter(|old| is_unmoved && old.size == contents.len());
    let stored = match old {
        Some(old) => {
            fixed.set_method(first.method());
            fixed.compressed_size.set(old.stored.len() as u32);
            fixed.raw_size.set(old.size);
            old.stored
        }
        None => packed(&mut fixed, &contents, first.method(), LEVEL)?,
    };
    fixed
        .padded_size
        .set(stored.len().next_multiple_of(ALIGNMENT));
    fixed.header_size.set(FIXED_SIZE as u32 + table.size.get());

    let header = [fixed.as_bytes(), table.as_bytes(), &rows].concat();
    let mut entry = Image::new(fixed.target(), Region::default()).with(Attributes::Cuda { header });
    entry.stored = Some(stored);
    Ok(entry)
}

/// Appends `image` to `contents`, and returns its row.
fn add_image(image: &Image, contents: &mut Plan) -> Result<Vec<u8>> {
    let header = WholeHeader::required(image)?;
    let Ok(start) = u32::try_from(contents.offset()) else {
        return Err(Error::unsupported("a fatbin entry passes 4 GiB"));
    };
    let mut fixed = header.fixed;
    fixed.header_size.set(start);
    fixed.set_method(None);

    contents.copy(&image.data);
    contents.pad_to(u64::from(start) + fixed.padded_size.get());
    Ok([fixed.as_bytes(), &header.bytes[FIXED_SIZE..]].concat())
}
