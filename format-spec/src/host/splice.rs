//! Many small changes to a large file, applied in one pass.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Region;
use crate::plan::Plan;

/// Bytes in place of as many others, by offset. They must not overlap.
#[derive(Default)]
pub struct Patches(BTreeMap<u64, Region>);

impl Patches {
    /// Puts `bytes` in place of those at `offset`.
    pub fn put(&mut self, offset: u64, bytes: impl Into<Region>) {
        let bytes = bytes.into();
        if !bytes.is_empty() {
            self.0.insert(offset, bytes);
        }
    }

    /// Puts zeros in place of the `len` bytes at `offset`.
    pub fn zero(&mut self, offset: u64, len: u64) {
        let mut zeros = Plan::default();
        zeros.pad_to(len);
        self.put(offset, zeros.finish());
    }

    /// Returns `data` with all the patches.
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

/// The ranges that leave a file, in order.
#[derive(Default)]
pub struct Cuts(Vec<Cut>);

struct Cut {
    offsets: Range<u64>,
    /// How many bytes leave the file before it.
    removed_before: u64,
}

impl Cuts {
    /// Returns the cuts for these offsets, which must not overlap.
    pub fn new(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.sort_by_key(|range| range.start);
        let mut cuts = Vec::new();
        let mut removed_before = 0;
        for offsets in ranges {
            let size = offsets.end - offsets.start;
            cuts.push(Cut {
                offsets,
                removed_before,
            });
            removed_before += size;
        }
        Self(cuts)
    }

    /// Returns where the byte at `offset` ends up.
    pub fn shift(&self, offset: u64) -> u64 {
        let begun = self.0.partition_point(|cut| cut.offsets.start < offset);
        let Some(last) = self.0[..begun].last() else {
            return offset;
        };
        let removed_by_last = offset.min(last.offsets.end) - last.offsets.start;
        offset - last.removed_before - removed_by_last
    }

    /// Returns `data` without the ranges.
    pub fn apply(&self, data: &Region) -> Region {
        let mut plan = Plan::default();
        let mut done = 0;
        for cut in &self.0 {
            plan.copy(&data.take(cut.offsets.start).skip(done));
            done = cut.offsets.end;
        }
        plan.copy(&data.skip(done));
        plan.finish()
    }
}

/// Addresses of a linked file that hold only zeros, which the file need not store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hole {
    /// The addresses.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_shift_each_offset_to_where_its_byte_went() {
        let cuts = Cuts::new(vec![7..9, 2..5]);
        let result = cuts.apply(&b"0123456789".to_vec().into());
        assert_eq!(result.to_vec().unwrap(), b"01569");

        let shifted: Vec<u64> = (0..10).map(|offset| cuts.shift(offset)).collect();
        assert_eq!(shifted, [0, 1, 2, 2, 2, 2, 3, 4, 4, 4]);
    }

    #[test]
    fn patches_apply_in_the_order_of_their_offsets() {
        let mut patches = Patches::default();
        patches.put(8, b"xy".to_vec());
        patches.zero(1, 2);
        let result = patches.apply(&b"0123456789".to_vec().into());
        assert_eq!(result.to_vec().unwrap(), b"0\x00\x0034567xy");
    }
}
