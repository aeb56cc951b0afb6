//! Puts the loader of companions into a linked ELF file, and takes it out again.
//!
//! The loader is built from the C source in `loader/`. It lies in the file itself, so no search
//! path has to lead to it, and it runs before any of the file's own initializers.

use object::elf::*;

use super::dynamic_tables::DynamicTables;
use super::elf::add_section;
use super::elf_pointers::{NewPointers, first_of_array};
use crate::fields::Put;
use crate::host::Object;
use crate::host::elf::extension::Extension;
use crate::host::elf::tables::Dynamic;
use crate::host::elf::{Header, dynamic_table};
use crate::host::linked::{self, Values};
use crate::host::memory::Memory;
use crate::host::refusal::{require_no_trailer, unusual};
use crate::host::splice::Patches;
use crate::host::startup::platform::Platform;
use crate::{Error, Region, Result};

const X86_64: &[u8] = include_bytes!("../../../../loader/x86_64.bin");
const AARCH64: &[u8] = include_bytes!("../../../../loader/aarch64.bin");

/// The section that holds the index of the companions.
pub const INDEX_SECTION: &str = ".companions";
const IMPORTS_SECTION: &str = ".companions.got";
const CODE_SECTION: &str = ".companions.text";
/// What takes the place of `.companions` in those names once the loader is out. It is as long.
const UNUSED_NAME: &[u8] = b".was_joined";

/// The functions of libc that the loader calls. Its imports are the old initializer, and then these.
const FUNCTIONS: [&str; 2] = ["dl_iterate_phdr", "getpagesize"];
const WORD: u64 = 8;
const IMPORTS_SIZE: usize = 3 * WORD as usize;
/// The offset of the loader's entry point. Its parameters come first.
const ENTRY: u64 = 32;
/// The size of a `.ctors` section that holds only the marks of its two ends.
const EMPTY_CTORS: u64 = 2 * WORD;

/// The addresses of the new parts.
#[derive(Default)]
struct Places {
    index: u64,
    imports: u64,
    code: u64,
    relocations: u64,
    /// The index of the first of the functions among the dynamic symbols.
    first_symbol: u32,
}

/// Returns the header of `object`, and fails unless the loader can run there.
pub fn suitable_header(object: &Object) -> Result<&Header> {
    let (header, _) = loader_for(object)?;
    Ok(header)
}

fn loader_for(object: &Object) -> Result<(&Header, &'static [u8])> {
    match (object.elf(), Platform::exactly(object)) {
        (Some(header), Some(Platform::Linux)) => Ok((header, X86_64)),
        (Some(header), Some(Platform::LinuxAarch64)) => Ok((header, AARCH64)),
        _ => Err(Error::unsupported(
            "only ELF files for x86-64 and AArch64 can load companions",
        )),
    }
}

/// Returns `object` with the loader, and with the `index` that it is to follow.
pub fn embed(object: &Object, index: &Region) -> Result<Region> {
    let (header, loader) = loader_for(object)?;
    require_no_trailer(object)?;

    // No size depends on an address, so a draft gives the number of relocations.
    let mut places = Places::default();
    let mut constants = Extension::new(object, 3)?;
    let draft = pointers(object, header, &places)?;
    let mut tables = DynamicTables::new(object, header, &mut constants)?;
    places.first_symbol = tables.add_symbols(FUNCTIONS, &[])?;
    places.relocations = tables.make_room_for_relocations(draft.relocations.len())?;
    tables.add_rows_for_symbols(places.first_symbol)?;
    places.index = add_section(&mut constants, INDEX_SECTION.as_bytes(), SHF_ALLOC, index);
    let file = Object::parse_host(&constants.finish(None)?)?;

    let mut imports = Extension::new(&file, 2)?;
    // The dynamic table may have to move for this entry, and only this segment is writable.
    if !is_program(header) && imports.dynamic.iter().all(|(tag, _)| *tag != DT_INIT) {
        imports.dynamic.push((DT_INIT, 0));
    }
    let file = add_imports(imports, &mut places)?;
    let mut last = Extension::new(&file, 1)?;
    add_code(&mut last, loader, &mut places);
    if !is_program(header) {
        last.set_dynamic(DT_INIT, places.code + ENTRY);
    }
    let file = Object::parse_host(&last.finish(None)?)?;

    let pointers = pointers(object, header, &places)?;
    let mut patches = pointers.patches(&file, header, places.relocations)?;
    let mut parameters = Vec::new();
    parameters.u64(places.code);
    parameters.u64(places.imports);
    parameters.u64(places.index);
    patches.put(file.offset_of(places.code)?, parameters);
    Ok(patches.apply(&file.data))
}

fn add_imports(mut file: Extension, places: &mut Places) -> Result<Object> {
    file.load.p_flags = PF_R | PF_W;
    let name = IMPORTS_SECTION.as_bytes();
    let words = vec![0; IMPORTS_SIZE].into();
    places.imports = add_section(&mut file, name, SHF_ALLOC | SHF_WRITE, &words);
    Object::parse_host(&file.finish(None)?)
}

fn add_code(file: &mut Extension, loader: &[u8], places: &mut Places) {
    file.load.p_flags = PF_R | PF_X;
    let flags = SHF_ALLOC | SHF_EXECINSTR;
    places.code = add_section(
        file,
        CODE_SECTION.as_bytes(),
        flags,
        &loader.to_vec().into(),
    );
}

/// In a library the loader becomes `DT_INIT`, which runs first. Before glibc 2.34 a program calls
/// that function by an address that was linked in, so there it becomes the first of the array.
fn is_program(header: &Header) -> bool {
    header.segments.iter().any(|it| it.p_type == PT_INTERP)
}

/// Works out the pointers for `object`, which is the file before it grew.
fn pointers(object: &Object, header: &Header, places: &Places) -> Result<NewPointers> {
    let dynamic = Dynamic::read(object, header)?;
    let mut pointers = NewPointers::unchanged(object, header, &dynamic)?;
    if is_program(header) {
        require_no_ctors(object)?;
        let first = first_of_array(object, &dynamic, DT_INIT_ARRAY, DT_INIT_ARRAYSZ)?;
        pointers.take_over(first, places.imports, places.code + ENTRY);
    } else if let Some(init) = dynamic.get(DT_INIT) {
        pointers.point(places.imports, init);
    }

    pointers.import(places.imports + WORD, places.first_symbol);
    pointers.import(places.imports + 2 * WORD, places.first_symbol + 1);
    Ok(pointers)
}

fn require_no_ctors(object: &Object) -> Result<()> {
    let mut lists = object.sections_named(".ctors");
    if lists.any(|index| object.sections[index].size > EMPTY_CTORS) {
        return Err(unusual("its `.ctors` would run before the loader"));
    }
    Ok(())
}

/// Returns `object` with its own first initializer again, and with zeros for the loader and the index.
pub fn remove(object: &Object) -> Result<Region> {
    let (header, _) = loader_for(object)?;
    let index = required_section(object, INDEX_SECTION)?;
    let imports = required_section(object, IMPORTS_SECTION)?;
    let code = required_section(object, CODE_SECTION)?;

    let mut patches = Patches::default();
    for section in [index, code] {
        patches.zero(
            object.sections[section].offset,
            object.sections[section].size,
        );
    }
    let names = object.sections[header.section_names].offset;
    for section in [index, imports, code] {
        let name = names + u64::from(header.sections[section].sh_name);
        patches.put(name, UNUSED_NAME.to_vec());
    }

    let memory = Memory::new(object)?;
    let [old] = memory.words(object.sections[imports].address, "the loader's imports")?;
    if is_program(header) {
        restore_first_of_array(object, header, old, &mut patches)?;
    } else {
        restore_init(object, header, old, &mut patches)?;
    }
    Ok(patches.apply(&object.data))
}

fn required_section(object: &Object, name: &str) -> Result<usize> {
    let found = object.find_section(name);
    found.ok_or_else(|| {
        object
            .data
            .damaged(0, format!("its section {name} is gone"))
    })
}

fn restore_first_of_array(
    object: &Object,
    header: &Header,
    old: u64,
    patches: &mut Patches,
) -> Result<()> {
    if old == 0 {
        return Err(unusual("its first initializer lies in another file"));
    }
    let dynamic = Dynamic::read(object, header)?;
    let first = first_of_array(object, &dynamic, DT_INIT_ARRAY, DT_INIT_ARRAYSZ)?;
    linked::set_pointers(object, &Values::from([(first.address, Some(old))]), patches)
}

/// `old` is 0 for a library that had no `DT_INIT`.
fn restore_init(object: &Object, header: &Header, old: u64, patches: &mut Patches) -> Result<()> {
    let Some(segment) = header.dynamic_segment() else {
        return Err(unusual("it has no dynamic table"));
    };
    let mut entries = Dynamic::read(object, header)?.entries;
    entries.retain(|(tag, _)| *tag != DT_INIT);
    if old != 0 {
        entries.push((DT_INIT, old));
    }
    let table = Region::from(dynamic_table(header.encoder, &entries)?);
    patches.put(
        object.offset_of(segment.p_vaddr)?,
        table.take(segment.p_filesz),
    );
    Ok(())
}
