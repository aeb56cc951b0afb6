//! The headers of COFF objects (bigobj too) and PE files.

use object::LittleEndian as LE;
use object::pe::{self, ImageOptionalHeader32, ImageOptionalHeader64, ImageSectionHeader};
use object::read::coff::CoffHeader;

use crate::bytes::strings::StringTable;
use crate::fields::{padded, record, records};
use crate::host::parts::Section;
use crate::{Region, Result};

/// The size of one row of the section table.
pub const SECTION_HEADER_SIZE: u64 = size_of::<ImageSectionHeader>() as u64;
const LINE_NUMBER_SIZE: u64 = 6;
const PE_SIGNATURE: &[u8] = b"PE\0\0";
/// An anonymous header starts with no machine and an impossible number of sections.
const ANONYMOUS_SIGNATURE: &[u8] = &[0, 0, 0xff, 0xff];
/// The string table starts with its own size, in so many bytes.
const STRING_TABLE_SIZE_FIELD: u32 = 4;

/// The headers of a COFF object or a PE file.
pub struct Header {
    /// The processor that the file is for.
    pub machine: pe::Machine,
    /// Whether it is a bigobj, whose section numbers have 32 bits.
    pub big: bool,
    /// When it was written, or what its writer put in that place.
    pub timestamp: u32,
    /// The flags in its file header.
    pub characteristics: u16,
    /// The offset of the section table.
    pub section_table: u64,
    /// The section table. The first row is that of section 1.
    pub sections: Vec<ImageSectionHeader>,
    /// The symbol table, which may be empty.
    pub symbols: Region,
    /// The string table with the size in front of it. It is empty where there is no symbol table.
    pub strings: Region,
    /// The optional header, which only a PE file has.
    pub image: Option<Image>,
}

/// The optional header of a PE file.
pub struct Image {
    /// Where it lies in the file.
    pub offset: u64,
    /// Whether the file has 64-bit addresses.
    pub wide: bool,
    /// The address at which the file prefers to be loaded. Relative addresses count from it.
    pub base: u64,
    /// The data directories, which tell where the loader's tables lie.
    pub directories: Vec<pe::ImageDataDirectory>,
}

/// Where one of the tables of a PE file lies.
#[derive(Clone, Copy)]
pub struct Directory {
    /// Its relative address. For the signature, this is an offset in the file.
    pub address: u32,
    /// The number of its bytes.
    pub size: u32,
}

impl Image {
    fn parse(data: &Region, offset: u64, size: u64) -> Result<Self> {
        let bytes = data.read(offset, size, "the optional header")?;
        let Some(narrow) = records::<ImageOptionalHeader32>(&bytes).first() else {
            return Err(data.damaged(offset, "the optional header is too short"));
        };

        let wide = narrow.magic.get(LE) == pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC;
        let mut base = narrow.image_base.get(LE).into();
        let mut fixed_size = size_of::<ImageOptionalHeader32>();
        if wide {
            base = padded::<ImageOptionalHeader64>(&bytes).image_base.get(LE);
            fixed_size = size_of::<ImageOptionalHeader64>();
        }
        let directories = records(bytes.get(fixed_size..).unwrap_or_default()).to_vec();
        Ok(Self {
            offset,
            wide,
            base,
            directories,
        })
    }

    /// Returns the data directory with this index, where the file has that table.
    pub fn directory(&self, index: usize) -> Option<Directory> {
        let (address, size) = self.directories.get(index)?.address_range();
        if address == 0 {
            return None;
        }
        Some(Directory { address, size })
    }
}

/// Returns a machine as a triple spells it, if it is one that we know.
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

/// Returns the start that import stubs, bigobj files and the objects of `cl /GL` share, if `head` has it.
pub fn anonymous_header(head: &[u8]) -> Option<pe::ImportObjectHeader> {
    if !head.starts_with(ANONYMOUS_SIGNATURE) {
        return None;
    }
    records(head).first().copied()
}

/// Returns the number that an object or import stub which starts with `head` has for its machine.
pub(crate) fn stated_machine(head: &[u8]) -> Option<pe::Machine> {
    if let Some(header) = anonymous_header(head) {
        return Some(header.machine.get(LE));
    }
    let header: &pe::ImageFileHeader = records(head).first()?;
    Some(header.machine.get(LE))
}

/// Returns the architecture of the object or import stub that starts with `head`.
pub fn machine_of(head: &[u8]) -> Option<&'static str> {
    arch(stated_machine(head)?)
}

impl Header {
    /// Reads the headers of `data`, which starts with `head`. Returns `None` where it is no COFF or PE file.
    pub(in crate::host) fn parse(data: &Region, head: &[u8]) -> Result<Option<Self>> {
        if head.starts_with(b"MZ")
            && let Some(dos) = records::<pe::ImageDosHeader>(head).first()
        {
            return Self::parse_pe(data, dos.nt_headers_offset().into());
        }

        let class = padded::<pe::AnonObjectHeader>(head).class_id;
        if anonymous_header(head).is_some() && class == pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID {
            let file: pe::AnonObjectHeaderBigobj = record(data, 0, "the bigobj header")?;
            let timestamp = file.time_date_stamp.get(LE);
            let header = Self::read_tables(data, &file, size_of_val(&file) as u64, timestamp)?;
            return Ok(Some(header));
        }

        // An ordinary object has no magic number.
        let Some(file) = records::<pe::ImageFileHeader>(head).first() else {
            return Ok(None);
        };
        if arch(file.machine.get(LE)).is_none() || file.size_of_optional_header.get(LE) != 0 {
            return Ok(None);
        }
        let timestamp = file.time_date_stamp.get(LE);
        let header = Self::read_tables(data, file, size_of_val(file) as u64, timestamp)?;
        Ok(Some(header))
    }

    /// `signature` is where the DOS header says that the PE headers start.
    fn parse_pe(data: &Region, signature: u64) -> Result<Option<Self>> {
        if !data.skip(signature).starts_with(PE_SIGNATURE)? {
            return Ok(None);
        }
        let file_offset = signature + PE_SIGNATURE.len() as u64;
        let file: pe::ImageFileHeader = record(data, file_offset, "the PE header")?;
        let image_offset = file_offset + size_of_val(&file) as u64;
        let image_size = u64::from(file.size_of_optional_header.get(LE));
        let image = Image::parse(data, image_offset, image_size)?;

        let timestamp = file.time_date_stamp.get(LE);
        let mut header = Self::read_tables(data, &file, image_offset + image_size, timestamp)?;
        header.image = Some(image);
        Ok(Some(header))
    }

    fn read_tables<H: CoffHeader>(
        data: &Region,
        file: &H,
        section_table: u64,
        timestamp: u32,
    ) -> Result<Self> {
        let table_size = u64::from(file.number_of_sections()) * SECTION_HEADER_SIZE;
        let table = data.read(section_table, table_size, "the section table")?;
        let mut header = Self {
            machine: file.machine(),
            big: H::is_type_bigobj(),
            timestamp,
            characteristics: file.characteristics().0,
            section_table,
            sections: records(&table).to_vec(),
            symbols: Region::default(),
            strings: Region::default(),
            image: None,
        };

        let symbols_start = u64::from(file.pointer_to_symbol_table());
        if symbols_start != 0 {
            let symbols_size = u64::from(file.number_of_symbols()) * size_of::<H::Symbol>() as u64;
            header.symbols = data.slice(symbols_start, symbols_size, "the symbol table")?;

            let strings_start = symbols_start + symbols_size;
            let stated_size = u32::from_le_bytes(data.array(strings_start, "the string table")?);
            let strings_size = stated_size.max(STRING_TABLE_SIZE_FIELD).into();
            header.strings = data.slice(strings_start, strings_size, "the string table")?;
        }
        Ok(header)
    }

    /// Returns the offset behind the last row of the section table.
    pub(super) fn section_table_end(&self) -> u64 {
        self.section_table + self.sections.len() as u64 * SECTION_HEADER_SIZE
    }

    /// Returns the offset in `data` behind the last of its headers and tables.
    pub(in crate::host) fn tables_end(&self, data: &Region) -> u64 {
        let mut tables = vec![self.strings.clone()];
        for section in &self.sections {
            tables.push(relocations(data, section).unwrap_or_default());
            tables.push(line_numbers(data, section).unwrap_or_default());
        }

        let mut end = self.section_table_end();
        for table in tables {
            if !table.is_empty() {
                end = end.max(table.end() - data.start());
            }
        }
        end
    }

    /// Returns the sections with their names, behind a placeholder for the number 0.
    pub(in crate::host) fn read_sections(&self, data: &Region) -> Result<Vec<Section>> {
        let has_long_names = self.sections.iter().any(|section| section.name[0] == b'/');
        let strings = if has_long_names {
            StringTable::read(self.strings.clone())?
        } else {
            StringTable::read(Region::default())?
        };
        let base = self.image.as_ref().map_or(0, |image| image.base);

        let mut sections = vec![Section::default()];
        for raw in &self.sections {
            let name = match raw.name_offset() {
                Ok(Some(offset)) if !self.strings.is_empty() => strings.get(offset.into())?,
                Err(_) if self.image.is_none() => {
                    return Err(data.damaged(self.section_table, "a section's name is invalid"));
                }
                _ => raw.raw_name().into(),
            };
            let flags = raw.characteristics.get(LE);
            let is_left_out = flags.contains(pe::IMAGE_SCN_LNK_REMOVE)
                || flags.contains(pe::IMAGE_SCN_MEM_DISCARDABLE);
            sections.push(Section {
                name,
                address: base.wrapping_add(raw.virtual_address.get(LE).into()),
                offset: raw.pointer_to_raw_data.get(LE).into(),
                size: self.size_in_file(raw).into(),
                alignment: alignment(flags),
                loaded: self.image.is_some() || !is_left_out,
                writable: flags.contains(pe::IMAGE_SCN_MEM_WRITE),
                executable: flags.contains(pe::IMAGE_SCN_MEM_EXECUTE),
                in_group: flags.contains(pe::IMAGE_SCN_LNK_COMDAT),
            });
        }
        Ok(sections)
    }

    /// A PE file pads its sections, and that padding does not count.
    fn size_in_file(&self, section: &ImageSectionHeader) -> u32 {
        if section.pointer_to_raw_data.get(LE) == 0 {
            return 0;
        }
        let stored = section.size_of_raw_data.get(LE);
        let in_memory = section.virtual_size.get(LE);
        if self.image.is_some() && in_memory != 0 {
            stored.min(in_memory)
        } else {
            stored
        }
    }
}

/// Bits 20 to 23 of a section's flags hold one more than the logarithm of its alignment, or 0.
fn alignment(flags: pe::SectionFlags) -> u64 {
    let field = (flags.0 >> 20) & 0xf;
    1 << field.saturating_sub(1)
}

/// Returns the relocation records of a section. Past 65,535 of them, the first one holds their count.
pub fn relocations(data: &Region, section: &ImageSectionHeader) -> Result<Region> {
    const WHAT: &str = "a section's relocations";
    let start = u64::from(section.pointer_to_relocations.get(LE));
    let flags = section.characteristics.get(LE);
    let count = match section.number_of_relocations.get(LE) {
        0 => return Ok(Region::default()),
        u16::MAX if flags.contains(pe::IMAGE_SCN_LNK_NRELOC_OVFL) => {
            u32::from_le_bytes(data.array(start, WHAT)?)
        }
        count => count.into(),
    };
    let size = u64::from(count) * size_of::<pe::ImageRelocation>() as u64;
    data.slice(start, size, WHAT)
}

/// Returns the relocations in `bytes` that do something.
pub fn effective(bytes: &[u8]) -> impl Iterator<Item = &pe::ImageRelocation> {
    records::<pe::ImageRelocation>(bytes)
        .iter()
        .filter(|entry| entry.typ.get(LE).0 != 0)
}

/// Returns the records of a section's line numbers, which only old compilers write.
pub(in crate::host) fn line_numbers(data: &Region, section: &ImageSectionHeader) -> Result<Region> {
    let size = u64::from(section.number_of_linenumbers.get(LE)) * LINE_NUMBER_SIZE;
    let rest = data.skip(section.pointer_to_linenumbers.get(LE).into());
    rest.slice(0, size, "a section's line numbers")
}

/// Returns a name as a section header holds it: cut or padded to eight bytes.
pub(in crate::host) fn short_name(name: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| name.get(index).copied().unwrap_or(0))
}
