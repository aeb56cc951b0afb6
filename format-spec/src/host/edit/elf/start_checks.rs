//! Code that stops a program at its start, where it holds a function but not that function's mark.
//!
//! No relocation can say this to a linker, as the two may be linked before or behind the check.

use object::elf;
use object::write::elf::{Rel, SectionHeader, Sym};

use super::editor::Editor;
use super::symbols::{hidden_reference, weak_reference};
use crate::host::edit::changes::{START_CHECK_NEEDS, START_CHECK_SECTION, StartCheck};
use crate::host::elf::global_symbol;
use crate::{Error, Result};

/// With this priority, the checks run before any constructor of the program.
const POINTER_SECTION: &[u8] = b".init_array.1";
const POINTER_SIZE: u64 = 8;
const CODE_ALIGNMENT: usize = 16;

/// What a relocation of the code refers to. The first four are in the order of [`START_CHECK_NEEDS`].
#[derive(Clone, Copy)]
enum Operand {
    FileStart,
    CodeEnd,
    Write,
    Abort,
    Function,
    Mark,
}

/// The code of one check. The length of its message follows in four bytes, and then the message.
struct Template {
    instructions: &'static [&'static [u8]],
    /// The offset, type, symbol and addend of each relocation.
    relocations: &'static [(u64, elf::RelocationType, Operand, i64)],
    /// The type of the relocation that points to the code.
    pointer: elf::RelocationType,
}

/// A mark that is missing lies at 0, or with gold at the file's start. A function outside the file's
/// code is missing or lies in a shared library, and so is not the member's.
const X86_64: Template = Template {
    instructions: &[
        &[0xf3, 0x0f, 0x1e, 0xfa],          // endbr64
        &[0x48, 0x8d, 0x0d, 0, 0, 0, 0],    // lea __ehdr_start(%rip), %rcx
        &[0x48, 0x8b, 0x05, 0, 0, 0, 0],    // mov mark@GOTPCREL(%rip), %rax
        &[0x48, 0x39, 0xc8],                // cmp %rcx, %rax
        &[0x77, 0x18],                      // ja done
        &[0x48, 0x8b, 0x05, 0, 0, 0, 0],    // mov function@GOTPCREL(%rip), %rax
        &[0x48, 0x39, 0xc8],                // cmp %rcx, %rax
        &[0x76, 0x0c],                      // jbe done
        &[0x48, 0x8d, 0x0d, 0, 0, 0, 0],    // lea _etext(%rip), %rcx
        &[0x48, 0x39, 0xc8],                // cmp %rcx, %rax
        &[0x72, 0x01],                      // jb stop
        &[0xc3],                            // done: ret
        &[0x50],                            // stop: push %rax
        &[0xbf, 2, 0, 0, 0],                // mov $2, %edi
        &[0x48, 0x8d, 0x35, 0x14, 0, 0, 0], // lea message(%rip), %rsi
        &[0x8b, 0x15, 0x0a, 0, 0, 0],       // mov length(%rip), %edx
        &[0xe8, 0, 0, 0, 0],                // call write
        &[0xe8, 0, 0, 0, 0],                // call abort
    ],
    relocations: &[
        (0x07, elf::R_X86_64_PC32, Operand::FileStart, -4),
        (0x0e, elf::R_X86_64_GOTPCREL, Operand::Mark, -4),
        (0x1a, elf::R_X86_64_GOTPCREL, Operand::Function, -4),
        (0x26, elf::R_X86_64_PC32, Operand::CodeEnd, -4),
        (0x44, elf::R_X86_64_PLT32, Operand::Write, -4),
        (0x49, elf::R_X86_64_PLT32, Operand::Abort, -4),
    ],
    pointer: elf::R_X86_64_64,
};

const AARCH64: Template = Template {
    instructions: &[
        &0xd503_245f_u32.to_le_bytes(), // bti c
        &0x9000_0001_u32.to_le_bytes(), // adrp x1, __ehdr_start
        &0x9000_0000_u32.to_le_bytes(), // adrp x0, :got:mark
        &0xf940_0000_u32.to_le_bytes(), // ldr x0, [x0, :got_lo12:mark]
        &0xeb01_001f_u32.to_le_bytes(), // cmp x0, x1
        &0x5400_0128_u32.to_le_bytes(), // b.hi done
        &0x9000_0000_u32.to_le_bytes(), // adrp x0, :got:function
        &0xf940_0000_u32.to_le_bytes(), // ldr x0, [x0, :got_lo12:function]
        &0xeb01_001f_u32.to_le_bytes(), // cmp x0, x1
        &0x5400_00a9_u32.to_le_bytes(), // b.ls done
        &0x9000_0001_u32.to_le_bytes(), // adrp x1, _etext
        &0x9100_0021_u32.to_le_bytes(), // add x1, x1, :lo12:_etext
        &0xeb01_001f_u32.to_le_bytes(), // cmp x0, x1
        &0x5400_0043_u32.to_le_bytes(), // b.lo stop
        &0xd65f_03c0_u32.to_le_bytes(), // done: ret
        &0x5280_0040_u32.to_le_bytes(), // stop: mov w0, #2
        &0x1000_00a1_u32.to_le_bytes(), // adr x1, message
        &0x1800_0062_u32.to_le_bytes(), // ldr w2, length
        &0x9400_0000_u32.to_le_bytes(), // bl write
        &0x9400_0000_u32.to_le_bytes(), // bl abort
    ],
    relocations: &[
        (0x04, elf::R_AARCH64_ADR_PREL_PG_HI21, Operand::FileStart, 0),
        (0x08, elf::R_AARCH64_ADR_GOT_PAGE, Operand::Mark, 0),
        (0x0c, elf::R_AARCH64_LD64_GOT_LO12_NC, Operand::Mark, 0),
        (0x18, elf::R_AARCH64_ADR_GOT_PAGE, Operand::Function, 0),
        (0x1c, elf::R_AARCH64_LD64_GOT_LO12_NC, Operand::Function, 0),
        (0x28, elf::R_AARCH64_ADR_PREL_PG_HI21, Operand::CodeEnd, 0),
        (0x2c, elf::R_AARCH64_ADD_ABS_LO12_NC, Operand::CodeEnd, 0),
        (0x48, elf::R_AARCH64_CALL26, Operand::Write, 0),
        (0x4c, elf::R_AARCH64_CALL26, Operand::Abort, 0),
    ],
    pointer: elf::R_AARCH64_ABS64,
};

impl Editor<'_> {
    /// Adds the start checks of the edit, and their rows to the `symbols` of `symbol_table`.
    pub fn add_start_checks(&mut self, symbol_table: usize, symbols: &mut Vec<Sym>) -> Result<()> {
        let checks = std::mem::take(&mut self.edit.start_checks);
        if checks.is_empty() {
            return Ok(());
        }
        let template = match self.header.machine {
            elf::EM_X86_64 => X86_64,
            elf::EM_AARCH64 => AARCH64,
            _ => {
                let cause = "a start check can be written only for x86-64 and AArch64";
                return Err(Error::unsupported(cause));
            }
        };
        let strings = self.sections[symbol_table].sh_link as usize;
        let first_need = symbols.len() as u32;
        let [file_start, code_end, write, abort] = START_CHECK_NEEDS.map(str::as_bytes);
        for name in [file_start, code_end] {
            symbols.push(hidden_reference(self.add_string(strings, name)?));
        }
        for name in [write, abort] {
            let name = self.add_string(strings, name)?;
            symbols.push(global_symbol(name, elf::STT_NOTYPE));
        }

        let code_section = self.sections.len();
        let mut code = Vec::new();
        let mut code_relocations = Vec::new();
        let mut pointers = Vec::new();
        for (slot, check) in (0..).zip(&checks) {
            let start = code.len() as u64;
            template.write(check, &mut code);

            let own = symbols.len() as u32;
            symbols.extend(self.symbols_of(check, strings, code_section, start)?);
            for &(offset, r_type, operand, r_addend) in template.relocations {
                let r_sym = match operand {
                    Operand::Function => own + 1,
                    Operand::Mark => own + 2,
                    need => first_need + need as u32,
                };
                code_relocations.push(Rel {
                    r_offset: start + offset,
                    r_sym,
                    r_type,
                    r_addend,
                });
            }
            pointers.push(Rel {
                r_offset: slot * POINTER_SIZE,
                r_sym: own,
                r_type: template.pointer,
                r_addend: 0,
            });
        }

        self.push_section(START_CHECK_SECTION, code_header(), code.into())?;
        self.add_relocations(
            START_CHECK_SECTION,
            code_section,
            symbol_table,
            &code_relocations,
        )?;
        let slots = vec![0; checks.len() * POINTER_SIZE as usize];
        let section = self.push_section(POINTER_SECTION, pointers_header(), slots.into())?;
        self.add_relocations(POINTER_SECTION, section, symbol_table, &pointers)
    }

    /// Returns the symbols of the check's own code, of its function and of its mark.
    fn symbols_of(
        &mut self,
        check: &StartCheck,
        strings: usize,
        section: usize,
        offset: u64,
    ) -> Result<[Sym; 3]> {
        let own = Sym {
            section: Some(section as u32),
            st_value: offset,
            st_info: elf::STB_GLOBAL | elf::STT_FUNC,
            ..hidden_reference(self.add_string(strings, &check.name)?)
        };
        // A hidden reference would hide the function in a shared library.
        let name = self.add_string(strings, &check.function)?;
        let function = Sym {
            st_info: elf::STB_WEAK | elf::STT_NOTYPE,
            ..global_symbol(name, elf::STT_NOTYPE)
        };
        let mark = weak_reference(self.add_string(strings, &check.mark)?);
        Ok([own, function, mark])
    }
}

impl Template {
    fn write(&self, check: &StartCheck, code: &mut Vec<u8>) {
        code.extend(self.instructions.concat());
        code.extend((check.message.len() as u32).to_le_bytes());
        code.extend(check.message.as_bytes());
        code.resize(code.len().next_multiple_of(CODE_ALIGNMENT), 0);
    }
}

fn code_header() -> SectionHeader {
    SectionHeader {
        sh_type: elf::SHT_PROGBITS,
        sh_flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        sh_addralign: CODE_ALIGNMENT as u64,
        ..SectionHeader::default()
    }
}

fn pointers_header() -> SectionHeader {
    SectionHeader {
        sh_type: elf::SHT_INIT_ARRAY,
        sh_flags: elf::SHF_ALLOC | elf::SHF_WRITE,
        sh_addralign: POINTER_SIZE,
        ..SectionHeader::default()
    }
}
