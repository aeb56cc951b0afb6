//! Writes the symbol table of an edited COFF object.

use std::collections::BTreeMap;

use object::pe::{self, ImageAuxSymbolSection, ImageSymbol, ImageSymbolEx};
use object::read::coff::Symbol as RawSymbol;
use object::{LittleEndian as LE, bytes_of, bytes_of_slice};

use crate::fields::{Put, records, records_mut, zeroed};
use crate::host::Object;
use crate::host::coff::Header;
use crate::host::edit::changes::Edit;
use crate::{Name, Result};

/// Returns the size of a record in the symbol table of an ordinary object, or of a bigobj.
pub(super) fn record_size(is_big: bool) -> usize {
    if is_big {
        pe::IMAGE_SIZEOF_SYMBOL_EX
    } else {
        pe::IMAGE_SIZEOF_SYMBOL
    }
}

/// Copies the old symbols record by record, so that each keeps its index, and appends the new ones.
pub(super) struct SymbolWriter<'a> {
    header: &'a Header,
    edit: &'a Edit,
    new_names: BTreeMap<usize, Name>,
    /// The number that each section gets.
    new_numbers: Vec<usize>,
    /// Whether the result is a bigobj.
    is_big: bool,
    strings: &'a mut Vec<u8>,
    table: Vec<u8>,
    /// Where the symbol that is being copied lies in the old table.
    old_offset: u64,
}

impl<'a> SymbolWriter<'a> {
    /// New names go to `strings`.
    pub fn new(
        object: &Object,
        header: &'a Header,
        edit: &'a Edit,
        is_big: bool,
        strings: &'a mut Vec<u8>,
    ) -> Result<Self> {
        Ok(Self {
            header,
            edit,
            new_names: edit.new_symbol_names(object)?,
            new_numbers: edit.new_section_indexes(header.sections.len() + 1),
            is_big,
            strings,
            table: Vec::new(),
            old_offset: 0,
        })
    }

    /// Returns the new table. The records of the old one are `S`.
    pub fn write<S: RawSymbol>(mut self) -> Result<Vec<u8>> {
        let bytes = self.header.symbols.read_all()?;
        let old = records::<S>(&bytes);
        self.table.reserve(bytes.len());

        let mut index = 0;
        while let Some(symbol) = old.get(index) {
            self.old_offset = (index * size_of::<S>()) as u64;
            let next = index + 1 + usize::from(symbol.number_of_aux_symbols());
            let Some(auxiliary) = old.get(index + 1..next) else {
                let cause = "a symbol is cut short";
                return Err(self.header.symbols.damaged(self.old_offset, cause));
            };
            self.copy_symbol(index, symbol, auxiliary)?;
            index = next;
        }

        for new in &self.edit.symbols {
            let symbol = ImageSymbolEx {
                storage_class: pe::IMAGE_SYM_CLASS_EXTERNAL,
                ..zeroed()
            };
            let name = long_name(&new.name, self.strings);
            let section = new.section.map_or(0, |section| self.new_numbers[section]);
            self.put(&symbol, name, section as i32);
        }
        Ok(self.table)
    }

    fn copy_symbol<S: RawSymbol>(
        &mut self,
        index: usize,
        symbol: &S,
        auxiliary: &[S],
    ) -> Result<()> {
        // Zero and the negative numbers mean undefined, absolute and debug symbols.
        let mut number = symbol.section_number().0;
        let section = (number > 0).then_some(number as usize);
        if let Some(section) = section {
            if self.edit.remove.contains(&section) {
                self.put_placeholders(1 + auxiliary.len());
                return Ok(());
            }
            number = self.renumbered(section)? as i32;
        }
        let name = match self.new_names.get(&index) {
            Some(name) => long_name(name, self.strings),
            None => *symbol.raw_name(),
        };
        self.put(symbol, name, number);

        let auxiliary_start = self.table.len();
        // A file name runs through its records without a gap; all other records are padded one by one.
        if symbol.has_aux_file_name() {
            self.put_padded(auxiliary);
        } else {
            for record in auxiliary.chunks(1) {
                self.put_padded(record);
            }
        }
        if let Some(section) = section
            && symbol.has_aux_section()
        {
            self.update_definition(auxiliary_start, section)?;
        }
        Ok(())
    }

    fn renumbered(&self, section: usize) -> Result<usize> {
        let Some(&number) = self.new_numbers.get(section) else {
            let cause = "a symbol lies in a section that does not exist";
            return Err(self.header.symbols.damaged(self.old_offset, cause));
        };
        Ok(number)
    }

    /// Changes the auxiliary record at `offset` of the new table, which describes `section`.
    fn update_definition(&mut self, offset: usize, section: usize) -> Result<()> {
        let mut definition: ImageAuxSymbolSection = records(&self.table[offset..])[0];
        if definition.selection == pe::IMAGE_COMDAT_SELECT_ASSOCIATIVE {
            let mut leader = usize::from(definition.number.get(LE));
            if self.header.big {
                leader |= usize::from(definition.high_number.get(LE)) << 16;
            }
            let leader = self.renumbered(leader)?;
            definition.number.set(LE, leader as u16);
            definition.high_number.set(LE, (leader >> 16) as u16);
        }
        if let Some(replacement) = self.edit.replace.get(&section) {
            definition.length.set(LE, replacement.data.len() as u32);
            definition.check_sum.set(LE, 0);
        }
        records_mut(&mut self.table[offset..])[0] = definition;
        Ok(())
    }

    /// Appends `symbol` with this name and section number.
    fn put(&mut self, symbol: &impl RawSymbol, name: [u8; 8], section: i32) {
        if self.is_big {
            self.table.raw(bytes_of(&ImageSymbolEx {
                name,
                value: symbol.value().into(),
                section_number: pe::SymbolSection(section).into(),
                typ: symbol.typ().into(),
                storage_class: symbol.storage_class(),
                number_of_aux_symbols: symbol.number_of_aux_symbols(),
            }));
        } else {
            self.table.raw(bytes_of(&ImageSymbol {
                name,
                value: symbol.value().into(),
                section_number: (section as u16).into(),
                typ: symbol.typ().into(),
                storage_class: symbol.storage_class(),
                number_of_aux_symbols: symbol.number_of_aux_symbols(),
            }));
        }
    }

    /// Appends auxiliary records, and zeros up to the size that as many records have in the new table.
    fn put_padded<S: RawSymbol>(&mut self, records: &[S]) {
        let end = self.table.len() + records.len() * record_size(self.is_big);
        self.table.raw(bytes_of_slice(records));
        self.table.resize(end, 0);
    }

    /// Appends absolute local symbols in place of the records of a removed section.
    fn put_placeholders(&mut self, count: usize) {
        let symbol = ImageSymbolEx {
            storage_class: pe::IMAGE_SYM_CLASS_STATIC,
            ..zeroed()
        };
        for _ in 0..count {
            self.put(&symbol, *b"@removed", pe::IMAGE_SYM_ABSOLUTE.0);
        }
    }
}

/// Appends `name` to the string table, and returns the field for it: four zeros, and then its offset.
fn long_name(name: &[u8], strings: &mut Vec<u8>) -> [u8; 8] {
    let offset = strings.c_string(name) as u32;
    let mut field = [0; 8];
    field[4..].copy_from_slice(&offset.to_le_bytes());
    field
}
