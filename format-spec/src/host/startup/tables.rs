//! What is to be registered.

use crate::fields::{Fields, Put};
use crate::plan::Plan;
use crate::{Name, Region};

/// The alignment of tables and payloads.
pub(super) const ALIGNMENT: u64 = 16;

/// A place in a [`Startup`], whose sections have no addresses yet.
#[derive(Clone, Copy)]
pub struct Address {
    /// The position of a section, counting the tables and then the payloads.
    pub section: usize,
    /// The offset in that section.
    pub offset: u64,
}

impl Address {
    /// Returns the real address, where the sections lie at `addresses`.
    pub(super) fn resolve(self, addresses: &[u64]) -> u64 {
        addresses[self.section] + self.offset
    }
}

/// A word of a table that holds an address.
#[derive(Clone, Copy)]
pub struct Pointer {
    /// Where the word lies in its table.
    pub offset: u64,
    /// What it points at.
    pub target: Address,
}

/// A section with pointers in it.
pub struct Table {
    /// The name of the section.
    pub name: &'static str,
    /// Its contents, with zeros for the pointers.
    pub bytes: Vec<u8>,
    /// The pointers that are not null.
    pub pointers: Vec<Pointer>,
}

impl Table {
    /// Returns an empty table.
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            bytes: Vec::new(),
            pointers: Vec::new(),
        }
    }

    /// Appends a pointer. `None` is a null pointer.
    pub fn pointer(&mut self, target: Option<Address>) {
        if let Some(target) = target {
            let offset = self.bytes.len() as u64;
            self.pointers.push(Pointer { offset, target });
        }
        self.bytes.u64(0);
    }

    /// Returns the bytes with each pointer set, where the sections lie at `addresses`.
    pub(super) fn relocated(&self, addresses: &[u64]) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for pointer in &self.pointers {
            let value = pointer.target.resolve(addresses);
            bytes.set(pointer.offset as usize, &value.to_le_bytes());
        }
        bytes
    }
}

/// A section of constant bytes.
pub struct Payload {
    /// The name of the section.
    pub name: Name,
    /// Its contents.
    pub data: Region,
}

/// Room in the file that needs a shared library. The library copies the array that its argument's second word
/// points at into that room, for a runtime that tells by the array's address whose it is.
#[derive(Clone, Copy)]
pub struct RecordRoom {
    /// Tells this file from all others in the process.
    pub token: u64,
    /// The size of the array in bytes.
    pub size: u32,
}

/// Data, and the two functions that are to be called with a pointer into it.
pub struct Startup {
    /// The room that the data is copied into first. Only an ELF shared library uses it.
    pub record_room: Option<RecordRoom>,
    /// The sections with pointers in them. There is at least one.
    pub tables: Vec<Table>,
    /// The sections of constant bytes. There is at least one.
    pub payloads: Vec<Payload>,
    /// What both functions are given.
    pub argument: Address,
    /// The function that is called when the program starts.
    pub on_load: &'static str,
    /// The function that is called when the program ends.
    pub on_unload: &'static str,
}

impl Startup {
    /// Returns the names of the two functions, in the order in which they are called.
    pub(super) fn functions(&self) -> [&'static str; 2] {
        [self.on_load, self.on_unload]
    }

    /// Returns all payloads as one, and the offset of each in it.
    ///
    /// In a PE file they share a section, as their names are equal once cut to eight bytes.
    pub(super) fn joined_payloads(&self) -> (Payload, Vec<u64>) {
        let mut plan = Plan::default();
        let mut offsets = Vec::new();
        for payload in &self.payloads {
            plan.align(ALIGNMENT);
            offsets.push(plan.offset());
            plan.copy(&payload.data);
        }
        let joined = Payload {
            name: self.payloads[0].name.clone(),
            data: plan.finish(),
        };
        (joined, offsets)
    }
}
