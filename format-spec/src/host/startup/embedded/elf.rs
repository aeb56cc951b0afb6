//! Gives a linked ELF file three more segments: the payloads with the loader's longer tables, the tables, and the code.

use object::elf::*;

use super::dynamic_tables::DynamicTables;
use super::elf_pointers::{NewPointers, Places};
use super::hooks::{self, Slot};
use crate::host::Object;
use crate::host::elf::extension::Extension;
use crate::host::refusal::{require_no_trailer, unusual};
use crate::host::startup::platform::Platform;
use crate::host::startup::tables::{ALIGNMENT, Startup};
use crate::{Name, Region, Result};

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

    // Each step asks for the segment headers of those that follow it too.
    let mut constants = Extension::new(object, 3)?;
    let mut tables = DynamicTables::new(object, header, &mut constants)?;
    places.first_symbol = tables.add_symbols(startup.functions(), unneeded)?;
    places.relocations = tables.make_room_for_relocations(draft.relocations.len())?;
    tables.add_rows_for_symbols(places.first_symbol)?;
    let file = add_payloads(constants, startup, &mut places)?;
    let file = add_tables(Extension::new(&file, 2)?, startup, &mut places)?;
    let file = add_code(Extension::new(&file, 1)?, &mut places)?;

    let code_end = places.code + hooks::SIZE as u64;
    if platform == Platform::LinuxAarch64 && code_end - places.slots > hooks::REACH {
        return Err(unusual("its segments are aligned too far apart"));
    }
    let pointers = NewPointers::new(startup, object, header, &places)?;
    let mut patches = pointers.patches(&file, header, places.relocations)?;
    for (table, &address) in startup.tables.iter().zip(&places.sections) {
        patches.put(file.offset_of(address)?, table.relocated(&places.sections));
    }
    let code = hooks::code(platform, places.code, places.slots);
    patches.put(file.offset_of(places.code)?, code);
    Ok(patches.apply(&file.data))
}

/// Appends a section to the new segment, and returns its address.
pub(super) fn add_section(
    file: &mut Extension,
    name: &[u8],
    flags: SectionFlags,
    contents: &Region,
) -> u64 {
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
