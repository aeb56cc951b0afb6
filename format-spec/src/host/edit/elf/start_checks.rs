//! Adds the checks that stop a program at its start, where it holds some functions but not their mark.
//!
//! No relocation can say this to a linker, as they may be linked before or behind the check.

use object::elf;
use object::write::elf::{Rel, SectionHeader, Sym};

use super::editor::Editor;
use super::start_code::{self, Operand, Piece};
use super::symbols::{hidden_reference, weak_reference};
use crate::host::edit::changes::{START_CHECK_NEEDS, START_CHECK_SECTION, StartCheck};
use crate::host::elf::global_symbol;
use crate::{Error, Result};

/// With this priority, the checks run before any constructor of the program.
const POINTER_SECTION: &[u8] = b".init_array.1";
const POINTER_SIZE: u64 = 8;
const CODE_ALIGNMENT: usize = 16;

/// The section with the code of the checks, while it is written.
struct Code<'a> {
    /// Its index, and that of the table with the symbols' names.
    section: usize,
    strings: usize,
    symbols: &'a mut Vec<Sym>,
    /// The row of the first of [`START_CHECK_NEEDS`].
    first_need: u32,
    bytes: Vec<u8>,
    relocations: Vec<Rel>,
}

impl Code<'_> {
    /// Adds a symbol, and returns its row.
    fn add_symbol(&mut self, symbol: Sym) -> u32 {
        self.symbols.push(symbol);
        self.symbols.len() as u32 - 1
    }

    /// Appends `piece`, which tests the symbol in the row `subject`.
    fn append(&mut self, piece: &Piece, subject: u32) {
        let start = self.bytes.len() as u64;
        for &(offset, r_type, operand, r_addend) in piece.relocations {
            let r_sym = match operand {
                Operand::Subject => subject,
                need => self.first_need + need as u32,
            };
            self.relocations.push(Rel {
                r_offset: start + offset,
                r_sym,
                r_type,
                r_addend,
            });
        }
        self.bytes.extend(piece.instructions.concat());
    }
}

impl Editor<'_> {
    /// Adds the start checks of the edit, and their rows to the `symbols` of `symbol_table`.
    pub fn add_start_checks(&mut self, symbol_table: usize, symbols: &mut Vec<Sym>) -> Result<()> {
        let checks = std::mem::take(&mut self.edit.start_checks);
        if checks.is_empty() {
            return Ok(());
        }
        let Some(pieces) = start_code::for_machine(self.header.machine) else {
            let cause = "a start check can be written only for x86-64 and AArch64";
            return Err(Error::unsupported(cause));
        };
        let mut code = Code {
            section: self.sections.len(),
            strings: self.sections[symbol_table].sh_link as usize,
            first_need: symbols.len() as u32,
            symbols,
            bytes: Vec::new(),
            relocations: Vec::new(),
        };
        self.add_needs(&mut code)?;

        let mut pointers = Vec::new();
        for (slot, check) in (0..).zip(&checks) {
            pointers.push(Rel {
                r_offset: slot * POINTER_SIZE,
                r_sym: self.add_check(check, pieces, &mut code)?,
                r_type: pieces.pointer,
                r_addend: 0,
            });
        }

        let name = START_CHECK_SECTION;
        self.push_section(name, code_header(), code.bytes.into())?;
        self.add_relocations(name, code.section, symbol_table, &code.relocations)?;
        let slots = vec![0; checks.len() * POINTER_SIZE as usize];
        let section = self.push_section(POINTER_SECTION, pointers_header(), slots.into())?;
        self.add_relocations(POINTER_SECTION, section, symbol_table, &pointers)
    }

    fn add_needs(&mut self, code: &mut Code) -> Result<()> {
        let [file_start, code_end, write, abort] = START_CHECK_NEEDS.map(str::as_bytes);
        for name in [file_start, code_end] {
            code.add_symbol(hidden_reference(self.add_string(code.strings, name)?));
        }
        for name in [write, abort] {
            let name = self.add_string(code.strings, name)?;
            code.add_symbol(global_symbol(name, elf::STT_NOTYPE));
        }
        Ok(())
    }

    /// Appends the code of one check, and returns the row of its symbol.
    fn add_check(
        &mut self,
        check: &StartCheck,
        pieces: &start_code::Pieces,
        code: &mut Code,
    ) -> Result<u32> {
        let own = code.add_symbol(Sym {
            section: Some(code.section as u32),
            st_value: code.bytes.len() as u64,
            st_info: elf::STB_GLOBAL | elf::STT_FUNC,
            ..hidden_reference(self.add_string(code.strings, &check.name)?)
        });
        let mark = code.add_symbol(weak_reference(self.add_string(code.strings, &check.mark)?));
        code.append(&pieces.return_if_marked, mark);

        for function in &check.functions {
            // A hidden reference would hide the function in a shared library.
            let function = code.add_symbol(Sym {
                st_info: elf::STB_WEAK | elf::STT_NOTYPE,
                ..global_symbol(self.add_string(code.strings, function)?, elf::STT_NOTYPE)
            });
            code.append(&pieces.return_unless_linked, function);
        }

        code.append(&pieces.stop, own);
        let bytes = &mut code.bytes;
        bytes.extend((check.message.len() as u32).to_le_bytes());
        bytes.extend(check.message.as_bytes());
        bytes.resize(bytes.len().next_multiple_of(CODE_ALIGNMENT), 0);
        Ok(own)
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
