//! The words of data that a linker or a loader would fill in.

use object::LittleEndian as LE;
use object::elf::{DT_RELA, DT_RELASZ, DT_SYMTAB, Rela64, SHT_RELA, Sym64};

use crate::Result;
use crate::fields::records;
use crate::host::elf::tables::Dynamic;
use crate::host::{HostFormat, Object, Symbol, coff, elf};
use crate::limits::Budget;

/// In an object, a section's made-up address is its index shifted by so many bits.
const SECTION_SHIFT: u32 = 36;

/// A word that a relocation sets.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Relocated {
    /// The address of the word.
    pub address: u64,
    /// The symbol's address, in ELF with the addend.
    pub value: u64,
}

impl Relocated {
    /// `base` is the address from which the relocation's offset counts.
    fn by_rela(entry: &Rela64<LE>, base: u64, symbol_address: u64) -> Self {
        Self {
            address: base.wrapping_add(entry.r_offset.get(LE)),
            value: symbol_address.wrapping_add_signed(entry.r_addend.get(LE)),
        }
    }
}

/// Returns the address of a section, which in an object is made up.
pub(super) fn address_of(object: &Object, section: usize) -> u64 {
    if object.is_linked() {
        object.sections[section].address
    } else {
        (section as u64) << SECTION_SHIFT
    }
}

/// Returns the relocated words of a 64-bit little-endian file, sorted.
pub(super) fn words(object: &Object, budget: &Budget) -> Result<Vec<Relocated>> {
    let mut words = match &object.layout {
        HostFormat::Elf(header) if object.is_linked() => in_linked_elf(object, header)?,
        HostFormat::Elf(header) => in_elf_object(object, header, budget)?,
        // A PE file stores its pointers as they are at its preferred address.
        HostFormat::Coff(_) if object.is_linked() => Vec::new(),
        HostFormat::Coff(header) => in_coff_object(object, header, budget)?,
    };
    words.sort_unstable();
    Ok(words)
}

/// RELR needs no handling here, because it keeps the value in the word itself.
fn in_linked_elf(object: &Object, header: &elf::Header) -> Result<Vec<Relocated>> {
    let dynamic = Dynamic::read(object, header)?;
    let symbol_table = dynamic
        .get(DT_SYMTAB)
        .and_then(|address| object.at_address(address));
    let symbol_bytes = symbol_table.unwrap_or_default().read_all()?;
    let symbols = records::<Sym64<LE>>(&symbol_bytes);

    let table = dynamic.table(object, DT_RELA, DT_RELASZ).read_all()?;
    let mut words = Vec::new();
    for entry in records::<Rela64<LE>>(&table) {
        if entry.r_type(LE, false) == elf::R_NONE {
            continue;
        }
        let symbol = symbols.get(entry.r_sym(LE, false) as usize);
        let address = symbol.map_or(0, |symbol| symbol.st_value.get(LE));
        words.push(Relocated::by_rela(entry, 0, address));
    }
    Ok(words)
}

fn in_elf_object(object: &Object, header: &elf::Header, budget: &Budget) -> Result<Vec<Relocated>> {
    let symbols = object.symbols()?;
    let mut words = Vec::new();
    for (index, table) in header.sections.iter().enumerate() {
        let section = table.sh_info as usize;
        if table.sh_type != SHT_RELA || !holds_data(object, section) {
            continue;
        }
        budget
            .spend(table.sh_size)
            .map_err(|error| object.data.locate(0, error))?;

        let base = address_of(object, section);
        for entry in records::<Rela64<LE>>(&object.section_data(index).read_all()?) {
            let address = symbol_address(object, &symbols, entry.r_sym(LE, false));
            words.push(Relocated::by_rela(entry, base, address));
        }
    }
    Ok(words)
}

fn in_coff_object(
    object: &Object,
    header: &coff::Header,
    budget: &Budget,
) -> Result<Vec<Relocated>> {
    let symbols = object.symbols()?;
    let mut words = Vec::new();
    for (section, raw) in (1..).zip(&header.sections) {
        if !holds_data(object, section) {
            continue;
        }
        let table = coff::relocations(&object.data, raw)?;
        budget
            .spend(table.len())
            .map_err(|error| object.data.locate(0, error))?;

        let base = address_of(object, section);
        for entry in coff::effective(&table.read_all()?) {
            words.push(Relocated {
                address: base + u64::from(entry.virtual_address.get(LE)),
                value: symbol_address(object, &symbols, entry.symbol_table_index.get(LE)),
            });
        }
    }
    Ok(words)
}

fn holds_data(object: &Object, section: usize) -> bool {
    let section = object.sections.get(section);
    section.is_some_and(|section| section.loaded && !section.executable)
}

/// Returns the made-up address of an object's symbol, which is 0 unless it lies in a section.
fn symbol_address(object: &Object, symbols: &[Symbol], index: u32) -> u64 {
    if let Some(symbol) = symbols.get(index as usize)
        && let Some(section) = symbol.section
    {
        return address_of(object, section).wrapping_add(symbol.value);
    }
    0
}
