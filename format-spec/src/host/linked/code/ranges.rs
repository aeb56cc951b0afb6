//! The addresses that a search of code looks for.

use std::ops::Range;

/// Ranges of addresses, sorted and without overlaps. Each goes by its position.
#[derive(Clone, Copy)]
pub(super) struct Ranges<'a>(&'a [Range<u64>]);

impl<'a> Ranges<'a> {
    /// `sorted` must be in ascending order.
    pub fn new(sorted: &'a [Range<u64>]) -> Self {
        Self(sorted)
    }

    /// Returns the first address of a range.
    pub fn start_of(self, position: usize) -> u64 {
        self.0[position].start
    }

    /// Returns the range that holds `address`.
    pub fn holding(self, address: u64) -> Option<usize> {
        // Most addresses lie outside all of them, and need no search.
        if address < self.0.first()?.start || address >= self.0.last()?.end {
            return None;
        }
        let position = self.0.partition_point(|range| range.end <= address);
        let range = self.0.get(position)?;
        (range.start <= address).then_some(position)
    }

    /// Returns the range that starts at `address`.
    pub fn starting_at(self, address: u64) -> Option<usize> {
        let position = self.holding(address)?;
        (self.start_of(position) == address).then_some(position)
    }

    /// Returns the ranges that have an address from `first` up to and including `last`.
    pub fn meeting(self, first: u64, last: u64) -> Range<usize> {
        let start = self.0.partition_point(|range| range.end <= first);
        let end = self.0.partition_point(|range| range.start <= last);
        start..end
    }
}
