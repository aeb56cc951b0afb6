//! The x86-64 instructions that the forms of start-up code share. Those that end in a distance are given without it.

use crate::fields::Put;

/// `endbr64`, which marks a place that an indirect call may reach.
pub(super) const END_BRANCH: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
/// `lea rdi, [rip + distance]`, which loads the first argument on Linux.
pub(super) const LEA_RDI: &[u8] = &[0x48, 0x8d, 0x3d];
/// `lea rcx, [rip + distance]`, which loads the first argument on Windows.
pub(super) const LEA_RCX: &[u8] = &[0x48, 0x8d, 0x0d];
/// `call distance`.
pub(super) const CALL: &[u8] = &[0xe8];
/// `jmp distance`.
pub(super) const JUMP: &[u8] = &[0xe9];
/// `call [rip + distance]`.
pub(super) const CALL_INDIRECT: &[u8] = &[0xff, 0x15];
/// `jmp [rip + distance]`.
pub(super) const JUMP_INDIRECT: &[u8] = &[0xff, 0x25];
/// `int3`, which fills bytes that are never run.
pub(super) const TRAP: u8 = 0xcc;

/// Machine code while it is written.
pub(super) struct Code {
    /// The address of the first byte.
    base: u64,
    /// The instructions so far.
    pub bytes: Vec<u8>,
}

impl Code {
    /// Starts code that will lie at `base`.
    pub fn at(base: u64) -> Self {
        Self {
            base,
            bytes: Vec::new(),
        }
    }

    /// Returns the address of the next instruction.
    pub fn here(&self) -> u64 {
        self.base + self.bytes.len() as u64
    }

    /// Appends instructions as they are.
    pub fn put(&mut self, bytes: &[u8]) {
        self.bytes.raw(bytes);
    }

    /// Appends an instruction that ends in the distance from its own end to `target`.
    pub fn put_relative(&mut self, opcode: &[u8], target: u64) {
        self.put(opcode);
        let end = self.here() + size_of::<u32>() as u64;
        self.bytes.u32(target.wrapping_sub(end) as u32);
    }
}
