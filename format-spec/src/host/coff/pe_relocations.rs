//! The base relocations of a PE file, which tell the loader the words that hold addresses.

use std::collections::BTreeMap;

use object::pe::{self, ImageBaseRelocation};
use object::{LittleEndian as LE, U16};

use super::header::Image;
use super::pe_tables::at_relative;
use crate::Result;
use crate::fields::{Put, records};
use crate::host::Object;

/// An entry has its offset in a page in so many bits, and its type above them.
const OFFSET_BITS: u32 = 12;
/// Each block of entries is for one page of this size.
const PAGE: u64 = 1 << OFFSET_BITS;
const BLOCK_HEADER_SIZE: usize = size_of::<ImageBaseRelocation>();

/// The type of each base relocation, by its relative address.
pub(in crate::host) type BaseRelocations = BTreeMap<u64, u16>;

/// Returns the base relocations that do something.
pub(in crate::host) fn read(object: &Object, image: &Image) -> Result<BaseRelocations> {
    let mut relocations = BTreeMap::new();
    let Some(directory) = image.directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC) else {
        return Ok(relocations);
    };
    let table = at_relative(object, image, directory.address)?;
    let bytes = table.read(0, directory.size.into(), "the base relocations")?;

    let mut rest = bytes.as_slice();
    while let Some(block) = records::<ImageBaseRelocation>(rest).first() {
        let size = block.size_of_block.get(LE) as usize;
        let Some(entries) = rest.get(BLOCK_HEADER_SIZE..size) else {
            return Err(table.damaged(0, "a block of base relocations has a wrong size"));
        };
        let page = u64::from(block.virtual_address.get(LE));
        for entry in records::<U16<LE>>(entries) {
            let entry = entry.get(LE);
            let kind = entry >> OFFSET_BITS;
            if kind != pe::IMAGE_REL_BASED_ABSOLUTE.0 {
                relocations.insert(page + u64::from(entry) % PAGE, kind);
            }
        }
        rest = &rest[size..];
    }
    Ok(relocations)
}

/// Returns the table for these relocations.
pub(in crate::host) fn encode(relocations: &BaseRelocations) -> Vec<u8> {
    let mut pages: BTreeMap<u64, Vec<u8>> = BTreeMap::new();
    for (address, kind) in relocations {
        let offset = address % PAGE;
        let entries = pages.entry(address - offset).or_default();
        entries.u16((kind << OFFSET_BITS) | offset as u16);
    }

    let mut table = Vec::new();
    for (page, mut entries) in pages {
        entries.align(4);
        let size = BLOCK_HEADER_SIZE + entries.len();
        table.u32(page as u32).u32(size as u32).raw(&entries);
    }
    table
}
