//! Finds the instructions that may hold the address of some data, without decoding the others.
//!
//! Bytes that only look like such an instruction cost no more than that the data stays where it is.

mod aarch64;
mod ranges;
mod x86_64;

use std::ops::Range;

use object::elf::{DT_PLTGOT, EM_AARCH64};
use object::pe::IMAGE_FILE_MACHINE_ARM64;

use self::ranges::Ranges;
use crate::fields::Fields;
use crate::host::elf::tables::Dynamic;
use crate::host::{HostFormat, Object};
use crate::{Region, Result};

/// So many bytes of code are searched at a time.
const PIECE: u64 = 256 << 10;
/// A piece reaches this far into the next: the instruction that completes an `adrp` may come much later.
const OVERLAP: u64 = aarch64::LOOK_AHEAD as u64 * 4;

/// A search of a linked file's code for references to some ranges of addresses. Its pieces can run on several threads.
pub struct Search<'a> {
    ranges: Ranges<'a>,
    is_aarch64: bool,
    is_fixed: bool,
    /// The address of the global offset table, which the large code model adds to its 64-bit constants.
    offset_table: u64,
    /// The code, each piece with its address.
    pub pieces: Vec<(u64, Region)>,
}

impl<'a> Search<'a> {
    /// Prepares a search for `ranges`, which must be sorted, in a file for x86-64 or AArch64.
    ///
    /// A file that `is_fixed` loads at one address only, so that its code may hold addresses as plain numbers.
    pub fn new(object: &Object, ranges: &'a [Range<u64>], is_fixed: bool) -> Result<Self> {
        let is_aarch64 = match &object.layout {
            HostFormat::Elf(header) => header.machine == EM_AARCH64,
            HostFormat::Coff(header) => header.machine == IMAGE_FILE_MACHINE_ARM64,
        };
        let offset_table = match &object.layout {
            HostFormat::Elf(header) => Dynamic::read(object, header)?.get(DT_PLTGOT).unwrap_or(0),
            HostFormat::Coff(_) => 0,
        };

        let mut pieces = Vec::new();
        for (index, section) in object.sections.iter().enumerate() {
            if !section.executable {
                continue;
            }
            let data = object.section_data(index);
            for start in (0..data.len()).step_by(PIECE as usize) {
                let address = section.address.wrapping_add(start);
                pieces.push((address, data.skip(start).take(PIECE + OVERLAP)));
            }
        }
        Ok(Self {
            ranges: Ranges::new(ranges),
            is_aarch64,
            is_fixed,
            offset_table,
            pieces,
        })
    }

    /// Returns the positions of the ranges that one of the pieces refers to.
    pub fn run(&self, (address, piece): &(u64, Region)) -> Result<Vec<usize>> {
        let code = piece.read_all()?;
        let mut found = if self.is_aarch64 {
            aarch64::references(self.ranges, *address, &code, PIECE as usize)
        } else {
            x86_64::references(self.ranges, *address, &code, self.offset_table)
        };

        if self.is_fixed {
            for bytes in code.windows(size_of::<u32>()) {
                found.extend(self.ranges.starting_at(bytes.u32_at(0).into()));
            }
        }
        Ok(found)
    }
}
