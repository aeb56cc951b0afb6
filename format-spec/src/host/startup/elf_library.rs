//! The form of an ELF shared object. Every address equals its file offset.

use object::write::elf::{FileHeader, FileHeaderLayout, ProgramHeader, Rel, SectionHeader};
use object::{Endianness, elf};

use super::tables::{END_BRANCH, LEA_RDI, Loan, Startup, put_relative};
use crate::fields::Put;
use crate::host::elf::{Encoder, cannot_lay_out, dynamic_table, global_symbol, segment};
use crate::plan::Plan;
use crate::{Name, Region, Result};

const PAGE: u64 = 4096;
const JUMP_INDIRECT: &[u8] = &[0xff, 0x25];
const SEGMENTS: u64 = 6;
const STUB_SIZE: u64 = 17;
const LOAN_CODE_SIZE: u64 = 87;
/// Where the loader lists the files in the process.
const LOADER_STATE: &str = "_r_debug";
const FIXED_DYNAMIC_ENTRIES: u64 = 13;

// Section numbers. The tables and payloads follow.
const HASH: usize = 1;
const SYMBOLS: usize = 2;
const STRINGS: usize = 3;
const RELOCATIONS: usize = 4;
const TEXT: usize = 5;
const INIT: usize = 6;
const FINI: usize = 7;
const GOT: usize = 8;
const DYNAMIC: usize = 9;

struct Layout {
    sections: Vec<SectionHeader>,
    names: Vec<u8>,
    end: u64,
}

impl Layout {
    fn add(
        &mut self,
        name: &[u8],
        sh_type: elf::SectionType,
        sh_flags: elf::SectionFlags,
        sh_size: u64,
    ) -> &mut SectionHeader {
        let loaded = sh_flags.contains(elf::SHF_ALLOC);
        let new_segment = self.sections[1..].last().is_some_and(|last| last.sh_flags != sh_flags);
        let sh_offset = self.end.next_multiple_of(if new_segment && loaded { PAGE } else { 16 });
        self.end = sh_offset + sh_size;
        let (sh_name, sh_addr) = (self.names.c_string(name) as u32, if loaded { sh_offset } else { 0 });
        let blank = SectionHeader { sh_addralign: 8, ..SectionHeader::default() };
        self.sections.push_mut(SectionHeader { sh_name, sh_type, sh_flags, sh_addr, sh_offset, sh_size, ..blank })
    }

    fn segment(&self, kind: elf::ProgramType, flags: elf::ProgramFlags, first: usize, last: usize) -> ProgramHeader {
        let (first, last) = (&self.sections[first], &self.sections[last]);
        let sh_size = last.sh_offset + last.sh_size - first.sh_offset;
        let sh_addralign = if kind == elf::PT_LOAD { PAGE } else { 8 };
        segment(kind, flags, &SectionHeader { sh_size, sh_addralign, ..*first })
    }

    /// The whole file, with `contents` for each section. The payloads follow `last_table`.
    fn write(&self, encoder: Encoder, last_table: usize, contents: impl Iterator<Item = Region>) -> Result<Region> {
        let (count, e_shoff) = (self.sections.len() as u32, self.end.next_multiple_of(8));
        let file = FileHeader { e_type: elf::ET_DYN, e_machine: elf::EM_X86_64, ..FileHeader::default() };
        let (e_phoff, segment_num) = (encoder.file_header_size(), SEGMENTS as u32);
        let tables = FileHeaderLayout { e_phoff, segment_num, e_shoff, section_num: count, shstrtab_index: count - 1 };
        let (mut head, mut section_table) = (Vec::new(), Vec::new());
        encoder.file_header(&mut head, &file, &tables).map_err(cannot_lay_out)?;
        for (kind, flags, first, last) in [
            (elf::PT_LOAD, elf::PF_R, 0, RELOCATIONS),
            (elf::PT_LOAD, elf::PF_R | elf::PF_X, TEXT, TEXT),
            (elf::PT_LOAD, elf::PF_R | elf::PF_W, INIT, last_table),
            (elf::PT_LOAD, elf::PF_R, last_table + 1, count as usize - 2),
            (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, DYNAMIC, DYNAMIC),
            (elf::PT_GNU_STACK, elf::PF_R | elf::PF_W, 0, 0),
        ] {
            encoder.program_header(&mut head, &self.segment(kind, flags, first, last));
        }
        self.sections.iter().for_each(|section| encoder.section_header(&mut section_table, section));

        let mut plan = Plan::default();
        plan.bytes(&head);
        for (section, contents) in self.sections[1..].iter().zip(contents) {
            plan.pad_to(section.sh_offset);
            plan.copy(&contents);
        }
        plan.pad_to(e_shoff);
        plan.bytes(&section_table);
        Ok(plan.finish())
    }
}

fn lay_out(startup: &Startup, string_bytes: usize, libraries: usize) -> Layout {
    let (constant, code, data) = (elf::SHF_ALLOC, elf::SHF_ALLOC | elf::SHF_EXECINSTR, elf::SHF_ALLOC | elf::SHF_WRITE);
    let (symbols, loan_code) = if startup.loan.is_some() { (4, LOAN_CODE_SIZE) } else { (3, 0) };
    let relocations = symbols + 1 + startup.tables.iter().map(|table| table.pointers.len() as u64).sum::<u64>();
    let mut layout = Layout { sections: vec![SectionHeader::default()], names: vec![0], end: 64 + 56 * SEGMENTS };
    for (name, kind, flags, size, link, entry_size) in [
        (".hash", elf::SHT_HASH, constant, 12 + 4 * symbols, SYMBOLS, 4),
        (".dynsym", elf::SHT_DYNSYM, constant, symbols * 24, STRINGS, 24),
        (".dynstr", elf::SHT_STRTAB, constant, string_bytes as u64, 0, 0),
        (".rela.dyn", elf::SHT_RELA, constant, relocations * 24, SYMBOLS, 24),
        (".text", elf::SHT_PROGBITS, code, loan_code + 2 * STUB_SIZE, 0, 0),
        (".init_array", elf::SHT_INIT_ARRAY, data, 8, 0, 8),
        (".fini_array", elf::SHT_FINI_ARRAY, data, 8, 0, 8),
        (".got", elf::SHT_PROGBITS, data, 24, 0, 8),
        (".dynamic", elf::SHT_DYNAMIC, data, (FIXED_DYNAMIC_ENTRIES + libraries as u64) * 16, STRINGS, 16),
    ] {
        let section = layout.add(name.as_bytes(), kind, flags, size);
        (section.sh_link, section.sh_entsize) = (link as u32, entry_size);
    }
    layout.sections[SYMBOLS].sh_info = 1;
    for table in &startup.tables {
        layout.add(table.name.as_bytes(), elf::SHT_PROGBITS, data, table.bytes.len() as u64);
    }
    for (name, payload) in &startup.payloads {
        layout.add(name, elf::SHT_PROGBITS, constant, payload.len());
    }
    let names_size = (layout.names.len() + b".shstrtab\0".len()) as u64;
    layout.add(b".shstrtab", elf::SHT_STRTAB, elf::SectionFlags(0), names_size);
    layout
}

/// Finds the loan in the dynamic tables of the loaded files, moves the array there, and runs on into the next stub.
fn copy_into_loan(loan: Loan, base: u64, loader_state: u64, argument: u64) -> Vec<u8> {
    let mut code = END_BRANCH.to_vec();
    put_relative(&mut code, base, &[0x48, 0x8b, 0x05], loader_state); // mov rax, [_r_debug's slot]
    code.raw(&[0x48, 0x8b, 0x40, 0x08, 0x49, 0xb8]).u64(loan.token); // mov rax, [rax + r_map]; mov r8, token
    code.raw(&[0x48, 0x85, 0xc0, 0x74, 0x39]); // file: test rax, rax; jz done
    code.raw(&[0x48, 0x8b, 0x78, 0x10, 0x48, 0x8b, 0x40, 0x18]); // mov rdi, [rax + l_ld]; mov rax, [rax + l_next]
    code.raw(&[0x31, 0xd2]); // xor edx, edx
    code.raw(&[0x48, 0x8b, 0x0f, 0x4c, 0x39, 0x47, 0x08]); // entry: mov rcx, [rdi]; cmp [rdi + 8], r8
    code.raw(&[0x49, 0x0f, 0x44, 0xd0, 0x48, 0x83, 0xc7, 0x10]); // cmove rdx, r8; add rdi, 16
    code.raw(&[0x48, 0x85, 0xc9, 0x75, 0xec]); // test rcx, rcx; jnz entry
    code.raw(&[0x48, 0x85, 0xd2, 0x74, 0xd8]); // test rdx, rdx; jz file
    put_relative(&mut code, base, &[0x48, 0x8d, 0x15], argument); // lea rdx, [argument]
    code.raw(&[0x48, 0x8b, 0x72, 0x08, 0x48, 0x89, 0x7a, 0x08]); // mov rsi, [rdx + 8]; mov [rdx + 8], rdi
    code.raw(&[0xb9]).u32(loan.size).raw(&[0xf3, 0xa4]); // mov ecx, size; rep movsb; done:
    code
}

pub(super) fn encode(startup: &Startup, libraries: &[Name]) -> Result<Region> {
    let encoder = Encoder::new(Endianness::Little, true, elf::EM_X86_64);
    let (mut strings, mut symbols) = (vec![0], vec![0; 24]);
    for function in [startup.on_load, startup.on_unload].into_iter().chain(startup.loan.map(|_| LOADER_STATE)) {
        encoder.symbol(&mut symbols, &global_symbol(strings.c_string(function.as_bytes()) as u32, elf::STT_NOTYPE));
    }
    let mut dynamic: Vec<_> = libraries.iter().map(|library| (elf::DT_NEEDED, strings.c_string(library))).collect();
    let layout = lay_out(startup, strings.len(), libraries.len());
    let at = |section: usize| layout.sections[section].sh_addr;
    let addresses: Vec<u64> = (DYNAMIC + 1..layout.sections.len()).map(at).collect();

    let (mut code, mut relocations) = (Vec::new(), Vec::new());
    let mut relocate = |r_offset, r_sym, r_type, addend: u64| {
        encoder.relocation(&mut relocations, true, &Rel { r_offset, r_sym, r_type, r_addend: addend as i64 });
    };
    let argument = addresses[startup.argument.0] + startup.argument.1;
    if let Some(loan) = startup.loan {
        relocate(at(GOT) + 16, 3, elf::R_X86_64_GLOB_DAT, 0);
        code = copy_into_loan(loan, at(TEXT), at(GOT) + 16, argument);
    }
    for (number, hook) in [(0, INIT), (1, FINI)] {
        relocate(at(hook), 0, elf::R_X86_64_RELATIVE, at(TEXT) + number * code.len() as u64);
        relocate(at(GOT) + number * 8, number as u32 + 1, elf::R_X86_64_GLOB_DAT, 0);
        code.raw(END_BRANCH);
        put_relative(&mut code, at(TEXT), LEA_RDI, argument);
        put_relative(&mut code, at(TEXT), JUMP_INDIRECT, at(GOT) + number * 8);
    }
    for (table, base) in startup.tables.iter().zip(&addresses) {
        table.pointers.iter().for_each(|&(place, (to, offset))| {
            relocate(base + place, 0, elf::R_X86_64_RELATIVE, addresses[to] + offset)
        });
    }
    dynamic.extend([
        (elf::DT_HASH, at(HASH)),
        (elf::DT_SYMTAB, at(SYMBOLS)),
        (elf::DT_SYMENT, 24),
        (elf::DT_STRTAB, at(STRINGS)),
        (elf::DT_STRSZ, strings.len() as u64),
        (elf::DT_RELA, at(RELOCATIONS)),
        (elf::DT_RELASZ, relocations.len() as u64),
        (elf::DT_RELAENT, 24),
        (elf::DT_INIT_ARRAY, at(INIT)),
        (elf::DT_INIT_ARRAYSZ, 8),
        (elf::DT_FINI_ARRAY, at(FINI)),
        (elf::DT_FINI_ARRAYSZ, 8),
    ]);
    let (dynamic, mut hash) = (dynamic_table(encoder, &dynamic)?, Vec::new());
    // One empty bucket: the library defines nothing.
    encoder.hash_table(&mut hash, 1, symbols.len() as u32 / 24, |_| None);
    let fixed = [hash, symbols, strings, relocations, code, Vec::new(), Vec::new(), Vec::new(), dynamic];
    let contents = fixed.into_iter().chain(startup.relocated(&addresses)).map(Region::from);
    let payloads = startup.payloads.iter().map(|(_, payload)| payload.clone());
    layout.write(encoder, DYNAMIC + startup.tables.len(), contents.chain(payloads).chain([layout.names.clone().into()]))
}
