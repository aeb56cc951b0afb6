//! The symbols of a linked file that name data which is to move.

use std::collections::HashMap;
use std::ops::Range;

use object::elf::{
    SHN_LORESERVE, SHT_SYMTAB, STT_NOTYPE, STT_OBJECT, STT_TLS, Sym64, SymbolSection,
};
use object::{LittleEndian as LE, bytes_of};

use crate::Result;
use crate::fields::records;
use crate::host::Object;
use crate::host::coff::pe_tables;
use crate::host::elf::tables::dynamic_symbols;
use crate::host::splice::Patches;

const SYMBOL_SIZE: u64 = size_of::<Sym64<LE>>() as u64;
/// So many bytes of a symbol table are read at a time.
const CHUNK: u64 = 8192 * SYMBOL_SIZE;

/// Returns the addresses that other files can look up.
pub fn exported_addresses(object: &Object) -> Result<Vec<u64>> {
    if let Some(image) = object.pe() {
        return pe_tables::exported_addresses(object, image);
    }
    let Some(header) = object.elf() else {
        return Ok(Vec::new());
    };

    let mut addresses = Vec::new();
    for symbol in dynamic_symbols(object, header)? {
        // The value of a thread-local symbol is no address.
        let has_address = symbol.section.is_some() && symbol.st_info.st_type() != STT_TLS;
        if has_address && symbol.st_name != 0 {
            addresses.push(symbol.st_value);
        }
    }
    Ok(addresses)
}

/// Keeps the symbol table of a 64-bit ELF file true, for debuggers. `moves` gives the new place by the old address.
pub fn move_symbols(
    object: &Object,
    moves: &HashMap<u64, Range<u64>>,
    patches: &mut Patches,
) -> Result<()> {
    let table = object
        .elf()
        .and_then(|header| header.section_of_type(SHT_SYMTAB));
    let Some(table) = table else {
        return Ok(());
    };
    let Some(&lowest) = moves.keys().min() else {
        return Ok(());
    };
    let highest = moves.keys().max().copied().unwrap_or(lowest);

    let data = object.section_data(table);
    for chunk_start in (0..data.len()).step_by(CHUNK as usize) {
        let chunk = data.skip(chunk_start).head(CHUNK)?;
        for (position, symbol) in (0..).zip(records::<Sym64<LE>>(&chunk)) {
            let address = symbol.st_value.get(LE);
            let is_data = [STT_OBJECT, STT_NOTYPE].contains(&symbol.st_type());
            // Comparing with the ends spares most symbols the look-up.
            if is_data
                && (lowest..=highest).contains(&address)
                && let Some(place) = moves.get(&address)
            {
                let offset = object.sections[table].offset + chunk_start + position * SYMBOL_SIZE;
                patches.put(offset, bytes_of(&moved(object, *symbol, place)).to_vec());
            }
        }
    }
    Ok(())
}

fn moved(object: &Object, mut symbol: Sym64<LE>, place: &Range<u64>) -> Sym64<LE> {
    symbol.st_value.set(LE, place.start);
    if symbol.st_size.get(LE) > 0 {
        symbol.st_size.set(LE, place.end - place.start);
    }
    if let Some(section) = object.section_at(place.start)
        && section < usize::from(SHN_LORESERVE)
    {
        symbol.st_shndx.set(LE, SymbolSection::new(section as u32));
    }
    symbol
}
