//! Gives a linked ELF file three more segments: the payloads with the loader's longer tables, the tables, and the code.
//!
//! The code takes over a slot in each of the arrays of initializers and finalizers. Longer arrays would not do: before
//! glibc 2.34, a program walks its own by addresses that were linked in.

use object::elf::*;
use object::write::elf::Rel;

use super::hooks::{self, Slot};
use crate::fields::{Fields, Put};
use crate::host::Object;
use crate::host::elf::{Header, global_symbol};
use crate::host::elf_extension::Extension;
use crate::host::elf_tables::{Dynamic, relocations};
use crate::host::splice::Patches;
use crate::host::startup::tables::{Platform, Startup};
use crate::host::unusual;
use crate::{Name, Region, Result};

const RELOCATION_SIZE: usize = size_of::<Rela64<object::LittleEndian>>();

/// Where the new parts lie.
#[derive(Default)]
struct Places {
    /// The tables and then the payloads.
    sections: Vec<u64>,
    slots: u64,
    code: u64,
    relocations: u64,
    /// The index of the first of the two functions among the dynamic symbols.
    first_symbol: u32,
}

pub(super) fn embed(
    startup: &Startup,
    object: &Object,
    platform: Platform,
    unneeded: &[Name],
) -> Result<Region> {
    let header = object.elf().ok_or_else(|| unusual("it is no ELF file"))?;
    if object.data.skip_zeros(object.extent())? < object.data.len() {
        return Err(unusual("unknown data is appended to it"));
    }
    // No size depends on an address, so a draft gives the layout.
    let mut places = Places {
        sections: vec![0; startup.tables.len() + startup.payloads.len()],
        ..Places::default()
    };
    let room = Pointers::set(startup, object, header, &places)?
        .relocations
        .len()
        * RELOCATION_SIZE;
    let file = Object::parse_host(&add_constants(
        startup,
        object,
        room,
        unneeded,
        &mut places,
    )?)?;

    let (mut extension, writable) = (Extension::new(&file, 2)?, SHF_ALLOC | SHF_WRITE);
    extension.load.p_flags = PF_R | PF_W;
    for (table, address) in startup.tables.iter().zip(&mut places.sections) {
        *address = add_section(
            &mut extension,
            table.name.as_bytes(),
            writable,
            &table.bytes.clone().into(),
        );
    }
    places.slots = add_section(
        &mut extension,
        b".kernels.got",
        writable,
        &vec![0; Slot::TABLE_SIZE].into(),
    );
    let file = Object::parse_host(&extension.finish(None)?)?;

    let mut extension = Extension::new(&file, 1)?;
    extension.load.p_flags = PF_R | PF_X;
    places.code = add_section(
        &mut extension,
        b".kernels.text",
        SHF_ALLOC | SHF_EXECINSTR,
        &vec![0; hooks::SIZE].into(),
    );
    let file = Object::parse_host(&extension.finish(None)?)?;
    if platform == Platform::LinuxAarch64
        && places.code + hooks::SIZE as u64 - places.slots > hooks::REACH
    {
        return Err(unusual("its segments are aligned too far apart"));
    }

    let (pointers, mut patches, mut table) = (
        Pointers::set(startup, object, header, &places)?,
        Patches::default(),
        Vec::new(),
    );
    pointers
        .relocations
        .iter()
        .for_each(|entry| header.encoder.relocation(&mut table, true, entry));
    patches.put(file.offset_of(places.relocations)?, table);
    patches.put(
        file.offset_of(places.code)?,
        hooks::code(platform, places.code, places.slots),
    );
    for (bytes, address) in startup
        .relocated(&places.sections)
        .into_iter()
        .zip(&places.sections)
    {
        patches.put(file.offset_of(*address)?, bytes);
    }
    for (slot, value) in pointers.words {
        patches.put(file.offset_of(slot)?, value.to_le_bytes().to_vec());
    }
    Ok(patches.apply(&file.data))
}

fn add_section(file: &mut Extension, name: &[u8], flags: SectionFlags, contents: &Region) -> u64 {
    let section = file.new_section(name, flags);
    file.sections[section].sh_addralign = 16;
    file.append(section, contents, 16).sh_addr
}

/// The payloads, the two functions as undefined symbols, and `room` for the relocations.
fn add_constants(
    startup: &Startup,
    object: &Object,
    room: usize,
    unneeded: &[Name],
    places: &mut Places,
) -> Result<Region> {
    let mut file = Extension::new(object, 3)?;
    let header = object.elf().ok_or_else(|| unusual("it is no ELF file"))?;
    let dynamic = Dynamic::read(object, header)?;
    let table = |tag| {
        dynamic
            .get(tag)
            .and_then(|address| object.section_at(address))
    };
    let (Some(strings), Some(symbols), Some(relocations)) =
        (table(DT_STRTAB), table(DT_SYMTAB), table(DT_RELA))
    else {
        return Err(unusual(
            "it lacks a table of dynamic symbols or relocations",
        ));
    };
    let (mut names, mut rows) = (
        object.section_data(strings).read_all()?,
        object.section_data(symbols).read_all()?,
    );
    let is_unneeded = |offset: u64| {
        let name = names
            .get(offset as usize..)
            .and_then(|rest| rest.split(|&byte| byte == 0).next());
        unneeded
            .iter()
            .any(|library| Some(library.as_bytes()) == name)
    };
    file.dynamic
        .retain(|&(tag, value)| tag != DT_NEEDED || !is_unneeded(value));
    places.first_symbol = (rows.len() as u64 / header.encoder.sym_size()) as u32;
    for function in [startup.on_load, startup.on_unload] {
        header.encoder.symbol(
            &mut rows,
            &global_symbol(names.c_string(function.as_bytes()) as u32, STT_FUNC),
        );
    }
    let mut longer = vec![
        (strings, DT_STRTAB, names),
        (symbols, DT_SYMTAB, rows),
        (relocations, DT_RELA, vec![0; room]),
    ];
    // These have a row for each symbol. The new ones have no version, and are on no chain.
    for tag in [DT_VERSYM, DT_GNU_HASH, DT_HASH] {
        let Some(section) = table(tag) else { continue };
        let mut bytes = object.section_data(section).read_all()?;
        match tag {
            DT_VERSYM => _ = bytes.u16(1).u16(1),
            DT_GNU_HASH => _ = bytes.u32(1).u32(1),
            _ => bytes.u64(0)[4..8].copy_from_slice(&(places.first_symbol + 2).to_le_bytes()),
        }
        longer.push((section, tag, bytes));
    }
    for (section, tag, bytes) in longer {
        let moved = file.append(section, &bytes.into(), 8).clone();
        for (found, value) in &mut file.dynamic {
            match (*found, tag) {
                (DT_STRSZ, DT_STRTAB) | (DT_RELASZ, DT_RELA) => *value = moved.sh_size,
                _ if *found == tag => *value = moved.sh_addr,
                _ => {}
            }
        }
    }
    places.relocations = file.sections[relocations].sh_addr;
    for ((name, payload), address) in startup
        .payloads
        .iter()
        .zip(&mut places.sections[startup.tables.len()..])
    {
        *address = add_section(&mut file, name, SHF_ALLOC, payload);
    }
    file.finish(None)
}

/// All relocations of the new file, and the words to store outside the tables.
struct Pointers {
    relocations: Vec<Rel>,
    words: Vec<(u64, u64)>,
    /// `None` in a program at a fixed address.
    relative: Option<RelocationType>,
}

impl Pointers {
    fn set(startup: &Startup, object: &Object, header: &Header, places: &Places) -> Result<Self> {
        let dynamic = Dynamic::read(object, header)?;
        let (relative, import) = match header.machine {
            EM_AARCH64 => (R_AARCH64_RELATIVE, R_AARCH64_GLOB_DAT),
            _ => (R_X86_64_RELATIVE, R_X86_64_GLOB_DAT),
        };
        let old = dynamic.table(object, DT_RELA, DT_RELASZ).read_all()?;
        let mut pointers = Self {
            relocations: relocations(header.encoder, &old, true),
            words: Vec::new(),
            relative: (header.file_type != ET_EXEC).then_some(relative),
        };
        let hooks = [
            (
                DT_INIT_ARRAY,
                DT_INIT_ARRAYSZ,
                Slot::OldInitializer,
                places.code,
            ),
            (
                DT_FINI_ARRAY,
                DT_FINI_ARRAYSZ,
                Slot::OldFinalizer,
                places.code + hooks::FINALIZER,
            ),
        ];
        for (array, size, slot, hook) in hooks {
            let word = dynamic.table(object, array, size).head(8)?;
            let first = dynamic.get(array).filter(|_| word.len() == 8);
            let first =
                first.ok_or_else(|| unusual("it has no initializers and finalizers to go with"))?;
            pointers.take_over(first, word.u64_at(0), slot.address(places.slots), hook);
        }
        let argument = places.sections[startup.argument.0] + startup.argument.1;
        pointers
            .words
            .push((Slot::Argument.address(places.slots), argument));
        pointers.relocate(Slot::Argument.address(places.slots), argument);
        for (table, base) in startup.tables.iter().zip(&places.sections) {
            table.pointers.iter().for_each(|&(at, (to, offset))| {
                pointers.relocate(base + at, places.sections[to] + offset)
            });
        }
        for (r_sym, slot) in (places.first_symbol..).zip([Slot::OnLoad, Slot::OnUnload]) {
            pointers.relocations.push(Rel {
                r_offset: slot.address(places.slots),
                r_sym,
                r_type: import,
                r_addend: 0,
            });
        }
        Ok(pointers)
    }

    fn relocate(&mut self, r_offset: u64, value: u64) {
        self.relocations.extend(self.relative.map(|r_type| Rel {
            r_offset,
            r_sym: 0,
            r_type,
            r_addend: value as i64,
        }));
    }

    /// Points `slot`, which stores `stored`, at `hook`, and `keeper` at what the slot pointed at.
    fn take_over(&mut self, slot: u64, stored: u64, keeper: u64, hook: u64) {
        self.words.extend([(slot, hook), (keeper, stored)]);
        match self
            .relocations
            .iter_mut()
            .find(|entry| entry.r_offset == slot)
        {
            Some(entry) => {
                entry.r_offset = keeper;
                self.relocate(slot, hook);
            }
            // RELR, if anything, adds the base to what the slot stores.
            None => self.relocate(keeper, stored),
        }
    }
}
