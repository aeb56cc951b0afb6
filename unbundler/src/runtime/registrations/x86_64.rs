//! The instructions that start-up code has on x86-64.

use std::ops::RangeInclusive;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use super::trace::{Machine, References, Step, Uses};

pub(super) fn machine(is_elf: bool) -> Machine {
    let (arguments, kept) = if is_elf {
        ([2, 1, 8], 0xf038)
    } else {
        ([8, 9, 32], 0xf0f8)
    };
    Machine {
        decode,
        find_uses,
        arguments,
        kept,
    }
}

/// `lea` from the instruction pointer, and in a program of fixed addresses `mov edi` or `mov eax`.
fn find_uses(code: &[u8], address: u64, wanted: &RangeInclusive<u64>) -> Uses {
    let used = |at: usize| {
        let is_relative = code[at] == 0x8d;
        let field = at + 1 + usize::from(is_relative);
        let value = i32::from_le_bytes(*code.get(field..)?.first_chunk()?);
        let next = address.wrapping_add(field as u64 + 4);
        let target = if is_relative { next } else { 0 }.wrapping_add_signed(value.into());
        (wanted.contains(&target) && (!is_relative || code[at + 1] & 0xc7 == 5))
            .then_some((target, next))
    };
    memchr::memchr3_iter(0x8d, 0xbf, 0xb8, code)
        .filter_map(used)
        .collect()
}

fn number(register: Register) -> Option<usize> {
    [Register::RAX, Register::EAX].iter().find_map(|first| {
        (register as usize)
            .checked_sub(*first as usize)
            .filter(|number| *number < 16)
    })
}

fn decode(code: &[u8], address: u64, references: &References) -> (Step, usize) {
    let instruction = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
    let relocated = references
        .get(&instruction.next_ip().wrapping_sub(4))
        .filter(|_| instruction.len() > 4);
    (step(&instruction, relocated.copied()), instruction.len())
}

fn step(instruction: &Instruction, relocated: Option<u64>) -> Step {
    let is_near = instruction.op0_kind() == OpKind::NearBranch64;
    let target = is_near.then(|| relocated.unwrap_or(instruction.near_branch64()));
    let constant = instruction
        .try_immediate(1)
        .ok()
        .map(|value| relocated.unwrap_or(value));
    let is_fifth =
        instruction.memory_base() == Register::RSP && instruction.memory_displacement64() == 0x20;
    match (
        instruction.mnemonic(),
        number(instruction.op0_register()),
        constant,
    ) {
        (
            Mnemonic::INVALID | Mnemonic::Ret | Mnemonic::Int3 | Mnemonic::Ud2 | Mnemonic::Hlt,
            ..,
        ) => Step::Return,
        (Mnemonic::Call, ..) => Step::Call(target),
        (Mnemonic::Jmp, ..) => Step::Jump(target),
        (Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push, ..) => Step::Nothing,
        (Mnemonic::Lea, Some(to), _) if instruction.memory_base() == Register::RIP => {
            Step::Set(to, relocated.unwrap_or(instruction.memory_displacement64()))
        }
        (Mnemonic::Mov, Some(to), Some(value)) => Step::Set(to, value),
        (Mnemonic::Or, Some(to), Some(value)) if value as u32 == u32::MAX => Step::Set(to, value),
        (Mnemonic::Mov | Mnemonic::Or, None, Some(value)) if is_fifth => Step::FifthOnStack(value),
        (Mnemonic::Mov, Some(to), None) if let Some(from) = number(instruction.op1_register()) => {
            Step::Copy { to, from, plus: 0 }
        }
        (_, Some(to), _) => Step::Forget(to),
        _ => Step::Nothing,
    }
}
