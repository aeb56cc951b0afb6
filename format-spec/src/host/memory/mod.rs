//! A 64-bit little-endian file as it would lie in memory, so that tables can be followed by their pointers.
//!
//! An object has no addresses yet, so each of its sections gets a made-up one.

mod relocated;

use std::cell::RefCell;

use foldhash::HashMap;

use self::relocated::Relocated;
use super::{HostFormat, Object, coff};
use crate::fields::Fields;
use crate::limits::{self, Budget};
use crate::{Error, Name, Region, Result};

/// The size of a pointer.
const WORD: usize = 8;
/// The file is read in pieces of this size.
const PAGE: u64 = 16 << 10;
/// So many of them are kept.
const CACHED_PAGES: usize = 512;

/// Reads a file by address, with its relocations applied. Where a method takes `what`, its errors call the bytes so.
pub struct Memory<'a> {
    object: &'a Object,
    /// The address and the index of each loaded section, sorted.
    sections: Vec<(u64, usize)>,
    /// The words that relocations set, sorted.
    relocated: Vec<Relocated>,
    /// Pieces of the file, by their offsets.
    pages: RefCell<HashMap<u64, Vec<u8>>>,
    budget: Budget,
}

impl<'a> Memory<'a> {
    /// Reads the relocations of `object`.
    pub fn new(object: &'a Object) -> Result<Self> {
        let is_suitable = match &object.layout {
            HostFormat::Elf(header) => header.is_64_little_endian(),
            HostFormat::Coff(header) => {
                !matches!(coff::arch(header.machine), Some("i386" | "thumbv7"))
            }
        };
        if !is_suitable {
            let cause = "offload tables are read only in 64-bit little-endian files";
            return Err(object.data.unsupported(0, cause));
        }

        let mut sections = Vec::new();
        for (index, section) in object.sections.iter().enumerate() {
            if section.loaded && section.size > 0 {
                sections.push((relocated::address_of(object, index), index));
            }
        }
        sections.sort_unstable();

        let budget = Budget::for_size(object.data.len());
        Ok(Self {
            object,
            sections,
            relocated: relocated::words(object, &budget)?,
            pages: RefCell::default(),
            budget,
        })
    }

    /// Returns the address of a section.
    pub fn address_of(&self, section: usize) -> u64 {
        relocated::address_of(self.object, section)
    }

    /// Counts work on so many bytes against the file's budget.
    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.budget
            .spend(bytes)
            .map_err(|error| self.object.data.locate(0, error))
    }

    /// Returns the section that holds `address` or ends there, and the offset in it.
    pub fn section_at(&self, address: u64) -> Option<(usize, u64)> {
        let begun = self
            .sections
            .partition_point(|(start, _)| *start <= address);
        let &(start, index) = self.sections[..begun].last()?;
        let offset = address - start;
        if offset > self.object.sections[index].size {
            return None;
        }
        Some((index, offset))
    }

    /// Returns an error about the table at `address`.
    pub fn damaged(&self, address: u64, cause: impl Into<String>) -> Error {
        let in_file = match self.section_at(address) {
            Some((index, offset)) => self.object.sections[index].offset.saturating_add(offset),
            None => 0,
        };
        self.object.data.damaged(in_file, cause)
    }

    /// Returns the bytes from `address` to the end of its section.
    fn rest(&self, address: u64, what: &str) -> Result<Region> {
        let Some((index, offset)) = self.section_at(address) else {
            let cause =
                format!("{what} is said to lie at address {address:#x}, which is not in the file");
            return Err(self.damaged(address, cause));
        };
        Ok(self.object.section_data(index).skip(offset))
    }

    /// Returns the `len` bytes at `address`, without reading them.
    pub fn region(&self, address: u64, len: u64, what: &str) -> Result<Region> {
        self.rest(address, what)?.slice(0, len, what)
    }

    /// Reads `region` through the cache, at most up to the first `terminator`.
    fn read(&self, region: &Region, terminator: Option<u8>) -> Result<Vec<u8>> {
        let file = &self.object.data;
        let mut offset = region.start() - file.start();
        let end = region.end() - file.start();
        let mut pages = self.pages.borrow_mut();
        let mut bytes = Vec::new();
        while offset < end {
            if pages.len() > CACHED_PAGES {
                pages.clear();
            }
            let page_start = offset - offset % PAGE;
            let page = pages.entry(page_start).or_default();
            if page.is_empty() {
                *page = file.skip(page_start).head(PAGE)?;
            }

            let part = &page[(offset - page_start) as usize..(end - page_start).min(PAGE) as usize];
            if let Some(terminator) = terminator
                && let Some(found) = memchr::memchr(terminator, part)
            {
                bytes.extend_from_slice(&part[..found]);
                break;
            }
            bytes.extend_from_slice(part);
            offset += part.len() as u64;
        }
        self.spend(bytes.len() as u64)?;
        Ok(bytes)
    }

    /// Reads the `len` bytes at `address` as they are stored.
    pub fn bytes(&self, address: u64, len: u64, what: &str) -> Result<Vec<u8>> {
        if len == 0 {
            return Ok(Vec::new());
        }
        let region = self.region(address, len, what)?;
        region.check_limit(0, what, len, limits::LOADED_BYTES)?;
        self.read(&region, None)
    }

    /// Reads the 64-bit words at `address`, relocated.
    pub fn words<const N: usize>(&self, address: u64, what: &str) -> Result<[u64; N]> {
        let bytes = self.bytes(address, (N * WORD) as u64, what)?;
        Ok(std::array::from_fn(|index| {
            let offset = index * WORD;
            self.relocate(address.wrapping_add(offset as u64), bytes.u64_at(offset))
        }))
    }

    /// Returns the value of the word at `address`, in which the file has `stored`.
    fn relocate(&self, address: u64, stored: u64) -> u64 {
        let found = self
            .relocated
            .binary_search_by_key(&address, |word| word.address);
        let Ok(index) = found else {
            return stored;
        };
        // ELF keeps the addend in the relocation, and COFF in the word itself.
        match self.object.layout {
            HostFormat::Elf(_) => self.relocated[index].value,
            HostFormat::Coff(_) => self.relocated[index].value.wrapping_add(stored),
        }
    }

    /// Reads the NUL-terminated string at `address`. A null pointer gives an empty one.
    pub fn string(&self, address: u64, what: &str) -> Result<Name> {
        if address == 0 {
            return Ok(Name::default());
        }
        let region = self.rest(address, what)?.take(limits::NAME_BYTES + 1);
        let bytes = self.read(&region, Some(0))?;
        region.check_name(0, bytes.len() as u64, what)?;
        if bytes.len() as u64 == region.len() {
            return Err(self.damaged(address, format!("{what} has no end")));
        }
        Ok(bytes.into())
    }

    /// Returns the address of each row of the table from `begin` to `end`.
    pub fn rows(
        &self,
        begin: u64,
        end: u64,
        row_size: u64,
        what: &str,
    ) -> Result<impl Iterator<Item = u64> + use<>> {
        if end < begin || !(end - begin).is_multiple_of(row_size) {
            return Err(self.damaged(begin, format!("{what} does not hold whole rows")));
        }
        if end > begin {
            self.region(begin, end - begin, what)?;
        }
        Ok((begin..end).step_by(row_size as usize))
    }

    /// Returns the address of each whole row of a section.
    pub fn section_rows(&self, section: usize, row_size: u64) -> impl Iterator<Item = u64> + use<> {
        let start = self.address_of(section);
        let count = self.object.sections[section].size / row_size;
        (0..count).map(move |row| start.wrapping_add(row * row_size))
    }
}
