//! The code that an ELF file runs in place of its first initializer and of its last finalizer, which it also calls.

use crate::fields::Put;
use crate::host::startup::tables::{END_BRANCH, Platform, put_relative};

/// The pointers that the code goes through, in the order in which they are stored.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    Argument,
    OnLoad,
    OnUnload,
    OldInitializer,
    OldFinalizer,
}

impl Slot {
    pub const TABLE_SIZE: usize = 5 * 8;

    pub fn address(self, table: u64) -> u64 {
        table + 8 * self as u64
    }
}

/// Where the finalizer starts; the initializer comes first.
pub(super) const FINALIZER: u64 = 64;
pub(super) const SIZE: usize = 2 * FINALIZER as usize;
/// How far an AArch64 instruction reaches for a literal.
pub(super) const REACH: u64 = 1 << 20;

/// For code at `base`, behind the table of slots at `slots`.
pub(super) fn code(platform: Platform, base: u64, slots: u64) -> Vec<u8> {
    let mut code = if platform == Platform::LinuxAarch64 {
        aarch64(base, slots)
    } else {
        x86_64(base, slots)
    };
    code.resize(SIZE, 0);
    code
}

/// An initializer is given the program's arguments, which must reach the old one.
fn x86_64(base: u64, slots: u64) -> Vec<u8> {
    const LOAD_RDI: &[u8] = &[0x48, 0x8b, 0x3d];
    const CALL: &[u8] = &[0xff, 0x15];
    const JUMP: &[u8] = &[0xff, 0x25];
    let through = |code: &mut Vec<u8>, opcode, slot: Slot| {
        put_relative(code, base, opcode, slot.address(slots))
    };
    let mut code = END_BRANCH.to_vec();
    code.raw(&[0x57, 0x56, 0x52]); // push rdi; push rsi; push rdx
    through(&mut code, LOAD_RDI, Slot::Argument);
    through(&mut code, CALL, Slot::OnLoad);
    code.raw(&[0x5a, 0x5e, 0x5f]); // pop rdx; pop rsi; pop rdi
    through(&mut code, JUMP, Slot::OldInitializer);

    code.resize(FINALIZER as usize, 0xcc);
    code.raw(END_BRANCH).raw(&[0x50]); // push rax, to align the stack
    through(&mut code, CALL, Slot::OldFinalizer);
    code.raw(&[0x58]); // pop rax
    through(&mut code, LOAD_RDI, Slot::Argument);
    through(&mut code, JUMP, Slot::OnUnload);
    code
}

fn aarch64(base: u64, slots: u64) -> Vec<u8> {
    const LANDING_PAD: u32 = 0xd503_245f; // bti c
    const PUSH_FRAME: u32 = 0xa9bd_7bfd; // stp x29, x30, [sp, -48]!
    const POP_FRAME: u32 = 0xa8c3_7bfd; // ldp x29, x30, [sp], 48
    const CALL_X16: u32 = 0xd63f_0200;
    const JUMP_X16: u32 = 0xd61f_0200;
    let load = |code: &mut Vec<u8>, register: u32, slot: Slot| {
        let words = slot.address(slots).wrapping_sub(base + code.len() as u64) >> 2;
        code.u32(0x5800_0000 | (words as u32 & 0x7_ffff) << 5 | register);
    };
    let mut code = Vec::new();
    code.u32(LANDING_PAD)
        .u32(PUSH_FRAME)
        .u32(0xa901_07e0)
        .u32(0xf900_13e2); // stp x0, x1, [sp, 16]; str x2, [sp, 32]
    load(&mut code, 0, Slot::Argument);
    load(&mut code, 16, Slot::OnLoad);
    code.u32(CALL_X16)
        .u32(0xa941_07e0)
        .u32(0xf940_13e2)
        .u32(POP_FRAME); // ldp x0, x1, [sp, 16]; ldr x2, [sp, 32]
    load(&mut code, 16, Slot::OldInitializer);
    code.u32(JUMP_X16);

    code.resize(FINALIZER as usize, 0);
    code.u32(LANDING_PAD).u32(PUSH_FRAME);
    load(&mut code, 16, Slot::OldFinalizer);
    code.u32(CALL_X16).u32(POP_FRAME);
    load(&mut code, 0, Slot::Argument);
    load(&mut code, 16, Slot::OnUnload);
    code.u32(JUMP_X16);
    code
}
