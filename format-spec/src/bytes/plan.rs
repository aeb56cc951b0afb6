//! What a writer yields: literal bytes and ranges of its inputs, in order.
//!
//! A finished plan is a [`Region`] again, so it can be parsed, edited or nested before a byte is written.

use crate::{Region, Result, Source};

/// Up to so many zeros are stored as literal bytes. More take no memory.
const LITERAL_ZEROS: u64 = 4096;

/// A file while it is put together from its start to its end.
#[derive(Default)]
pub struct Plan {
    pieces: Vec<Region>,
    /// The literal bytes that follow the pieces.
    literal: Vec<u8>,
    len: u64,
}

impl Plan {
    /// Returns the offset that the next byte gets.
    pub fn offset(&self) -> u64 {
        self.len
    }

    /// Appends literal bytes.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.literal.extend_from_slice(bytes);
        self.len += bytes.len() as u64;
    }

    /// Appends a region, without reading it.
    pub fn copy(&mut self, region: &Region) {
        if region.is_empty() {
            return;
        }
        self.flush_literal();
        for piece in pieces(region) {
            if let Some(last) = self.pieces.last_mut()
                && last.absorb(&piece)
            {
                continue;
            }
            self.pieces.push(piece);
        }
        self.len += region.len();
    }

    /// Appends zeros up to `offset`, unless the plan already reaches it.
    pub fn pad_to(&mut self, offset: u64) {
        let count = offset.saturating_sub(self.len);
        if count <= LITERAL_ZEROS {
            self.literal.resize(self.literal.len() + count as usize, 0);
            self.len += count;
        } else {
            self.copy(&Region::new(count, Zeros));
        }
    }

    /// Appends zeros up to the next multiple of `alignment`.
    pub fn align(&mut self, alignment: u64) {
        self.pad_to(self.len.next_multiple_of(alignment.max(1)));
    }

    fn flush_literal(&mut self) {
        if !self.literal.is_empty() {
            self.pieces.push(std::mem::take(&mut self.literal).into());
        }
    }

    /// Returns all that was appended, as one region.
    pub fn finish(mut self) -> Region {
        self.flush_literal();
        if self.pieces.len() <= 1 {
            return self.pieces.pop().unwrap_or_default();
        }

        let mut ends = Vec::with_capacity(self.pieces.len());
        let mut end = 0;
        for piece in &self.pieces {
            end += piece.len();
            ends.push(end);
        }
        let pieces = self.pieces;
        Region::new(self.len, Joined { pieces, ends })
    }
}

/// Returns the regions one after the other.
pub fn join<'a>(regions: impl IntoIterator<Item = &'a Region>) -> Region {
    let mut plan = Plan::default();
    for region in regions {
        plan.copy(region);
    }
    plan.finish()
}

/// Returns `region` with `bytes` in place of those at `offset`.
pub fn patch(region: &Region, offset: u64, bytes: &[u8]) -> Region {
    let before = region.take(offset);
    let after = region.skip(offset + bytes.len() as u64);
    join([&before, &bytes.to_vec().into(), &after])
}

/// Returns the ranges of files, memory and streams that `region` consists of.
pub fn pieces(region: &Region) -> Vec<Region> {
    match region.source::<Joined>() {
        Some(joined) => joined.parts(region.start(), region.len()).collect(),
        None => vec![region.clone()],
    }
}

/// Returns whether one of the [`pieces`] is zeros that no file or memory holds.
pub fn is_padding(piece: &Region) -> bool {
    piece.source::<Zeros>().is_some()
}

/// A source of any number of zeros.
struct Zeros;

impl Source for Zeros {
    fn read_at(&self, _: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.fill(0);
        Ok(())
    }
}

/// A finished plan.
struct Joined {
    pieces: Vec<Region>,
    /// The offset behind each piece.
    ends: Vec<u64>,
}

impl Joined {
    /// Returns the parts of the pieces that make up the `len` bytes at `start`.
    fn parts(&self, start: u64, len: u64) -> impl Iterator<Item = Region> {
        let end = start + len;
        let first = self.ends.partition_point(|&piece_end| piece_end <= start);
        (first..self.pieces.len()).map_while(move |index| {
            let piece = &self.pieces[index];
            let piece_start = self.ends[index] - piece.len();
            if piece_start >= end {
                return None;
            }
            let up_to_end = piece.take(end - piece_start);
            Some(up_to_end.skip(start.saturating_sub(piece_start)))
        })
    }
}

impl Source for Joined {
    fn read_at(&self, offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        for part in self.parts(offset, buffer.len() as u64) {
            let (filled, rest) = buffer.split_at_mut(part.len() as usize);
            part.read_into(0, filled, "the data")?;
            buffer = rest;
        }
        Ok(())
    }

    fn verify(&self, offset: u64, len: u64) -> Result<()> {
        for part in self.parts(offset, len) {
            part.verify()?;
        }
        Ok(())
    }
}
