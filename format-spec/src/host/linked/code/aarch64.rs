//! The AArch64 instructions that may form an address.

use super::ranges::Ranges;

/// The instruction that completes an `adrp` is sought among so many that follow it.
pub(super) const LOOK_AHEAD: usize = 128;
const INSTRUCTION_SIZE: usize = 4;
/// An `adrp` forms the address of a page, which has so many low bits clear.
const PAGE_BITS: u32 = 12;
const IN_PAGE: u64 = (1 << PAGE_BITS) - 1;

#[derive(Clone, Copy)]
struct Instruction(u32);

impl Instruction {
    fn bits(self, lowest: u32, count: u32) -> u32 {
        (self.0 >> lowest) & ((1 << count) - 1)
    }

    fn is_adr_or_adrp(self) -> bool {
        self.0 & 0x1f00_0000 == 0x1000_0000
    }

    fn is_adrp(self) -> bool {
        self.0 & 0x9f00_0000 == 0x9000_0000
    }

    fn destination_register(self) -> u32 {
        self.bits(0, 5)
    }

    fn base_register(self) -> u32 {
        self.bits(5, 5)
    }

    /// Returns the signed 21 bits of an `adr`, which counts bytes, or of an `adrp`, which counts pages.
    fn distance(self) -> i64 {
        let unsigned = (self.bits(5, 19) << 2) | self.bits(29, 2);
        let sign_extended = (unsigned << 11) as i32 >> 11;
        sign_extended.into()
    }

    /// Returns what an `add`, or a load or store with an unsigned offset, adds to its base register.
    fn offset_in_page(self) -> Option<u64> {
        let immediate = u64::from(self.bits(10, 12));
        let is_add = self.0 & 0xffc0_0000 == 0x9100_0000;
        let accesses_16_bytes = self.0 & 0x3f80_0000 == 0x3d80_0000;
        let accesses_fewer = self.0 & 0x3b00_0000 == 0x3900_0000;
        // The offset of a load or store counts in the size of what it accesses.
        if is_add {
            Some(immediate)
        } else if accesses_16_bytes {
            Some(immediate * 16)
        } else if accesses_fewer {
            Some(immediate << self.bits(30, 2))
        } else {
            None
        }
    }
}

/// Returns the ranges that the first `len` bytes of the code at `address` may refer to.
pub(super) fn references(ranges: Ranges, address: u64, code: &[u8], len: usize) -> Vec<usize> {
    let (words, _) = code.as_chunks::<INSTRUCTION_SIZE>();
    let instructions: Vec<Instruction> = words
        .iter()
        .map(|&word| Instruction(u32::from_le_bytes(word)))
        .collect();

    let mut found = Vec::new();
    for (index, &instruction) in instructions.iter().enumerate().take(len / INSTRUCTION_SIZE) {
        if !instruction.is_adr_or_adrp() {
            continue;
        }
        let here = address.wrapping_add((index * INSTRUCTION_SIZE) as u64);
        if instruction.is_adrp() {
            let page = (here & !IN_PAGE).wrapping_add_signed(instruction.distance() << PAGE_BITS);
            let register = instruction.destination_register();
            add_page_references(
                ranges,
                page,
                register,
                &instructions[index + 1..],
                &mut found,
            );
        } else {
            found.extend(ranges.holding(here.wrapping_add_signed(instruction.distance())));
        }
    }
    found
}

/// Follows the `register` that holds `page`. Where nothing completes the address, all ranges on that page count.
fn add_page_references(
    ranges: Ranges,
    page: u64,
    register: u32,
    following: &[Instruction],
    found: &mut Vec<usize>,
) {
    let on_page = ranges.meeting(page, page | IN_PAGE);
    if on_page.is_empty() {
        return;
    }

    let mut is_completed = false;
    for instruction in following.iter().take(LOOK_AHEAD) {
        if instruction.base_register() == register
            && let Some(offset) = instruction.offset_in_page()
        {
            is_completed = true;
            found.extend(ranges.holding(page.wrapping_add(offset)));
        }
    }
    if !is_completed {
        found.extend(on_page);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `adrp x0, 0x2000` at 0x5000.
    const ADRP: u32 = 0xb0ff_ffe0;

    /// Searches instructions at 0x5000 for two ranges on one page.
    fn found_in(instructions: &[u32]) -> Vec<usize> {
        let code: Vec<u8> = instructions
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect();
        references(
            Ranges::new(&[0x2000..0x2100, 0x2800..0x2900]),
            0x5000,
            &code,
            code.len(),
        )
    }

    #[test]
    fn the_instruction_that_completes_a_page_chooses_the_range() {
        // add x0, x0, 0x800
        assert_eq!(found_in(&[ADRP, 0x9120_0000]), [1]);
        // ldr x1, [x0, 8]
        assert_eq!(found_in(&[ADRP, 0xf940_0401]), [0]);
        // add x0, x0, 0x400
        assert!(found_in(&[ADRP, 0x9110_0000]).is_empty());
    }

    #[test]
    fn a_page_that_nothing_completes_counts_for_all_ranges_on_it() {
        // add x1, x1, 0x800
        assert_eq!(found_in(&[ADRP, 0x9120_0021]), [0, 1]);
    }
}
