//! Many small changes to a large file, applied in one pass.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Region;
use crate::plan::Plan;

/// Bytes in place of as many others, by offset. They must not overlap.
#[derive(Default)]
pub struct Patches(BTreeMap<u64, Region>);

impl Patches {
    pub fn put(&mut self, offset: u64, bytes: impl Into<Region>) {
        let bytes = bytes.into();
        if !bytes.is_empty() {
            self.0.insert(offset, bytes);
        }
    }

    pub fn zero(&mut self, offset: u64, len: u64) {
        let mut zeros = Plan::default();
        zeros.pad_to(len);
        self.put(offset, zeros.finish());
    }

    pub fn apply(self, data: &Region) -> Region {
        let mut plan = Plan::default();
        for (offset, bytes) in self.0 {
            plan.copy(&data.take(offset).skip(plan.offset()));
            plan.copy(&bytes.skip(plan.offset().saturating_sub(offset)));
        }
        plan.copy(&data.skip(plan.offset()));
        plan.finish()
    }
}

/// Ranges that leave a file, each with the number of bytes that leave before it.
#[derive(Default)]
pub struct Cuts(Vec<(Range<u64>, u64)>);

impl Cuts {
    /// The ranges must not overlap.
    pub fn new(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.sort_by_key(|range| range.start);
        let mut total = 0;
        let counted = |range: Range<u64>| {
            let before = total;
            total += range.end - range.start;
            (range, before)
        };
        Self(ranges.into_iter().map(counted).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where the byte at `offset` ends up.
    pub fn shift(&self, offset: u64) -> u64 {
        let passed = &self.0[..self.0.partition_point(|(range, _)| range.start < offset)];
        offset
            - passed.last().map_or(0, |(range, before)| {
                before + offset.min(range.end) - range.start
            })
    }

    pub fn apply(&self, data: &Region) -> Region {
        let (mut plan, mut done) = (Plan::default(), 0);
        for (range, _) in &self.0 {
            plan.copy(&data.take(range.start).skip(done));
            done = range.end;
        }
        plan.copy(&data.skip(done));
        plan.finish()
    }
}

/// Addresses of a linked file that hold only zeros, which the file need not store.
#[derive(Clone, Debug)]
pub struct Hole {
    pub addresses: Range<u64>,
    /// Whether the host might still read them. If not, they need not be mapped.
    pub is_readable: bool,
}

impl Hole {
    /// Returns the number of its bytes.
    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }
}
