//! The headers of COFF objects (bigobj too) and PE images.

use object::LittleEndian as LE;
use object::pe::{self, ImageOptionalHeader32, ImageOptionalHeader64, ImageSectionHeader};
use object::read::coff::CoffHeader;

use super::parts::Section;
use crate::fields::{StringTable, padded, record, records};
use crate::{Region, Result};

const BIGOBJ: pe::ClsId = pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID;
pub const SECTION_HEADER_SIZE: u64 = size_of::<ImageSectionHeader>() as u64;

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
    pub directories: Vec<pe::ImageDataDirectory>,
}

impl Image {
    fn parse(data: &Region, offset: u64, size: u64) -> Result<Self> {
        let bytes = data.read(offset, size, "the optional header")?;
        let Some(narrow) = records::<ImageOptionalHeader32>(&bytes).first() else {
            return Err(data.damaged(offset, "the optional header is too short"));
        };
        let wide = narrow.magic.get(LE) == pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC;
        let (base, fixed_size) = if wide {
            (
                padded::<ImageOptionalHeader64>(&bytes).image_base.get(LE),
                size_of::<ImageOptionalHeader64>(),
            )
        } else {
            (narrow.image_base.get(LE).into(), size_of_val(narrow))
        };
        Ok(Self {
            offset,
            wide,
            base,
            directories: records(bytes.get(fixed_size..).unwrap_or_default()).to_vec(),
        })
    }

    /// The address and size of a data directory, where the file has it.
    pub fn directory(&self, index: usize) -> Option<(u32, u32)> {
        Some(self.directories.get(index)?.address_range()).filter(|&(address, _)| address != 0)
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
pub fn anonymous_header(head: &[u8]) -> Option<pe::ImportObjectHeader> {
    records(head)
        .first()
        .copied()
        .filter(|_| head.starts_with(&[0, 0, 0xff, 0xff]))
}

/// The architecture of an object or import stub, from its first bytes.
pub fn machine_of(head: &[u8]) -> Option<&'static str> {
    let file: &pe::ImageFileHeader = records(head).first()?;
    arch(
        anonymous_header(head)
            .map_or(file.machine, |header| header.machine)
            .get(LE),
    )
}

impl Header {
    pub(super) fn parse(data: &Region, head: &[u8]) -> Result<Option<Self>> {
        let Some(file) = records::<pe::ImageFileHeader>(head).first() else {
            return Ok(None);
        };
        if let Some(dos) = records::<pe::ImageDosHeader>(head)
            .first()
            .filter(|_| head.starts_with(b"MZ"))
        {
            let signature = u64::from(dos.nt_headers_offset());
            if !data.skip(signature).starts_with(b"PE\0\0")? {
                return Ok(None);
            }
            let file: pe::ImageFileHeader = record(data, signature + 4, "the PE header")?;
            let offset = signature + 4 + size_of_val(&file) as u64;
            let size = file.size_of_optional_header.get(LE).into();
            let image = Some(Image::parse(data, offset, size)?);
            Ok(Some(Self {
                image,
                ..read_tables(data, &file, offset + size, file.time_date_stamp.get(LE))?
            }))
        } else if anonymous_header(head).is_some()
            && padded::<pe::AnonObjectHeader>(head).class_id == BIGOBJ
        {
            let file: pe::AnonObjectHeaderBigobj = record(data, 0, "the bigobj header")?;
            read_tables(
                data,
                &file,
                size_of_val(&file) as u64,
                file.time_date_stamp.get(LE),
            )
            .map(Some)
        } else if arch(file.machine.get(LE)).is_some() && file.size_of_optional_header.get(LE) == 0
        {
            read_tables(
                data,
                file,
                size_of_val(file) as u64,
                file.time_date_stamp.get(LE),
            )
            .map(Some)
        } else {
            Ok(None)
        }
    }

    /// Returns the offset in `data` behind the last of its headers and tables.
    pub(super) fn tables_end(&self, data: &Region) -> u64 {
        let mut end = self.section_table + self.sections.len() as u64 * SECTION_HEADER_SIZE;
        let mut tables = vec![self.strings.clone()];
        for section in &self.sections {
            tables.extend(relocations(data, section));
            let lines = data.skip(section.pointer_to_linenumbers.get(LE).into());
            tables.push(lines.take(u64::from(section.number_of_linenumbers.get(LE)) * 6));
        }
        for table in tables.iter().filter(|table| !table.is_empty()) {
            end = end.max(table.end() - data.start());
        }
        end
    }

    pub(super) fn read_sections(&self, data: &Region) -> Result<Vec<Section>> {
        let has_long_names = self.sections.iter().any(|section| section.name[0] == b'/');
        let strings = StringTable::read(if has_long_names {
            self.strings.clone()
        } else {
            Region::default()
        })?;
        let mut sections = vec![Section::default()];
        for raw in &self.sections {
            let has = |flag: pe::SectionFlags| raw.characteristics.get(LE).contains(flag);
            let name = match raw.name_offset() {
                Ok(Some(offset)) if !self.strings.is_empty() => strings.get(offset.into())?,
                Err(_) if self.image.is_none() => {
                    return Err(data.damaged(self.section_table, "a section's name is invalid"));
                }
                _ => raw.raw_name().into(),
            };
            let offset = u64::from(raw.pointer_to_raw_data.get(LE));
            let mut size = if offset == 0 {
                0
            } else {
                raw.size_of_raw_data.get(LE)
            };
            if self.image.is_some() && raw.virtual_size.get(LE) != 0 {
                size = size.min(raw.virtual_size.get(LE));
            }
            let base = self.image.as_ref().map_or(0, |image| image.base);
            sections.push(Section {
                name,
                address: base.wrapping_add(raw.virtual_address.get(LE).into()),
                offset,
                size: size.into(),
                alignment: 1 << (raw.characteristics.get(LE).0 >> 20 & 0xf).saturating_sub(1),
                loaded: self.image.is_some()
                    || !(has(pe::IMAGE_SCN_LNK_REMOVE) || has(pe::IMAGE_SCN_MEM_DISCARDABLE)),
                writable: has(pe::IMAGE_SCN_MEM_WRITE),
                executable: has(pe::IMAGE_SCN_MEM_EXECUTE),
                in_group: has(pe::IMAGE_SCN_LNK_COMDAT),
            });
        }
        Ok(sections)
    }
}

fn read_tables<H: CoffHeader>(
    data: &Region,
    file: &H,
    section_table: u64,
    timestamp: u32,
) -> Result<Header> {
    let size = u64::from(file.number_of_sections()) * SECTION_HEADER_SIZE;
    let sections = records(&data.read(section_table, size, "the section table")?).to_vec();
    let (start, count) = (
        u64::from(file.pointer_to_symbol_table()),
        u64::from(file.number_of_symbols()),
    );
    let (mut symbols, mut strings) = (Region::default(), Region::default());
    if start != 0 {
        symbols = data.slice(
            start,
            count * size_of::<H::Symbol>() as u64,
            "the symbol table",
        )?;
        let size = u32::from_le_bytes(data.array(start + symbols.len(), "the string table")?);
        strings = data.slice(
            start + symbols.len(),
            size.max(4).into(),
            "the string table",
        )?;
    }
    let (machine, big, characteristics) = (
        file.machine(),
        H::is_type_bigobj(),
        file.characteristics().0,
    );
    Ok(Header {
        machine,
        big,
        timestamp,
        characteristics,
        section_table,
        sections,
        symbols,
        strings,
        image: None,
    })
}

/// The relocation records of a section. Past 65,535 of them, the first one holds their count.
pub fn relocations(data: &Region, section: &ImageSectionHeader) -> Result<Region> {
    let start = u64::from(section.pointer_to_relocations.get(LE));
    let count = match section.number_of_relocations.get(LE) {
        0 => return Ok(Region::default()),
        u16::MAX
            if section
                .characteristics
                .get(LE)
                .contains(pe::IMAGE_SCN_LNK_NRELOC_OVFL) =>
        {
            u32::from_le_bytes(data.array(start, "a section's relocations")?)
        }
        count => count.into(),
    };
    data.slice(
        start,
        u64::from(count) * size_of::<pe::ImageRelocation>() as u64,
        "a section's relocations",
    )
}

/// The relocations in `bytes` that do something.
pub fn effective(bytes: &[u8]) -> impl Iterator<Item = &pe::ImageRelocation> {
    records::<pe::ImageRelocation>(bytes)
        .iter()
        .filter(|entry| entry.typ.get(LE).0 != 0)
}

/// A name as a section header holds it: cut or padded to eight bytes.
pub(super) fn short_name(name: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| name.get(index).copied().unwrap_or(0))
}
