//! What an edit asks for, and the refusals that the editors share.

use std::collections::{BTreeMap, BTreeSet};

use crate::host::Object;
use crate::{Error, Name, Region, Result};

#[derive(Default)]
pub struct Edit {
    pub remove: BTreeSet<usize>,
    pub replace: BTreeMap<usize, Replacement>,
    pub add: Vec<NewSection>,
    pub symbols: Vec<NewSymbol>,
    /// ELF sections that `--gc-sections` must keep.
    pub retain: Vec<usize>,
    /// ELF sections that lose their special type.
    pub make_plain: Vec<usize>,
    /// ELF sections, and their new names.
    pub rename_sections: BTreeMap<usize, Name>,
    /// Global symbols, defined or not, from their old names to new ones.
    pub rename_symbols: BTreeMap<Name, Name>,
}

/// Holds a relocation for each undefined symbol that an edit adds, as `strip` removes those that nothing uses.
pub(super) const ANCHOR_SECTION: &[u8] = b".fbpull";

pub struct Replacement {
    pub data: Region,
    /// `None` leaves the symbols and relocations that point into the section as they are.
    pub moves: Option<Moves>,
}

/// Old and new offsets of the places in a section that the object may refer to.
#[derive(Default)]
pub struct Moves {
    pub points: BTreeMap<u64, u64>,
    /// Where a symbol that spans a whole container ends.
    pub ends: BTreeMap<u64, u64>,
}

impl Moves {
    pub(super) fn shifts_anything(&self) -> bool {
        self.points.iter().any(|(old, new)| old != new)
    }
}

pub struct NewSection {
    pub name: Name,
    pub role: Role,
    pub data: Region,
}

/// Decides a new section's type, flags and alignment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Not loaded, and dropped by the linker.
    Excluded,
    /// Not loaded, but kept by the linker.
    Annotation,
    /// LLVM's section type for offload binaries.
    Offloading,
    /// Loaded, read-only and kept even when nothing refers to it.
    Constant,
    /// Loaded and writable.
    Variable,
}

/// A global symbol. A defined one is hidden and lies at the start of its section.
pub struct NewSymbol {
    pub name: Name,
    /// Added sections are numbered on from the object's own. `None` is an undefined symbol.
    pub section: Option<usize>,
    pub size: u64,
}

impl Edit {
    pub fn is_empty(&self) -> bool {
        let sections =
            self.remove.len() + self.replace.len() + self.add.len() + self.rename_sections.len();
        sections
            + self.retain.len()
            + self.make_plain.len()
            + self.symbols.len()
            + self.rename_symbols.len()
            == 0
    }

    /// Fails if a new name is too long to be read again.
    pub(super) fn check_names(&self) -> Result<()> {
        let sections = self.add.iter().map(|section| &section.name);
        for name in sections.chain(self.rename_sections.values()) {
            crate::limits::check_name("a section's name", name.len() as u64)?;
        }
        let symbols = self.symbols.iter().map(|symbol| &symbol.name);
        for name in symbols.chain(self.rename_symbols.values()) {
            crate::limits::check_name("a symbol's name", name.len() as u64)?;
        }
        Ok(())
    }

    /// The new names of the object's symbols, by their indexes.
    pub(super) fn renamed(&self, object: &Object) -> Result<BTreeMap<usize, Name>> {
        let symbols = if self.rename_symbols.is_empty() {
            Vec::new()
        } else {
            object.symbols()?
        };
        let globals = symbols
            .iter()
            .enumerate()
            .filter(|(_, symbol)| symbol.global);
        Ok(globals
            .filter_map(|(index, symbol)| {
                Some((index, self.rename_symbols.get(&symbol.name)?.clone()))
            })
            .collect())
    }

    /// The indexes that the added undefined symbols get, behind `count` old ones.
    pub(super) fn references(&self, count: usize) -> Vec<u32> {
        let added = (count as u32..).zip(&self.symbols);
        added
            .filter(|(_, symbol)| symbol.section.is_none())
            .map(|(index, _)| index)
            .collect()
    }

    /// The new index of each section, the added ones included; 0 for a removed one.
    pub(super) fn renumbering(&self, count: usize) -> Vec<usize> {
        let mut numbers = vec![0; count + self.add.len()];
        let kept = (1..numbers.len()).filter(|index| !self.remove.contains(index));
        kept.zip(1..)
            .for_each(|(index, number)| numbers[index] = number);
        numbers
    }
}

pub(super) fn still_referenced(object: &Object, section: usize) -> Error {
    let place = format!("a place in section {}", object.sections[section].name);
    Error::refused(format!(
        "the host code refers to {place} that this change would remove or cannot follow"
    ))
    .hint("build the object again with the images that you want")
}

pub(super) fn too_large(format: &str) -> Error {
    Error::unsupported(format!(
        "the result would pass 4 GiB, which {format} cannot describe"
    ))
    .hint("use a 64-bit ELF host or a stand-alone container")
}
