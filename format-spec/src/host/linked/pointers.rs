//! The words of a linked file's data that hold addresses.

use std::collections::BTreeMap;
use std::ops::Range;

use object::elf::*;
use object::{Endian, LittleEndian as LE, U64, pe};

use super::relocations::{self, Values};
use crate::fields::records;
use crate::host::elf::Header;
use crate::host::elf_tables::{self, Dynamic};
use crate::host::memory::Memory;
use crate::host::splice::Patches;
use crate::host::{Layout, Object, coff};
use crate::{Error, Result};

pub struct Pointers {
    /// The address in each word, by the word's own.
    pub targets: BTreeMap<u64, u64>,
    /// The file loads at one address only, so no table marks its pointers. Some of `targets` may then be mere numbers.
    pub is_fixed: bool,
}

impl Pointers {
    /// Fails where not all of them can be known. The addresses in `opaque`, which is sorted, hold none.
    pub fn read(object: &Object, opaque: &[Range<u64>]) -> Result<Self> {
        let unknown = |what: &str| Error::unsupported(format!("{what} are not known"));
        let (memory, mut targets) = (Memory::new(object)?, BTreeMap::new());
        let stored = |slot| memory.words(slot, "a pointer").map_or(0, |[word]| word);
        let is_fixed = match &object.layout {
            Layout::Elf(header) => {
                if ![EM_X86_64, EM_AARCH64].contains(&header.machine)
                    || !header.encoder.endian().is_little_endian()
                {
                    return Err(unknown("the instructions of its processor"));
                }
                let packings = [SHT_ANDROID_REL, SHT_ANDROID_RELA, SHT_ANDROID_RELR];
                if packings
                    .into_iter()
                    .any(|packing| header.section_of_type(packing).is_some())
                {
                    return Err(unknown("Android's packed relocations"));
                }
                relocated(object, header, stored, &mut targets)?;
                header.file_type == ET_EXEC
            }
            Layout::Coff(coff::Header {
                image: Some(image),
                machine,
                ..
            }) if [pe::IMAGE_FILE_MACHINE_AMD64, pe::IMAGE_FILE_MACHINE_ARM64]
                .contains(machine) =>
            {
                let slots = relocations::based(object, image)?
                    .into_keys()
                    .map(|slot| image.base.wrapping_add(slot));
                targets.extend(slots.map(|slot| (slot, stored(slot))));
                image
                    .directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC)
                    .is_none()
            }
            Layout::Coff(_) => return Err(unknown("the instructions of its processor")),
        };
        if is_fixed {
            likely(object, &memory, opaque, &mut targets)?;
        }
        Ok(Self { targets, is_fixed })
    }
}

fn relocated(
    object: &Object,
    header: &Header,
    stored: impl Fn(u64) -> u64,
    targets: &mut BTreeMap<u64, u64>,
) -> Result<()> {
    let dynamic = Dynamic::read(object, header)?;
    let symbols = header
        .section_of_type(SHT_DYNSYM)
        .map(|table| elf_tables::raw_symbols(object, header, table));
    let symbols = symbols.transpose()?.unwrap_or_default();
    for (entry, has_addend) in relocations::explicit(object, header, &dynamic)? {
        let symbol = symbols
            .get(entry.r_sym as usize)
            .filter(|symbol| symbol.st_shndx != SHN_UNDEF);
        let base = match symbol.filter(|symbol| symbol.st_info.st_type() != STT_TLS) {
            Some(symbol) => symbol.st_value,
            None if entry.r_type == relocations::relative_type(header) => 0,
            None => continue,
        };
        let addend = if has_addend {
            entry.r_addend as u64
        } else {
            stored(entry.r_offset)
        };
        targets.insert(entry.r_offset, base.wrapping_add(addend));
    }
    targets.extend(
        relocations::packed(object, &dynamic)?
            .into_iter()
            .map(|slot| (slot, stored(slot))),
    );
    Ok(())
}

/// Every aligned word of data whose value is an address in the file.
fn likely(
    object: &Object,
    memory: &Memory,
    opaque: &[Range<u64>],
    targets: &mut BTreeMap<u64, u64>,
) -> Result<()> {
    let is_loaders = |index: usize| {
        let kind = object
            .elf()
            .and_then(|header| header.sections.get(index))
            .map(|section| section.sh_type);
        kind.is_some_and(|kind| [SHT_DYNSYM, SHT_RELA, SHT_DYNAMIC].contains(&kind))
    };
    let data = object
        .sections
        .iter()
        .enumerate()
        .filter(|(_, section)| section.loaded && !section.executable);
    for (index, section) in data.filter(|(index, _)| !is_loaders(*index)) {
        memory.spend(section.size)?;
        let (mut start, end) = (
            section.address,
            section.address.saturating_add(section.size),
        );
        let inside = opaque[opaque.partition_point(|range| range.end <= start)..].iter();
        for skipped in inside
            .take_while(|range| range.start < end)
            .chain([&(end..end)])
        {
            let mut slot = start.saturating_add(start.wrapping_neg() % 8);
            let part = object
                .section_data(index)
                .take(skipped.start.saturating_sub(section.address));
            part.skip(slot - section.address).for_each_chunk(|chunk| {
                for word in records::<U64<LE>>(chunk).iter().map(|word| word.get(LE)) {
                    targets.extend(memory.section_at(word).map(|_| (slot, word)));
                    slot += 8;
                }
                Ok(())
            })?;
            start = skipped.end;
        }
    }
    Ok(())
}

/// Gives words new values, in the file and in the loader's tables. `None` is a null pointer.
pub fn set_pointers(object: &Object, values: &Values, patches: &mut Patches) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    for (slot, value) in values {
        patches.put(
            object.offset_of(*slot)?,
            value.unwrap_or(0).to_le_bytes().to_vec(),
        );
    }
    match &object.layout {
        Layout::Elf(header) => relocations::update_elf(object, header, values, patches),
        Layout::Coff(header) => header
            .image
            .iter()
            .try_for_each(|pe| relocations::update_pe(object, pe, values, patches)),
    }
}
