//! Decodes the symbol table of a COFF object or a PE file.

use object::read::coff::Symbol as RawSymbol;
use object::{LittleEndian as LE, bytes_of, pe};

use super::header::Header;
use crate::bytes::strings::{StringTable, until_nul};
use crate::fields::records;
use crate::host::{Object, Symbol};
use crate::{Name, Result};

/// The derived type of a function, which stands above the four bits of the base type.
const IMAGE_SYM_DTYPE_FUNCTION: u16 = 2;

/// Returns the symbols, whose records are `S`. Each auxiliary record gives a blank one, so that indexes stay true.
pub(in crate::host) fn read<S: RawSymbol>(object: &Object, header: &Header) -> Result<Vec<Symbol>> {
    let bytes = header.symbols.read_all()?;
    let strings = StringTable::read(header.strings.clone())?;
    let table = records::<S>(&bytes);

    let mut symbols = Vec::with_capacity(table.len());
    while symbols.len() < table.len() {
        let index = symbols.len();
        let raw = &table[index];
        let number = raw.section_number().0;
        let section = (number > 0).then_some(number as usize);
        if section.is_some_and(|section| section >= object.sections.len()) {
            let cause = format!("symbol {index} lies in a section that does not exist");
            return Err(header.symbols.damaged(0, cause));
        }

        let weak = raw.storage_class() == pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL;
        let is_alias = weak && table.get(index + 1).is_some_and(marks_alias);
        symbols.push(Symbol {
            name: name_of(raw, &strings)?,
            section,
            value: raw.value().into(),
            size: 0,
            // A common symbol has no section, and its size as its value.
            defined: number != 0 || raw.value() != 0 || is_alias,
            global: weak || raw.storage_class() == pe::IMAGE_SYM_CLASS_EXTERNAL,
            weak,
            function: raw.typ().0 >> 4 == IMAGE_SYM_DTYPE_FUNCTION,
            other: 0,
        });
        let auxiliary_count = usize::from(raw.number_of_aux_symbols());
        symbols.resize(index + 1 + auxiliary_count, Symbol::default());
    }
    Ok(symbols)
}

/// A long name is four zeros, and then its offset in the string table.
fn name_of(raw: &impl RawSymbol, strings: &StringTable) -> Result<Name> {
    match raw.raw_name() {
        [0, 0, 0, 0, offset @ ..] => strings.get(u32::from_le_bytes(*offset).into()),
        short => Ok(until_nul(short).into()),
    }
}

/// Tells whether the auxiliary record of a weak symbol makes it another name for a defined one.
fn marks_alias(auxiliary: &impl RawSymbol) -> bool {
    let record = records::<pe::ImageAuxSymbolWeak>(bytes_of(auxiliary))[0];
    record.weak_search_type.get(LE) == pe::IMAGE_WEAK_EXTERN_SEARCH_ALIAS
}
