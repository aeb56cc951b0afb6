//! ELF's packed relative relocations (RELR) in a 64-bit little-endian file.
//!
//! An even word is the address of a pointer. An odd word is a bitmap of the 63 words that follow those covered so far.

use std::collections::BTreeSet;

use object::{LittleEndian as LE, U64};

use crate::fields::{Put, records};

/// A bitmap that marks nothing, and so can fill a table.
pub(super) const EMPTY_BITMAP: u64 = 1;
const WORD: u64 = 8;
const BITMAP_WORDS: u64 = 63;

/// Returns the addresses of the pointers that a table marks.
pub(super) fn decode(table: &[u8]) -> BTreeSet<u64> {
    let mut slots = BTreeSet::new();
    let mut next = 0_u64;
    for word in records::<U64<LE>>(table) {
        let word = word.get(LE);
        if word & 1 == 0 {
            slots.insert(word);
            next = word.wrapping_add(WORD);
            continue;
        }

        let bitmap = word >> 1;
        for bit in 0..BITMAP_WORDS {
            if bitmap & (1 << bit) != 0 {
                slots.insert(next.wrapping_add(bit * WORD));
            }
        }
        next = next.wrapping_add(BITMAP_WORDS * WORD);
    }
    slots
}

/// Returns the table that marks `slots`.
pub(super) fn encode(slots: &BTreeSet<u64>) -> Vec<u8> {
    let mut table = Vec::new();
    let mut slots = slots.iter().copied().peekable();
    while let Some(first) = slots.next() {
        table.u64(first);
        let mut start = first.saturating_add(WORD);
        loop {
            let mut bitmap = 0;
            while let Some(bit) = slots.peek().and_then(|&slot| bit_for(slot, start)) {
                bitmap |= 1 << bit;
                slots.next();
            }
            if bitmap == 0 {
                break;
            }
            table.u64((bitmap << 1) | EMPTY_BITMAP);
            start = start.saturating_add(BITMAP_WORDS * WORD);
        }
    }
    table
}

/// Returns the bit for `slot` in the bitmap of the words from `start` on, if that has one.
fn bit_for(slot: u64, start: u64) -> Option<u64> {
    let distance = slot.checked_sub(start)?;
    let is_covered = distance.is_multiple_of(WORD) && distance / WORD < BITMAP_WORDS;
    is_covered.then_some(distance / WORD)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bitmaps_cover_the_aligned_words_that_follow_an_address() {
        let slots = BTreeSet::from([0x1000, 0x1008, 0x11f8, 0x1200, 0x1204, 0x9000]);
        let mut table = Vec::new();
        table.u64(0x1000).u64(0x8000_0000_0000_0003).u64(0b11);
        table.u64(0x1204).u64(0x9000);
        assert_eq!(encode(&slots), table);

        table.u64(EMPTY_BITMAP);
        assert_eq!(decode(&table), slots);
    }
}
