//! Decodes COFF objects (bigobj too) and PE images.

use object::LittleEndian as LE;
use object::pe::{self, ImageSectionHeader};
use object::read::coff::{CoffHeader, Symbol as ImageSymbol};

use super::{Imports, Layout, Object, Section, Symbol};
use crate::fields::{Fields, StringTable, record, records, until_nul};
use crate::limits::Budget;
use crate::{Name, Region, Result};

pub const SECTION_HEADER_SIZE: u64 = 40;
pub const RELOCATION_SIZE: u64 = 10;
pub const IMPORT_DESCRIPTOR_SIZE: u64 = 20;

pub struct Header {
    pub machine: pe::Machine,
    pub big: bool,
    pub timestamp: u32,
    pub characteristics: u16,
    pub section_table: u64,
    pub sections: Vec<ImageSectionHeader>,
    pub symbols: Region,
    pub strings: Region,
    pub image: Option<Image>,
}

/// The optional header of a PE file.
pub struct Image {
    pub offset: u64,
    pub wide: bool,
    pub base: u64,
    pub bytes: Vec<u8>,
}

impl Image {
    /// The offset of a data directory entry in the optional header.
    pub fn directory_field(&self, index: usize) -> usize {
        (if self.wide { 112 } else { 96 }) + index * 8
    }

    /// The address and size of a data directory, where the file has it.
    pub fn directory(&self, index: usize) -> Option<(u32, u32)> {
        let entry = self.bytes.get(self.directory_field(index)..)?.get(..8)?;
        (entry.u32_at(0) != 0).then(|| (entry.u32_at(0), entry.u32_at(4)))
    }
}

impl Header {
    pub fn symbol_size(&self) -> usize {
        if self.big { pe::IMAGE_SIZEOF_SYMBOL_EX } else { pe::IMAGE_SIZEOF_SYMBOL }
    }
}

pub fn arch(machine: pe::Machine) -> Option<&'static str> {
    match machine {
        pe::IMAGE_FILE_MACHINE_AMD64 => Some("x86_64"),
        pe::IMAGE_FILE_MACHINE_I386 => Some("i386"),
        pe::IMAGE_FILE_MACHINE_ARM64 | pe::IMAGE_FILE_MACHINE_ARM64X => Some("aarch64"),
        pe::IMAGE_FILE_MACHINE_ARM64EC => Some("arm64ec"),
        pe::IMAGE_FILE_MACHINE_ARMNT => Some("thumbv7"),
        _ => None,
    }
}

/// Import stubs, bigobj files and the objects of `cl /GL` share this start.
pub fn is_anonymous(head: &[u8]) -> bool {
    head.starts_with(&[0, 0, 0xff, 0xff]) && head.len() >= 20
}

pub(super) fn parse(data: &Region, head: &[u8]) -> Result<Option<Object>> {
    let header = if head.starts_with(b"MZ") && head.len() >= 64 {
        let signature = u64::from(head.u32_at(0x3c));
        if !data.skip(signature).starts_with(b"PE\0\0")? {
            return Ok(None);
        }
        let file: pe::ImageFileHeader = record(data, signature + 4, "the PE header")?;
        let offset = signature + 24;
        let bytes = data.read(offset, file.size_of_optional_header.get(LE).into(), "the optional header")?;
        if bytes.len() < 96 {
            return Err(data.damaged(offset, "the optional header is too short"));
        }
        let wide = bytes.u16_at(0) == pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC;
        let base = if wide { bytes.u64_at(24) } else { bytes.u32_at(28).into() };
        let table = offset + bytes.len() as u64;
        read_tables(data, &file, table, file.time_date_stamp.get(LE), Some(Image { offset, wide, base, bytes }))?
    } else if is_anonymous(head) && head.get(12..28) == Some(&pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0) {
        let file: pe::AnonObjectHeaderBigobj = record(data, 0, "the bigobj header")?;
        read_tables(data, &file, size_of_val(&file) as u64, file.time_date_stamp.get(LE), None)?
    } else if head.len() >= 20 && arch(pe::Machine(head.u16_at(0))).is_some() && head.u16_at(16) == 0 {
        let file: pe::ImageFileHeader = record(data, 0, "the COFF header")?;
        read_tables(data, &file, size_of_val(&file) as u64, file.time_date_stamp.get(LE), None)?
    } else {
        return Ok(None);
    };
    let sections = sections(data, &header)?;
    Ok(Some(Object { data: data.clone(), layout: Layout::Coff(header), sections }))
}

fn read_tables<H: CoffHeader>(
    data: &Region,
    file: &H,
    table: u64,
    timestamp: u32,
    image: Option<Image>,
) -> Result<Header> {
    let size = u64::from(file.number_of_sections()) * SECTION_HEADER_SIZE;
    let sections = records(&data.read(table, size, "the section table")?).to_vec();
    let (start, count) = (u64::from(file.pointer_to_symbol_table()), u64::from(file.number_of_symbols()));
    let (mut symbols, mut strings) = (Region::default(), Region::default());
    if start != 0 {
        symbols = data.slice(start, count * size_of::<H::Symbol>() as u64, "the symbol table")?;
        let size = u32::from_le_bytes(data.array(start + symbols.len(), "the string table")?);
        strings = data.slice(start + symbols.len(), size.max(4).into(), "the string table")?;
    }
    let (machine, big, characteristics) = (file.machine(), H::is_type_bigobj(), file.characteristics().0);
    Ok(Header { machine, big, timestamp, characteristics, section_table: table, sections, symbols, strings, image })
}

fn sections(data: &Region, header: &Header) -> Result<Vec<Section>> {
    let has_long_names = header.sections.iter().any(|section| section.name[0] == b'/');
    let strings = StringTable::read(if has_long_names { header.strings.clone() } else { Region::default() })?;
    let mut sections = vec![Section::default()];
    for raw in &header.sections {
        let has = |flag: pe::SectionFlags| raw.characteristics.get(LE).0 & flag.0 != 0;
        let name = match raw.name_offset() {
            Ok(Some(offset)) if !header.strings.is_empty() => strings.get(offset.into())?,
            Err(_) if header.image.is_none() => {
                return Err(data.damaged(header.section_table, "a section's name is invalid"));
            }
            _ => raw.raw_name().into(),
        };
        let offset = u64::from(raw.pointer_to_raw_data.get(LE));
        let mut size = if offset == 0 { 0 } else { raw.size_of_raw_data.get(LE) };
        if header.image.is_some() && raw.virtual_size.get(LE) != 0 {
            size = size.min(raw.virtual_size.get(LE));
        }
        let base = header.image.as_ref().map_or(0, |image| image.base);
        sections.push(Section {
            name,
            address: base.wrapping_add(raw.virtual_address.get(LE).into()),
            offset,
            size: size.into(),
            alignment: 1 << (raw.characteristics.get(LE).0 >> 20 & 0xf).saturating_sub(1),
            loaded: header.image.is_some() || !(has(pe::IMAGE_SCN_LNK_REMOVE) || has(pe::IMAGE_SCN_MEM_DISCARDABLE)),
            writable: has(pe::IMAGE_SCN_MEM_WRITE),
            executable: has(pe::IMAGE_SCN_MEM_EXECUTE),
        });
    }
    Ok(sections)
}

/// The relocation records of a section. Past 65,535 of them, the first one holds their count.
pub fn relocations(data: &Region, section: &ImageSectionHeader) -> Result<Region> {
    let start = u64::from(section.pointer_to_relocations.get(LE));
    let count = match section.number_of_relocations.get(LE) {
        0 => return Ok(Region::default()),
        u16::MAX if section.characteristics.get(LE).0 & pe::IMAGE_SCN_LNK_NRELOC_OVFL.0 != 0 => {
            u32::from_le_bytes(data.array(start, "a section's relocations")?)
        }
        count => count.into(),
    };
    data.slice(start, u64::from(count) * RELOCATION_SIZE, "a section's relocations")
}

pub(super) fn symbols(object: &Object, header: &Header) -> Result<Vec<Symbol>> {
    let decode = if header.big { decode_symbols::<pe::ImageSymbolEx> } else { decode_symbols::<pe::ImageSymbol> };
    decode(object, header)
}

fn decode_symbols<S: ImageSymbol>(object: &Object, header: &Header) -> Result<Vec<Symbol>> {
    let bytes = header.symbols.read_all()?;
    let strings = StringTable::read(header.strings.clone())?;
    let table = records::<S>(&bytes);
    let mut symbols = Vec::with_capacity(table.len());
    while let Some(raw) = table.get(symbols.len()) {
        let name = raw.raw_name();
        let section = usize::try_from(raw.section_number().0).ok().filter(|&number| number > 0);
        if section.is_some_and(|number| number >= object.sections.len()) {
            return Err(header
                .symbols
                .damaged(0, format!("symbol {} lies in a section that does not exist", symbols.len())));
        }
        let weak = raw.storage_class() == pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL;
        let auxiliary = bytes.get((symbols.len() + 1) * size_of::<S>()..).and_then(|rest| rest.get(..8));
        let is_alias = weak && auxiliary.is_some_and(|record| record.u32_at(4) == pe::IMAGE_WEAK_EXTERN_SEARCH_ALIAS.0);
        symbols.push(Symbol {
            name: if name.u32_at(0) == 0 { strings.get(name.u32_at(4).into())? } else { until_nul(name).into() },
            section,
            value: raw.value().into(),
            size: 0,
            defined: raw.section_number().0 != 0 || raw.value() != 0 || is_alias,
            global: weak || raw.storage_class() == pe::IMAGE_SYM_CLASS_EXTERNAL,
            weak,
            function: raw.typ().0 >> 4 == 2,
            other: 0,
        });
        symbols.resize(symbols.len() + usize::from(raw.number_of_aux_symbols()), Symbol::default());
    }
    Ok(symbols)
}

/// The import descriptors, without the terminator.
pub fn import_descriptors(object: &Object, image: &Image) -> Result<Region> {
    descriptors(object, image, pe::IMAGE_DIRECTORY_ENTRY_IMPORT, IMPORT_DESCRIPTOR_SIZE)
}

fn at_relative(object: &Object, image: &Image, address: u32) -> Result<Region> {
    let found = object.at_address(image.base.wrapping_add(address.into()));
    found.ok_or_else(|| {
        object.data.damaged(image.offset, format!("the import table points outside the file, at {address:#x}"))
    })
}

fn descriptors(object: &Object, image: &Image, directory: usize, size: u64) -> Result<Region> {
    let Some((address, _)) = image.directory(directory) else { return Ok(Region::default()) };
    let table = at_relative(object, image, address)?;
    let mut end = 0;
    while table.skip(end).head(size)?.iter().any(|&byte| byte != 0) {
        end += size;
    }
    table.slice(0, end, "the import table")
}

pub(super) fn imports(object: &Object, image: &Image) -> Result<Imports> {
    // The size of a descriptor, and where it keeps the library's name, the name table and its stand-in.
    let directories = [
        (pe::IMAGE_DIRECTORY_ENTRY_IMPORT, IMPORT_DESCRIPTOR_SIZE, 12, 0, 16),
        (pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT, 32, 4, 16, 16),
    ];
    let budget = Budget::for_size(object.data.len());
    let string = |address: u32| -> Result<Name> {
        let name = at_relative(object, image, address)?.c_string(0, "an imported name")?;
        budget.spend(name.len() as u64)?;
        Ok(name.into())
    };
    let width = if image.wide { 8 } else { 4 };
    let mut imports = Imports::default();
    for (directory, size, name, names, addresses) in directories {
        for descriptor in descriptors(object, image, directory, size)?.read_all()?.chunks_exact(size as usize) {
            imports.libraries.push(string(descriptor.u32_at(name))?);
            let table = descriptor.u32_at(if descriptor.u32_at(names) == 0 { addresses } else { names });
            let table = at_relative(object, image, table)?;
            for offset in (0..).step_by(width) {
                budget.spend(64)?;
                let thunk = table.read(offset, width as u64, "an import")?;
                if thunk.iter().all(|&byte| byte == 0) {
                    break;
                }
                let by_ordinal = thunk[width - 1] & 0x80 != 0;
                if !by_ordinal {
                    imports.symbols.push(string(thunk.u32_at(0).saturating_add(2))?);
                }
            }
        }
    }
    Ok(imports)
}

pub(super) fn exports(object: &Object, image: &Image) -> Result<Vec<Name>> {
    let Some((address, _)) = image.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT) else { return Ok(Vec::new()) };
    let directory: [u8; 40] = at_relative(object, image, address)?.array(0, "the export table")?;
    if directory.u32_at(24) == 0 {
        return Ok(Vec::new());
    }
    let pointers = at_relative(object, image, directory.u32_at(32))?.read(
        0,
        u64::from(directory.u32_at(24)) * 4,
        "the exported names",
    )?;
    let budget = Budget::for_size(object.data.len());
    let name = |pointer: &[u8]| {
        let name = at_relative(object, image, pointer.u32_at(0))?.c_string(0, "an exported name")?;
        budget.spend(name.len() as u64).map(|()| name.into())
    };
    pointers.chunks_exact(4).map(name).collect()
}

/// The architecture of an object or import stub, from its first bytes.
pub fn machine_of(head: &[u8]) -> Option<&'static str> {
    let field = head.get(..20)?.u16_at(if is_anonymous(head) { 6 } else { 0 });
    arch(pe::Machine(field))
}
