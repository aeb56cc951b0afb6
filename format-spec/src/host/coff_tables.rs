//! Decodes the symbols of a COFF object, and the imports and exports of a PE image.

use object::pe::{self, ImageDelayloadDescriptor, ImageImportDescriptor};
use object::read::coff::Symbol as ImageSymbol;
use object::{LittleEndian as LE, Pod, U32, bytes_of};

use super::coff::{Header, Image};
use super::file::Object;
use super::parts::{Imports, Symbol};
use crate::fields::{StringTable, counted_name, record, records, until_nul};
use crate::limits::Budget;
use crate::{Name, Region, Result};

pub(super) fn symbols<S: ImageSymbol>(object: &Object, header: &Header) -> Result<Vec<Symbol>> {
    let bytes = header.symbols.read_all()?;
    let strings = StringTable::read(header.strings.clone())?;
    let table = records::<S>(&bytes);
    let mut symbols = Vec::with_capacity(table.len());
    while let Some(raw) = table.get(symbols.len()) {
        let name = raw.raw_name();
        let section = usize::try_from(raw.section_number().0)
            .ok()
            .filter(|&number| number > 0);
        if section.is_some_and(|number| number >= object.sections.len()) {
            let cause = format!(
                "symbol {} lies in a section that does not exist",
                symbols.len()
            );
            return Err(header.symbols.damaged(0, cause));
        }
        let weak = raw.storage_class() == pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL;
        let auxiliary = table
            .get(symbols.len() + 1)
            .map(|next| records::<pe::ImageAuxSymbolWeak>(bytes_of(next))[0]);
        let search = auxiliary
            .filter(|_| weak)
            .map(|record| record.weak_search_type.get(LE));
        let is_alias = search == Some(pe::IMAGE_WEAK_EXTERN_SEARCH_ALIAS);
        symbols.push(Symbol {
            name: match *name {
                [0, 0, 0, 0, offset @ ..] => strings.get(u32::from_le_bytes(offset).into())?,
                _ => until_nul(name).into(),
            },
            section,
            value: raw.value().into(),
            size: 0,
            defined: raw.section_number().0 != 0 || raw.value() != 0 || is_alias,
            global: weak || raw.storage_class() == pe::IMAGE_SYM_CLASS_EXTERNAL,
            weak,
            function: raw.typ().0 >> 4 == 2,
            other: 0,
        });
        symbols.resize(
            symbols.len() + usize::from(raw.number_of_aux_symbols()),
            Symbol::default(),
        );
    }
    Ok(symbols)
}

pub(super) fn at_relative(object: &Object, image: &Image, address: u32) -> Result<Region> {
    let outside = || {
        object.data.damaged(
            image.offset,
            format!("the import table points outside the file, at {address:#x}"),
        )
    };
    object
        .at_address(image.base.wrapping_add(address.into()))
        .ok_or_else(outside)
}

/// The table that a data directory points at, without the zeros that end it.
pub(super) fn descriptors<T: Pod>(
    object: &Object,
    image: &Image,
    directory: usize,
) -> Result<Vec<T>> {
    let Some((address, _)) = image.directory(directory) else {
        return Ok(Vec::new());
    };
    let (table, size) = (at_relative(object, image, address)?, size_of::<T>() as u64);
    let mut end = 0;
    while table.skip(end).head(size)?.iter().any(|&byte| byte != 0) {
        end += size;
    }
    Ok(records(&table.read(0, end, "the import table")?).to_vec())
}

pub(super) fn imports(object: &Object, image: &Image) -> Result<Imports> {
    let direct: Vec<ImageImportDescriptor> =
        descriptors(object, image, pe::IMAGE_DIRECTORY_ENTRY_IMPORT)?;
    let delayed: Vec<ImageDelayloadDescriptor> =
        descriptors(object, image, pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT)?;
    // Some linkers write no name table, and leave the names in the address table.
    let direct = direct
        .iter()
        .map(|entry| match entry.original_first_thunk.get(LE) {
            0 => (entry.name, entry.first_thunk),
            _ => (entry.name, entry.original_first_thunk),
        });
    let delayed = delayed
        .iter()
        .map(|entry| (entry.dll_name_rva, entry.import_name_table_rva));
    let budget = Budget::for_size(object.data.len());
    let name = |address| {
        counted_name(
            &at_relative(object, image, address)?,
            0,
            &budget,
            "an imported name",
        )
    };
    let width = if image.wide { 8 } else { 4 };
    let mut imports = Imports::default();
    for (library, thunks) in direct.chain(delayed) {
        imports.libraries.push(name(library.get(LE))?);
        let thunks = at_relative(object, image, thunks.get(LE))?;
        for offset in (0..).step_by(width) {
            budget.spend(64)?;
            let mut thunk = [0; 8];
            thunks.read_into(offset, &mut thunk[..width], "an import")?;
            match u64::from_le_bytes(thunk) {
                0 => break,
                ordinal if ordinal >> (8 * width - 1) == 1 => {}
                hint => imports.symbols.push(name((hint as u32).saturating_add(2))?),
            }
        }
    }
    Ok(imports)
}

pub(super) fn exports(object: &Object, image: &Image) -> Result<Vec<Name>> {
    let Some((address, _)) = image.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT) else {
        return Ok(Vec::new());
    };
    let at = |address| at_relative(object, image, address);
    let directory: pe::ImageExportDirectory = record(&at(address)?, 0, "the export table")?;
    let pointers = match u64::from(directory.number_of_names.get(LE)) {
        0 => Vec::new(),
        count => {
            at(directory.address_of_names.get(LE))?.read(0, count * 4, "the exported names")?
        }
    };
    let budget = Budget::for_size(object.data.len());
    let name =
        |pointer: &U32<LE>| counted_name(&at(pointer.get(LE))?, 0, &budget, "an exported name");
    records(&pointers).iter().map(name).collect()
}
