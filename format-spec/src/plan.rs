//! What a writer yields: literal bytes and ranges of its inputs, in order.
//!
//! A finished plan is a [`Region`] again, so it can be parsed, edited or nested before a byte is written.

use crate::{Region, Result, Source};

#[derive(Default)]
pub struct Plan {
    pieces: Vec<Region>,
    literal: Vec<u8>,
    len: u64,
}

impl Plan {
    pub fn offset(&self) -> u64 {
        self.len
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.literal.extend_from_slice(bytes);
        self.len += bytes.len() as u64;
    }

    pub fn copy(&mut self, region: &Region) {
        if region.is_empty() {
            return;
        }
        self.flush();
        for piece in pieces(region) {
            if !self
                .pieces
                .last_mut()
                .is_some_and(|last| last.absorb(&piece))
            {
                self.pieces.push(piece);
            }
        }
        self.len += region.len();
    }

    pub fn pad_to(&mut self, offset: u64) {
        match offset.saturating_sub(self.len) {
            short @ 0..=4096 => self.bytes(&[0; 4096][..short as usize]),
            long => self.copy(&Region::new(long, Zeros)),
        }
    }

    pub fn align(&mut self, alignment: u64) {
        self.pad_to(self.len.next_multiple_of(alignment.max(1)));
    }

    fn flush(&mut self) {
        if !self.literal.is_empty() {
            self.pieces.push(std::mem::take(&mut self.literal).into());
        }
    }

    pub fn finish(mut self) -> Region {
        self.flush();
        if self.pieces.len() <= 1 {
            return self.pieces.pop().unwrap_or_default();
        }
        let mut ends: Vec<u64> = self.pieces.iter().map(Region::len).collect();
        (1..ends.len()).for_each(|index| ends[index] += ends[index - 1]);
        Region::new(
            self.len,
            Joined {
                pieces: self.pieces,
                ends,
            },
        )
    }
}

/// The regions one after the other.
pub fn join<'a>(regions: impl IntoIterator<Item = &'a Region>) -> Region {
    let mut plan = Plan::default();
    regions.into_iter().for_each(|region| plan.copy(region));
    plan.finish()
}

/// `region` with `bytes` in place of those at `offset`.
pub fn patch(region: &Region, offset: u64, bytes: &[u8]) -> Region {
    join([
        &region.take(offset),
        &bytes.to_vec().into(),
        &region.skip(offset + bytes.len() as u64),
    ])
}

/// The ranges of files, memory and streams that `region` consists of.
pub fn pieces(region: &Region) -> Vec<Region> {
    match region.source::<Joined>() {
        Some(joined) => joined.range(region.start(), region.len()).collect(),
        None => vec![region.clone()],
    }
}

struct Zeros;

impl Source for Zeros {
    fn read_at(&self, _: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.fill(0);
        Ok(())
    }
}

struct Joined {
    pieces: Vec<Region>,
    ends: Vec<u64>,
}

impl Joined {
    fn range(&self, start: u64, len: u64) -> impl Iterator<Item = Region> {
        let first = self.ends.partition_point(|&end| end <= start);
        self.pieces[first..]
            .iter()
            .zip(&self.ends[first..])
            .map_while(move |(piece, &end)| {
                let begin = end - piece.len();
                (begin < start + len).then(|| {
                    piece
                        .take(start + len - begin)
                        .skip(start.saturating_sub(begin))
                })
            })
    }
}

impl Source for Joined {
    fn read_at(&self, offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        for piece in self.range(offset, buffer.len() as u64) {
            let (part, rest) = buffer.split_at_mut(piece.len() as usize);
            piece.read_into(0, part, "the data")?;
            buffer = rest;
        }
        Ok(())
    }

    fn verify(&self, offset: u64, len: u64) -> Result<()> {
        self.range(offset, len).try_for_each(|piece| piece.verify())
    }
}
