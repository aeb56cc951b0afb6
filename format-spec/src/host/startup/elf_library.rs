//! The form of an ELF shared object. Every address equals its file offset.

use object::Endianness;
use object::elf::*;
use object::write::elf::{FileHeader, FileHeaderLayout, Rel, SectionHeader};

use super::tables::{END_BRANCH, LEA_RDI, Loan, Startup, put_relative};
use crate::fields::{Put, cannot_lay_out};
use crate::host::elf::{Encoder, dynamic_table, global_symbol, segment};
use crate::plan::Plan;
use crate::{Name, Region, Result};

const PAGE: u64 = 4096;
const JUMP_INDIRECT: &[u8] = &[0xff, 0x25];
const SEGMENTS: u32 = 6;
/// Where the loader lists the files in the process.
const LOADER_STATE: &str = "_r_debug";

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

pub(super) fn encode(startup: &Startup, needed: &[Name]) -> Result<Region> {
    let encoder = Encoder::new(Endianness::Little, true, EM_X86_64);
    let (mut sections, names) = section_headers(startup);
    // No size depends on an address, so a draft of the contents gives the layout.
    let draft = contents(encoder, startup, needed, &sections)?
        .into_iter()
        .chain([names.clone()]);
    let mut end = encoder.file_header_size() + u64::from(SEGMENTS) * encoder.program_header_size();
    let mut flags = SHF_ALLOC;
    for (section, contents) in sections[1..].iter_mut().zip(draft) {
        let loaded = section.sh_flags.contains(SHF_ALLOC);
        let offset = end.next_multiple_of(if loaded && section.sh_flags != flags {
            PAGE
        } else {
            16
        });
        (section.sh_offset, section.sh_addr, section.sh_size) =
            (offset, if loaded { offset } else { 0 }, contents.len());
        (end, flags) = (offset + contents.len(), section.sh_flags);
    }

    let (mut plan, mut section_table) = (Plan::default(), Vec::new());
    plan.bytes(&headers(
        encoder,
        startup,
        &sections,
        end.next_multiple_of(8),
    )?);
    let contents = contents(encoder, startup, needed, &sections)?
        .into_iter()
        .chain([names]);
    for (section, contents) in sections[1..].iter().zip(contents) {
        plan.pad_to(section.sh_offset);
        plan.copy(&contents);
    }
    plan.align(8);
    sections
        .iter()
        .for_each(|section| encoder.section_header(&mut section_table, section));
    plan.bytes(&section_table);
    Ok(plan.finish())
}

/// The sections without their places, and their names.
fn section_headers(startup: &Startup) -> (Vec<SectionHeader>, Region) {
    let (mut sections, mut names) = (vec![SectionHeader::default()], vec![0]);
    let mut add = |name: &[u8], sh_type, sh_flags, link: usize, sh_entsize| {
        let (sh_name, sh_link, sh_info) = (
            names.c_string(name) as u32,
            link as u32,
            (sh_type == SHT_DYNSYM).into(),
        );
        let blank = SectionHeader {
            sh_addralign: 8,
            ..SectionHeader::default()
        };
        sections.push(SectionHeader {
            sh_name,
            sh_type,
            sh_flags,
            sh_link,
            sh_info,
            sh_entsize,
            ..blank
        });
    };
    let writable = SHF_ALLOC | SHF_WRITE;
    add(b".hash", SHT_HASH, SHF_ALLOC, SYMBOLS, 4);
    add(b".dynsym", SHT_DYNSYM, SHF_ALLOC, STRINGS, 24);
    add(b".dynstr", SHT_STRTAB, SHF_ALLOC, 0, 0);
    add(b".rela.dyn", SHT_RELA, SHF_ALLOC, SYMBOLS, 24);
    add(b".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 0, 0);
    add(b".init_array", SHT_INIT_ARRAY, writable, 0, 8);
    add(b".fini_array", SHT_FINI_ARRAY, writable, 0, 8);
    add(b".got", SHT_PROGBITS, writable, 0, 8);
    add(b".dynamic", SHT_DYNAMIC, writable, STRINGS, 16);
    startup
        .tables
        .iter()
        .for_each(|table| add(table.name.as_bytes(), SHT_PROGBITS, writable, 0, 0));
    startup
        .payloads
        .iter()
        .for_each(|(name, _)| add(name, SHT_PROGBITS, SHF_ALLOC, 0, 0));
    add(b".shstrtab", SHT_STRTAB, SectionFlags(0), 0, 0);
    (sections, names.into())
}

/// The file header and the segment table.
fn headers(
    encoder: Encoder,
    startup: &Startup,
    sections: &[SectionHeader],
    e_shoff: u64,
) -> Result<Vec<u8>> {
    let file = FileHeader {
        e_type: ET_DYN,
        e_machine: EM_X86_64,
        ..FileHeader::default()
    };
    let (e_phoff, section_num, last_table) = (
        encoder.file_header_size(),
        sections.len() as u32,
        DYNAMIC + startup.tables.len(),
    );
    let layout = FileHeaderLayout {
        e_phoff,
        segment_num: SEGMENTS,
        e_shoff,
        section_num,
        shstrtab_index: section_num - 1,
    };
    let mut bytes = Vec::new();
    encoder
        .file_header(&mut bytes, &file, &layout)
        .map_err(cannot_lay_out)?;
    for (kind, flags, first, last, sh_addralign) in [
        (PT_LOAD, PF_R, 0, RELOCATIONS, PAGE),
        (PT_LOAD, PF_R | PF_X, TEXT, TEXT, PAGE),
        (PT_LOAD, PF_R | PF_W, INIT, last_table, PAGE),
        (PT_LOAD, PF_R, last_table + 1, sections.len() - 2, PAGE),
        (PT_DYNAMIC, PF_R | PF_W, DYNAMIC, DYNAMIC, 8),
        (PT_GNU_STACK, PF_R | PF_W, 0, 0, 8),
    ] {
        let sh_size = sections[last].sh_offset + sections[last].sh_size - sections[first].sh_offset;
        let place = SectionHeader {
            sh_size,
            sh_addralign,
            ..sections[first]
        };
        encoder.program_header(&mut bytes, &segment(kind, flags, &place));
    }
    Ok(bytes)
}

/// Finds the loan in the dynamic tables of the loaded files, moves the array there, and runs on into the next stub.
fn copy_into_loan(loan: Loan, base: u64, loader_state: u64, argument: u64) -> Vec<u8> {
    let mut code = END_BRANCH.to_vec();
    put_relative(&mut code, base, &[0x48, 0x8b, 0x05], loader_state); // mov rax, [_r_debug's slot]
    code.raw(&[0x48, 0x8b, 0x40, 0x08, 0x49, 0xb8])
        .u64(loan.token); // mov rax, [rax + r_map]; mov r8, token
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

/// What each loaded section holds, for the addresses that `sections` give.
fn contents(
    encoder: Encoder,
    startup: &Startup,
    needed: &[Name],
    sections: &[SectionHeader],
) -> Result<Vec<Region>> {
    let (mut strings, mut symbols) = (vec![0], vec![0; 24]);
    for function in [startup.on_load, startup.on_unload]
        .into_iter()
        .chain(startup.loan.map(|_| LOADER_STATE))
    {
        encoder.symbol(
            &mut symbols,
            &global_symbol(strings.c_string(function.as_bytes()) as u32, STT_NOTYPE),
        );
    }
    let mut dynamic: Vec<_> = needed
        .iter()
        .map(|library| (DT_NEEDED, strings.c_string(library)))
        .collect();
    let at = |section: usize| sections[section].sh_addr;
    let addresses: Vec<u64> = (DYNAMIC + 1..sections.len()).map(at).collect();

    let (mut code, mut relocations) = (Vec::new(), Vec::new());
    let mut relocate = |r_offset, r_sym, r_type, addend: u64| {
        encoder.relocation(
            &mut relocations,
            true,
            &Rel {
                r_offset,
                r_sym,
                r_type,
                r_addend: addend as i64,
            },
        );
    };
    let argument = addresses[startup.argument.0] + startup.argument.1;
    if let Some(loan) = startup.loan {
        relocate(at(GOT) + 16, 3, R_X86_64_GLOB_DAT, 0);
        code = copy_into_loan(loan, at(TEXT), at(GOT) + 16, argument);
    }
    for (number, hook) in [(0, INIT), (1, FINI)] {
        relocate(
            at(hook),
            0,
            R_X86_64_RELATIVE,
            at(TEXT) + number * code.len() as u64,
        );
        relocate(
            at(GOT) + number * 8,
            number as u32 + 1,
            R_X86_64_GLOB_DAT,
            0,
        );
        code.raw(END_BRANCH);
        put_relative(&mut code, at(TEXT), LEA_RDI, argument);
        put_relative(&mut code, at(TEXT), JUMP_INDIRECT, at(GOT) + number * 8);
    }
    for (table, base) in startup.tables.iter().zip(&addresses) {
        for &(place, (to, offset)) in &table.pointers {
            relocate(base + place, 0, R_X86_64_RELATIVE, addresses[to] + offset);
        }
    }
    dynamic.extend([
        (DT_HASH, at(HASH)),
        (DT_SYMTAB, at(SYMBOLS)),
        (DT_SYMENT, 24),
        (DT_STRTAB, at(STRINGS)),
        (DT_STRSZ, strings.len() as u64),
        (DT_RELA, at(RELOCATIONS)),
        (DT_RELASZ, relocations.len() as u64),
        (DT_RELAENT, 24),
        (DT_INIT_ARRAY, at(INIT)),
        (DT_INIT_ARRAYSZ, 8),
        (DT_FINI_ARRAY, at(FINI)),
        (DT_FINI_ARRAYSZ, 8),
    ]);
    let (dynamic, mut hash) = (dynamic_table(encoder, &dynamic)?, Vec::new());
    // One empty bucket: the library defines nothing.
    encoder.hash_table(&mut hash, 1, symbols.len() as u32 / 24, |_| None);
    let fixed = [
        hash,
        symbols,
        strings,
        relocations,
        code,
        vec![0; 8],
        vec![0; 8],
        vec![0; 24],
        dynamic,
    ];
    let tables = fixed
        .into_iter()
        .chain(startup.relocated(&addresses))
        .map(Region::from);
    Ok(tables
        .chain(startup.payloads.iter().map(|(_, payload)| payload.clone()))
        .collect())
}
