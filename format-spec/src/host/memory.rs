//! A 64-bit little-endian file as it would lie in memory, so that tables can be followed by their pointers.
//!
//! An object has no addresses yet, so each of its sections gets a made-up one.

use std::cell::RefCell;
use std::collections::HashMap;

use object::elf::{self, Rela64, Sym64};
use object::{Endian, LittleEndian as LE};

use super::elf_tables::Dynamic;
use super::{Layout, Object, Symbol, coff};
use crate::fields::{Fields, records};
use crate::limits::{self, Budget};
use crate::{Error, Name, Region, Result};

const SECTION_SHIFT: u32 = 36;
const PAGE: u64 = 16 << 10;
const CACHED_PAGES: usize = 512;

pub struct Memory<'a> {
    object: &'a Object,
    /// The loaded sections, by address.
    spans: Vec<(u64, usize)>,
    /// What relocations add to the words at these addresses, sorted.
    relocated: Vec<(u64, u64)>,
    pages: RefCell<HashMap<u64, Vec<u8>>>,
    budget: Budget,
}

impl<'a> Memory<'a> {
    pub fn new(object: &'a Object) -> Result<Self> {
        let suitable = match &object.layout {
            Layout::Elf(header) => {
                header.encoder.is_64() && header.encoder.endian().is_little_endian()
            }
            Layout::Coff(header) => !matches!(coff::arch(header.machine), Some("i386" | "thumbv7")),
        };
        if !suitable {
            return Err(object.data.unsupported(
                0,
                "offload tables are read only in 64-bit little-endian files",
            ));
        }
        let budget = Budget::for_size(object.data.len());
        let mut memory = Self {
            object,
            spans: Vec::new(),
            relocated: Vec::new(),
            pages: RefCell::default(),
            budget,
        };
        let loaded = (1..object.sections.len())
            .filter(|&index| object.sections[index].loaded && object.sections[index].size > 0);
        memory.spans = loaded
            .map(|index| (memory.address_of(index), index))
            .collect();
        memory.spans.sort_unstable();
        memory.relocated = match &object.layout {
            Layout::Elf(header) if object.is_linked() => {
                dynamic_relocations(object, &Dynamic::read(object, header)?)?
            }
            Layout::Coff(_) if object.is_linked() => Vec::new(),
            _ => memory.object_relocations()?,
        };
        memory.relocated.sort_unstable();
        Ok(memory)
    }

    pub fn address_of(&self, section: usize) -> u64 {
        if self.object.is_linked() {
            self.object.sections[section].address
        } else {
            (section as u64) << SECTION_SHIFT
        }
    }

    fn object_relocations(&self) -> Result<Vec<(u64, u64)>> {
        let symbols = self.object.symbols()?;
        let value = |index: u32| match symbols.get(index as usize) {
            Some(Symbol {
                section: Some(section),
                value,
                ..
            }) => self.address_of(*section).wrapping_add(*value),
            _ => 0,
        };
        let holds_data = |index: usize| {
            self.object
                .sections
                .get(index)
                .is_some_and(|section| section.loaded && !section.executable)
        };
        let mut relocated = Vec::new();
        match &self.object.layout {
            Layout::Elf(header) => {
                let tables = header
                    .sections
                    .iter()
                    .enumerate()
                    .filter(|(_, table)| table.sh_type == elf::SHT_RELA);
                for (index, table) in tables.filter(|(_, table)| holds_data(table.sh_info as usize))
                {
                    self.spend(table.sh_size)?;
                    let base = self.address_of(table.sh_info as usize);
                    let bytes = self.object.section_data(index).read_all()?;
                    relocated.extend(
                        records(&bytes)
                            .iter()
                            .map(|entry| resolve(entry, base, value)),
                    );
                }
            }
            Layout::Coff(header) => {
                for (index, section) in (1..)
                    .zip(&header.sections)
                    .filter(|(index, _)| holds_data(*index))
                {
                    let table = coff::relocations(&self.object.data, section)?;
                    self.spend(table.len())?;
                    for entry in coff::effective(&table.read_all()?) {
                        let place =
                            self.address_of(index) + u64::from(entry.virtual_address.get(LE));
                        relocated.push((place, value(entry.symbol_table_index.get(LE))));
                    }
                }
            }
        }
        Ok(relocated)
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.budget
            .spend(bytes)
            .map_err(|error| self.object.data.locate(0, error))
    }

    /// The section that holds `address`, and the offset in it.
    pub fn section_at(&self, address: u64) -> Option<(usize, u64)> {
        let (start, index) =
            *self.spans[..self.spans.partition_point(|(start, _)| *start <= address)].last()?;
        (address - start <= self.object.sections[index].size).then_some((index, address - start))
    }

    /// An error about the table at `address`.
    pub fn damaged(&self, address: u64, cause: impl Into<String>) -> Error {
        let in_file = |(index, offset): (usize, u64)| {
            self.object.sections[index].offset.saturating_add(offset)
        };
        self.object
            .data
            .damaged(self.section_at(address).map_or(0, in_file), cause)
    }

    fn rest(&self, address: u64, what: &str) -> Result<Region> {
        let found = self
            .section_at(address)
            .map(|(index, offset)| self.object.section_data(index).skip(offset));
        found.ok_or_else(|| {
            self.damaged(
                address,
                format!("{what} is said to lie at address {address:#x}, which is not in the file"),
            )
        })
    }

    pub fn region(&self, address: u64, len: u64, what: &str) -> Result<Region> {
        self.rest(address, what)?.slice(0, len, what)
    }

    /// Reads `region` through the cache, at most up to the first `terminator`.
    fn read(&self, region: &Region, terminator: Option<u8>) -> Result<Vec<u8>> {
        let data = &self.object.data;
        let (mut offset, end) = (region.start() - data.start(), region.end() - data.start());
        let (mut pages, mut bytes) = (self.pages.borrow_mut(), Vec::new());
        while offset < end {
            if pages.len() > CACHED_PAGES {
                pages.clear();
            }
            let start = offset - offset % PAGE;
            let page = pages.entry(start).or_default();
            if page.is_empty() {
                *page = data.skip(start).head(PAGE)?;
            }
            let part = &page[(offset - start) as usize..(end - start).min(PAGE) as usize];
            let found = terminator.and_then(|terminator| memchr::memchr(terminator, part));
            bytes.extend_from_slice(found.map_or(part, |found| &part[..found]));
            offset = if found.is_some() {
                end
            } else {
                offset + part.len() as u64
            };
        }
        self.spend(bytes.len() as u64).map(|()| bytes)
    }

    pub fn bytes(&self, address: u64, len: u64, what: &str) -> Result<Vec<u8>> {
        if len == 0 {
            Ok(Vec::new())
        } else {
            let region = self.region(address, len, what)?;
            limits::check(what, len, limits::LOADED_BYTES)
                .map_err(|error| region.locate(0, error))?;
            self.read(&region, None)
        }
    }

    /// The 64-bit words at `address`, relocated.
    pub fn words<const N: usize>(&self, address: u64, what: &str) -> Result<[u64; N]> {
        let bytes = self.bytes(address, N as u64 * 8, what)?;
        Ok(std::array::from_fn(|index| {
            let stored = bytes.u64_at(index * 8);
            match self
                .relocated
                .binary_search_by_key(&address.wrapping_add(index as u64 * 8), |(at, _)| *at)
            {
                // ELF keeps the addend in the relocation, and COFF in the word itself.
                Ok(found) if self.object.is_elf() => self.relocated[found].1,
                Ok(found) => self.relocated[found].1.wrapping_add(stored),
                Err(_) => stored,
            }
        }))
    }

    /// The string at `address`; a null pointer gives an empty one.
    pub fn string(&self, address: u64, what: &str) -> Result<Name> {
        if address == 0 {
            return Ok(Name::default());
        }
        let region = self.rest(address, what)?.take(limits::NAME_BYTES + 1);
        let bytes = self.read(&region, Some(0))?;
        region.check_name(0, bytes.len() as u64, what)?;
        let ended = (bytes.len() as u64) < region.len();
        if ended {
            Ok(bytes.into())
        } else {
            Err(self.damaged(address, format!("{what} has no end")))
        }
    }

    /// The address of each row of the table from `begin` to `end`.
    pub fn rows(
        &self,
        begin: u64,
        end: u64,
        row_size: u64,
        what: &str,
    ) -> Result<impl Iterator<Item = u64> + use<>> {
        let len = end.wrapping_sub(begin);
        if end < begin || !len.is_multiple_of(row_size) {
            return Err(self.damaged(begin, format!("{what} does not hold whole rows")));
        }
        if len > 0 {
            self.region(begin, len, what)?;
        }
        Ok((begin..end).step_by(row_size as usize))
    }

    /// The address of each whole row of a section.
    pub fn section_rows(&self, section: usize, row_size: u64) -> impl Iterator<Item = u64> + use<> {
        let start = self.address_of(section);
        (0..self.object.sections[section].size / row_size)
            .map(move |row| start.wrapping_add(row * row_size))
    }
}

/// RELR needs no handling here, because it keeps the value in the word itself.
fn dynamic_relocations(object: &Object, dynamic: &Dynamic) -> Result<Vec<(u64, u64)>> {
    let symbols = dynamic
        .get(elf::DT_SYMTAB)
        .and_then(|address| object.at_address(address))
        .unwrap_or_default();
    let symbols = symbols.read_all()?;
    let value = |index| {
        records::<Sym64<LE>>(&symbols)
            .get(index as usize)
            .map_or(0, |symbol| symbol.st_value.get(LE))
    };
    let table = dynamic
        .table(object, elf::DT_RELA, elf::DT_RELASZ)
        .read_all()?;
    let applied = records::<Rela64<LE>>(&table)
        .iter()
        .filter(|entry| entry.r_type(LE, false).0 != 0);
    Ok(applied.map(|entry| resolve(entry, 0, value)).collect())
}

/// The address that a relocation sets, and its value.
fn resolve(entry: &Rela64<LE>, base: u64, symbol_value: impl Fn(u32) -> u64) -> (u64, u64) {
    let value = symbol_value(entry.r_sym(LE, false)).wrapping_add_signed(entry.r_addend.get(LE));
    (base.wrapping_add(entry.r_offset.get(LE)), value)
}
