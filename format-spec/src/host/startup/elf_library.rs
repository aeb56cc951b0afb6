//! The form of an ELF shared object. Every address equals its file offset.

use object::{Endianness, elf};

use super::{END_BRANCH, LEA_RDI, Loan, Startup, put_relative};
use crate::fields::Put;
use crate::host::elf::{Class, RawSection, RawSymbol, Segment};
use crate::plan::Plan;
use crate::{Name, Region, Result};

const CLASS: Class = Class { wide: true, endian: Endianness::Little };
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
    sections: Vec<RawSection>,
    names: Vec<u8>,
    end: u64,
}

impl Layout {
    fn add(&mut self, name: &[u8], kind: elf::SectionType, flags: u64, size: u64) -> &mut RawSection {
        let new_segment = self.sections.len() > 1 && self.sections.last().is_some_and(|last| last.flags.0 != flags);
        let offset = self.end.next_multiple_of(if new_segment && flags != 0 { PAGE } else { 16 });
        self.end = offset + size;
        let (name, address) = (self.names.c_string(name) as u32, if flags == 0 { 0 } else { offset });
        self.sections.push_mut(RawSection {
            name,
            kind,
            flags: elf::SectionFlags(flags),
            address,
            offset,
            size,
            alignment: 8,
            ..RawSection::default()
        })
    }

    fn segment(&self, kind: elf::ProgramType, flags: u32, first: usize, last: usize) -> Vec<u8> {
        let (offset, last) = (self.sections[first].offset, &self.sections[last]);
        let size = last.offset + last.size - offset;
        let alignment = if kind == elf::PT_LOAD { PAGE } else { 8 };
        Segment { kind, flags, offset, address: offset, file_size: size, memory_size: size, alignment }.encode_64(CLASS)
    }
}

fn lay_out(startup: &Startup, string_bytes: usize, libraries: usize) -> Layout {
    let (constant, code, data) =
        (elf::SHF_ALLOC.0, elf::SHF_ALLOC.0 | elf::SHF_EXECINSTR.0, elf::SHF_ALLOC.0 | elf::SHF_WRITE.0);
    let (symbols, loan_code) = if startup.loan.is_some() { (4, LOAN_CODE_SIZE) } else { (3, 0) };
    let relocations = symbols + 1 + startup.tables.iter().map(|table| table.pointers.len() as u64).sum::<u64>();
    let mut layout = Layout { sections: vec![RawSection::default()], names: vec![0], end: 64 + 56 * SEGMENTS };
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
        (section.link, section.entry_size, section.info) = (link as u32, entry_size, (kind == elf::SHT_DYNSYM).into());
    }
    startup
        .tables
        .iter()
        .for_each(|table| _ = layout.add(table.name.as_bytes(), elf::SHT_PROGBITS, data, table.bytes.len() as u64));
    startup
        .payloads
        .iter()
        .for_each(|(name, payload)| _ = layout.add(name, elf::SHT_PROGBITS, constant, payload.len()));
    let names_size = (layout.names.len() + b".shstrtab\0".len()) as u64;
    layout.add(b".shstrtab", elf::SHT_STRTAB, 0, names_size);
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
    let (mut strings, mut symbols) = (vec![0], vec![0; 24]);
    for function in [startup.on_load, startup.on_unload].into_iter().chain(startup.loan.map(|_| LOADER_STATE)) {
        let name = strings.c_string(function.as_bytes()) as u32;
        symbols.extend(RawSymbol { name, info: elf::STB_GLOBAL.0 << 4, ..RawSymbol::default() }.encode(CLASS));
    }
    let mut dynamic: Vec<_> = libraries.iter().map(|library| (elf::DT_NEEDED, strings.c_string(library))).collect();
    let layout = lay_out(startup, strings.len(), libraries.len());
    let at = |section: usize| layout.sections[section].address;
    let addresses: Vec<u64> = (DYNAMIC + 1..layout.sections.len()).map(at).collect();

    let (mut code, mut relocations) = (Vec::new(), Vec::new());
    let mut relocate = |place, symbol, kind: elf::RelocationType, addend| {
        _ = relocations.u64(place).u32(kind.0).u32(symbol).u64(addend)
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
    let dynamic = dynamic.iter().flat_map(|&(tag, value)| CLASS.encode(&[(8, tag.0 as u64), (8, value)])).collect();
    // One empty bucket: the library defines nothing.
    let hash = CLASS.encode(&[(4, 1), (4, symbols.len() as u64 / 24)]);
    let fixed = [hash, symbols, strings, relocations, code, Vec::new(), Vec::new(), Vec::new(), dynamic];
    let contents = fixed.into_iter().chain(startup.relocated(&addresses)).map(Region::from);
    let contents = contents
        .chain(startup.payloads.iter().map(|(_, payload)| payload.clone()))
        .chain([layout.names.clone().into()]);

    let (count, last_table) = (layout.sections.len(), DYNAMIC + startup.tables.len());
    let table = layout.end.next_multiple_of(8);
    let mut head = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    head.u16(elf::ET_DYN.0).u16(elf::EM_X86_64.0).u32(1).u64(0).u64(64).u64(table).u32(0);
    head.u16(64).u16(56).u16(SEGMENTS as u16).u16(64).u16(count as u16).u16(count as u16 - 1);
    let (read, write) = (elf::PF_R.0, elf::PF_R.0 | elf::PF_W.0);
    head.extend(layout.segment(elf::PT_LOAD, read, 0, RELOCATIONS));
    head.extend(layout.segment(elf::PT_LOAD, read | elf::PF_X.0, TEXT, TEXT));
    head.extend(layout.segment(elf::PT_LOAD, write, INIT, last_table));
    head.extend(layout.segment(elf::PT_LOAD, read, last_table + 1, count - 2));
    head.extend(layout.segment(elf::PT_DYNAMIC, write, DYNAMIC, DYNAMIC));
    head.extend(layout.segment(elf::PT_GNU_STACK, write, 0, 0));

    let mut plan = Plan::default();
    plan.bytes(&head);
    for (section, contents) in layout.sections[1..].iter().zip(contents) {
        plan.pad_to(section.offset);
        plan.copy(&contents);
    }
    plan.pad_to(table);
    layout.sections.iter().for_each(|section| plan.bytes(&section.encode(CLASS)));
    Ok(plan.finish())
}
