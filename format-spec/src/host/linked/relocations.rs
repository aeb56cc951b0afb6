//! The tables that tell a loader which words hold addresses: RELA, REL and RELR, and PE's base relocations.

use std::collections::{BTreeMap, BTreeSet};

use object::elf::*;
use object::write::elf::Rel;
use object::{LittleEndian as LE, U16, U64, pe};

use crate::fields::{Put, records};
use crate::host::coff::Image;
use crate::host::elf::{Header, dynamic_table};
use crate::host::elf_tables::{Dynamic, relocations};
use crate::host::splice::Patches;
use crate::host::{Object, coff_tables};
use crate::{Error, Region, Result};

/// The new value of each word, by its address. `None` is a null pointer, which must not be relocated.
pub type Values = BTreeMap<u64, Option<u64>>;

/// The tags of a table's address, size and number of leading relative entries, and whether it has addends.
const TABLES: [(DynamicTag, DynamicTag, DynamicTag, bool); 2] = [
    (DT_RELA, DT_RELASZ, DT_RELACOUNT, true),
    (DT_REL, DT_RELSZ, DT_RELCOUNT, false),
];
const BITMAP_WORDS: u64 = 63;
const BLOCK: u64 = 4096;

pub(super) fn relative_type(header: &Header) -> RelocationType {
    if header.machine == EM_AARCH64 {
        R_AARCH64_RELATIVE
    } else {
        R_X86_64_RELATIVE
    }
}

/// The entries of RELA and REL that do something, each with whether its addend counts.
pub(super) fn explicit(
    object: &Object,
    header: &Header,
    dynamic: &Dynamic,
) -> Result<Vec<(Rel, bool)>> {
    let mut all = Vec::new();
    for (address, size, _, has_addend) in TABLES {
        let entries = relocations(
            header.encoder,
            &dynamic.table(object, address, size).read_all()?,
            has_addend,
        );
        all.extend(
            entries
                .into_iter()
                .filter(|entry| entry.r_type.0 != 0)
                .map(|entry| (entry, has_addend)),
        );
    }
    Ok(all)
}

pub(super) fn packed(object: &Object, dynamic: &Dynamic) -> Result<BTreeSet<u64>> {
    let (mut slots, mut next) = (BTreeSet::new(), 0_u64);
    for word in records::<U64<LE>>(&dynamic.table(object, DT_RELR, DT_RELRSZ).read_all()?)
        .iter()
        .map(|w| w.get(LE))
    {
        let (first, bits, len) = if word & 1 == 0 {
            (word, 1, 1)
        } else {
            (next, word >> 1, BITMAP_WORDS)
        };
        slots.extend(
            (0..len)
                .filter(|bit| bits >> bit & 1 == 1)
                .map(|bit| first.wrapping_add(bit * 8)),
        );
        next = first.wrapping_add(len * 8);
    }
    Ok(slots)
}

fn pack(slots: &BTreeSet<u64>) -> Vec<u8> {
    let (mut bytes, mut slots) = (Vec::new(), slots.iter().copied().peekable());
    while let Some(first) = slots.next() {
        bytes.u64(first);
        for start in (first.saturating_add(8)..u64::MAX).step_by(BITMAP_WORDS as usize * 8) {
            let is_covered = |slot: &u64| {
                slot.wrapping_sub(start) < BITMAP_WORDS * 8 && (slot - start).is_multiple_of(8)
            };
            let bits = std::iter::from_fn(|| slots.next_if(is_covered))
                .fold(0, |bits, at| bits | 1 << ((at - start) / 8));
            if bits == 0 {
                break;
            }
            bytes.u64(bits << 1 | 1);
        }
    }
    bytes
}

fn no_room() -> Error {
    Error::unsupported("its table of relocations has no room for this change")
}

/// Each table keeps its place and its length.
pub(super) fn update_elf(
    object: &Object,
    header: &Header,
    values: &Values,
    patches: &mut Patches,
) -> Result<()> {
    let (mut dynamic, relative) = (Dynamic::read(object, header)?, relative_type(header));
    let mut pending: BTreeMap<u64, u64> = values
        .iter()
        .filter_map(|(slot, value)| Some((*slot, (*value)?)))
        .collect();
    let is_position_independent = header.file_type != ET_EXEC;
    let has_packed = dynamic.get(DT_RELR).is_some();
    let mut packed = packed(object, &dynamic)?;
    let old_packed = packed.clone();
    packed.retain(|slot| !values.contains_key(slot) || pending.remove(slot).is_some());
    for (address, size, count, has_addend) in TABLES {
        let table = dynamic.table(object, address, size);
        let mut entries = relocations(header.encoder, &table.read_all()?, has_addend);
        let (capacity, is_relative) = (entries.len(), |entry: &Rel| entry.r_type == relative);
        let entry_for = |(r_offset, value)| Rel {
            r_offset,
            r_sym: 0,
            r_type: relative,
            r_addend: value as i64,
        };
        entries.retain_mut(|entry| {
            let Some(value) = values.get(&entry.r_offset) else {
                return true;
            };
            let value = value
                .filter(|_| is_position_independent && pending.remove(&entry.r_offset).is_some());
            value
                .map(|value| *entry = entry_for((entry.r_offset, value)))
                .is_some()
        });
        if is_position_independent && !has_packed && !table.is_empty() {
            let leading = entries
                .iter()
                .take_while(|entry| is_relative(entry))
                .count();
            entries.splice(
                leading..leading,
                std::mem::take(&mut pending).into_iter().map(entry_for),
            );
        }
        let blank = Rel {
            r_offset: 0,
            r_sym: 0,
            r_type: RelocationType(0),
            r_addend: 0,
        };
        while entries.len() > capacity {
            entries
                .pop_if(|entry| entry.r_type == blank.r_type)
                .ok_or_else(no_room)?;
        }
        entries.resize(capacity, blank);
        let leading = entries
            .iter()
            .take_while(|entry| is_relative(entry))
            .count() as u64;
        dynamic
            .0
            .iter_mut()
            .filter(|(tag, _)| *tag == count)
            .for_each(|(_, value)| *value = leading.min(*value));
        let mut bytes = Vec::new();
        entries
            .iter()
            .for_each(|entry| header.encoder.relocation(&mut bytes, has_addend, entry));
        overwrite(object, &table, bytes, patches);
    }
    if is_position_independent && !has_packed && !pending.is_empty() {
        return Err(no_room());
    }
    packed.extend(pending.keys().filter(|_| is_position_independent));
    if packed != old_packed {
        let (table, mut bytes) = (dynamic.table(object, DT_RELR, DT_RELRSZ), pack(&packed));
        let spare = table
            .len()
            .checked_sub(bytes.len() as u64)
            .ok_or_else(no_room)?;
        // An empty bitmap does nothing.
        (0..spare / 8).for_each(|_| _ = bytes.u64(1));
        overwrite(object, &table, bytes, patches);
    }
    if let Some(segment) = header
        .segments
        .iter()
        .find(|segment| segment.p_type == PT_DYNAMIC)
    {
        let table = Region::from(dynamic_table(header.encoder, &dynamic.0)?);
        patches.put(segment.p_offset, table.take(segment.p_filesz));
    }
    Ok(())
}

fn overwrite(object: &Object, table: &Region, bytes: Vec<u8>, patches: &mut Patches) {
    if !table.is_empty() {
        patches.put(table.start() - object.data.start(), bytes);
    }
}

/// The type of each base relocation, by its relative address.
pub(in crate::host) fn based(object: &Object, image: &Image) -> Result<BTreeMap<u64, u16>> {
    let Some((address, size)) = image.directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC) else {
        return Ok(BTreeMap::new());
    };
    let table = coff_tables::at_relative(object, image, address)?;
    let (bytes, mut found) = (
        table.read(0, size.into(), "the base relocations")?,
        BTreeMap::new(),
    );
    let mut rest = &bytes[..];
    while let Some(block) = records::<pe::ImageBaseRelocation>(rest).first() {
        let size = block.size_of_block.get(LE) as usize;
        let entries = rest.get(size_of_val(block)..size);
        let entries = entries
            .ok_or_else(|| table.damaged(0, "a block of base relocations has a wrong size"))?;
        let page = u64::from(block.virtual_address.get(LE));
        let entries = records::<U16<LE>>(entries)
            .iter()
            .map(|entry| entry.get(LE))
            .filter(|entry| entry >> 12 != 0);
        found.extend(entries.map(|entry| (page + u64::from(entry) % BLOCK, entry >> 12)));
        rest = &rest[size..];
    }
    Ok(found)
}

pub(in crate::host) fn encode_based(entries: &BTreeMap<u64, u16>) -> Vec<u8> {
    let (entries, mut bytes) = (Vec::from_iter(entries), Vec::new());
    for block in entries.chunk_by(|a, b| a.0 / BLOCK == b.0 / BLOCK) {
        bytes
            .u32((block[0].0 - block[0].0 % BLOCK) as u32)
            .u32(8 + 2 * block.len().next_multiple_of(2) as u32);
        block
            .iter()
            .for_each(|&(address, kind)| _ = bytes.u16(kind << 12 | (address % BLOCK) as u16));
        bytes.align(4);
    }
    bytes
}

pub(super) fn update_pe(
    object: &Object,
    image: &Image,
    values: &Values,
    patches: &mut Patches,
) -> Result<()> {
    let Some((address, size)) = image.directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC) else {
        return Ok(());
    };
    let old = based(object, image)?;
    let mut new = old.clone();
    for (slot, value) in values {
        match value {
            Some(_) => new.insert(slot - image.base, pe::IMAGE_REL_BASED_DIR64.0),
            None => new.remove(&(slot - image.base)),
        };
    }
    if new != old {
        let mut bytes = encode_based(&new);
        let directory = size_of::<pe::ImageOptionalHeader64>()
            + pe::IMAGE_DIRECTORY_ENTRY_BASERELOC * size_of::<pe::ImageDataDirectory>()
            + std::mem::offset_of!(pe::ImageDataDirectory, size);
        let len = Some(bytes.len() as u32)
            .filter(|len| *len <= size)
            .ok_or_else(no_room)?;
        patches.put(image.offset + directory as u64, len.to_le_bytes().to_vec());
        bytes.resize(size as usize, 0);
        overwrite(
            object,
            &coff_tables::at_relative(object, image, address)?,
            bytes,
            patches,
        );
    }
    Ok(())
}
