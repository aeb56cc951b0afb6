//! The instructions that start-up code has on AArch64.

use std::ops::RangeInclusive;

use super::trace::{Machine, References, Step, Uses};

pub(super) const MACHINE: Machine = Machine {
    decode,
    find_uses,
    arguments: [2, 3, 4],
    kept: 0x3ff8_0000,
};

/// An address is taken by `adr`, or by `adrp` and an `add` soon after.
fn find_uses(code: &[u8], address: u64, wanted: &RangeInclusive<u64>) -> Uses {
    let none = References::new();
    let step = |at: usize| {
        decode(
            &code[at.min(code.len())..],
            address.wrapping_add(at as u64),
            &none,
        )
        .0
    };
    let behind = |at: usize| address.wrapping_add(at as u64 + 4);
    let used = |at: usize| match step(at) {
        Step::Set(_, target) => wanted.contains(&target).then_some((target, behind(at))),
        Step::Page(register, page) if (wanted.start() & !0xfff..=*wanted.end()).contains(&page) => {
            (at + 4..at + 64)
                .step_by(4)
                .find_map(|later| match step(later) {
                    Step::Copy { from, plus, .. } if from == register => {
                        Some((page + plus, behind(later)))
                    }
                    _ => None,
                })
        }
        _ => None,
    };
    let takes_address = |at: &usize| code[at + 3] & 0x1f == 0x10;
    (0..code.len() / 4 * 4)
        .step_by(4)
        .filter(takes_address)
        .filter_map(used)
        .collect()
}

fn decode(code: &[u8], address: u64, references: &References) -> (Step, usize) {
    let Some(word) = code.first_chunk().map(|bytes| u32::from_le_bytes(*bytes)) else {
        return (Step::Return, 4);
    };
    let field = |from: u32, bits: u32| u64::from(word >> from & ((1 << bits) - 1));
    let signed = |value: u64, bits: u32| (value << (64 - bits)) as i64 >> (64 - bits);
    let (to, from, relocated) = (
        field(0, 5) as usize,
        field(5, 5) as usize,
        references.get(&address).copied(),
    );
    let distance = signed(field(5, 19) << 2 | field(29, 2), 21);
    let target =
        Some(relocated.unwrap_or(address.wrapping_add_signed(signed(field(0, 26), 26) << 2)));
    let is = |mask: u32, bits: u32| word & mask == bits;
    let step = match () {
        () if is(0x9f00_0000, 0x9000_0000) => {
            Step::Page(to, (address & !0xfff).wrapping_add_signed(distance << 12))
        }
        () if is(0x9f00_0000, 0x1000_0000) => Step::Set(
            to,
            relocated.unwrap_or(address.wrapping_add_signed(distance)),
        ),
        // add, mov between registers, and movn
        () if is(0xffc0_0000, 0x9100_0000) => relocated.map_or(
            Step::Copy {
                to,
                from,
                plus: field(10, 12),
            },
            |whole| Step::Set(to, whole),
        ),
        () if is(0x7fe0_ffe0, 0x2a00_03e0) => Step::Copy {
            to,
            from: field(16, 5) as usize,
            plus: 0,
        },
        () if is(0x7fe0_0000, 0x1280_0000) => Step::Set(to, !field(5, 16)),
        () if is(0xfc00_0000, 0x9400_0000) => Step::Call(target),
        () if is(0xfc00_0000, 0x1400_0000) => Step::Jump(target),
        () if is(0xffff_fc1f, 0xd63f_0000) => Step::Call(None),
        () if is(0xffff_fc1f, 0xd61f_0000) => Step::Jump(None),
        () if word == 0 || is(0xffff_f000, 0xd65f_0000) || is(0xffe0_0000, 0xd420_0000) => {
            Step::Return
        }
        // Other branches, and stores.
        () if is(0x1c00_0000, 0x1400_0000) || is(0x0a40_0000, 0x0800_0000) => Step::Nothing,
        () => Step::Forget(to),
    };
    (step, 4)
}
