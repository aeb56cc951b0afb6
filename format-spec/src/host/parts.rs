//! Sections, symbols and imports, in the form that all formats share.

use crate::Name;

/// A section of an object or a linked file.
#[derive(Clone, Default)]
pub struct Section {
    /// Its name, which a PE linker may have cut to eight bytes.
    pub name: Name,
    /// Where a linked file has it in memory.
    pub address: u64,
    /// Where its bytes start in the file.
    pub offset: u64,
    /// The number of its bytes in the file, which is zero for a zero-filled section.
    pub size: u64,
    /// The number of which its address must be a multiple.
    pub alignment: u64,
    /// Whether it is part of the running program.
    pub loaded: bool,
    /// Whether the program may write to it.
    pub writable: bool,
    /// Whether it holds code.
    pub executable: bool,
    /// Whether the linker keeps just one of the sections like this one, as for an inline function.
    pub in_group: bool,
}

/// A row of a symbol table.
#[derive(Clone, Default)]
pub struct Symbol {
    /// Its name as stored.
    pub name: Name,
    /// The index of its section. This is `None` for undefined, absolute and common symbols.
    pub section: Option<usize>,
    /// Its address in a linked ELF file, and otherwise its offset in its section.
    pub value: u64,
    /// The number of its bytes, which only ELF states.
    pub size: u64,
    /// Whether this file defines it.
    pub defined: bool,
    /// Whether other objects see it.
    pub global: bool,
    /// Whether it yields to another definition, or may stay undefined.
    pub weak: bool,
    /// Whether it names a function.
    pub function: bool,
    /// The visibility and the vendors' flags of an ELF symbol.
    pub other: u8,
}

impl Symbol {
    /// Tells whether other objects can use this file's definition of it.
    pub fn is_exported(&self) -> bool {
        self.global && self.defined
    }

    /// Tells whether the link fails unless somebody else defines it.
    pub fn is_required(&self) -> bool {
        self.global && !self.defined && !self.weak
    }
}

/// What a linked file takes from shared libraries.
#[derive(Default)]
pub struct Imports {
    /// The names of the libraries.
    pub libraries: Vec<Name>,
    /// The names of the symbols, whichever library has them.
    pub symbols: Vec<Name>,
}
