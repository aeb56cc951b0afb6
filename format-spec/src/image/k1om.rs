//! Xeon Phi code, and the offload tables that it shares with its host.

use std::collections::HashSet;

use crate::host::Object;
use crate::host::elf::{EM_K1OM, identify};
use crate::host::memory::Memory;
use crate::{Name, Result};

/// The names of the sections that list the offloaded regions start so.
pub const ENTRY_TABLE: &str = ".OffloadEntryTable.";
const VARIABLE_TABLE: &str = ".OffloadVarTable.";
/// PE cuts the names of all three tables to the same eight bytes.
const CUT_TABLE: &str = ".Offload";
const ENTRY_PREFIX: &[u8] = b"__offload_entry_";
const ENTRY_ROW_SIZE: u64 = 16;

/// Tells whether `head` is the start of an ELF file for the Xeon Phi coprocessor.
pub fn is_k1om(head: &[u8]) -> bool {
    identify(head).is_some_and(|identity| identity.machine == EM_K1OM)
}

/// The names in the offload tables of a host or device file.
#[derive(Clone, Default)]
pub struct Tables {
    /// The offloaded regions, each once.
    pub entries: Vec<Name>,
    /// The variables that both sides have.
    pub variables: Vec<Name>,
}

/// Reads the offload tables of a host or device file.
pub fn tables(object: &Object) -> Result<Tables> {
    let entry_tables: Vec<usize> = object
        .sections_starting_with(ENTRY_TABLE.as_bytes())
        .collect();
    let variable_tables: Vec<usize> = object
        .sections_starting_with(VARIABLE_TABLE.as_bytes())
        .collect();
    let cut_tables: Vec<usize> = object.sections_named(CUT_TABLE).collect();
    if entry_tables.is_empty() && variable_tables.is_empty() && cut_tables.is_empty() {
        return Ok(Tables::default());
    }

    let memory = Memory::new(object)?;
    let mut entries = names_in(&memory, &entry_tables, ENTRY_ROW_SIZE)?;
    entries.extend(entries_among(&memory, &cut_tables)?);
    let mut seen = HashSet::new();
    entries.retain(|name| seen.insert(name.clone()));

    // Only the entries decide a verdict, and the width of these rows varies between compilers.
    let variables =
        names_in(&memory, &variable_tables, variable_row_size(object)).unwrap_or_default();
    Ok(Tables { entries, variables })
}

fn variable_row_size(object: &Object) -> u64 {
    if object.is_k1om() {
        16
    } else if object.is_elf() {
        24
    } else {
        32
    }
}

/// Returns the name that each row starts with. Rows that only pad or delimit a table have none.
fn names_in(memory: &Memory, tables: &[usize], row_size: u64) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    for &table in tables {
        for row in memory.section_rows(table, row_size) {
            let [name] = memory.words(row, "an offload table")?;
            if name != 0 && name != u64::MAX {
                names.push(memory.string(name, "a name in an offload table")?);
            }
        }
    }
    Ok(names)
}

/// Returns the entries among the rows of all three tables. On the host, an entry points at its name twice.
fn entries_among(memory: &Memory, tables: &[usize]) -> Result<Vec<Name>> {
    let mut entries = Vec::new();
    for &table in tables {
        for row in memory.section_rows(table, ENTRY_ROW_SIZE) {
            let [first, second] = memory.words(row, "an offload table")?;
            if first == second
                && let Ok(name) = memory.string(first, "a name")
                && name.starts_with(ENTRY_PREFIX)
            {
                entries.push(name);
            }
        }
    }
    Ok(entries)
}
