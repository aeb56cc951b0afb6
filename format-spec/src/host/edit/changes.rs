//! What an edit asks for, and the refusals that the editors share.

use std::collections::{BTreeMap, BTreeSet};

use crate::host::Object;
use crate::{Error, Name, Region, Result, limits};

/// This section holds a relocation for each undefined symbol that an edit adds, as `strip` removes those that nothing
/// uses.
pub(super) const ANCHOR_SECTION: &[u8] = b".fbpull";

/// With the name of a section behind it, this is the symbol that ELF linkers define at the start of that section.
pub const SECTION_START: &str = "__start_";

/// The section with the code of the start checks.
pub(super) const START_CHECK_SECTION: &[u8] = b".text.fatbundle_start_checks";
/// The symbols that every start check needs, of the linker and of the C library.
pub const START_CHECK_NEEDS: [&str; 4] = ["__ehdr_start", "_etext", "write", "abort"];

/// Changes to one object. Sections go by their indexes in that object.
#[derive(Default)]
pub struct Edit {
    /// The sections to remove.
    pub remove: BTreeSet<usize>,
    /// The sections that get other contents.
    pub replace: BTreeMap<usize, Replacement>,
    /// The sections to add.
    pub add: Vec<NewSection>,
    /// The symbols to add.
    pub symbols: Vec<NewSymbol>,
    /// The ELF sections that `--gc-sections` must keep.
    pub retain: Vec<usize>,
    /// The ELF sections that lose their special type.
    pub make_plain: Vec<usize>,
    /// ELF sections, and their new names.
    pub rename_sections: BTreeMap<usize, Name>,
    /// Global symbols, defined or not, from their old names to new ones.
    pub rename_symbols: BTreeMap<Name, Name>,
    /// The weak symbols of an ELF object that become strong.
    pub make_strong: BTreeSet<Name>,
    /// The symbols that no object of the same ELF link may define.
    pub forbidden_symbols: Vec<Name>,
    /// New sections of an ELF object, each of which needs its own [`SECTION_START`] symbol.
    ///
    /// A linker takes in a member of a library that defines that symbol, and otherwise defines it itself.
    pub watch_sections: Vec<Name>,
    /// The checks that a program with this ELF object runs at its start.
    pub start_checks: Vec<StartCheck>,
    /// A symbol of an ELF object. Of all objects with that group, a link keeps the loaded sections of one.
    pub group: Option<Name>,
}

/// Stops a program or shared library at its start, if it defines some functions but not a mark.
pub struct StartCheck {
    /// The hidden symbol of the check's own code.
    pub name: Name,
    /// The functions, which need not be linked.
    pub functions: Vec<Name>,
    /// The hidden symbol that must be defined where all of them are.
    pub mark: Name,
    /// What the program prints before it aborts.
    pub message: String,
}

/// The new contents of a section.
pub struct Replacement {
    /// The bytes.
    pub data: Region,
    /// Where its parts have gone. `None` leaves the symbols and relocations that point into the section as they are.
    pub moves: Option<Moves>,
}

/// Old and new offsets of the places in a section that the object may refer to.
#[derive(Default)]
pub struct Moves {
    /// Where each container or image starts.
    pub points: BTreeMap<u64, u64>,
    /// Where each ends, and with it a symbol that spans all of it.
    pub ends: BTreeMap<u64, u64>,
}

impl Moves {
    /// Tells whether anything starts at another offset than before.
    pub(super) fn shifts_anything(&self) -> bool {
        self.points.iter().any(|(old, new)| old != new)
    }
}

/// A section to add.
pub struct NewSection {
    /// Its name.
    pub name: Name,
    /// What it is for.
    pub role: Role,
    /// Its contents.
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

/// A global symbol to add. It is hidden, and a defined one lies at the start of its section.
pub struct NewSymbol {
    /// Its name.
    pub name: Name,
    /// Its section, or `None` for an undefined symbol. Added sections are numbered on from the object's own.
    pub section: Option<usize>,
    /// The number of its bytes, which only ELF records.
    pub size: u64,
}

impl Edit {
    /// Tells whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.remove.is_empty()
            && self.replace.is_empty()
            && self.add.is_empty()
            && self.symbols.is_empty()
            && self.retain.is_empty()
            && self.make_plain.is_empty()
            && self.rename_sections.is_empty()
            && self.rename_symbols.is_empty()
            && self.make_strong.is_empty()
            && self.forbidden_symbols.is_empty()
            && self.watch_sections.is_empty()
            && self.start_checks.is_empty()
            && self.group.is_none()
    }

    /// Fails if a new name is too long to be read again.
    pub(super) fn check_names(&self) -> Result<()> {
        let sections = self.add.iter().map(|section| &section.name);
        for name in sections.chain(self.rename_sections.values()) {
            limits::check_name("a section's name", name.len() as u64)?;
        }
        let symbols = self.symbols.iter().map(|symbol| &symbol.name);
        let checks = self.start_checks.iter().map(|check| &check.name);
        for name in symbols.chain(checks).chain(self.rename_symbols.values()) {
            limits::check_name("a symbol's name", name.len() as u64)?;
        }
        Ok(())
    }

    /// Returns the new names of the object's symbols, by their indexes.
    pub(super) fn new_symbol_names(&self, object: &Object) -> Result<BTreeMap<usize, Name>> {
        let mut names = BTreeMap::new();
        if self.rename_symbols.is_empty() {
            return Ok(names);
        }
        for (index, symbol) in object.symbols()?.iter().enumerate() {
            if symbol.global
                && let Some(name) = self.rename_symbols.get(&symbol.name)
            {
                names.insert(index, name.clone());
            }
        }
        Ok(names)
    }

    /// Returns the indexes that the added undefined symbols get, behind `count` old ones.
    pub(super) fn undefined_symbol_indexes(&self, count: usize) -> Vec<u32> {
        let mut indexes = Vec::new();
        for (position, symbol) in self.symbols.iter().enumerate() {
            if symbol.section.is_none() {
                indexes.push((count + position) as u32);
            }
        }
        indexes
    }

    /// Returns the new index of each of `count` old sections and of the added ones. A removed one gets 0.
    pub(super) fn new_section_indexes(&self, count: usize) -> Vec<usize> {
        let mut indexes = vec![0; count + self.add.len()];
        let mut next = 1;
        for (old, new) in indexes.iter_mut().enumerate().skip(1) {
            if !self.remove.contains(&old) {
                *new = next;
                next += 1;
            }
        }
        indexes
    }
}

/// Returns the error for a change to a section that would leave a reference to it wrong.
pub(super) fn still_referenced(object: &Object, section: usize) -> Error {
    let name = &object.sections[section].name;
    let cause = format!(
        "the host code refers to a place in section {name} that this change would remove or cannot follow"
    );
    Error::refused(cause).hint("build the object again with the images that you want")
}

/// Returns the error for a result that outgrows the 32-bit offsets of `format`.
pub(super) fn too_large(format: &str) -> Error {
    let cause = format!("the result would pass 4 GiB, which {format} cannot describe");
    Error::unsupported(cause).hint("use a 64-bit ELF host or a stand-alone container")
}
