//! Decodes the symbols, relocations and dynamic table of an ELF file.

use object::elf::{self, DynamicTag};
use object::read::elf::Dyn;
use object::write::elf::{Rel, Sym};
use object::{Endianness, U32};

use super::header::{Encoder, Header};
use crate::bytes::strings::{StringTable, counted_name};
use crate::fields::records;
use crate::host::{Imports, Object, Symbol};
use crate::limits::Budget;
use crate::{Name, Region, Result};

/// Converts each record of a table, whose struct depends on the file's class.
macro_rules! decode {
    ($encoder:expr, $bytes:expr, $narrow:ident | $wide:ident, $convert:expr) => {
        if $encoder.is_64() {
            let table = records::<elf::$wide<Endianness>>($bytes);
            table.iter().map($convert).collect::<Vec<_>>()
        } else {
            let table = records::<elf::$narrow<Endianness>>($bytes);
            table.iter().map($convert).collect::<Vec<_>>()
        }
    };
}

/// Returns the symbols in the section `table` as stored, each with its section's index after extended numbering.
pub fn raw_symbols(object: &Object, header: &Header, table: usize) -> Result<Vec<Sym>> {
    let data = object.section_data(table);
    let endian = header.encoder.endian();
    let bytes = data.read_all()?;
    let mut symbols = decode!(header.encoder, &bytes, Sym32 | Sym64, |raw| {
        Sym::from_raw(endian, raw, None)
    });
    let extended_bytes = extended_indexes(object, header, table).read_all()?;
    let extended = records::<U32<Endianness>>(&extended_bytes);

    for (index, symbol) in symbols.iter_mut().enumerate() {
        let section = if symbol.st_shndx == elf::SHN_XINDEX {
            extended
                .get(index)
                .map_or(u32::MAX, |word| word.get(endian))
        } else if (1..elf::SHN_LORESERVE).contains(&symbol.st_shndx.0) {
            symbol.st_shndx.0.into()
        } else {
            symbol.section = None;
            continue;
        };
        if section as usize >= header.sections.len() {
            let cause = format!("symbol {index} lies in a section that does not exist");
            return Err(data.damaged(0, cause));
        }
        symbol.section = Some(section);
    }
    Ok(symbols)
}

/// Returns the section indexes that do not fit into the rows of the symbol table `table`, if it has any.
fn extended_indexes(object: &Object, header: &Header, table: usize) -> Region {
    let found = header.sections.iter().position(|section| {
        section.sh_type == elf::SHT_SYMTAB_SHNDX && section.sh_link as usize == table
    });
    match found {
        Some(index) => object.section_data(index),
        None => Region::default(),
    }
}

/// Returns the symbols that the loader sees, as stored.
pub(in crate::host) fn dynamic_symbols(object: &Object, header: &Header) -> Result<Vec<Sym>> {
    match header.section_of_type(elf::SHT_DYNSYM) {
        Some(table) => raw_symbols(object, header, table),
        None => Ok(Vec::new()),
    }
}

/// Returns the index of the section in which a symbol lies.
pub fn section_of(symbol: &Sym) -> Option<usize> {
    symbol.section.map(|section| section as usize)
}

/// Returns the symbols in the section `table`, with their names.
pub(in crate::host) fn symbols(
    object: &Object,
    header: &Header,
    table: usize,
) -> Result<Vec<Symbol>> {
    let names = StringTable::read(object.section_data(header.sections[table].sh_link as usize))?;
    let rows = raw_symbols(object, header, table)?;
    let mut symbols = Vec::with_capacity(rows.len());
    for raw in rows {
        symbols.push(Symbol {
            name: names.get(raw.st_name.into())?,
            section: section_of(&raw),
            value: raw.st_value,
            size: raw.st_size,
            defined: raw.st_shndx != elf::SHN_UNDEF,
            global: raw.st_info.st_bind() != elf::STB_LOCAL,
            weak: [elf::STB_WEAK, elf::STB_GNU_UNIQUE].contains(&raw.st_info.st_bind()),
            function: raw.st_info.st_type() == elf::STT_FUNC,
            other: raw.st_other.0,
        });
    }
    Ok(symbols)
}

/// Decodes a table of relocations: RELA if it `has_addend`, and otherwise REL.
pub fn relocations(encoder: Encoder, bytes: &[u8], has_addend: bool) -> Vec<Rel> {
    let endian = encoder.endian();
    if has_addend {
        decode!(encoder, bytes, Rela32 | Rela64, |raw| {
            Rel::from_rela(endian, raw, false)
        })
    } else {
        decode!(encoder, bytes, Rel32 | Rel64, |raw| {
            Rel::from_rel(endian, raw)
        })
    }
}

/// The entries of the dynamic table that hold the address of a table which may move.
pub const ADDRESS_TAGS: [DynamicTag; 11] = [
    elf::DT_STRTAB,
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_SYMTAB,
    elf::DT_VERSYM,
    elf::DT_VERNEED,
    elf::DT_VERDEF,
    elf::DT_RELA,
    elf::DT_REL,
    elf::DT_RELR,
    elf::DT_JMPREL,
];

/// The dynamic table of a linked file.
pub struct Dynamic {
    /// Each tag with its value, without the terminator.
    pub entries: Vec<(DynamicTag, u64)>,
}

impl Dynamic {
    /// Reads the dynamic segment. A file without one has no entries.
    pub fn read(object: &Object, header: &Header) -> Result<Self> {
        let mut bytes = Vec::new();
        // A separate debug file keeps the segment table, but not the bytes that it describes.
        if let Some(segment) = header.dynamic_segment()
            && let Some(data) = object.at_address(segment.p_vaddr)
        {
            bytes = data.take(segment.p_filesz).read_all()?;
        }

        let endian = header.encoder.endian();
        let mut entries = decode!(header.encoder, &bytes, Dyn32 | Dyn64, |raw| {
            (raw.d_tag(endian), raw.val(endian))
        });
        if let Some(terminator) = entries.iter().position(|(tag, _)| *tag == elf::DT_NULL) {
            entries.truncate(terminator);
        }
        Ok(Self { entries })
    }

    /// Returns the value of the first entry with this tag.
    pub fn get(&self, tag: DynamicTag) -> Option<u64> {
        let (_, value) = self.entries.iter().find(|(found, _)| *found == tag)?;
        Some(*value)
    }

    /// Returns the table whose address and size the two tags give. It is empty where the file has none.
    pub fn table(&self, object: &Object, address: DynamicTag, size: DynamicTag) -> Region {
        let rest = self
            .get(address)
            .and_then(|address| object.at_address(address));
        rest.unwrap_or_default().take(self.get(size).unwrap_or(0))
    }
}

/// Returns the shared libraries that a linked file needs.
pub(in crate::host) fn libraries(object: &Object, header: &Header) -> Result<Vec<Name>> {
    let dynamic = Dynamic::read(object, header)?;
    let names = dynamic.table(object, elf::DT_STRTAB, elf::DT_STRSZ);
    let budget = Budget::for_size(object.data.len());

    let mut libraries = Vec::new();
    for (tag, offset) in dynamic.entries {
        if tag == elf::DT_NEEDED {
            libraries.push(counted_name(&names, offset, &budget, "a library's name")?);
        }
    }
    Ok(libraries)
}

/// Returns the libraries and the symbols that a linked file needs.
pub(in crate::host) fn imports(object: &Object, header: &Header) -> Result<Imports> {
    let dynamic = Dynamic::read(object, header)?;
    let names = StringTable::read(dynamic.table(object, elf::DT_STRTAB, elf::DT_STRSZ))?;
    let libraries = libraries(object, header)?;

    let mut symbols = Vec::new();
    for raw in dynamic_symbols(object, header)? {
        // gold leaves these in the table, although no other file can define them.
        let is_hidden_and_weak =
            raw.st_other.visibility() == elf::STV_HIDDEN && raw.st_info.st_bind() == elf::STB_WEAK;
        if raw.st_shndx == elf::SHN_UNDEF && raw.st_name != 0 && !is_hidden_and_weak {
            symbols.push(names.get(raw.st_name.into())?);
        }
    }
    Ok(Imports { libraries, symbols })
}
