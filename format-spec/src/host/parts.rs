//! Sections, symbols and imports, in the form that all formats share.

use crate::Name;

#[derive(Clone, Default)]
pub struct Section {
    pub name: Name,
    pub address: u64,
    /// The bytes in the file, which are none for zero-filled sections.
    pub offset: u64,
    pub size: u64,
    pub alignment: u64,
    pub loaded: bool,
    pub writable: bool,
    pub executable: bool,
    pub in_group: bool,
}

#[derive(Clone, Default)]
pub struct Symbol {
    pub name: Name,
    /// `None` for undefined, absolute and common symbols.
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
    pub defined: bool,
    pub global: bool,
    pub weak: bool,
    pub function: bool,
    /// The visibility and the vendors' flags of an ELF symbol.
    pub other: u8,
}

impl Symbol {
    pub fn is_exported(&self) -> bool {
        self.global && self.defined
    }

    /// Whether the link fails unless somebody else defines it.
    pub fn is_required(&self) -> bool {
        self.global && !self.defined && !self.weak
    }
}

/// What a linked file takes from shared libraries.
#[derive(Default)]
pub struct Imports {
    pub libraries: Vec<Name>,
    pub symbols: Vec<Name>,
}
