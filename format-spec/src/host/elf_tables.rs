//! Decodes the symbols, relocations and dynamic table of an ELF file.

use object::elf::{self, DynamicTag};
use object::read::elf::Dyn;
use object::write::elf::{Rel, SectionHeader, Sym};
use object::{Endianness, U32};

use super::elf::{Encoder, Header};
use super::file::Object;
use super::parts::{Imports, Symbol};
use crate::fields::{StringTable, counted_name, records};
use crate::limits::Budget;
use crate::{Name, Region, Result};

/// Converts each record of a table, whose struct depends on the file's class.
macro_rules! decode {
    ($encoder:expr, $bytes:expr, $narrow:ident | $wide:ident, $convert:expr) => {
        match $encoder.is_64() {
            true => records::<elf::$wide<Endianness>>($bytes)
                .iter()
                .map($convert)
                .collect::<Vec<_>>(),
            false => records::<elf::$narrow<Endianness>>($bytes)
                .iter()
                .map($convert)
                .collect(),
        }
    };
}

/// A symbol table as stored, with each symbol's section index after extended numbering.
pub fn raw_symbols(object: &Object, header: &Header, table: usize) -> Result<Vec<Sym>> {
    let (data, endian) = (object.section_data(table), header.encoder.endian());
    let mut symbols = decode!(header.encoder, &data.read_all()?, Sym32 | Sym64, |raw| {
        Sym::from_raw(endian, raw, None)
    });
    let extends = |other: &SectionHeader| {
        other.sh_type == elf::SHT_SYMTAB_SHNDX && other.sh_link as usize == table
    };
    let extension = object
        .section_data(header.sections.iter().position(extends).unwrap_or(0))
        .read_all()?;
    let extension = records::<U32<Endianness>>(&extension);
    for (index, symbol) in symbols.iter_mut().enumerate() {
        symbol.section = match symbol.st_shndx {
            elf::SHN_XINDEX => Some(
                extension
                    .get(index)
                    .map_or(u32::MAX, |section| section.get(endian)),
            ),
            section => (1..elf::SHN_LORESERVE)
                .contains(&section.0)
                .then_some(section.0.into()),
        };
        if section_of(symbol).is_some_and(|section| section >= header.sections.len()) {
            return Err(data.damaged(
                0,
                format!("symbol {index} lies in a section that does not exist"),
            ));
        }
    }
    Ok(symbols)
}

pub fn section_of(symbol: &Sym) -> Option<usize> {
    symbol.section.map(|section| section as usize)
}

pub(super) fn symbols(object: &Object, header: &Header, table: usize) -> Result<Vec<Symbol>> {
    let names = StringTable::read(object.section_data(header.sections[table].sh_link as usize))?;
    let symbol = |raw: Sym| {
        Ok(Symbol {
            name: names.get(raw.st_name.into())?,
            section: section_of(&raw),
            value: raw.st_value,
            size: raw.st_size,
            defined: raw.st_shndx != elf::SHN_UNDEF,
            global: raw.st_info.st_bind() != elf::STB_LOCAL,
            weak: raw.st_info.st_bind() == elf::STB_WEAK,
            function: raw.st_info.st_type() == elf::STT_FUNC,
            other: raw.st_other.0,
        })
    };
    raw_symbols(object, header, table)?
        .into_iter()
        .map(symbol)
        .collect()
}

pub fn relocations(encoder: Encoder, bytes: &[u8], has_addend: bool) -> Vec<Rel> {
    if has_addend {
        decode!(encoder, bytes, Rela32 | Rela64, |raw| Rel::from_rela(
            encoder.endian(),
            raw,
            false
        ))
    } else {
        decode!(encoder, bytes, Rel32 | Rel64, |raw| Rel::from_rel(
            encoder.endian(),
            raw
        ))
    }
}

/// The entries of the dynamic segment, without the terminator.
pub struct Dynamic(pub Vec<(DynamicTag, u64)>);

impl Dynamic {
    pub fn read(object: &Object, header: &Header) -> Result<Self> {
        // A separate debug file keeps the segment table, but not the bytes that it describes.
        let segment = header
            .segments
            .iter()
            .find(|segment| segment.p_type == elf::PT_DYNAMIC);
        let data = segment
            .and_then(|segment| Some(object.at_address(segment.p_vaddr)?.take(segment.p_filesz)));
        let (bytes, endian) = (
            data.unwrap_or_default().read_all()?,
            header.encoder.endian(),
        );
        let entries = decode!(header.encoder, &bytes, Dyn32 | Dyn64, |raw| (
            raw.d_tag(endian),
            raw.val(endian)
        ));
        Ok(Self(
            entries
                .into_iter()
                .take_while(|(tag, _)| *tag != elf::DT_NULL)
                .collect(),
        ))
    }

    pub fn get(&self, tag: DynamicTag) -> Option<u64> {
        self.0
            .iter()
            .find(|(found, _)| *found == tag)
            .map(|(_, value)| *value)
    }

    /// The table whose address and size the two tags give.
    pub fn table(&self, object: &Object, address: DynamicTag, size: DynamicTag) -> Region {
        let table = self
            .get(address)
            .and_then(|address| object.at_address(address));
        table.unwrap_or_default().take(self.get(size).unwrap_or(0))
    }
}

pub(super) fn libraries(object: &Object, header: &Header) -> Result<Vec<Name>> {
    let dynamic = Dynamic::read(object, header)?;
    let (names, budget) = (
        dynamic.table(object, elf::DT_STRTAB, elf::DT_STRSZ),
        Budget::for_size(object.data.len()),
    );
    let name = |offset| counted_name(&names, offset, &budget, "a library's name");
    dynamic
        .0
        .iter()
        .filter(|(tag, _)| *tag == elf::DT_NEEDED)
        .map(|(_, offset)| name(*offset))
        .collect()
}

pub(super) fn imports(object: &Object, header: &Header) -> Result<Imports> {
    let dynamic = Dynamic::read(object, header)?;
    let names = StringTable::read(dynamic.table(object, elf::DT_STRTAB, elf::DT_STRSZ))?;
    let libraries = libraries(object, header)?;
    let table = header
        .section_of_type(elf::SHT_DYNSYM)
        .map(|table| raw_symbols(object, header, table))
        .transpose()?;
    let undefined = table
        .iter()
        .flatten()
        .filter(|raw| raw.st_shndx == elf::SHN_UNDEF && raw.st_name != 0);
    Ok(Imports {
        libraries,
        symbols: undefined
            .map(|raw| names.get(raw.st_name.into()))
            .collect::<Result<_>>()?,
    })
}
