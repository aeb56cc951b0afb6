//! Files with holes, of which a tar file stores only the ranges between the holes.

use std::io::{BufRead, BufReader, Read};

use ::tar::{GnuExtSparseHeader, GnuHeader, GnuSparseHeader};
use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, Region, Result, limits};

use super::pax::{self, PaxRecord};
use crate::package::faults::{damaged, from_decoder, require_within};
use crate::package::reading::Allowance;

/// A map that lies before the data is padded to a multiple of this size.
const MAP_ALIGNMENT: u64 = 512;

/// No number of a map is longer.
const LONGEST_LINE: u64 = 32;

/// How the holes of a file are described.
#[derive(Clone)]
pub(super) enum Sparse {
    /// The ranges are in the headers, as `tar --sparse` writes them.
    InHeaders { size: u64, ranges: Vec<DataRange> },
    /// They precede the data, as `bsdtar` and `tar --format=posix --sparse` write them.
    BeforeData { size: u64 },
    /// It is one of the forms that GNU tar wrote before version 1.16.
    Outdated,
}

/// A range of a file that is no hole.
#[derive(Clone, Copy)]
pub(super) struct DataRange {
    offset: u64,
    len: u64,
}

fn corrupt_map() -> Error {
    damaged("its map of holes is corrupt")
}

impl Sparse {
    /// Returns what an extended header says about holes, if anything.
    pub(super) fn of_pax(records: &[PaxRecord]) -> Option<Self> {
        if !records.iter().any(|it| it.key.starts_with(b"GNU.sparse.")) {
            return None;
        }
        match pax::value(records, "GNU.sparse.realsize").and_then(pax::number) {
            Some(size) => Some(Self::BeforeData { size }),
            None => Some(Self::Outdated),
        }
    }

    /// Reads the ranges in `header`, and in the further blocks that `next_block` gives.
    pub(super) fn of_gnu(
        header: &GnuHeader,
        mut next_block: impl FnMut() -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let mut ranges = Vec::new();
        add_ranges(&header.sparse, &mut ranges)?;

        let mut is_extended = header.is_extended();
        while is_extended {
            let mut extension = GnuExtSparseHeader::new();
            extension.as_mut_bytes().copy_from_slice(&next_block()?);
            add_ranges(extension.sparse(), &mut ranges)?;
            is_extended = extension.is_extended();
        }

        let size = header.real_size().map_err(|_| corrupt_map())?;
        Ok(Self::InHeaders { size, ranges })
    }

    /// Returns the whole file, of which the tar file has `stored`.
    pub(super) fn expand(&self, stored: &Region, allowance: &Allowance) -> Result<Region> {
        match self {
            Self::InHeaders { size, ranges } => {
                allowance.unpack(*size)?;
                fill_holes(stored, ranges, *size)
            }
            Self::BeforeData { size } => {
                allowance.unpack(*size)?;
                let (ranges, map_len) = read_map(stored)?;
                fill_holes(&stored.skip(map_len), &ranges, *size)
            }
            Self::Outdated => Err(Error::unsupported(
                "it is a sparse file in an old form, which is not read",
            )),
        }
    }
}

fn add_ranges(fields: &[GnuSparseHeader], ranges: &mut Vec<DataRange>) -> Result<()> {
    for field in fields {
        if field.is_empty() {
            continue;
        }
        ranges.push(DataRange {
            offset: field.offset().map_err(|_| corrupt_map())?,
            len: field.length().map_err(|_| corrupt_map())?,
        });
    }
    Ok(())
}

/// Returns the ranges at the start of `stored`, and the bytes that they take there.
///
/// The map is lines of numbers: how many ranges there are, and the offset and length of each.
fn read_map(stored: &Region) -> Result<(Vec<DataRange>, u64)> {
    let mut map = BufReader::new(stored.reader());
    let mut map_len = 0;
    let count = read_number(&mut map, &mut map_len)?;
    require_within("the number of its holes", count, limits::ENTRIES)?;

    let mut ranges = Vec::new();
    for _ in 0..count {
        let offset = read_number(&mut map, &mut map_len)?;
        let len = read_number(&mut map, &mut map_len)?;
        ranges.push(DataRange { offset, len });
    }
    Ok((ranges, map_len.next_multiple_of(MAP_ALIGNMENT)))
}

fn read_number(map: &mut impl BufRead, map_len: &mut u64) -> Result<u64> {
    let mut line = Vec::new();
    let read = map.take(LONGEST_LINE).read_until(b'\n', &mut line);
    *map_len += read.map_err(from_decoder)? as u64;
    pax::number(line.trim_ascii_end()).ok_or_else(corrupt_map)
}

fn fill_holes(data: &Region, ranges: &[DataRange], size: u64) -> Result<Region> {
    let mut plan = Plan::default();
    let mut rest = data.clone();
    for range in ranges {
        let end = range.offset.saturating_add(range.len);
        if range.offset < plan.offset() || range.len > rest.len() || end > size {
            return Err(corrupt_map());
        }
        plan.pad_to(range.offset);
        plan.copy(&rest.take(range.len));
        rest = rest.skip(range.len);
    }
    plan.pad_to(size);
    Ok(plan.finish())
}
