//! The code that an ELF file runs in place of its first initializer and of its last finalizer, which it also calls.
//!
//! An initializer is given the program's three arguments, which must reach the old one.

use crate::fields::Put;
use crate::host::startup::platform::Platform;
use crate::host::startup::x86_64::{CALL_INDIRECT, Code, END_BRANCH, JUMP_INDIRECT, TRAP};

/// The offset at which the finalizer starts. The initializer comes first.
pub(super) const FINALIZER: u64 = 64;
/// The size of both together.
pub(super) const SIZE: usize = 2 * FINALIZER as usize;
/// How far an AArch64 instruction reaches for a literal.
pub(super) const REACH: u64 = 1 << 20;

/// The pointers that the code goes through, in the order in which they are stored.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// What the two functions are given.
    Argument,
    /// The function that registers the tables.
    OnLoad,
    /// The function that unregisters them.
    OnUnload,
    /// The initializer whose place the code takes.
    OldInitializer,
    /// The finalizer whose place the code takes.
    OldFinalizer,
}

impl Slot {
    /// The size of all slots together.
    pub const TABLE_SIZE: usize = 5 * 8;

    /// Returns the address of this slot, where the first lies at `table`.
    pub fn address(self, table: u64) -> u64 {
        table + 8 * self as u64
    }
}

/// Returns the code for the address `base`, which lies behind the table of slots at `slots`.
pub(super) fn code(platform: Platform, base: u64, slots: u64) -> Vec<u8> {
    let mut code = if platform == Platform::LinuxAarch64 {
        aarch64(base, slots)
    } else {
        x86_64(base, slots)
    };
    code.resize(SIZE, 0);
    code
}

fn x86_64(base: u64, slots: u64) -> Vec<u8> {
    const LOAD_RDI: &[u8] = &[0x48, 0x8b, 0x3d];
    let mut code = Code::at(base);
    code.put(END_BRANCH);
    code.put(&[0x57, 0x56, 0x52]); // push rdi; push rsi; push rdx
    code.put_relative(LOAD_RDI, Slot::Argument.address(slots));
    code.put_relative(CALL_INDIRECT, Slot::OnLoad.address(slots));
    code.put(&[0x5a, 0x5e, 0x5f]); // pop rdx; pop rsi; pop rdi
    code.put_relative(JUMP_INDIRECT, Slot::OldInitializer.address(slots));

    code.bytes.resize(FINALIZER as usize, TRAP);
    code.put(END_BRANCH);
    code.put(&[0x50]); // push rax, to align the stack
    code.put_relative(CALL_INDIRECT, Slot::OldFinalizer.address(slots));
    code.put(&[0x58]); // pop rax
    code.put_relative(LOAD_RDI, Slot::Argument.address(slots));
    code.put_relative(JUMP_INDIRECT, Slot::OnUnload.address(slots));
    code.bytes
}

fn aarch64(base: u64, slots: u64) -> Vec<u8> {
    const LANDING_PAD: u32 = 0xd503_245f; // bti c
    const PUSH_FRAME: u32 = 0xa9bd_7bfd; // stp x29, x30, [sp, -48]!
    const POP_FRAME: u32 = 0xa8c3_7bfd; // ldp x29, x30, [sp], 48
    const CALL_X16: u32 = 0xd63f_0200; // blr x16
    const JUMP_X16: u32 = 0xd61f_0200; // br x16
    const X0: u32 = 0;
    const X16: u32 = 16;

    let mut code = Vec::new();
    code.u32(LANDING_PAD);
    code.u32(PUSH_FRAME);
    code.u32(0xa901_07e0); // stp x0, x1, [sp, 16]
    code.u32(0xf900_13e2); // str x2, [sp, 32]
    load_literal(&mut code, base, X0, Slot::Argument.address(slots));
    load_literal(&mut code, base, X16, Slot::OnLoad.address(slots));
    code.u32(CALL_X16);
    code.u32(0xa941_07e0); // ldp x0, x1, [sp, 16]
    code.u32(0xf940_13e2); // ldr x2, [sp, 32]
    code.u32(POP_FRAME);
    load_literal(&mut code, base, X16, Slot::OldInitializer.address(slots));
    code.u32(JUMP_X16);

    code.resize(FINALIZER as usize, 0);
    code.u32(LANDING_PAD);
    code.u32(PUSH_FRAME);
    load_literal(&mut code, base, X16, Slot::OldFinalizer.address(slots));
    code.u32(CALL_X16);
    code.u32(POP_FRAME);
    load_literal(&mut code, base, X0, Slot::Argument.address(slots));
    load_literal(&mut code, base, X16, Slot::OnUnload.address(slots));
    code.u32(JUMP_X16);
    code
}

/// Appends `ldr register, address` to code that starts at `base`. The instruction has 19 bits for a distance in words.
fn load_literal(code: &mut Vec<u8>, base: u64, register: u32, address: u64) {
    const LDR_LITERAL: u32 = 0x5800_0000;
    let distance = address.wrapping_sub(base + code.len() as u64);
    let words = (distance / 4) as u32 & 0x7_ffff;
    code.u32(LDR_LITERAL | (words << 5) | register);
}
