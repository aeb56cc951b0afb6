//! What is to be registered, and the pieces of code that all forms share.

use serde::{Deserialize, Serialize};

use crate::fields::Put;
use crate::host::Object;
use crate::{Name, Region};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Platform {
    Linux,
    Windows,
    LinuxAarch64,
}

impl Platform {
    pub fn of(object: &Object) -> Self {
        match object.elf() {
            Some(header) if header.machine == object::elf::EM_AARCH64 => Self::LinuxAarch64,
            Some(_) => Self::Linux,
            None => Self::Windows,
        }
    }

    /// `None` for a machine that no start-up code is written for.
    pub fn exactly(object: &Object) -> Option<Self> {
        let is_usual = |header: &crate::host::elf::Header| {
            header.encoder.is_64() && header.encoder.endian() == object::Endianness::Little
        };
        Some(Self::of(object)).filter(|&platform| {
            object.is_x86_64()
                || (platform == Self::LinuxAarch64 && object.elf().is_some_and(is_usual))
        })
    }
}

/// A section, counting tables and then payloads, and an offset in it.
pub type Address = (usize, u64);

/// A section with pointers in it.
pub struct Table {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    pub pointers: Vec<(u64, Address)>,
}

impl Table {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            bytes: Vec::new(),
            pointers: Vec::new(),
        }
    }

    pub fn pointer(&mut self, to: Option<Address>) {
        self.pointers
            .extend(to.map(|to| (self.bytes.len() as u64, to)));
        self.bytes.u64(0);
    }
}

/// Room in the file that needs a shared library. The library copies the array that its argument's second word
/// points at into that room, for a runtime that tells by the array's address whose it is.
#[derive(Clone, Copy)]
pub struct Loan {
    /// Tells this file from all others in the process.
    pub token: u64,
    pub size: u32,
}

pub struct Startup {
    /// Only for an ELF shared library.
    pub loan: Option<Loan>,
    pub tables: Vec<Table>,
    /// Sections of constant bytes.
    pub payloads: Vec<(Name, Region)>,
    pub argument: Address,
    pub on_load: &'static str,
    pub on_unload: &'static str,
}

impl Startup {
    /// The tables' bytes, with each pointer set for sections at these addresses.
    pub(in crate::host) fn relocated(&self, addresses: &[u64]) -> Vec<Vec<u8>> {
        let relocate = |table: &Table| {
            let mut bytes = table.bytes.clone();
            for &(at, (section, offset)) in &table.pointers {
                bytes[at as usize..][..8]
                    .copy_from_slice(&(addresses[section] + offset).to_le_bytes());
            }
            bytes
        };
        self.tables.iter().map(relocate).collect()
    }
}

/// Appends an instruction that ends in the distance to `target`. The code starts at `base`.
pub(in crate::host) fn put_relative(code: &mut Vec<u8>, base: u64, opcode: &[u8], target: u64) {
    let next = base + (code.len() + opcode.len() + 4) as u64;
    code.raw(opcode).u32(target.wrapping_sub(next) as u32);
}

pub(in crate::host) const END_BRANCH: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
pub(in crate::host) const LEA_RDI: &[u8] = &[0x48, 0x8d, 0x3d];
pub(in crate::host) const LEA_RCX: &[u8] = &[0x48, 0x8d, 0x0d];
