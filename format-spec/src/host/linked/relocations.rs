//! Keeps true the tables that tell a loader which words hold addresses: RELA, REL and RELR, and PE's base relocations.
//!
//! Each table keeps its place and its length.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;

use object::elf::*;
use object::pe;
use object::write::elf::Rel;

use super::relr;
use crate::fields::Put;
use crate::host::Object;
use crate::host::coff::{Image, pe_relocations, pe_tables};
use crate::host::elf::tables::{Dynamic, relocations};
use crate::host::elf::{Header, R_NONE, dynamic_table};
use crate::host::splice::Patches;
use crate::{Error, Region, Result};

/// The new value of each word, by its address. `None` is a null pointer, which must not be relocated.
pub type Values = BTreeMap<u64, Option<u64>>;

/// RELA or REL, by the tags that describe it in the dynamic table.
pub(super) struct TableKind {
    address: DynamicTag,
    size: DynamicTag,
    /// The tag for the number of relative entries that the table starts with.
    relative_count: DynamicTag,
    /// Whether the addends lie in the table. Otherwise they lie in the words themselves.
    pub has_addend: bool,
}

/// The tables that have an entry for each relocation.
pub(super) const TABLE_KINDS: [TableKind; 2] = [
    TableKind {
        address: DT_RELA,
        size: DT_RELASZ,
        relative_count: DT_RELACOUNT,
        has_addend: true,
    },
    TableKind {
        address: DT_REL,
        size: DT_RELSZ,
        relative_count: DT_RELCOUNT,
        has_addend: false,
    },
];

const BLANK: Rel = Rel {
    r_offset: 0,
    r_sym: 0,
    r_type: R_NONE,
    r_addend: 0,
};

impl TableKind {
    /// Reads the file's table of this kind.
    pub fn entries(&self, object: &Object, header: &Header, dynamic: &Dynamic) -> Result<Vec<Rel>> {
        let bytes = dynamic.table(object, self.address, self.size).read_all()?;
        Ok(relocations(header.encoder, &bytes, self.has_addend))
    }
}

/// Returns the type of the relocation that adds the file's base address.
pub(super) fn relative_type(header: &Header) -> RelocationType {
    if header.machine == EM_AARCH64 {
        R_AARCH64_RELATIVE
    } else {
        R_X86_64_RELATIVE
    }
}

/// Returns the addresses of the words that RELR marks.
pub(super) fn packed_slots(object: &Object, dynamic: &Dynamic) -> Result<BTreeSet<u64>> {
    let table = dynamic.table(object, DT_RELR, DT_RELRSZ).read_all()?;
    Ok(relr::decode(&table))
}

fn no_room() -> Error {
    Error::unsupported("its table of relocations has no room for this change")
}

/// Puts `bytes` at the start of `table`, which is a part of `object`.
fn overwrite(object: &Object, table: &Region, bytes: Vec<u8>, patches: &mut Patches) {
    if !table.is_empty() {
        patches.put(table.start() - object.data.start(), bytes);
    }
}

/// Changes the relocations of an ELF file for the new `values`.
pub(super) fn update_elf(
    object: &Object,
    header: &Header,
    values: &Values,
    patches: &mut Patches,
) -> Result<()> {
    let mut unplaced = BTreeMap::new();
    for (&slot, &value) in values {
        if let Some(value) = value {
            unplaced.insert(slot, value);
        }
    }
    let mut update = ElfUpdate {
        object,
        header,
        values,
        dynamic: Dynamic::read(object, header)?,
        unplaced,
        patches,
    };

    let old_packed = packed_slots(object, &update.dynamic)?;
    let mut packed = update.keep_packed(&old_packed);
    if header.file_type == ET_EXEC {
        // A program at a fixed address needs no relocation for a pointer into itself.
        update.unplaced.clear();
    }
    for kind in &TABLE_KINDS {
        update.rewrite_table(kind)?;
    }

    if !update.has_packed() && !update.unplaced.is_empty() {
        return Err(no_room());
    }
    packed.extend(update.unplaced.keys());
    if packed != old_packed {
        update.store_packed(&packed)?;
    }
    update.store_dynamic()
}

struct ElfUpdate<'a> {
    object: &'a Object,
    header: &'a Header,
    values: &'a Values,
    dynamic: Dynamic,
    /// The new pointers that no table relocates yet, by their own addresses.
    unplaced: BTreeMap<u64, u64>,
    patches: &'a mut Patches,
}

impl ElfUpdate<'_> {
    fn has_packed(&self) -> bool {
        self.dynamic.get(DT_RELR).is_some()
    }

    /// Returns the words that RELR still marks: all but those that become null pointers.
    fn keep_packed(&mut self, old: &BTreeSet<u64>) -> BTreeSet<u64> {
        let mut kept = old.clone();
        for (slot, value) in self.values {
            if value.is_none() {
                kept.remove(slot);
            } else if old.contains(slot) {
                self.unplaced.remove(slot);
            }
        }
        kept
    }

    fn relative(&self, slot: u64, value: u64) -> Rel {
        Rel {
            r_offset: slot,
            r_sym: 0,
            r_type: relative_type(self.header),
            r_addend: value as i64,
        }
    }

    fn leading_relative(&self, entries: &[Rel]) -> usize {
        let relative = relative_type(self.header);
        let leading = entries.iter().take_while(|entry| entry.r_type == relative);
        leading.count()
    }

    fn rewrite_table(&mut self, kind: &TableKind) -> Result<()> {
        let table = self.dynamic.table(self.object, kind.address, kind.size);
        let old = kind.entries(self.object, self.header, &self.dynamic)?;
        let capacity = old.len();

        // The entry of a changed word becomes a relative one, or goes.
        let mut entries = Vec::with_capacity(capacity);
        for entry in old {
            if !self.values.contains_key(&entry.r_offset) {
                entries.push(entry);
            } else if let Some(value) = self.unplaced.remove(&entry.r_offset) {
                entries.push(self.relative(entry.r_offset, value));
            }
        }
        if !self.has_packed() && !table.is_empty() {
            let position = self.leading_relative(&entries);
            let unplaced = std::mem::take(&mut self.unplaced).into_iter();
            let added = unplaced.map(|(slot, value)| self.relative(slot, value));
            entries.splice(position..position, added);
        }

        // Only blank entries at the end can make way.
        if entries
            .iter()
            .skip(capacity)
            .any(|entry| entry.r_type != R_NONE)
        {
            return Err(no_room());
        }
        entries.resize(capacity, BLANK);

        let leading = self.leading_relative(&entries) as u64;
        for (tag, count) in &mut self.dynamic.entries {
            if *tag == kind.relative_count {
                *count = leading.min(*count);
            }
        }
        let mut bytes = Vec::new();
        for entry in &entries {
            self.header
                .encoder
                .relocation(&mut bytes, kind.has_addend, entry);
        }
        overwrite(self.object, &table, bytes, self.patches);
        Ok(())
    }

    fn store_packed(&mut self, slots: &BTreeSet<u64>) -> Result<()> {
        let table = self.dynamic.table(self.object, DT_RELR, DT_RELRSZ);
        let mut bytes = relr::encode(slots);
        if bytes.len() as u64 > table.len() {
            return Err(no_room());
        }
        while (bytes.len() + size_of::<u64>()) as u64 <= table.len() {
            bytes.u64(relr::EMPTY_BITMAP);
        }
        overwrite(self.object, &table, bytes, self.patches);
        Ok(())
    }

    fn store_dynamic(self) -> Result<()> {
        if let Some(segment) = self.header.dynamic_segment() {
            let table = Region::from(dynamic_table(self.header.encoder, &self.dynamic.entries)?);
            self.patches
                .put(segment.p_offset, table.take(segment.p_filesz));
        }
        Ok(())
    }
}

/// Changes the base relocations of a 64-bit PE file for the new `values`.
pub(super) fn update_pe(
    object: &Object,
    image: &Image,
    values: &Values,
    patches: &mut Patches,
) -> Result<()> {
    let Some(directory) = image.directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC) else {
        return Ok(());
    };
    let old = pe_relocations::read(object, image)?;
    let mut new = old.clone();
    for (slot, value) in values {
        let relative = slot - image.base;
        if value.is_some() {
            new.insert(relative, pe::IMAGE_REL_BASED_DIR64.0);
        } else {
            new.remove(&relative);
        }
    }
    if new == old {
        return Ok(());
    }

    let mut bytes = pe_relocations::encode(&new);
    if bytes.len() > directory.size as usize {
        return Err(no_room());
    }
    let size_field = size_of::<pe::ImageOptionalHeader64>()
        + pe::IMAGE_DIRECTORY_ENTRY_BASERELOC * size_of::<pe::ImageDataDirectory>()
        + offset_of!(pe::ImageDataDirectory, size);
    let size = bytes.len() as u32;
    patches.put(
        image.offset + size_field as u64,
        size.to_le_bytes().to_vec(),
    );

    bytes.resize(directory.size as usize, 0);
    let table = pe_tables::at_relative(object, image, directory.address)?;
    overwrite(object, &table, bytes, patches);
    Ok(())
}
