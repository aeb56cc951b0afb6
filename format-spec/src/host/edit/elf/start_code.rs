//! The machine code of a start check.

use object::elf;

/// What a relocation refers to. The first four are in the order of `START_CHECK_NEEDS`.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    FileStart,
    CodeEnd,
    Write,
    Abort,
    /// The mark or the function that the piece tests.
    Subject,
}

/// Some instructions, which go on behind their end unless they return.
pub(super) struct Piece {
    pub instructions: &'static [&'static [u8]],
    /// The offset, type, symbol and addend of each relocation.
    pub relocations: &'static [(u64, elf::RelocationType, Operand, i64)],
}

/// The pieces of a check for one processor, in their order.
pub(super) struct Pieces {
    /// A mark that is missing lies at 0, or with gold at the file's start.
    pub return_if_marked: Piece,
    /// A function outside the file's code is missing, or lies in a shared library.
    pub return_unless_linked: Piece,
    /// The length of the message follows this in four bytes, and then the message.
    pub stop: Piece,
    /// The type of the relocation that points to the code.
    pub pointer: elf::RelocationType,
}

/// Returns the pieces for the processor with this number in an ELF header.
pub(super) fn for_machine(machine: elf::Machine) -> Option<&'static Pieces> {
    match machine {
        elf::EM_X86_64 => Some(&X86_64),
        elf::EM_AARCH64 => Some(&AARCH64),
        _ => None,
    }
}

const X86_64: Pieces = Pieces {
    return_if_marked: Piece {
        instructions: &[
            &[0xf3, 0x0f, 0x1e, 0xfa],       // endbr64
            &[0x48, 0x8d, 0x0d, 0, 0, 0, 0], // lea __ehdr_start(%rip), %rcx
            &[0x48, 0x8d, 0x15, 0, 0, 0, 0], // lea _etext(%rip), %rdx
            &[0x48, 0x8b, 0x05, 0, 0, 0, 0], // mov mark@GOTPCREL(%rip), %rax
            &[0x48, 0x39, 0xc8],             // cmp %rcx, %rax
            &[0x76, 0x01],                   // jbe 1f
            &[0xc3],                         // ret; 1:
        ],
        relocations: &[
            (0x07, elf::R_X86_64_PC32, Operand::FileStart, -4),
            (0x0e, elf::R_X86_64_PC32, Operand::CodeEnd, -4),
            (0x15, elf::R_X86_64_GOTPCREL, Operand::Subject, -4),
        ],
    },
    return_unless_linked: Piece {
        instructions: &[
            &[0x48, 0x8b, 0x05, 0, 0, 0, 0], // mov function@GOTPCREL(%rip), %rax
            &[0x48, 0x39, 0xc8],             // cmp %rcx, %rax
            &[0x76, 0x05],                   // jbe 1f
            &[0x48, 0x39, 0xd0],             // cmp %rdx, %rax
            &[0x72, 0x01],                   // jb 2f
            &[0xc3],                         // 1: ret; 2:
        ],
        relocations: &[(0x03, elf::R_X86_64_GOTPCREL, Operand::Subject, -4)],
    },
    stop: Piece {
        instructions: &[
            &[0x50],                            // push %rax
            &[0xbf, 2, 0, 0, 0],                // mov $2, %edi
            &[0x48, 0x8d, 0x35, 0x14, 0, 0, 0], // lea message(%rip), %rsi
            &[0x8b, 0x15, 0x0a, 0, 0, 0],       // mov length(%rip), %edx
            &[0xe8, 0, 0, 0, 0],                // call write
            &[0xe8, 0, 0, 0, 0],                // call abort
        ],
        relocations: &[
            (0x14, elf::R_X86_64_PLT32, Operand::Write, -4),
            (0x19, elf::R_X86_64_PLT32, Operand::Abort, -4),
        ],
    },
    pointer: elf::R_X86_64_64,
};

const AARCH64: Pieces = Pieces {
    return_if_marked: Piece {
        instructions: &[
            &0xd503_245f_u32.to_le_bytes(), // bti c
            &0x9000_0001_u32.to_le_bytes(), // adrp x1, __ehdr_start
            &0x9000_0002_u32.to_le_bytes(), // adrp x2, _etext
            &0x9100_0042_u32.to_le_bytes(), // add x2, x2, :lo12:_etext
            &0x9000_0000_u32.to_le_bytes(), // adrp x0, :got:mark
            &0xf940_0000_u32.to_le_bytes(), // ldr x0, [x0, :got_lo12:mark]
            &0xeb01_001f_u32.to_le_bytes(), // cmp x0, x1
            &0x5400_0049_u32.to_le_bytes(), // b.ls 1f
            &0xd65f_03c0_u32.to_le_bytes(), // ret; 1:
        ],
        relocations: &[
            (0x04, elf::R_AARCH64_ADR_PREL_PG_HI21, Operand::FileStart, 0),
            (0x08, elf::R_AARCH64_ADR_PREL_PG_HI21, Operand::CodeEnd, 0),
            (0x0c, elf::R_AARCH64_ADD_ABS_LO12_NC, Operand::CodeEnd, 0),
            (0x10, elf::R_AARCH64_ADR_GOT_PAGE, Operand::Subject, 0),
            (0x14, elf::R_AARCH64_LD64_GOT_LO12_NC, Operand::Subject, 0),
        ],
    },
    return_unless_linked: Piece {
        instructions: &[
            &0x9000_0000_u32.to_le_bytes(), // adrp x0, :got:function
            &0xf940_0000_u32.to_le_bytes(), // ldr x0, [x0, :got_lo12:function]
            &0xeb01_001f_u32.to_le_bytes(), // cmp x0, x1
            &0x5400_0069_u32.to_le_bytes(), // b.ls 1f
            &0xeb02_001f_u32.to_le_bytes(), // cmp x0, x2
            &0x5400_0043_u32.to_le_bytes(), // b.lo 2f
            &0xd65f_03c0_u32.to_le_bytes(), // 1: ret; 2:
        ],
        relocations: &[
            (0x00, elf::R_AARCH64_ADR_GOT_PAGE, Operand::Subject, 0),
            (0x04, elf::R_AARCH64_LD64_GOT_LO12_NC, Operand::Subject, 0),
        ],
    },
    stop: Piece {
        instructions: &[
            &0x5280_0040_u32.to_le_bytes(), // mov w0, #2
            &0x1000_00a1_u32.to_le_bytes(), // adr x1, message
            &0x1800_0062_u32.to_le_bytes(), // ldr w2, length
            &0x9400_0000_u32.to_le_bytes(), // bl write
            &0x9400_0000_u32.to_le_bytes(), // bl abort
        ],
        relocations: &[
            (0x0c, elf::R_AARCH64_CALL26, Operand::Write, 0),
            (0x10, elf::R_AARCH64_CALL26, Operand::Abort, 0),
        ],
    },
    pointer: elf::R_AARCH64_ABS64,
};
