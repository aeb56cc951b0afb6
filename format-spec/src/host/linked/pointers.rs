//! The words of a linked file's data that hold addresses.

use std::collections::BTreeMap;
use std::ops::Range;

use object::elf::*;
use object::{Endian, LittleEndian as LE, U64, pe};

use super::relocations::{self, TABLE_KINDS, Values};
use crate::fields::records;
use crate::host::coff::{Image, pe_relocations};
use crate::host::elf::tables::{Dynamic, dynamic_symbols};
use crate::host::elf::{Header, R_NONE};
use crate::host::memory::Memory;
use crate::host::splice::Patches;
use crate::host::{HostFormat, Object};
use crate::{Error, Result};

const WORD: u64 = 8;

/// All pointers in the data of a linked file.
pub struct Pointers {
    /// The address in each word, by the word's own.
    pub targets: BTreeMap<u64, u64>,
    /// Whether the file loads at one address only, so that no table marks its pointers. Some of `targets` may then be
    /// mere numbers.
    pub is_fixed: bool,
}

impl Pointers {
    /// Finds the pointers, and fails where not all of them can be known.
    ///
    /// The addresses in `opaque`, which is sorted, hold none.
    pub fn read(object: &Object, opaque: &[Range<u64>]) -> Result<Self> {
        let mut finder = Finder {
            object,
            memory: Memory::new(object)?,
            targets: BTreeMap::new(),
        };
        let is_fixed = match &object.layout {
            HostFormat::Elf(header) => {
                require_known_elf(header)?;
                finder.add_elf_relocations(header)?;
                header.file_type == ET_EXEC
            }
            HostFormat::Coff(header) => {
                let is_known = [pe::IMAGE_FILE_MACHINE_AMD64, pe::IMAGE_FILE_MACHINE_ARM64]
                    .contains(&header.machine);
                let image = match &header.image {
                    Some(image) if is_known => image,
                    _ => return Err(unknown_processor()),
                };
                finder.add_base_relocations(image)?;
                image
                    .directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC)
                    .is_none()
            }
        };

        if is_fixed {
            finder.add_likely(opaque)?;
        }
        Ok(Self {
            targets: finder.targets,
            is_fixed,
        })
    }
}

fn unknown_processor() -> Error {
    Error::unsupported("the instructions of its processor are not known")
}

fn require_known_elf(header: &Header) -> Result<()> {
    let is_known = [EM_X86_64, EM_AARCH64].contains(&header.machine);
    if !is_known || !header.encoder.endian().is_little_endian() {
        return Err(unknown_processor());
    }
    for packing in [SHT_ANDROID_REL, SHT_ANDROID_RELA, SHT_ANDROID_RELR] {
        if header.section_of_type(packing).is_some() {
            return Err(Error::unsupported(
                "Android's packed relocations are not known",
            ));
        }
    }
    Ok(())
}

struct Finder<'a> {
    object: &'a Object,
    memory: Memory<'a>,
    targets: BTreeMap<u64, u64>,
}

impl Finder<'_> {
    /// Returns the word at `slot`, which is 0 where the file does not store it.
    fn stored(&self, slot: u64) -> u64 {
        match self.memory.words(slot, "a pointer") {
            Ok([word]) => word,
            Err(_) => 0,
        }
    }

    fn add_elf_relocations(&mut self, header: &Header) -> Result<()> {
        let dynamic = Dynamic::read(self.object, header)?;
        let symbols = dynamic_symbols(self.object, header)?;
        for kind in &TABLE_KINDS {
            for entry in kind.entries(self.object, header, &dynamic)? {
                if entry.r_type == R_NONE {
                    continue;
                }
                let symbol = symbols.get(entry.r_sym as usize).filter(|symbol| {
                    symbol.st_shndx != SHN_UNDEF && symbol.st_info.st_type() != STT_TLS
                });
                let base = match symbol {
                    Some(symbol) => symbol.st_value,
                    None if entry.r_type == relocations::relative_type(header) => 0,
                    None => continue,
                };
                let addend = if kind.has_addend {
                    entry.r_addend as u64
                } else {
                    self.stored(entry.r_offset)
                };
                self.targets
                    .insert(entry.r_offset, base.wrapping_add(addend));
            }
        }

        for slot in relocations::packed_slots(self.object, &dynamic)? {
            self.targets.insert(slot, self.stored(slot));
        }
        Ok(())
    }

    fn add_base_relocations(&mut self, image: &Image) -> Result<()> {
        for relative in pe_relocations::read(self.object, image)?.into_keys() {
            let slot = image.base.wrapping_add(relative);
            self.targets.insert(slot, self.stored(slot));
        }
        Ok(())
    }

    /// Adds every aligned word of data whose value is an address in the file.
    fn add_likely(&mut self, opaque: &[Range<u64>]) -> Result<()> {
        for (index, section) in self.object.sections.iter().enumerate() {
            if !section.loaded || section.executable || self.is_loader_table(index) {
                continue;
            }
            self.memory.spend(section.size)?;

            let mut start = section.address;
            let end = section.address.saturating_add(section.size);
            let first = opaque.partition_point(|range| range.end <= start);
            for skipped in opaque[first..].iter().take_while(|range| range.start < end) {
                self.add_likely_in(index, start..skipped.start)?;
                start = skipped.end;
            }
            self.add_likely_in(index, start..end)?;
        }
        Ok(())
    }

    fn is_loader_table(&self, section: usize) -> bool {
        let Some(header) = self.object.elf() else {
            return false;
        };
        let section = header.sections.get(section);
        section
            .is_some_and(|section| [SHT_DYNSYM, SHT_RELA, SHT_DYNAMIC].contains(&section.sh_type))
    }

    fn add_likely_in(&mut self, section: usize, addresses: Range<u64>) -> Result<()> {
        let Some(mut slot) = addresses.start.checked_next_multiple_of(WORD) else {
            return Ok(());
        };
        let base = self.object.sections[section].address;
        let data = self.object.section_data(section);
        let part = data
            .take(addresses.end.saturating_sub(base))
            .skip(slot - base);
        part.for_each_chunk(|chunk| {
            for word in records::<U64<LE>>(chunk) {
                let value = word.get(LE);
                if self.memory.section_at(value).is_some() {
                    self.targets.insert(slot, value);
                }
                slot += WORD;
            }
            Ok(())
        })
    }
}

/// Gives words new values, in the file and in the loader's tables.
pub fn set_pointers(object: &Object, values: &Values, patches: &mut Patches) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    for (&slot, value) in values {
        let word = value.unwrap_or(0).to_le_bytes();
        patches.put(object.offset_of(slot)?, word.to_vec());
    }

    match &object.layout {
        HostFormat::Elf(header) => relocations::update_elf(object, header, values, patches),
        HostFormat::Coff(header) => match &header.image {
            Some(image) => relocations::update_pe(object, image, values, patches),
            None => Ok(()),
        },
    }
}
