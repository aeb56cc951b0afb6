//! Rearranges an assembler's object into a fat object with the oddities of icc 15's, whose compiler is gone.
//! It shares no code with the product, so the product's reader is not checked against its own writer.

use anyhow::{Context, Result};

const HEADER: usize = 64;
const SHT_SYMTAB: usize = 2;
const SHT_NOBITS: usize = 8;
const SHT_GROUP: usize = 17;
const SHF_EXCLUDE: usize = 0x8000_0000;

/// A field of an ELF64 file or section header: offset and width.
#[derive(Clone, Copy)]
struct Field(usize, usize);
const E_SHOFF: Field = Field(40, 8);
const E_SHNUM: Field = Field(60, 2);
const E_SHSTRNDX: Field = Field(62, 2);
const NAME: Field = Field(0, 4);
const TYPE: Field = Field(4, 4);
const FLAGS: Field = Field(8, 8);
const OFFSET: Field = Field(24, 8);
const SIZE: Field = Field(32, 8);
const LINK: Field = Field(40, 4);

fn get(bytes: &[u8], Field(at, width): Field) -> usize {
    bytes[at..at + width]
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | usize::from(byte))
}

fn set(bytes: &mut [u8], Field(at, width): Field, value: usize) {
    bytes[at..at + width].copy_from_slice(&(value as u64).to_le_bytes()[..width]);
}

/// One string table for symbols and sections, unnamed groups, unaligned offsets, and `.micobj` with alignment 0
/// behind the section header table.
pub fn fat_object(host: &[u8], device: &[u8]) -> Result<Vec<u8>> {
    let table = &host[get(host, E_SHOFF)..][..get(host, E_SHNUM) * HEADER];
    let mut sections: Vec<(Vec<u8>, Vec<u8>)> = table
        .chunks(HEADER)
        .map(|header| {
            let size = if get(header, TYPE) == SHT_NOBITS {
                0
            } else {
                get(header, SIZE)
            };
            (
                header.to_vec(),
                host[get(header, OFFSET)..][..size].to_vec(),
            )
        })
        .collect();
    // The GNU assembler puts the section names last, so dropping them renumbers nothing.
    let (_, section_names) = sections.pop().context("no sections")?;
    let symbols = sections
        .iter()
        .find(|(header, _)| get(header, TYPE) == SHT_SYMTAB)
        .context("no symbols")?;
    let strings = get(&symbols.0, LINK);
    let shift = sections[strings].1.len();
    sections[strings].1.extend(&section_names);
    let micobj_name = sections[strings].1.len();
    sections[strings].1.extend(b".micobj\0");

    let mut file = host[..HEADER].to_vec();
    for (header, data) in &mut sections[1..] {
        let name = if get(header, TYPE) == SHT_GROUP {
            0
        } else {
            get(header, NAME) + shift
        };
        set(header, NAME, name);
        set(header, OFFSET, file.len());
        if !data.is_empty() {
            set(header, SIZE, data.len());
        }
        file.extend(&*data);
    }
    let table_offset = file.len().next_multiple_of(4);
    file.resize(table_offset, 0);
    set(&mut file, E_SHOFF, table_offset);
    set(&mut file, E_SHSTRNDX, strings);
    file.extend(sections.iter().flat_map(|(header, _)| header));
    let mut micobj = [0; HEADER];
    let payload = file.len() + HEADER;
    for (field, value) in [
        (NAME, micobj_name),
        (TYPE, 1),
        (FLAGS, SHF_EXCLUDE),
        (OFFSET, payload),
        (SIZE, device.len()),
    ] {
        set(&mut micobj, field, value);
    }
    file.extend(micobj);
    file.extend(device);
    Ok(file)
}
