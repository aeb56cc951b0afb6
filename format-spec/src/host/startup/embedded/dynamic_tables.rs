//! Makes a linked ELF file import two more functions, and gives it room for more relocations.

use object::elf::*;

use crate::bytes::strings::until_nul;
use crate::fields::{Fields, Put};
use crate::host::Object;
use crate::host::elf::extension::Extension;
use crate::host::elf::tables::Dynamic;
use crate::host::elf::{Header, global_symbol};
use crate::host::refusal::unusual;
use crate::{Name, Result};

const RELOCATION_SIZE: usize = size_of::<Rela64<object::LittleEndian>>();
/// The alignment of the loader's tables.
const TABLE_ALIGNMENT: u64 = 8;
/// The version of a symbol that has none.
const UNVERSIONED: u16 = 1;
/// In a GNU hash table, this word ends a chain.
const END_OF_CHAIN: u32 = 1;
/// Where a System V hash table states the number of symbols.
const CHAIN_COUNT_FIELD: usize = 4;

/// Moves the loader's tables to the new segment, each by the tag for its address, and makes them longer.
pub(super) struct DynamicTables<'a, 'b> {
    object: &'a Object,
    header: &'a Header,
    /// The dynamic table as it was.
    dynamic: Dynamic,
    file: &'a mut Extension<'b>,
}

impl<'a, 'b> DynamicTables<'a, 'b> {
    /// Starts with the tables of `object`, which grows into `file`.
    pub fn new(
        object: &'a Object,
        header: &'a Header,
        file: &'a mut Extension<'b>,
    ) -> Result<Self> {
        Ok(Self {
            object,
            header,
            dynamic: Dynamic::read(object, header)?,
            file,
        })
    }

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
    pub fn add_symbols(&mut self, functions: [&str; 2], unneeded: &[Name]) -> Result<u32> {
        let header = self.header;
        let mut strings = self.read(DT_STRTAB)?;
        let mut symbols = self.read(DT_SYMTAB)?;
        self.file
            .dynamic
            .retain(|&(tag, value)| tag != DT_NEEDED || !is_one_of(&strings, value, unneeded));

        let first_symbol = symbols.len() as u64 / header.encoder.sym_size();
        for function in functions {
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

    /// Returns the address of a new table for so many relocations.
    pub fn make_room_for_relocations(&mut self, count: usize) -> Result<u64> {
        let size = count * RELOCATION_SIZE;
        self.file.set_dynamic(DT_RELASZ, size as u64);
        self.replace(DT_RELA, vec![0; size])
    }

    /// Some tables have a row for each symbol. The two new ones have no version, and are on no chain.
    pub fn add_rows_for_symbols(&mut self, first_symbol: u32) -> Result<()> {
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
