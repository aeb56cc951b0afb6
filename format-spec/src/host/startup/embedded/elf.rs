//! Gives a linked ELF file three more segments: the payloads with the loader's longer tables, the tables, and the code.

use object::elf::*;

use super::elf_pointers::{NewPointers, Places};
use super::hooks::{self, Slot};
use crate::bytes::strings::until_nul;
use crate::fields::{Fields, Put};
use crate::host::Object;
use crate::host::elf::extension::Extension;
use crate::host::elf::tables::Dynamic;
use crate::host::elf::{Header, global_symbol};
use crate::host::refusal::{require_no_trailer, unusual};
use crate::host::splice::Patches;
use crate::host::startup::platform::Platform;
use crate::host::startup::tables::{ALIGNMENT, Startup};
use crate::{Name, Region, Result};

const RELOCATION_SIZE: usize = size_of::<Rela64<object::LittleEndian>>();
/// The alignment of the loader's tables.
const TABLE_ALIGNMENT: u64 = 8;
/// The version of a symbol that has none.
const UNVERSIONED: u16 = 1;
/// In a GNU hash table, this word ends a chain.
const END_OF_CHAIN: u32 = 1;
/// Where a System V hash table states the number of symbols.
const CHAIN_COUNT_FIELD: usize = 4;

/// Returns `object` with the tables, and the code that registers them.
pub(super) fn embed(
    startup: &Startup,
    object: &Object,
    platform: Platform,
    unneeded: &[Name],
) -> Result<Region> {
    let header = object.elf().ok_or_else(|| unusual("it is no ELF file"))?;
    require_no_trailer(object)?;

    // No size depends on an address, so a draft gives the number of relocations.
    let mut places = Places {
        sections: vec![0; startup.tables.len() + startup.payloads.len()],
        ..Places::default()
    };
    let draft = NewPointers::new(startup, object, header, &places)?;
    let relocations_size = draft.relocations.len() * RELOCATION_SIZE;

    // Each step asks for the segment headers of those that follow it too.
    let mut constants = Extension::new(object, 3)?;
    let mut loader_tables = LoaderTables {
        object,
        dynamic: Dynamic::read(object, header)?,
        file: &mut constants,
    };
    places.first_symbol = loader_tables.add_symbols(header, startup, unneeded)?;
    places.relocations = loader_tables.make_room_for_relocations(relocations_size)?;
    loader_tables.add_rows_for_symbols(places.first_symbol)?;
    let file = add_payloads(constants, startup, &mut places)?;
    let file = add_tables(Extension::new(&file, 2)?, startup, &mut places)?;
    let file = add_code(Extension::new(&file, 1)?, &mut places)?;

    let code_end = places.code + hooks::SIZE as u64;
    if platform == Platform::LinuxAarch64 && code_end - places.slots > hooks::REACH {
        return Err(unusual("its segments are aligned too far apart"));
    }
    let pointers = NewPointers::new(startup, object, header, &places)?;
    let mut patches = pointer_patches(&file, header, startup, &places, &pointers)?;
    let code = hooks::code(platform, places.code, places.slots);
    patches.put(file.offset_of(places.code)?, code);
    Ok(patches.apply(&file.data))
}

/// Appends a section to the new segment, and returns its address.
fn add_section(file: &mut Extension, name: &[u8], flags: SectionFlags, contents: &Region) -> u64 {
    let section = file.new_section(name, flags);
    file.sections[section].sh_addralign = ALIGNMENT;
    file.append(section, contents, ALIGNMENT).sh_addr
}

fn add_payloads(mut file: Extension, startup: &Startup, places: &mut Places) -> Result<Object> {
    let addresses = &mut places.sections[startup.tables.len()..];
    for (payload, address) in startup.payloads.iter().zip(addresses) {
        *address = add_section(&mut file, &payload.name, SHF_ALLOC, &payload.data);
    }
    Object::parse_host(&file.finish(None)?)
}

/// Adds the tables and the slots, whose pointers are set at the end.
fn add_tables(mut file: Extension, startup: &Startup, places: &mut Places) -> Result<Object> {
    file.load.p_flags = PF_R | PF_W;
    let flags = SHF_ALLOC | SHF_WRITE;
    for (table, address) in startup.tables.iter().zip(&mut places.sections) {
        let contents = table.bytes.clone().into();
        *address = add_section(&mut file, table.name.as_bytes(), flags, &contents);
    }
    let slots = vec![0; Slot::TABLE_SIZE].into();
    places.slots = add_section(&mut file, b".kernels.got", flags, &slots);
    Object::parse_host(&file.finish(None)?)
}

/// Adds room for the code, which is written at the end.
fn add_code(mut file: Extension, places: &mut Places) -> Result<Object> {
    file.load.p_flags = PF_R | PF_X;
    let room = vec![0; hooks::SIZE].into();
    places.code = add_section(
        &mut file,
        b".kernels.text",
        SHF_ALLOC | SHF_EXECINSTR,
        &room,
    );
    Object::parse_host(&file.finish(None)?)
}

/// Returns the patches that set the relocations, the tables and the other pointers of the grown `file`.
fn pointer_patches(
    file: &Object,
    header: &Header,
    startup: &Startup,
    places: &Places,
    pointers: &NewPointers,
) -> Result<Patches> {
    let mut relocations = Vec::new();
    for entry in &pointers.relocations {
        header.encoder.relocation(&mut relocations, true, entry);
    }

    let mut patches = Patches::default();
    patches.put(file.offset_of(places.relocations)?, relocations);
    for (table, &address) in startup.tables.iter().zip(&places.sections) {
        patches.put(file.offset_of(address)?, table.relocated(&places.sections));
    }
    for word in &pointers.words {
        patches.put(
            file.offset_of(word.address)?,
            word.value.to_le_bytes().to_vec(),
        );
    }
    Ok(patches)
}

/// Moves the loader's tables to the new segment, each by the tag for its address, and makes them longer.
struct LoaderTables<'a, 'b> {
    object: &'a Object,
    /// The dynamic table as it was.
    dynamic: Dynamic,
    file: &'a mut Extension<'b>,
}

impl LoaderTables<'_, '_> {
    fn section(&self, tag: DynamicTag) -> Option<usize> {
        self.object.section_at(self.dynamic.get(tag)?)
    }

    fn required_section(&self, tag: DynamicTag) -> Result<usize> {
        self.section(tag)
            .ok_or_else(|| unusual("it lacks a table of dynamic symbols or relocations"))
    }

    fn read(&self, tag: DynamicTag) -> Result<Vec<u8>> {
        self.object
            .section_data(self.required_section(tag)?)
            .read_all()
    }

    /// Gives a table new contents, and returns its new address.
    fn replace(&mut self, tag: DynamicTag, bytes: Vec<u8>) -> Result<u64> {
        let section = self.required_section(tag)?;
        let address = self
            .file
            .append(section, &bytes.into(), TABLE_ALIGNMENT)
            .sh_addr;
        self.file.set_dynamic(tag, address);
        Ok(address)
    }

    /// Adds the two functions as undefined symbols, and drops the libraries `unneeded`. Returns the first one's index.
    fn add_symbols(
        &mut self,
        header: &Header,
        startup: &Startup,
        unneeded: &[Name],
    ) -> Result<u32> {
        let mut strings = self.read(DT_STRTAB)?;
        let mut symbols = self.read(DT_SYMTAB)?;
        self.file
            .dynamic
            .retain(|&(tag, value)| tag != DT_NEEDED || !is_one_of(&strings, value, unneeded));

        let first_symbol = symbols.len() as u64 / header.encoder.sym_size();
        for function in startup.functions() {
            let name = strings.c_string(function.as_bytes()) as u32;
            header
                .encoder
                .symbol(&mut symbols, &global_symbol(name, STT_FUNC));
        }
        self.file.set_dynamic(DT_STRSZ, strings.len() as u64);
        self.replace(DT_STRTAB, strings)?;
        self.replace(DT_SYMTAB, symbols)?;
        Ok(first_symbol as u32)
    }

    /// Returns the address of the room.
    fn make_room_for_relocations(&mut self, size: usize) -> Result<u64> {
        self.file.set_dynamic(DT_RELASZ, size as u64);
        self.replace(DT_RELA, vec![0; size])
    }

    /// Some tables have a row for each symbol. The two new ones have no version, and are on no chain.
    fn add_rows_for_symbols(&mut self, first_symbol: u32) -> Result<()> {
        if self.section(DT_VERSYM).is_some() {
            let mut versions = self.read(DT_VERSYM)?;
            versions.u16(UNVERSIONED).u16(UNVERSIONED);
            self.replace(DT_VERSYM, versions)?;
        }
        if self.section(DT_GNU_HASH).is_some() {
            let mut hash = self.read(DT_GNU_HASH)?;
            hash.u32(END_OF_CHAIN).u32(END_OF_CHAIN);
            self.replace(DT_GNU_HASH, hash)?;
        }
        if self.section(DT_HASH).is_some() {
            let mut hash = self.read(DT_HASH)?;
            hash.u32(0).u32(0);
            hash.set(CHAIN_COUNT_FIELD, &(first_symbol + 2).to_le_bytes());
            self.replace(DT_HASH, hash)?;
        }
        Ok(())
    }
}

/// Tells whether the name at `offset` of `strings` is among `names`.
fn is_one_of(strings: &[u8], offset: u64, names: &[Name]) -> bool {
    let Some(rest) = strings.get(offset as usize..) else {
        return false;
    };
    names.iter().any(|name| name.as_bytes() == until_nul(rest))
}
