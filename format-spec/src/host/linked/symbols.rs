//! The symbols of a linked file that name data which is to move.

use std::collections::HashMap;
use std::ops::Range;

use object::elf::{
    SHN_LORESERVE, SHT_DYNSYM, SHT_SYMTAB, STT_NOTYPE, STT_OBJECT, STT_TLS, Sym64, SymbolSection,
};
use object::{LittleEndian as LE, U32, bytes_of, pe};

use crate::Result;
use crate::fields::{record, records};
use crate::host::splice::Patches;
use crate::host::{Layout, Object, coff, coff_tables, elf_tables};

/// What other files can look up.
pub fn exported_addresses(object: &Object) -> Result<Vec<u64>> {
    match &object.layout {
        Layout::Elf(header) => {
            let Some(table) = header.section_of_type(SHT_DYNSYM) else {
                return Ok(Vec::new());
            };
            let symbols = elf_tables::raw_symbols(object, header, table)?.into_iter();
            let defined = symbols.filter(|symbol| symbol.section.is_some() && symbol.st_name != 0);
            Ok(defined
                .filter(|symbol| symbol.st_info.st_type() != STT_TLS)
                .map(|symbol| symbol.st_value)
                .collect())
        }
        Layout::Coff(coff::Header {
            image: Some(image), ..
        }) => {
            let Some((address, _)) = image.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT) else {
                return Ok(Vec::new());
            };
            let at = |address| coff_tables::at_relative(object, image, address);
            let directory: pe::ImageExportDirectory = record(&at(address)?, 0, "the export table")?;
            let table = match u64::from(directory.number_of_functions.get(LE)) {
                0 => Vec::new(),
                count => at(directory.address_of_functions.get(LE))?.read(
                    0,
                    count * 4,
                    "the exported addresses",
                )?,
            };
            Ok(records::<U32<LE>>(&table)
                .iter()
                .map(|address| image.base + u64::from(address.get(LE)))
                .collect())
        }
        Layout::Coff(_) => Ok(Vec::new()),
    }
}

/// Keeps the symbol table of a 64-bit ELF file true, for debuggers. `moves` gives the new place by the old address.
pub fn move_symbols(
    object: &Object,
    moves: &HashMap<u64, Range<u64>>,
    patches: &mut Patches,
) -> Result<()> {
    const SIZE: u64 = size_of::<Sym64<LE>>() as u64;
    const STEP: u64 = SIZE << 13;
    let table = object
        .elf()
        .and_then(|header| header.section_of_type(SHT_SYMTAB))
        .filter(|_| !moves.is_empty());
    let Some(table) = table else { return Ok(()) };
    let data = object.section_data(table);
    let (lowest, highest) = (
        moves.keys().min().copied().unwrap_or(0),
        moves.keys().max().copied().unwrap_or(0),
    );
    for start in (0..data.len()).step_by(STEP as usize) {
        for (position, symbol) in (0..).zip(records::<Sym64<LE>>(&data.skip(start).head(STEP)?)) {
            let value = symbol.st_value.get(LE);
            if !(lowest..=highest).contains(&value)
                || ![STT_OBJECT, STT_NOTYPE].contains(&symbol.st_type())
            {
                continue;
            }
            let Some(place) = moves.get(&value) else {
                continue;
            };
            let section = object
                .section_at(place.start)
                .filter(|section| *section < usize::from(SHN_LORESERVE));
            let mut symbol = *symbol;
            symbol.st_value.set(LE, place.start);
            if symbol.st_size.get(LE) > 0 {
                symbol.st_size.set(LE, place.end - place.start);
            }
            section.inspect(|section| symbol.st_shndx.set(LE, SymbolSection::new(*section as u32)));
            patches.put(
                object.sections[table].offset + start + position * SIZE,
                bytes_of(&symbol).to_vec(),
            );
        }
    }
    Ok(())
}
