//! The code of the library, and the tables that its loader reads.

use object::elf::*;
use object::write::elf::{Rel, SectionHeader};

use super::sections::{
    FINI_ARRAY, FIRST_TABLE, GOT, HASH, INIT_ARRAY, POINTER_SIZE, RELOCATION_SIZE, RELOCATIONS,
    STRINGS, SYMBOL_SIZE, SYMBOLS, TEXT,
};
use crate::fields::Put;
use crate::host::elf::{Encoder, dynamic_table, global_symbol};
use crate::host::startup::tables::{RecordRoom, Startup};
use crate::host::startup::x86_64::{Code, END_BRANCH, JUMP_INDIRECT, LEA_RDI};
use crate::{Name, Region, Result};

/// The symbol at which the loader lists the files in the process.
const LOADER_STATE: &str = "_r_debug";

/// The symbols that the library imports, by their indexes. Each has a slot in `.got`, in this order.
#[derive(Clone, Copy)]
enum Import {
    OnLoad = 1,
    OnUnload = 2,
    LoaderState = 3,
}

const GOT_SIZE: u64 = 3 * POINTER_SIZE;

/// Returns what each loaded section holds, for the addresses that `sections` give.
pub(super) fn loaded_contents(
    encoder: Encoder,
    startup: &Startup,
    needed: &[Name],
    sections: &[SectionHeader],
) -> Result<Vec<Region>> {
    let addresses: Vec<u64> = sections[FIRST_TABLE..]
        .iter()
        .map(|section| section.sh_addr)
        .collect();
    let mut writer = Writer {
        encoder,
        sections,
        strings: vec![0],
        relocations: Vec::new(),
    };
    let symbols = writer.symbols(startup);
    let code = writer.code(startup, startup.argument.resolve(&addresses));
    writer.relocate_tables(startup, &addresses);
    let dynamic = writer.dynamic(needed)?;

    // One empty bucket: the library defines nothing.
    let mut hash = Vec::new();
    let symbol_count = symbols.len() as u64 / SYMBOL_SIZE;
    encoder.hash_table(&mut hash, 1, symbol_count as u32, |_| None);

    let one_pointer = Region::from(vec![0; POINTER_SIZE as usize]);
    let mut contents: Vec<Region> = vec![
        hash.into(),
        symbols.into(),
        writer.strings.into(),
        writer.relocations.into(),
        code.into(),
        one_pointer.clone(),
        one_pointer,
        vec![0; GOT_SIZE as usize].into(),
        dynamic.into(),
    ];
    for table in &startup.tables {
        contents.push(table.relocated(&addresses).into());
    }
    for payload in &startup.payloads {
        contents.push(payload.data.clone());
    }
    Ok(contents)
}

/// Collects the strings and the relocations that the other sections need.
struct Writer<'a> {
    encoder: Encoder,
    sections: &'a [SectionHeader],
    strings: Vec<u8>,
    relocations: Vec<u8>,
}

impl Writer<'_> {
    fn address(&self, section: usize) -> u64 {
        self.sections[section].sh_addr
    }

    fn symbols(&mut self, startup: &Startup) -> Vec<u8> {
        let mut names = startup.functions().to_vec();
        if startup.record_room.is_some() {
            names.push(LOADER_STATE);
        }

        let mut table = vec![0; SYMBOL_SIZE as usize];
        for name in names {
            let offset = self.strings.c_string(name.as_bytes()) as u32;
            self.encoder
                .symbol(&mut table, &global_symbol(offset, STT_NOTYPE));
        }
        table
    }

    /// Makes the loader point the word at `slot` at `target`, which lies in the library.
    fn point(&mut self, slot: u64, target: u64) {
        let entry = Rel {
            r_offset: slot,
            r_sym: 0,
            r_type: R_X86_64_RELATIVE,
            r_addend: target as i64,
        };
        self.encoder.relocation(&mut self.relocations, true, &entry);
    }

    /// Makes the loader fill the slot of a symbol, and returns the slot's address.
    fn import(&mut self, symbol: Import) -> u64 {
        let slot = self.address(GOT) + (symbol as u64 - 1) * POINTER_SIZE;
        let entry = Rel {
            r_offset: slot,
            r_sym: symbol as u32,
            r_type: R_X86_64_GLOB_DAT,
            r_addend: 0,
        };
        self.encoder.relocation(&mut self.relocations, true, &entry);
        slot
    }

    /// Returns the initializer and the finalizer.
    fn code(&mut self, startup: &Startup, argument: u64) -> Vec<u8> {
        let mut code = Code::at(self.address(TEXT));
        let initializer = code.here();
        if let Some(record_room) = startup.record_room {
            let loader_state = self.import(Import::LoaderState);
            copy_into_room(&mut code, record_room, loader_state, argument);
        }
        self.point(self.address(INIT_ARRAY), initializer);
        jump_with_argument(&mut code, self.import(Import::OnLoad), argument);

        self.point(self.address(FINI_ARRAY), code.here());
        jump_with_argument(&mut code, self.import(Import::OnUnload), argument);
        code.bytes
    }

    fn relocate_tables(&mut self, startup: &Startup, addresses: &[u64]) {
        for (table, address) in startup.tables.iter().zip(addresses) {
            for pointer in &table.pointers {
                self.point(address + pointer.offset, pointer.target.resolve(addresses));
            }
        }
    }

    /// The dynamic table states the sizes of the strings and the relocations, so it must be written last.
    fn dynamic(&mut self, needed: &[Name]) -> Result<Vec<u8>> {
        let mut entries = Vec::new();
        for library in needed {
            entries.push((DT_NEEDED, self.strings.c_string(library)));
        }
        entries.extend([
            (DT_HASH, self.address(HASH)),
            (DT_SYMTAB, self.address(SYMBOLS)),
            (DT_SYMENT, SYMBOL_SIZE),
            (DT_STRTAB, self.address(STRINGS)),
            (DT_STRSZ, self.strings.len() as u64),
            (DT_RELA, self.address(RELOCATIONS)),
            (DT_RELASZ, self.relocations.len() as u64),
            (DT_RELAENT, RELOCATION_SIZE),
            (DT_INIT_ARRAY, self.address(INIT_ARRAY)),
            (DT_INIT_ARRAYSZ, POINTER_SIZE),
            (DT_FINI_ARRAY, self.address(FINI_ARRAY)),
            (DT_FINI_ARRAYSZ, POINTER_SIZE),
        ]);
        dynamic_table(self.encoder, &entries)
    }
}

/// Leaves the return to the function whose address lies in `slot`.
fn jump_with_argument(code: &mut Code, slot: u64, argument: u64) {
    code.put(END_BRANCH);
    code.put_relative(LEA_RDI, argument);
    code.put_relative(JUMP_INDIRECT, slot);
}

/// Finds the room in the dynamic tables of the loaded files, moves the array there, and runs on into the next code.
fn copy_into_room(code: &mut Code, record_room: RecordRoom, loader_state: u64, argument: u64) {
    code.put(END_BRANCH);
    code.put_relative(&[0x48, 0x8b, 0x05], loader_state); // mov rax, [loader_state]
    code.put(&[0x48, 0x8b, 0x40, 0x08]); // mov rax, [rax + r_map]
    code.put(&[0x49, 0xb8]); // mov r8, token
    code.put(&record_room.token.to_le_bytes());

    code.put(&[0x48, 0x85, 0xc0]); // file: test rax, rax
    code.put(&[0x74, 0x39]); // jz done
    code.put(&[0x48, 0x8b, 0x78, 0x10]); // mov rdi, [rax + l_ld]
    code.put(&[0x48, 0x8b, 0x40, 0x18]); // mov rax, [rax + l_next]
    code.put(&[0x31, 0xd2]); // xor edx, edx

    code.put(&[0x48, 0x8b, 0x0f]); // entry: mov rcx, [rdi]
    code.put(&[0x4c, 0x39, 0x47, 0x08]); // cmp [rdi + 8], r8
    code.put(&[0x49, 0x0f, 0x44, 0xd0]); // cmove rdx, r8
    code.put(&[0x48, 0x83, 0xc7, 0x10]); // add rdi, 16
    code.put(&[0x48, 0x85, 0xc9]); // test rcx, rcx
    code.put(&[0x75, 0xec]); // jnz entry
    code.put(&[0x48, 0x85, 0xd2]); // test rdx, rdx
    code.put(&[0x74, 0xd8]); // jz file

    code.put_relative(&[0x48, 0x8d, 0x15], argument); // lea rdx, [argument]
    code.put(&[0x48, 0x8b, 0x72, 0x08]); // mov rsi, [rdx + 8]
    code.put(&[0x48, 0x89, 0x7a, 0x08]); // mov [rdx + 8], rdi
    code.put(&[0xb9]); // mov ecx, size
    code.put(&record_room.size.to_le_bytes());
    code.put(&[0xf3, 0xa4]); // rep movsb; done:
}
