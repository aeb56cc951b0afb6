//! Decodes ELF of either class and byte order, and encodes the records that the editors change.

use object::elf::{self, DynamicTag, FileHeader32, FileHeader64, SectionFlags, SectionType};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endian, Endianness};

use super::{Imports, Layout, Object, Section, Symbol};
use crate::fields::{StringTable, record, records};
use crate::limits::Budget;
use crate::{Error, Name, Region, Result};

pub const EM_K1OM: elf::Machine = elf::Machine(181);

macro_rules! by_class {
    ($class:expr, $function:ident($($argument:expr),*)) => {
        if $class.wide {
            $function::<FileHeader64<Endianness>>($($argument),*)
        } else {
            $function::<FileHeader32<Endianness>>($($argument),*)
        }
    };
}

#[derive(Clone, Copy)]
pub struct Class {
    pub wide: bool,
    pub endian: Endianness,
}

impl Class {
    pub fn word_size(self) -> usize {
        if self.wide { 8 } else { 4 }
    }

    /// Reads an integer as wide as `field`.
    pub fn get(self, field: &[u8]) -> u64 {
        let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if self.endian.is_big_endian() { field.iter().fold(0, push) } else { field.iter().rev().fold(0, push) }
    }

    /// Writes an integer as wide as `field`.
    pub fn set(self, field: &mut [u8], value: u64) {
        let width = field.len();
        field.copy_from_slice(&value.to_le_bytes()[..width]);
        if self.endian.is_big_endian() {
            field.reverse();
        }
    }

    pub fn encode(self, fields: &[(usize, u64)]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for &(width, value) in fields {
            let start = bytes.len();
            bytes.resize(start + width, 0);
            self.set(&mut bytes[start..], value);
        }
        bytes
    }
}

pub struct Header {
    pub class: Class,
    pub file_type: elf::FileType,
    pub machine: elf::Machine,
    pub flags: u32,
    pub section_table: u64,
    pub segment_table: u64,
    pub section_names: usize,
    /// Empty where the file has no section table; `Object::sections` then shows the loaded segments.
    pub sections: Vec<RawSection>,
    pub segments: Vec<Segment>,
}

#[derive(Clone, Copy, Default)]
pub struct RawSection {
    pub name: u32,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_size: u64,
}

impl RawSection {
    pub fn has(&self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    pub fn encode(&self, class: Class) -> Vec<u8> {
        let word = class.word_size();
        class.encode(&[
            (4, self.name.into()),
            (4, self.kind.0.into()),
            (word, self.flags.0),
            (word, self.address),
            (word, self.offset),
            (word, self.size),
            (4, self.link.into()),
            (4, self.info.into()),
            (word, self.alignment),
            (word, self.entry_size),
        ])
    }
}

#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub kind: elf::ProgramType,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

impl Segment {
    pub fn encode_64(&self, class: Class) -> Vec<u8> {
        let words = [self.offset, self.address, self.address, self.file_size, self.memory_size, self.alignment];
        class.encode(&[&[(4, self.kind.0.into()), (4, self.flags.into())], &words.map(|word| (8, word))[..]].concat())
    }
}

#[derive(Clone, Copy, Default)]
pub struct RawSymbol {
    pub name: u32,
    pub info: u8,
    pub other: u8,
    pub section: u16,
    pub value: u64,
    pub size: u64,
}

impl RawSymbol {
    pub fn encode(&self, class: Class) -> Vec<u8> {
        let name = [(4, self.name.into())];
        let kind = [(1, self.info.into()), (1, self.other.into()), (2, self.section.into())];
        let extent = [self.value, self.size].map(|value| (class.word_size(), value));
        class.encode(&if class.wide { [&name[..], &kind, &extent] } else { [&name[..], &extent, &kind] }.concat())
    }
}

impl Header {
    pub fn section_of_type(&self, kind: SectionType) -> Option<usize> {
        self.sections.iter().position(|section| section.kind == kind)
    }

    pub fn tables_end(&self) -> u64 {
        let (header, section, segment) = if self.class.wide { (64, 64, 56) } else { (52, 40, 32) };
        let table_end = |start: u64, count: usize, size: u64| if count == 0 { 0 } else { start + count as u64 * size };
        let contents = self.segments.iter().map(|segment| segment.offset.saturating_add(segment.file_size));
        contents.fold(header, u64::max).max(table_end(self.section_table, self.sections.len(), section)).max(table_end(
            self.segment_table,
            self.segments.len(),
            segment,
        ))
    }

    pub fn arch(&self) -> &'static str {
        match (self.machine, self.class.wide, self.class.endian.is_big_endian()) {
            (elf::EM_X86_64, ..) => "x86_64",
            (elf::EM_386, ..) => "i386",
            (elf::EM_AARCH64, _, false) => "aarch64",
            (elf::EM_AARCH64, _, true) => "aarch64_be",
            (elf::EM_ARM, ..) => "arm",
            (elf::EM_PPC, ..) => "powerpc",
            (elf::EM_PPC64, _, false) => "powerpc64le",
            (elf::EM_PPC64, _, true) => "powerpc64",
            (elf::EM_S390, ..) => "s390x",
            (elf::EM_RISCV, true, _) => "riscv64",
            (elf::EM_RISCV, false, _) => "riscv32",
            (elf::EM_LOONGARCH, ..) => "loongarch64",
            (elf::EM_AMDGPU, ..) => "amdgcn",
            (elf::EM_CUDA, ..) => "nvptx64",
            (EM_K1OM, ..) => "k1om",
            _ => "unknown",
        }
    }
}

/// The class, type and machine from the first bytes of an ELF file.
pub fn identify(head: &[u8]) -> Option<(Class, elf::FileType, elf::Machine)> {
    let [0x7f, b'E', b'L', b'F', class @ (1 | 2), order @ (1 | 2), ..] = *head else { return None };
    let class = Class { wide: class == 2, endian: if order == 1 { Endianness::Little } else { Endianness::Big } };
    let field = |at: usize| head.get(at..at + 2).map(|field| class.get(field) as u16);
    Some((class, elf::FileType(field(16)?), elf::Machine(field(18)?)))
}

pub(super) fn parse(data: &Region, head: &[u8]) -> Result<Object> {
    let (class, ..) =
        identify(head).ok_or_else(|| data.damaged(4, "the ELF header is cut short or has no valid class"))?;
    let header = by_class!(class, read_header(data, head, class))?;
    let sections = if header.sections.is_empty() { loaded_segments(&header) } else { named_sections(data, &header)? };
    Ok(Object { data: data.clone(), layout: Layout::Elf(header), sections })
}

fn read_table<T: object::Pod>(data: &Region, offset: u64, count: u64, size: u16, what: &str) -> Result<Vec<T>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    if usize::from(size) != size_of::<T>() {
        return Err(data.damaged(offset, format!("{what} has entries of {size} bytes instead of {}", size_of::<T>())));
    }
    Ok(records(&data.read(offset, count.saturating_mul(size.into()), what)?).to_vec())
}

fn read_header<Elf: FileHeader<Endian = Endianness>>(data: &Region, head: &[u8], class: Class) -> Result<Header> {
    let endian = class.endian;
    let file: &Elf = records(head).first().ok_or_else(|| data.damaged(0, "the ELF header is cut short"))?;
    let (section_table, segment_table) = (file.e_shoff(endian).into(), file.e_phoff(endian).into());
    let mut section_count = if section_table == 0 { 0 } else { u64::from(file.e_shnum(endian)) };
    if section_table != 0 && section_count == 0 {
        section_count = record::<Elf::SectionHeader>(data, section_table, "the section table")?.sh_size(endian).into();
    }
    let sections: Vec<RawSection> = read_table::<Elf::SectionHeader>(
        data,
        section_table,
        section_count,
        file.e_shentsize(endian),
        "the section table",
    )?
    .iter()
    .map(|section| RawSection {
        name: section.sh_name(endian),
        kind: section.sh_type(endian),
        flags: section.sh_flags(endian),
        address: section.sh_addr(endian).into(),
        offset: section.sh_offset(endian).into(),
        size: section.sh_size(endian).into(),
        link: section.sh_link(endian),
        info: section.sh_info(endian),
        alignment: section.sh_addralign(endian).into(),
        entry_size: section.sh_entsize(endian).into(),
    })
    .collect();
    let segment_count = if segment_table == 0 { 0 } else { file.e_phnum(endian).into() };
    let segments = read_table::<Elf::ProgramHeader>(
        data,
        segment_table,
        segment_count,
        file.e_phentsize(endian),
        "the segment table",
    )?
    .iter()
    .map(|segment| Segment {
        kind: segment.p_type(endian),
        flags: segment.p_flags(endian).0,
        offset: segment.p_offset(endian).into(),
        address: segment.p_vaddr(endian).into(),
        file_size: segment.p_filesz(endian).into(),
        memory_size: segment.p_memsz(endian).into(),
        alignment: segment.p_align(endian).into(),
    })
    .collect();
    let section_names = match file.e_shstrndx(endian) {
        elf::SHN_XINDEX => sections.first().map_or(0, |first| first.link as usize),
        index => index.0.into(),
    };
    let (file_type, machine, flags) = (file.e_type(endian), file.e_machine(endian), file.e_flags(endian).0);
    Ok(Header { class, file_type, machine, flags, section_table, segment_table, section_names, sections, segments })
}

fn named_sections(data: &Region, header: &Header) -> Result<Vec<Section>> {
    let Some(names) = header.sections.get(header.section_names) else {
        return Err(data.damaged(header.section_table, "the section that holds the section names does not exist"));
    };
    let names = (header.section_names != 0)
        .then(|| StringTable::read(data.slice(names.offset, names.size, "the table of section names")?))
        .transpose()?;
    // Intel's CPU images keep their contents in sections of type NULL, so only the first one counts as empty.
    let section = |raw: &RawSection| {
        Ok::<_, Error>(Section {
            name: names.as_ref().map(|names| names.get(raw.name.into())).transpose()?.unwrap_or_default(),
            address: raw.address,
            offset: raw.offset,
            size: if raw.kind == elf::SHT_NOBITS { 0 } else { raw.size },
            alignment: raw.alignment,
            loaded: raw.has(elf::SHF_ALLOC),
            writable: raw.has(elf::SHF_WRITE),
            executable: raw.has(elf::SHF_EXECINSTR),
        })
    };
    std::iter::once(Ok(Section::default())).chain(header.sections[1..].iter().map(section)).collect()
}

fn loaded_segments(header: &Header) -> Vec<Section> {
    let loaded = header.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD).map(|segment| Section {
        address: segment.address,
        offset: segment.offset,
        size: segment.file_size,
        loaded: true,
        writable: segment.flags & elf::PF_W.0 != 0,
        ..Section::default()
    });
    std::iter::once(Section::default()).chain(loaded).collect()
}

/// A symbol table as stored, with each symbol's section index after extended numbering.
pub fn raw_symbols(object: &Object, header: &Header, table: usize) -> Result<Vec<(RawSymbol, Option<usize>)>> {
    let bytes = object.section_data(table).read_all()?;
    let is_extension = |section: &RawSection| section.kind == elf::SHT_SYMTAB_SHNDX && section.link as usize == table;
    let extension = header.sections.iter().position(is_extension).map(|index| object.section_data(index).read_all());
    let extension = extension.transpose()?.unwrap_or_default();
    let symbols = by_class!(header.class, decode_symbols(&bytes, header.class.endian));
    let resolve = |(index, symbol): (usize, RawSymbol)| {
        let section = match elf::SymbolSection(symbol.section) {
            elf::SHN_XINDEX => {
                Some(extension.get(index * 4..index * 4 + 4).map_or(usize::MAX, |at| header.class.get(at) as usize))
            }
            _ => (1..elf::SHN_LORESERVE).contains(&symbol.section).then_some(symbol.section.into()),
        };
        if section.is_some_and(|section| section >= header.sections.len()) {
            return Err(object
                .section_data(table)
                .damaged(0, format!("symbol {index} lies in a section that does not exist")));
        }
        Ok((symbol, section))
    };
    symbols.into_iter().enumerate().map(resolve).collect()
}

fn decode_symbols<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8], endian: Endianness) -> Vec<RawSymbol> {
    let decode = |symbol: &Elf::Sym| RawSymbol {
        name: symbol.st_name(endian),
        info: symbol.st_info().0,
        other: symbol.st_other().0,
        section: symbol.st_shndx(endian).0,
        value: symbol.st_value(endian).into(),
        size: symbol.st_size(endian).into(),
    };
    records(bytes).iter().map(decode).collect()
}

pub(super) fn symbols(object: &Object, header: &Header, table: usize) -> Result<Vec<Symbol>> {
    let names = StringTable::read(object.section_data(header.sections[table].link as usize))?;
    let symbol = |(raw, section): (RawSymbol, Option<usize>)| {
        Ok(Symbol {
            name: names.get(raw.name.into())?,
            section,
            value: raw.value,
            size: raw.size,
            defined: raw.section != elf::SHN_UNDEF.0,
            global: raw.info >> 4 != elf::STB_LOCAL.0,
            weak: raw.info >> 4 == elf::STB_WEAK.0,
            function: raw.info & 0xf == elf::STT_FUNC.0,
            other: raw.other,
        })
    };
    raw_symbols(object, header, table)?.into_iter().map(symbol).collect()
}

/// The entries of the dynamic segment, without the terminator.
pub struct Dynamic(pub Vec<(DynamicTag, u64)>);

impl Dynamic {
    pub fn read(object: &Object, header: &Header) -> Result<Self> {
        // A separate debug file keeps the segment table, but not the bytes that it describes.
        let segment = header.segments.iter().find(|segment| segment.kind == elf::PT_DYNAMIC);
        let data = segment.and_then(|segment| Some(object.at_address(segment.address)?.take(segment.file_size)));
        let bytes = data.unwrap_or_default().read_all()?;
        Ok(Self(by_class!(header.class, decode_dynamic(&bytes, header.class.endian))))
    }

    pub fn get(&self, tag: DynamicTag) -> Option<u64> {
        self.0.iter().find(|(found, _)| *found == tag).map(|(_, value)| *value)
    }

    /// The table whose address and size the two tags give.
    pub fn table(&self, object: &Object, address: DynamicTag, size: DynamicTag) -> Region {
        let table = self.get(address).and_then(|address| object.at_address(address));
        table.unwrap_or_default().take(self.get(size).unwrap_or(0))
    }
}

fn decode_dynamic<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8], endian: Endianness) -> Vec<(DynamicTag, u64)> {
    let entries = records::<Elf::Dyn>(bytes).iter().map(|entry| (entry.d_tag(endian), entry.d_val(endian).into()));
    entries.take_while(|(tag, _)| *tag != elf::DT_NULL).collect()
}

pub(super) fn libraries(object: &Object, header: &Header) -> Result<Vec<Name>> {
    let dynamic = Dynamic::read(object, header)?;
    let (names, budget) = (dynamic.table(object, elf::DT_STRTAB, elf::DT_STRSZ), Budget::for_size(object.data.len()));
    let name = |offset| {
        names
            .c_string(offset, "a library's name")
            .and_then(|name| budget.spend(name.len() as u64).map(|()| name.into()))
    };
    dynamic.0.iter().filter(|(tag, _)| *tag == elf::DT_NEEDED).map(|(_, offset)| name(*offset)).collect()
}

pub(super) fn imports(object: &Object, header: &Header) -> Result<Imports> {
    let dynamic = Dynamic::read(object, header)?;
    let names = StringTable::read(dynamic.table(object, elf::DT_STRTAB, elf::DT_STRSZ))?;
    let libraries = libraries(object, header)?;
    let table = header.section_of_type(elf::SHT_DYNSYM).map(|table| raw_symbols(object, header, table)).transpose()?;
    let undefined = table.iter().flatten().filter(|(raw, _)| raw.section == elf::SHN_UNDEF.0 && raw.name != 0);
    Ok(Imports { libraries, symbols: undefined.map(|(raw, _)| names.get(raw.name.into())).collect::<Result<_>>()? })
}
