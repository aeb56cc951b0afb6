//! The instructions that start-up code has on AArch64.

use std::ops::RangeInclusive;

use super::machine::{Decoded, Machine, References, Step, Use};

/// AArch64 with its standard calling convention.
pub(super) const MACHINE: Machine = Machine {
    decode,
    find_uses,
    third_argument: 2,
    fourth_argument: 3,
    fifth_argument: 4,
    callee_saved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
};

const INSTRUCTION_SIZE: usize = 4;
const PAGE_BITS: u32 = 12;

/// The `add` that completes an `adrp` is looked for within this many bytes.
const ADD_DISTANCE: usize = 64;

/// The instructions whose bits under `mask` equal `bits`.
struct Encoding {
    mask: u32,
    bits: u32,
}

const fn encoding(mask: u32, bits: u32) -> Encoding {
    Encoding { mask, bits }
}

const ADR: Encoding = encoding(0x9f00_0000, 0x1000_0000);
const ADRP: Encoding = encoding(0x9f00_0000, 0x9000_0000);
const ADR_OR_ADRP: Encoding = encoding(0x1f00_0000, 0x1000_0000);
const ADD_IMMEDIATE: Encoding = encoding(0xffc0_0000, 0x9100_0000);
const MOV_REGISTER: Encoding = encoding(0x7fe0_ffe0, 0x2a00_03e0);
const MOVN: Encoding = encoding(0x7fe0_0000, 0x1280_0000);
const BL: Encoding = encoding(0xfc00_0000, 0x9400_0000);
const B: Encoding = encoding(0xfc00_0000, 0x1400_0000);
const BLR: Encoding = encoding(0xffff_fc1f, 0xd63f_0000);
const BR: Encoding = encoding(0xffff_fc1f, 0xd61f_0000);
const RET: Encoding = encoding(0xffff_f000, 0xd65f_0000);
const BRK: Encoding = encoding(0xffe0_0000, 0xd420_0000);
const UDF_0: Encoding = encoding(0xffff_ffff, 0);
const ANY_BRANCH: Encoding = encoding(0x1c00_0000, 0x1400_0000);
const ANY_STORE: Encoding = encoding(0x0a40_0000, 0x0800_0000);

#[derive(Clone, Copy)]
struct Instruction(u32);

impl Instruction {
    /// Where the code ends, it reads as the undefined instruction.
    fn at(code: &[u8], offset: usize) -> Self {
        let bytes = code.get(offset..).and_then(|rest| rest.first_chunk());
        Self(bytes.map_or(0, |bytes| u32::from_le_bytes(*bytes)))
    }

    fn is(self, encoding: Encoding) -> bool {
        self.0 & encoding.mask == encoding.bits
    }

    fn field(self, lowest_bit: u32, width: u32) -> u64 {
        u64::from((self.0 >> lowest_bit) & ((1 << width) - 1))
    }

    fn register(self, lowest_bit: u32) -> usize {
        self.field(lowest_bit, 5) as usize
    }

    /// Returns the distance in an `adr`, which for `adrp` counts pages.
    fn adr_distance(self) -> i64 {
        sign_extend((self.field(5, 19) << 2) | self.field(29, 2), 21)
    }

    fn branch_target(self, address: u64) -> u64 {
        address.wrapping_add_signed(sign_extend(self.field(0, 26), 26) << 2)
    }

    /// `relocated` is the address that a relocation of this instruction refers to.
    fn step(self, address: u64, relocated: Option<u64>) -> Step {
        let register = self.register(0);
        if self.is(ADRP) {
            let page = page_of(address).wrapping_add_signed(self.adr_distance() << PAGE_BITS);
            Step::Page { register, page }
        } else if self.is(ADR) {
            let value = relocated.unwrap_or(address.wrapping_add_signed(self.adr_distance()));
            Step::Set { register, value }
        } else if self.is(ADD_IMMEDIATE) {
            match relocated {
                Some(value) => Step::Set { register, value },
                None => Step::Copy {
                    to: register,
                    from: self.register(5),
                    plus: self.field(10, 12),
                },
            }
        } else if self.is(MOV_REGISTER) {
            Step::Copy {
                to: register,
                from: self.register(16),
                plus: 0,
            }
        } else if self.is(MOVN) {
            let value = !self.field(5, 16);
            Step::Set { register, value }
        } else if self.is(BL) {
            Step::Call(Some(relocated.unwrap_or(self.branch_target(address))))
        } else if self.is(B) {
            Step::Jump(Some(relocated.unwrap_or(self.branch_target(address))))
        } else if self.is(BLR) {
            Step::Call(None)
        } else if self.is(BR) {
            Step::Jump(None)
        } else if self.is(RET) || self.is(BRK) || self.is(UDF_0) {
            Step::Return
        } else if self.is(ANY_BRANCH) || self.is(ANY_STORE) {
            Step::Nothing
        } else {
            Step::Forget(register)
        }
    }
}

fn sign_extend(value: u64, width: u32) -> i64 {
    ((value << (64 - width)) as i64) >> (64 - width)
}

fn page_of(address: u64) -> u64 {
    (address >> PAGE_BITS) << PAGE_BITS
}

fn decode(code: &[u8], address: u64, references: &References) -> Decoded {
    let relocated = references.get(&address).copied();
    Decoded {
        step: Instruction::at(code, 0).step(address, relocated),
        len: INSTRUCTION_SIZE,
    }
}

/// An address is taken by `adr`, or by `adrp` and an `add` soon after.
fn find_uses(code: &[u8], address: u64, wanted: &RangeInclusive<u64>) -> Vec<Use> {
    let wanted_pages = page_of(*wanted.start())..=*wanted.end();
    let (words, _) = code.as_chunks::<INSTRUCTION_SIZE>();

    let mut uses = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let instruction = Instruction(u32::from_le_bytes(*word));
        if !instruction.is(ADR_OR_ADRP) {
            continue;
        }
        let offset = index * INSTRUCTION_SIZE;
        let own = address.wrapping_add(offset as u64);
        match instruction.step(own, None) {
            Step::Set { value, .. } if wanted.contains(&value) => uses.push(Use {
                target: value,
                next: own.wrapping_add(INSTRUCTION_SIZE as u64),
            }),
            Step::Page { register, page } if wanted_pages.contains(&page) => {
                uses.extend(complete_page(&code[offset..], own, register, page));
            }
            _ => {}
        }
    }
    uses
}

/// Finds the `add` for the `adrp` with which `code` starts at `address`.
fn complete_page(code: &[u8], address: u64, register: usize, page: u64) -> Option<Use> {
    for offset in (INSTRUCTION_SIZE..ADD_DISTANCE).step_by(INSTRUCTION_SIZE) {
        let own = address.wrapping_add(offset as u64);
        if let Step::Copy { from, plus, .. } = Instruction::at(code, offset).step(own, None)
            && from == register
        {
            return Some(Use {
                target: page + plus,
                next: own.wrapping_add(INSTRUCTION_SIZE as u64),
            });
        }
    }
    None
}
