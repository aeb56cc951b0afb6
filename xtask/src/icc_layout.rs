//! Rearranges an assembler's object into a fat object with the oddities of icc 15's, whose compiler
//! is gone.
//!
//! This shares no code with the product, so that the product's reader is not checked against its
//! own writer.

use anyhow::{Context, Result};

use crate::little_endian::Field;

/// In ELF64, the file header and a section header have the same size.
const HEADER_SIZE: usize = 64;

const SHT_PROGBITS: usize = 1;
const SHT_SYMTAB: usize = 2;
const SHT_NOBITS: usize = 8;
const SHT_GROUP: usize = 17;
const SHF_EXCLUDE: usize = 0x8000_0000;

const E_SHOFF: Field = Field::new(40, 8);
const E_SHNUM: Field = Field::new(60, 2);
const E_SHSTRNDX: Field = Field::new(62, 2);

const SH_NAME: Field = Field::new(0, 4);
const SH_TYPE: Field = Field::new(4, 4);
const SH_FLAGS: Field = Field::new(8, 8);
const SH_OFFSET: Field = Field::new(24, 8);
const SH_SIZE: Field = Field::new(32, 8);
const SH_LINK: Field = Field::new(40, 4);

struct Section {
    header: Vec<u8>,
    data: Vec<u8>,
}

/// Returns the `host` object with the `device` object in a section `.micobj`.
///
/// As in icc's objects, symbols and sections share one string table, groups have no names, offsets
/// are not aligned, and `.micobj` has the alignment 0 and lies behind the section header table.
pub fn fat_object(host: &[u8], device: &[u8]) -> Result<Vec<u8>> {
    let mut sections = read_sections(host);

    // The GNU assembler puts the section names last, so dropping them renumbers nothing.
    let section_names = sections.pop().context("no sections")?.data;
    let symbols = sections
        .iter()
        .find(|section| SH_TYPE.get(&section.header) == SHT_SYMTAB)
        .context("no symbols")?;
    let strings_index = SH_LINK.get(&symbols.header);

    let strings = &mut sections[strings_index].data;
    let names_start = strings.len();
    strings.extend(section_names);
    let micobj_name = strings.len();
    strings.extend(b".micobj\0");

    let mut file = host[..HEADER_SIZE].to_vec();
    for Section { header, data } in &mut sections[1..] {
        let name = match SH_TYPE.get(header) {
            SHT_GROUP => 0,
            _ => names_start + SH_NAME.get(header),
        };
        SH_NAME.set(header, name);
        SH_OFFSET.set(header, file.len());
        if !data.is_empty() {
            SH_SIZE.set(header, data.len());
        }
        file.extend_from_slice(data);
    }

    let table_offset = file.len().next_multiple_of(4);
    file.resize(table_offset, 0);
    E_SHOFF.set(&mut file, table_offset);
    E_SHSTRNDX.set(&mut file, strings_index);
    for section in sections {
        file.extend(section.header);
    }

    let mut micobj = [0; HEADER_SIZE];
    SH_NAME.set(&mut micobj, micobj_name);
    SH_TYPE.set(&mut micobj, SHT_PROGBITS);
    SH_FLAGS.set(&mut micobj, SHF_EXCLUDE);
    SH_OFFSET.set(&mut micobj, file.len() + HEADER_SIZE);
    SH_SIZE.set(&mut micobj, device.len());
    file.extend(micobj);
    file.extend(device);
    Ok(file)
}

fn read_sections(object: &[u8]) -> Vec<Section> {
    let table = &object[E_SHOFF.get(object)..][..E_SHNUM.get(object) * HEADER_SIZE];
    let mut sections = Vec::new();
    for header in table.chunks(HEADER_SIZE) {
        let size = match SH_TYPE.get(header) {
            SHT_NOBITS => 0,
            _ => SH_SIZE.get(header),
        };
        sections.push(Section {
            header: header.to_vec(),
            data: object[SH_OFFSET.get(header)..][..size].to_vec(),
        });
    }
    sections
}
