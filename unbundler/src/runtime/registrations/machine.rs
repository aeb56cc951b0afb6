//! What the tracer needs to know about an instruction set.

use std::collections::HashMap;
use std::ops::RangeInclusive;

/// The number of registers that are followed. The last is Windows' stack slot for a fifth argument.
pub(super) const REGISTER_COUNT: usize = 33;

/// The number under which the stack slot of the fifth argument passes for a register.
pub(super) const FIFTH_ON_STACK: usize = REGISTER_COUNT - 1;

/// What an instruction does, as far as it matters here. Registers are numbered as their machine
/// numbers them.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// It gives a register a known value.
    Set { register: usize, value: u64 },
    /// It gives a register the upper bits of an address, which another instruction completes.
    Page { register: usize, page: u64 },
    /// It gives a register the value of another, with a constant added.
    Copy { to: usize, from: usize, plus: u64 },
    /// It gives this register a value that is not known.
    Forget(usize),
    /// It calls a function, whose address may not be known.
    Call(Option<u64>),
    /// It always goes on elsewhere, at an address that may not be known.
    Jump(Option<u64>),
    /// It ends the function, or is no instruction.
    Return,
    /// It changes no register that matters.
    Nothing,
}

/// One decoded instruction.
pub(super) struct Decoded {
    /// What it does.
    pub step: Step,
    /// Its length in bytes.
    pub len: usize,
}

/// For each relocated place in an object's code, the address that it refers to.
pub(super) type References = HashMap<u64, u64>;

/// A place where code takes an address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Use {
    /// The address that is taken.
    pub target: u64,
    /// The address of the instruction behind the one that takes it.
    pub next: u64,
}

/// An instruction set, with a calling convention.
pub(super) struct Machine {
    /// Decodes the first instruction of the given code, which lies at the given address.
    pub decode: fn(&[u8], u64, &References) -> Decoded,
    /// Finds where the given code, which lies at the given address, takes an address in the range.
    pub find_uses: fn(&[u8], u64, &RangeInclusive<u64>) -> Vec<Use>,
    /// The register of a call's third argument.
    pub third_argument: usize,
    /// The register of a call's fourth argument.
    pub fourth_argument: usize,
    /// The register of a call's fifth argument.
    pub fifth_argument: usize,
    /// The registers that keep their values over a call.
    pub callee_saved: &'static [usize],
}
