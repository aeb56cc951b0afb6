//! The file header, the section table and the segment table.

use std::mem::offset_of;

use object::elf::{self, FileHeader32, FileHeader64, SectionType};
use object::read::elf::{FileHeader, SectionHeader as _};
use object::write::elf::{FileHeaderLayout, ProgramHeader, SectionHeader};
use object::{Endian, Endianness, bytes_of};

use crate::fields::{padded, record, records};
use crate::{Region, Result};

/// The machine of the Xeon Phi coprocessor. The `object` crate spells it with a zero.
pub const EM_K1OM: elf::Machine = elf::EM_K10M;

/// Knows a file's class and byte order, and writes records in them.
pub type Encoder = object::write::elf::Encoder<Endianness>;

/// What the first bytes of an ELF file say about it.
#[derive(Clone, Copy)]
pub struct Identity {
    /// Its class and byte order.
    pub encoder: Encoder,
    /// Whether it is an object, a program, a shared object or something of a vendor's.
    pub file_type: elf::FileType,
    /// The processor that it is for.
    pub machine: elf::Machine,
}

/// Returns the class, type and machine of the ELF file that starts with `head`, if it is one.
pub fn identify(head: &[u8]) -> Option<Identity> {
    // The classes agree in these fields.
    type Start = FileHeader32<Endianness>;
    if head.len() < offset_of!(Start, e_version) {
        return None;
    }
    let start: Start = padded(head);
    let has_class = start.is_class_32() || start.is_class_64();
    let has_byte_order = start.is_little_endian() || start.is_big_endian();
    if start.e_ident.magic != elf::ELFMAG || !has_class || !has_byte_order {
        return None;
    }

    let endian = start.endian().ok()?;
    Some(Identity {
        encoder: Encoder::new(endian, start.is_class_64(), elf::EM_NONE),
        file_type: start.e_type(endian),
        machine: start.e_machine(endian),
    })
}

/// The headers of an ELF file, in one form for both classes.
pub struct Header {
    /// Its class and byte order.
    pub encoder: Encoder,
    /// Its `e_type`.
    pub file_type: elf::FileType,
    /// Its `e_machine`.
    pub machine: elf::Machine,
    /// Its `e_flags`, whose meaning depends on the machine.
    pub flags: u32,
    /// The offset of the section table.
    pub section_table: u64,
    /// The offset of the segment table.
    pub segment_table: u64,
    /// The index of the section that holds the section names.
    pub section_names: usize,
    /// The section table. Where the file has none, `Object::sections` shows the loaded segments.
    pub sections: Vec<SectionHeader>,
    /// The segment table.
    pub segments: Vec<ProgramHeader>,
}

impl Header {
    /// Reads the headers of `data`, which starts with `head`.
    pub(in crate::host) fn parse(data: &Region, head: &[u8]) -> Result<Self> {
        let Some(Identity { encoder, .. }) = identify(head) else {
            let cause = "the ELF header is cut short or has no valid class";
            return Err(data.damaged(elf::ELFMAG.len() as u64, cause));
        };
        if encoder.is_64() {
            read_header::<FileHeader64<_>>(data, head, encoder)
        } else {
            read_header::<FileHeader32<_>>(data, head, encoder)
        }
    }

    /// Tells whether the file has the class and byte order of x86-64 and AArch64.
    pub(crate) fn is_64_little_endian(&self) -> bool {
        self.encoder.is_64() && self.encoder.endian().is_little_endian()
    }

    /// Returns the index of the first section of this type.
    pub fn section_of_type(&self, kind: SectionType) -> Option<usize> {
        self.sections
            .iter()
            .position(|section| section.sh_type == kind)
    }

    /// Returns the index of the symbol table, or in a stripped file that of the dynamic symbols.
    pub(crate) fn fullest_symbol_table(&self) -> Option<usize> {
        self.section_of_type(elf::SHT_SYMTAB)
            .or_else(|| self.section_of_type(elf::SHT_DYNSYM))
    }

    /// Tells whether `--gc-sections` must keep the section.
    pub fn is_retained(&self, section: usize) -> bool {
        self.sections[section]
            .sh_flags
            .contains(elf::SHF_GNU_RETAIN)
    }

    /// Tells whether the section has no special type.
    pub fn is_plain(&self, section: usize) -> bool {
        self.sections[section].sh_type == elf::SHT_PROGBITS
    }

    /// Returns the loaded segments.
    pub fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments
            .iter()
            .filter(|segment| segment.p_type == elf::PT_LOAD)
    }

    /// Returns the segment that holds the dynamic table.
    pub(in crate::host) fn dynamic_segment(&self) -> Option<&ProgramHeader> {
        self.segments
            .iter()
            .find(|segment| segment.p_type == elf::PT_DYNAMIC)
    }

    /// Returns the size of the section table.
    pub(crate) fn section_table_size(&self) -> u64 {
        self.sections.len() as u64 * self.encoder.section_header_size()
    }

    /// Returns the size of the segment table.
    pub(crate) fn segment_table_size(&self) -> u64 {
        self.segments.len() as u64 * self.encoder.program_header_size()
    }

    /// Returns the offset behind the last row of the segment table.
    pub(super) fn segment_table_end(&self) -> u64 {
        self.segment_table + self.segment_table_size()
    }

    /// Returns the offset behind the last of the headers, their tables and the segments.
    pub fn tables_end(&self) -> u64 {
        let mut end = self.encoder.file_header_size();
        if !self.sections.is_empty() {
            end = end.max(self.section_table + self.section_table_size());
        }
        if !self.segments.is_empty() {
            end = end.max(self.segment_table_end());
        }
        for segment in &self.segments {
            end = end.max(segment.p_offset.saturating_add(segment.p_filesz));
        }
        end
    }

    /// Returns the file header of `data` for tables of another size and place.
    pub(in crate::host) fn updated(
        &self,
        data: &Region,
        layout: &FileHeaderLayout,
    ) -> Result<Vec<u8>> {
        let endian = self.encoder.endian();
        // A larger number stands in the first section's header.
        let section_count = if layout.section_num < elf::SHN_LORESERVE.into() {
            layout.section_num as u16
        } else {
            0
        };
        let section_names = elf::SymbolSection::new(layout.shstrtab_index);

        // The two classes have the same fields, but no trait that sets them.
        macro_rules! update {
            ($class:ident) => {{
                let mut file: $class<Endianness> = record(data, 0, "the ELF header")?;
                file.e_phoff.set(endian, layout.e_phoff as _);
                file.e_phnum.set(endian, layout.segment_num as u16);
                file.e_shoff.set(endian, layout.e_shoff as _);
                file.e_shnum.set(endian, section_count);
                file.e_shstrndx.set(endian, section_names);
                Ok(bytes_of(&file).to_vec())
            }};
        }
        if self.encoder.is_64() {
            update!(FileHeader64)
        } else {
            update!(FileHeader32)
        }
    }

    /// Returns the machine as a triple spells it, or `unknown`.
    pub fn arch(&self) -> &'static str {
        let is_big_endian = self.encoder.endian().is_big_endian();
        match self.machine {
            elf::EM_X86_64 => "x86_64",
            elf::EM_386 => "i386",
            elf::EM_AARCH64 if is_big_endian => "aarch64_be",
            elf::EM_AARCH64 => "aarch64",
            elf::EM_ARM => "arm",
            elf::EM_PPC => "powerpc",
            elf::EM_PPC64 if is_big_endian => "powerpc64",
            elf::EM_PPC64 => "powerpc64le",
            elf::EM_S390 => "s390x",
            elf::EM_RISCV if self.encoder.is_64() => "riscv64",
            elf::EM_RISCV => "riscv32",
            elf::EM_LOONGARCH => "loongarch64",
            elf::EM_AMDGPU => "amdgcn",
            elf::EM_CUDA => "nvptx64",
            EM_K1OM => "k1om",
            _ => "unknown",
        }
    }
}

fn read_header<Elf: FileHeader<Endian = Endianness>>(
    data: &Region,
    head: &[u8],
    encoder: Encoder,
) -> Result<Header> {
    let endian = encoder.endian();
    let Some(file) = records::<Elf>(head).first() else {
        return Err(data.damaged(0, "the ELF header is cut short"));
    };
    let sections = read_section_table(data, file, endian)?;
    let segments = read_segment_table(data, file, endian)?;
    let section_names = match file.e_shstrndx(endian) {
        elf::SHN_XINDEX => sections.first().map_or(0, |first| first.sh_link as usize),
        index => index.0.into(),
    };

    Ok(Header {
        encoder,
        file_type: file.e_type(endian),
        machine: file.e_machine(endian),
        flags: file.e_flags(endian).0,
        section_table: file.e_shoff(endian).into(),
        segment_table: file.e_phoff(endian).into(),
        section_names,
        sections,
        segments,
    })
}

fn read_section_table<Elf: FileHeader<Endian = Endianness>>(
    data: &Region,
    file: &Elf,
    endian: Endianness,
) -> Result<Vec<SectionHeader>> {
    const WHAT: &str = "the section table";
    let offset: u64 = file.e_shoff(endian).into();
    if offset == 0 {
        return Ok(Vec::new());
    }
    let mut count = u64::from(file.e_shnum(endian));
    if count == 0 {
        // With extended numbering, the first row holds the count.
        let first: Elf::SectionHeader = record(data, offset, WHAT)?;
        count = first.sh_size(endian).into();
    }

    let rows: Vec<Elf::SectionHeader> =
        read_table(data, offset, count, file.e_shentsize(endian), WHAT)?;
    let sections = rows.iter().map(|row| SectionHeader::from_raw(endian, row));
    Ok(sections.collect())
}

fn read_segment_table<Elf: FileHeader<Endian = Endianness>>(
    data: &Region,
    file: &Elf,
    endian: Endianness,
) -> Result<Vec<ProgramHeader>> {
    const WHAT: &str = "the segment table";
    let offset: u64 = file.e_phoff(endian).into();
    if offset == 0 {
        return Ok(Vec::new());
    }
    let count = file.e_phnum(endian).into();

    let rows: Vec<Elf::ProgramHeader> =
        read_table(data, offset, count, file.e_phentsize(endian), WHAT)?;
    let segments = rows.iter().map(|row| ProgramHeader::from_raw(endian, row));
    Ok(segments.collect())
}

fn read_table<T: object::Pod>(
    data: &Region,
    offset: u64,
    count: u64,
    row_size: u16,
    what: &str,
) -> Result<Vec<T>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let expected = size_of::<T>();
    if usize::from(row_size) != expected {
        let cause = format!("{what} has entries of {row_size} bytes instead of {expected}");
        return Err(data.damaged(offset, cause));
    }
    let bytes = data.read(offset, count.saturating_mul(row_size.into()), what)?;
    Ok(records(&bytes).to_vec())
}
