//! The x86-64 instructions that may form an address.

use super::ranges::Ranges;
use crate::fields::Fields;

/// A load may read so many bytes at the start of some data without taking its address.
const HEADER_SIZE: u64 = 16;
/// The longest immediate that may follow a displacement.
const LONGEST_IMMEDIATE: u64 = 4;

const LEA: u8 = 0x8d;
/// The last opcode byte of `mov`, `movzx`, `movsx`, `cmp` and the vector loads.
const LOADS: [u8; 15] = [
    0x8a, 0x8b, 0xb6, 0xb7, 0xbe, 0xbf, 0x63, 0x39, 0x3b, 0x80, 0x81, 0x83, 0x10, 0x28, 0x6f,
];

/// The ModRM byte of an operand that is relative to the next instruction.
const RIP_RELATIVE: Pattern = Pattern {
    mask: 0xc7,
    value: 0x05,
};
/// The prefixes that make such an operand 64 bits wide. It has no index and no base, so no assembler sets their bits.
const REX_W: Pattern = Pattern {
    mask: 0xfb,
    value: 0x48,
};
/// The opcode of `movabs`, with any register.
const MOVABS: Pattern = Pattern {
    mask: 0xf8,
    value: 0xb8,
};
/// The prefixes that `movabs` can have.
const MOVABS_PREFIX: Pattern = Pattern {
    mask: 0xfe,
    value: 0x48,
};

/// The bytes that equal `value` under `mask`.
#[derive(Clone, Copy)]
struct Pattern {
    mask: u8,
    value: u8,
}

impl Pattern {
    fn matches(self, byte: u8) -> bool {
        byte & self.mask == self.value
    }

    /// Returns the positions of the matching bytes, found eight at a time. Those behind the last eight are left out.
    fn positions(self, code: &[u8]) -> impl Iterator<Item = usize> {
        let mask = in_each_byte(self.mask);
        let value = in_each_byte(self.value);
        let (words, _) = code.as_chunks::<8>();
        let mut words_read = 0;
        let mut hits = 0;
        std::iter::from_fn(move || {
            while hits == 0 {
                let word = u64::from_le_bytes(*words.get(words_read)?);
                hits = mark_zero_bytes((word & mask) ^ value);
                words_read += 1;
            }
            let position = (words_read - 1) * 8 + hits.trailing_zeros() as usize / 8;
            // This clears the lowest bit that is set.
            hits &= hits - 1;
            Some(position)
        })
    }
}

fn in_each_byte(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// Returns a word with the top bit set in each byte that is zero in `word`, and no other bit.
fn mark_zero_bytes(word: u64) -> u64 {
    let low_bits = in_each_byte(0x7f);
    // The sum carries into the top bit of each byte that has one of its low bits set.
    let has_low_bits = (word & low_bits) + low_bits;
    !(has_low_bits | word | low_bits)
}

/// Returns the ranges that the code at `address` may refer to. `offset_table` is the global offset table's address.
pub(super) fn references(
    ranges: Ranges,
    address: u64,
    code: &[u8],
    offset_table: u64,
) -> Vec<usize> {
    let mut found = Vec::new();
    for mod_rm in RIP_RELATIVE.positions(code) {
        if mod_rm >= 2 && mod_rm + size_of::<u32>() < code.len() {
            found.extend(relative_reference(ranges, address, code, mod_rm));
        }
    }

    for opcode in MOVABS.positions(code) {
        let is_whole = opcode >= 1 && opcode + size_of::<u64>() < code.len();
        if is_whole && MOVABS_PREFIX.matches(code[opcode - 1]) {
            let constant = code.u64_at(opcode + 1);
            found.extend(ranges.starting_at(constant.wrapping_add(offset_table)));
        }
    }
    found
}

/// Returns the range that the instruction whose ModRM byte lies at `mod_rm` refers to.
fn relative_reference(ranges: Ranges, address: u64, code: &[u8], mod_rm: usize) -> Option<usize> {
    let displacement = code.u32_at(mod_rm + 1) as i32;
    let behind_displacement = address.wrapping_add((mod_rm + 1 + size_of::<u32>()) as u64);
    let target = behind_displacement.wrapping_add_signed(displacement.into());
    // The displacement counts from the end of the instruction, which an immediate may move.
    let position = ranges
        .holding(target.wrapping_add(LONGEST_IMMEDIATE))
        .or_else(|| ranges.holding(target))?;

    let opcode = code[mod_rm - 1];
    if opcode == LEA && REX_W.matches(code[mod_rm - 2]) {
        return ranges.holding(target);
    }
    let reads_header = LOADS.contains(&opcode) && target < ranges.start_of(position) + HEADER_SIZE;
    reads_header.then_some(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Searches one instruction at 0x1000 for two ranges, with the global offset table at 0x3000.
    fn found_in(instruction: &[u8]) -> Vec<usize> {
        let mut code = instruction.to_vec();
        code.resize(32, 0x90);
        references(
            Ranges::new(&[0x2000..0x2100, 0x4000..0x4100]),
            0x1000,
            &code,
            0x3000,
        )
    }

    #[test]
    fn an_address_that_is_taken_counts_anywhere_in_a_range() {
        // lea rdi, [0x2080], and then [0x2100]
        assert_eq!(found_in(&[0x48, 0x8d, 0x3d, 0x79, 0x10, 0, 0]), [0]);
        assert!(found_in(&[0x48, 0x8d, 0x3d, 0xf9, 0x10, 0, 0]).is_empty());
    }

    #[test]
    fn a_prefix_that_no_assembler_writes_is_part_of_another_instruction() {
        // lea r15, [0x2080], and then the same with the bits for an index and a base
        assert_eq!(found_in(&[0x4c, 0x8d, 0x3d, 0x79, 0x10, 0, 0]), [0]);
        assert!(found_in(&[0x4f, 0x8d, 0x3d, 0x79, 0x10, 0, 0]).is_empty());
    }

    #[test]
    fn a_load_counts_only_at_the_start_of_a_range() {
        // mov rax, [0x4008], and then [0x4080]
        assert_eq!(found_in(&[0x48, 0x8b, 0x05, 0x01, 0x30, 0, 0]), [1]);
        assert!(found_in(&[0x48, 0x8b, 0x05, 0x79, 0x30, 0, 0]).is_empty());
    }

    #[test]
    fn a_constant_of_the_large_code_model_counts_from_the_offset_table() {
        // movabs rax, 0x1000
        assert_eq!(found_in(&[0x48, 0xb8, 0, 0x10, 0, 0, 0, 0, 0, 0]), [1]);
    }

    #[test]
    fn eight_bytes_at_a_time_find_what_one_at_a_time_does() {
        let code: Vec<u8> = (0..=255).collect();
        let expected = (0..256).filter(|&at| RIP_RELATIVE.matches(code[at]));
        assert!(RIP_RELATIVE.positions(&code).eq(expected));
    }
}
