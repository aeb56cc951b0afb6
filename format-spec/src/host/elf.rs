//! The headers of ELF files of either class and byte order.

use object::elf::{
    self, DynamicTag, FileHeader32, FileHeader64, ProgramFlags, ProgramType, SectionType,
};
use object::read::elf::{FileHeader, SectionHeader as _};
use object::write::elf::{FileHeaderLayout, ProgramHeader, SectionHeader, Sym};
use object::{Endian, Endianness, bytes_of};

use super::parts::Section;
use crate::fields::{StringTable, cannot_lay_out, padded, record, records};
use crate::{Error, Region, Result};

pub const EM_K1OM: elf::Machine = elf::EM_K10M;

/// Knows a file's class and byte order, and writes records in them.
pub type Encoder = object::write::elf::Encoder<Endianness>;

pub struct Header {
    pub encoder: Encoder,
    pub file_type: elf::FileType,
    pub machine: elf::Machine,
    pub flags: u32,
    pub section_table: u64,
    pub segment_table: u64,
    pub section_names: usize,
    /// Empty where the file has no section table; `Object::sections` then shows the loaded segments.
    pub sections: Vec<SectionHeader>,
    pub segments: Vec<ProgramHeader>,
}

/// The class, type and machine from the first bytes of an ELF file.
pub fn identify(head: &[u8]) -> Option<(Encoder, elf::FileType, elf::Machine)> {
    // The classes agree in these fields.
    type Start = FileHeader32<Endianness>;
    let (start, is_whole) = (
        padded::<Start>(head),
        head.len() >= std::mem::offset_of!(Start, e_version),
    );
    if !is_whole
        || start.e_ident.magic != elf::ELFMAG
        || !(start.is_class_32() || start.is_class_64())
    {
        return None;
    }
    let endian = start
        .endian()
        .ok()
        .filter(|_| start.is_little_endian() || start.is_big_endian())?;
    Some((
        Encoder::new(endian, start.is_class_64(), elf::EM_NONE),
        start.e_type(endian),
        start.e_machine(endian),
    ))
}

impl Header {
    pub(super) fn parse(data: &Region, head: &[u8]) -> Result<Self> {
        let (encoder, ..) = identify(head)
            .ok_or_else(|| data.damaged(4, "the ELF header is cut short or has no valid class"))?;
        let read = if encoder.is_64() {
            read_header::<FileHeader64<_>>
        } else {
            read_header::<FileHeader32<_>>
        };
        read(data, head, encoder)
    }

    pub fn section_of_type(&self, kind: SectionType) -> Option<usize> {
        self.sections
            .iter()
            .position(|section| section.sh_type == kind)
    }

    pub fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments
            .iter()
            .filter(|segment| segment.p_type == elf::PT_LOAD)
    }

    /// Returns the offset behind the last row of the segment table.
    pub(super) fn segment_table_end(&self) -> u64 {
        self.segment_table + self.segments.len() as u64 * self.encoder.program_header_size()
    }

    pub fn tables_end(&self) -> u64 {
        let table_end = |start: u64, count: usize, size: u64| {
            if count == 0 {
                0
            } else {
                start + count as u64 * size
            }
        };
        let sections = table_end(
            self.section_table,
            self.sections.len(),
            self.encoder.section_header_size(),
        );
        let segments = table_end(
            self.segment_table,
            self.segments.len(),
            self.encoder.program_header_size(),
        );
        let contents = self
            .segments
            .iter()
            .map(|segment| segment.p_offset.saturating_add(segment.p_filesz));
        contents
            .chain([sections, segments])
            .fold(self.encoder.file_header_size(), u64::max)
    }

    /// The file header of `data` for tables of another size and place.
    pub(super) fn updated(&self, data: &Region, layout: &FileHeaderLayout) -> Result<Vec<u8>> {
        let endian = self.encoder.endian();
        macro_rules! update {
            ($class:ident) => {{
                let mut file: $class<Endianness> = record(data, 0, "the ELF header")?;
                let count = u16::try_from(layout.section_num)
                    .ok()
                    .filter(|&count| count < elf::SHN_LORESERVE);
                file.e_phoff.set(endian, layout.e_phoff as _);
                file.e_phnum.set(endian, layout.segment_num as u16);
                file.e_shoff.set(endian, layout.e_shoff as _);
                file.e_shnum.set(endian, count.unwrap_or(0));
                file.e_shstrndx
                    .set(endian, elf::SymbolSection::new(layout.shstrtab_index));
                bytes_of(&file).to_vec()
            }};
        }
        Ok(if self.encoder.is_64() {
            update!(FileHeader64)
        } else {
            update!(FileHeader32)
        })
    }

    pub fn arch(&self) -> &'static str {
        match (
            self.machine,
            self.encoder.is_64(),
            self.encoder.endian().is_big_endian(),
        ) {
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

fn read_table<T: object::Pod>(
    data: &Region,
    offset: u64,
    count: u64,
    size: u16,
    what: &str,
) -> Result<Vec<T>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    if usize::from(size) != size_of::<T>() {
        return Err(data.damaged(
            offset,
            format!(
                "{what} has entries of {size} bytes instead of {}",
                size_of::<T>()
            ),
        ));
    }
    Ok(records(&data.read(offset, count.saturating_mul(size.into()), what)?).to_vec())
}

fn read_header<Elf: FileHeader<Endian = Endianness>>(
    data: &Region,
    head: &[u8],
    encoder: Encoder,
) -> Result<Header> {
    let endian = encoder.endian();
    let file: &Elf = records(head)
        .first()
        .ok_or_else(|| data.damaged(0, "the ELF header is cut short"))?;
    let (section_table, segment_table) = (file.e_shoff(endian).into(), file.e_phoff(endian).into());
    let count = match file.e_shnum(endian) {
        _ if section_table == 0 => 0,
        0 => record::<Elf::SectionHeader>(data, section_table, "the section table")?
            .sh_size(endian)
            .into(),
        count => count.into(),
    };
    let raw: Vec<Elf::SectionHeader> = read_table(
        data,
        section_table,
        count,
        file.e_shentsize(endian),
        "the section table",
    )?;
    let sections: Vec<_> = raw
        .iter()
        .map(|section| SectionHeader::from_raw(endian, section))
        .collect();
    let count = if segment_table == 0 {
        0
    } else {
        file.e_phnum(endian).into()
    };
    let raw: Vec<Elf::ProgramHeader> = read_table(
        data,
        segment_table,
        count,
        file.e_phentsize(endian),
        "the segment table",
    )?;
    let segments = raw
        .iter()
        .map(|segment| ProgramHeader::from_raw(endian, segment))
        .collect();
    let section_names = match file.e_shstrndx(endian) {
        elf::SHN_XINDEX => sections.first().map_or(0, |first| first.sh_link as usize),
        index => index.0.into(),
    };
    let (file_type, machine, flags) = (
        file.e_type(endian),
        file.e_machine(endian),
        file.e_flags(endian).0,
    );
    Ok(Header {
        encoder,
        file_type,
        machine,
        flags,
        section_table,
        segment_table,
        section_names,
        sections,
        segments,
    })
}

pub(super) fn sections(data: &Region, header: &Header) -> Result<Vec<Section>> {
    if header.sections.is_empty() {
        return Ok(loaded_segments(header));
    }
    let Some(names) = header.sections.get(header.section_names) else {
        return Err(data.damaged(
            header.section_table,
            "the section that holds the section names does not exist",
        ));
    };
    let names = (header.section_names != 0)
        .then(|| {
            StringTable::read(data.slice(
                names.sh_offset,
                names.sh_size,
                "the table of section names",
            )?)
        })
        .transpose()?;
    // Intel's CPU images keep their contents in sections of type NULL, so only the first one counts as empty.
    let section = |raw: &SectionHeader| {
        Ok::<_, Error>(Section {
            name: names
                .as_ref()
                .map(|names| names.get(raw.sh_name.into()))
                .transpose()?
                .unwrap_or_default(),
            address: raw.sh_addr,
            offset: raw.sh_offset,
            size: if has_no_bytes(header, raw) {
                0
            } else {
                raw.sh_size
            },
            alignment: raw.sh_addralign,
            loaded: raw.sh_flags.contains(elf::SHF_ALLOC),
            writable: raw.sh_flags.contains(elf::SHF_WRITE),
            executable: raw.sh_flags.contains(elf::SHF_EXECINSTR),
            in_group: raw.sh_flags.contains(elf::SHF_GROUP),
        })
    };
    std::iter::once(Ok(Section::default()))
        .chain(header.sections[1..].iter().map(section))
        .collect()
}

/// A cubin has types of its own for global, local, shared and reserved shared memory.
fn has_no_bytes(header: &Header, section: &SectionHeader) -> bool {
    const DEVICE_MEMORY: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];
    section.sh_type == elf::SHT_NOBITS
        || (header.machine == elf::EM_CUDA && DEVICE_MEMORY.contains(&section.sh_type.0))
}

fn loaded_segments(header: &Header) -> Vec<Section> {
    let loaded = header.loads().map(|segment| Section {
        address: segment.p_vaddr,
        offset: segment.p_offset,
        size: segment.p_filesz,
        loaded: true,
        writable: segment.p_flags.contains(elf::PF_W),
        ..Section::default()
    });
    std::iter::once(Section::default()).chain(loaded).collect()
}

pub(super) fn global_symbol(st_name: u32, kind: elf::SymbolType) -> Sym {
    let (st_info, st_other) = (elf::STB_GLOBAL | kind, elf::SymbolOther(0));
    Sym {
        section: None,
        st_name,
        st_info,
        st_other,
        st_shndx: elf::SHN_UNDEF,
        st_value: 0,
        st_size: 0,
    }
}

/// A segment that is as large in memory as in the file.
pub fn segment(p_type: ProgramType, p_flags: ProgramFlags, place: &SectionHeader) -> ProgramHeader {
    let SectionHeader {
        sh_offset: p_offset,
        sh_addr: p_vaddr,
        sh_size: size,
        sh_addralign: p_align,
        ..
    } = *place;
    ProgramHeader {
        p_type,
        p_flags,
        p_offset,
        p_vaddr,
        p_paddr: p_vaddr,
        p_filesz: size,
        p_memsz: size,
        p_align,
    }
}

/// The entries and their terminator.
pub(super) fn dynamic_table(encoder: Encoder, entries: &[(DynamicTag, u64)]) -> Result<Vec<u8>> {
    let mut table = Vec::new();
    for &(tag, value) in entries.iter().chain([&(elf::DT_NULL, 0)]) {
        encoder
            .dynamic(&mut table, tag, value)
            .map_err(cannot_lay_out)?;
    }
    Ok(table)
}
