//! Finds the instructions that may hold the address of some data, without decoding the others.
//!
//! Bytes that only look like such an instruction cost no more than that the data stays where it is.

use std::ops::Range;

use object::elf::{DT_PLTGOT, EM_AARCH64};
use object::pe::IMAGE_FILE_MACHINE_ARM64;

use crate::fields::Fields;
use crate::host::elf_tables::Dynamic;
use crate::host::{Layout, Object};
use crate::{Region, Result};

const PIECE: u64 = 256 << 10;
/// A piece reaches this far into the next: the instruction that completes an `adrp` may come much later.
const OVERLAP: u64 = 512;
/// What a load may read of data without taking its address.
const HEADER: u64 = 16;
const LEA: u8 = 0x8d;
/// The last opcode byte of `mov`, `movzx`, `movsx`, `cmp` and the vector loads.
const LOADS: [u8; 15] = [
    0x8a, 0x8b, 0xb6, 0xb7, 0xbe, 0xbf, 0x63, 0x39, 0x3b, 0x80, 0x81, 0x83, 0x10, 0x28, 0x6f,
];

pub struct Search<'a> {
    /// Sorted.
    ranges: &'a [Range<u64>],
    is_arm: bool,
    is_fixed: bool,
    /// What the large code model adds to its 64-bit constants.
    offset_table: u64,
    /// The code, each piece with its address.
    pub pieces: Vec<(u64, Region)>,
}

impl<'a> Search<'a> {
    /// The file must be for x86-64 or AArch64.
    pub fn new(object: &Object, ranges: &'a [Range<u64>], is_fixed: bool) -> Result<Self> {
        let (is_arm, offset_table) = match &object.layout {
            Layout::Elf(header) => (
                header.machine == EM_AARCH64,
                Dynamic::read(object, header)?.get(DT_PLTGOT),
            ),
            Layout::Coff(header) => (header.machine == IMAGE_FILE_MACHINE_ARM64, None),
        };
        let mut pieces = Vec::new();
        for (index, section) in object
            .sections
            .iter()
            .enumerate()
            .filter(|(_, section)| section.executable)
        {
            let data = object.section_data(index);
            let piece = |start| {
                (
                    section.address.wrapping_add(start),
                    data.skip(start).take(PIECE + OVERLAP),
                )
            };
            pieces.extend((0..data.len()).step_by(PIECE as usize).map(piece));
        }
        Ok(Self {
            ranges,
            is_arm,
            is_fixed,
            offset_table: offset_table.unwrap_or(0),
            pieces,
        })
    }

    /// The positions of the ranges that a piece refers to.
    pub fn run(&self, (address, piece): &(u64, Region)) -> Result<Vec<usize>> {
        let (code, mut found) = (piece.read_all()?, Vec::new());
        if self.is_arm {
            self.aarch64(*address, &code, &mut found)
        } else {
            self.x86_64(*address, &code, &mut found)
        }
        if self.is_fixed {
            found.extend(
                code.windows(4)
                    .filter_map(|word| self.starting_at(word.u32_at(0).into())),
            );
        }
        Ok(found)
    }

    fn holding(&self, address: u64) -> Option<usize> {
        if address < self.ranges.first()?.start || address >= self.ranges.last()?.end {
            return None;
        }
        let position = self.ranges.partition_point(|range| range.end <= address);
        self.ranges
            .get(position)
            .filter(|range| range.start <= address)
            .map(|_| position)
    }

    fn starting_at(&self, address: u64) -> Option<usize> {
        self.holding(address)
            .filter(|position| self.ranges[*position].start == address)
    }

    fn x86_64(&self, address: u64, code: &[u8], found: &mut Vec<usize>) {
        // The ModRM byte of an operand that is relative to the next instruction.
        for at in
            matching(code, 0xc7, 0x05).filter(|at| (2..code.len().saturating_sub(4)).contains(at))
        {
            let target = address
                .wrapping_add(at as u64 + 5)
                .wrapping_add_signed((code.u32_at(at + 1) as i32).into());
            // An immediate of up to four bytes may follow.
            let Some(position) = self
                .holding(target.wrapping_add(4))
                .or(self.holding(target))
            else {
                continue;
            };
            if code[at - 1] == LEA && code[at - 2] & 0xf8 == 0x48 {
                found.extend(self.holding(target));
            } else if LOADS.contains(&code[at - 1]) && target < self.ranges[position].start + HEADER
            {
                found.push(position);
            }
        }
        let is_movabs = |at: &usize| {
            (1..code.len().saturating_sub(8)).contains(at) && code[at - 1] & 0xfe == 0x48
        };
        for constant in matching(code, 0xf8, 0xb8)
            .filter(is_movabs)
            .map(|at| code.u64_at(at + 1))
        {
            found.extend(self.starting_at(constant.wrapping_add(self.offset_table)));
        }
    }

    fn aarch64(&self, address: u64, code: &[u8], found: &mut Vec<usize>) {
        let words: Vec<u32> = code.chunks_exact(4).map(|word| word.u32_at(0)).collect();
        let own = words.iter().enumerate().take(PIECE as usize / 4);
        for (at, &word) in own.filter(|(_, word)| *word & 0x1f00_0000 == 0x1000_0000) {
            let here = address.wrapping_add(at as u64 * 4);
            let distance = i64::from(((word >> 5 << 13 | (word >> 29 & 3) << 11) as i32) >> 11);
            if word >> 31 == 0 {
                found.extend(self.holding(here.wrapping_add_signed(distance)));
                continue;
            }
            let page = (here & !0xfff).wrapping_add_signed(distance << 12);
            let first = self.ranges.partition_point(|range| range.end <= page);
            let on_page = first
                ..self
                    .ranges
                    .partition_point(|range| range.start <= page | 0xfff);
            if on_page.is_empty() {
                continue;
            }
            let users = words[at + 1..]
                .iter()
                .take(OVERLAP as usize / 4)
                .filter(|user| *user >> 5 & 31 == word & 31);
            let offsets: Vec<u64> = users.filter_map(|&user| offset_in_page(user)).collect();
            found.extend(
                offsets
                    .iter()
                    .filter_map(|offset| self.holding(page.wrapping_add(*offset))),
            );
            found.extend(on_page.filter(|_| offsets.is_empty()));
        }
    }
}

/// What an `add`, or a load with an unsigned offset, adds to its base register.
fn offset_in_page(word: u32) -> Option<u64> {
    let immediate = u64::from(word >> 10 & 0xfff);
    match word {
        _ if word & 0xffc0_0000 == 0x9100_0000 => Some(immediate),
        _ if word & 0x3f80_0000 == 0x3d80_0000 => Some(immediate << 4),
        _ if word & 0x3b00_0000 == 0x3900_0000 => Some(immediate << (word >> 30)),
        _ => None,
    }
}

/// The positions of the bytes that equal `value` under `mask`, found eight at a time.
fn matching(code: &[u8], mask: u8, value: u8) -> impl Iterator<Item = usize> {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let (mask, value, low) = (each(mask), each(value), each(0x7f));
    let (words, mut next, mut hits) = (code.as_chunks::<8>().0, 0, 0_u64);
    std::iter::from_fn(move || {
        while hits == 0 {
            let difference = u64::from_le_bytes(*words.get(next)?) & mask ^ value;
            (hits, next) = (!(((difference & low) + low) | difference | low), next + 1);
        }
        let position = (next - 1) * 8 + hits.trailing_zeros() as usize / 8;
        hits &= hits - 1;
        Some(position)
    })
}
