//! The instructions that start-up code has on x86-64.

use std::ops::RangeInclusive;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use super::machine::{Decoded, FIFTH_ON_STACK, Machine, References, Step, Use};

const RCX: usize = 1;
const RDX: usize = 2;
const RBX: usize = 3;
const RSP: usize = 4;
const RBP: usize = 5;
const RSI: usize = 6;
const RDI: usize = 7;
const GENERAL_REGISTERS: usize = 16;

/// x86-64 with the calling convention of ELF systems.
pub(super) const SYSTEM_V: Machine = Machine {
    decode,
    find_uses,
    third_argument: RDX,
    fourth_argument: RCX,
    fifth_argument: 8,
    callee_saved: &[RBX, RSP, RBP, 12, 13, 14, 15],
};

/// x86-64 with the calling convention of Windows.
pub(super) const WINDOWS: Machine = Machine {
    decode,
    find_uses,
    third_argument: 8,
    fourth_argument: 9,
    fifth_argument: FIFTH_ON_STACK,
    callee_saved: &[RBX, RSP, RBP, RSI, RDI, 12, 13, 14, 15],
};

/// Windows passes the fifth argument this far above the stack pointer.
const FIFTH_ARGUMENT_OFFSET: u64 = 0x20;

const LEA: u8 = 0x8d;
const MOV_EAX: u8 = 0xb8;
const MOV_EDI: u8 = 0xbf;

/// The bits of a ModR/M byte that say how memory is addressed.
const MOD_AND_RM: u8 = 0xc7;
const RIP_RELATIVE: u8 = 0x05;

/// The size of a displacement or an immediate that holds an address.
const FIELD_SIZE: usize = 4;

/// An address is taken by `lea` from the instruction pointer, and in a program of fixed addresses
/// by `mov edi` or `mov eax`.
fn find_uses(code: &[u8], address: u64, wanted: &RangeInclusive<u64>) -> Vec<Use> {
    let mut uses = Vec::new();
    for offset in memchr::memchr3_iter(LEA, MOV_EDI, MOV_EAX, code) {
        let is_lea = code[offset] == LEA;
        let field = if is_lea { offset + 2 } else { offset + 1 };
        let Some(bytes) = code.get(field..).and_then(|rest| rest.first_chunk()) else {
            continue;
        };

        let next = address.wrapping_add((field + FIELD_SIZE) as u64);
        let base = if is_lea { next } else { 0 };
        let target = base.wrapping_add_signed(i32::from_le_bytes(*bytes).into());
        if wanted.contains(&target) && (!is_lea || code[offset + 1] & MOD_AND_RM == RIP_RELATIVE) {
            uses.push(Use { target, next });
        }
    }
    uses
}

fn decode(code: &[u8], address: u64, references: &References) -> Decoded {
    let instruction = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();

    // In the instructions that matter, a relocated field comes last.
    let mut relocated = None;
    if instruction.len() > FIELD_SIZE {
        let field = instruction.next_ip().wrapping_sub(FIELD_SIZE as u64);
        relocated = references.get(&field).copied();
    }
    Decoded {
        step: step(&instruction, relocated),
        len: instruction.len(),
    }
}

/// `relocated` is the address that a relocation of the instruction refers to.
fn step(instruction: &Instruction, relocated: Option<u64>) -> Step {
    match instruction.mnemonic() {
        Mnemonic::INVALID | Mnemonic::Ret | Mnemonic::Int3 | Mnemonic::Ud2 | Mnemonic::Hlt => {
            Step::Return
        }
        Mnemonic::Call => Step::Call(branch_target(instruction, relocated)),
        Mnemonic::Jmp => Step::Jump(branch_target(instruction, relocated)),
        Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push => Step::Nothing,
        _ => match number(instruction.op0_register()) {
            Some(register) => write_to_register(instruction, register, relocated),
            None => write_to_memory(instruction, relocated),
        },
    }
}

fn write_to_register(instruction: &Instruction, register: usize, relocated: Option<u64>) -> Step {
    match (instruction.mnemonic(), constant(instruction, relocated)) {
        (Mnemonic::Lea, _) if instruction.memory_base() == Register::RIP => {
            let value = relocated.unwrap_or(instruction.memory_displacement64());
            Step::Set { register, value }
        }
        (Mnemonic::Mov, Some(value)) => Step::Set { register, value },
        // This is the shortest way to load -1.
        (Mnemonic::Or, Some(value)) if value as u32 == u32::MAX => Step::Set { register, value },
        (Mnemonic::Mov, None) if let Some(from) = number(instruction.op1_register()) => {
            Step::Copy {
                to: register,
                from,
                plus: 0,
            }
        }
        _ => Step::Forget(register),
    }
}

fn write_to_memory(instruction: &Instruction, relocated: Option<u64>) -> Step {
    let is_fifth_argument = instruction.memory_base() == Register::RSP
        && instruction.memory_displacement64() == FIFTH_ARGUMENT_OFFSET;
    if is_fifth_argument
        && matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Or)
        && let Some(value) = constant(instruction, relocated)
    {
        let register = FIFTH_ON_STACK;
        return Step::Set { register, value };
    }
    Step::Nothing
}

fn branch_target(instruction: &Instruction, relocated: Option<u64>) -> Option<u64> {
    if instruction.op0_kind() != OpKind::NearBranch64 {
        return None;
    }
    Some(relocated.unwrap_or(instruction.near_branch64()))
}

/// Returns the second operand, if that is a constant.
fn constant(instruction: &Instruction, relocated: Option<u64>) -> Option<u64> {
    let value = instruction.try_immediate(1).ok()?;
    Some(relocated.unwrap_or(value))
}

/// Returns the number of a general register of 64 or 32 bits.
fn number(register: Register) -> Option<usize> {
    for first in [Register::RAX, Register::EAX] {
        if let Some(number) = (register as usize).checked_sub(first as usize)
            && number < GENERAL_REGISTERS
        {
            return Some(number);
        }
    }
    None
}
