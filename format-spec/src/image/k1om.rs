//! Xeon Phi code, and the offload tables that it shares with its host.

use std::collections::HashSet;

use crate::host::Object;
use crate::host::elf::{EM_K1OM, identify};
use crate::host::memory::Memory;
use crate::{Name, Result};

pub const ENTRY_TABLE: &str = ".OffloadEntryTable.";
const VARIABLE_TABLE: &str = ".OffloadVarTable.";
const ENTRY_PREFIX: &[u8] = b"__offload_entry_";

pub fn is_k1om(head: &[u8]) -> bool {
    identify(head).is_some_and(|(.., machine)| machine == EM_K1OM)
}

/// The names in the offload tables of a host or device file.
#[derive(Clone, Default)]
pub struct Tables {
    pub entries: Vec<Name>,
    pub variables: Vec<Name>,
}

pub fn tables(object: &Object) -> Result<Tables> {
    let sections = |table: &str| -> Vec<usize> {
        object
            .sections_where(|name| name.starts_with(table.as_bytes()))
            .collect()
    };
    let (entry_tables, variable_tables) = (sections(ENTRY_TABLE), sections(VARIABLE_TABLE));
    // PE cuts the names of all three tables to the same eight bytes.
    let cut_tables: Vec<usize> = object.sections_where(|name| *name == ".Offload").collect();
    if entry_tables.is_empty() && variable_tables.is_empty() && cut_tables.is_empty() {
        return Ok(Tables::default());
    }
    let memory = Memory::new(object)?;
    let names = |tables: &[usize], row_size: u64| {
        let mut names = Vec::new();
        for row in tables
            .iter()
            .flat_map(|&table| memory.section_rows(table, row_size))
        {
            let [name] = memory.words(row, "an offload table")?;
            if name != 0 && name != u64::MAX {
                names.push(memory.string(name, "a name in an offload table")?);
            }
        }
        Ok::<_, crate::Error>(names)
    };
    let mut entries = names(&entry_tables, 16)?;
    for row in cut_tables
        .iter()
        .flat_map(|&table| memory.section_rows(table, 16))
    {
        let [name, again] = memory.words(row, "an offload table")?;
        entries.extend(
            memory
                .string(name, "a name")
                .ok()
                .filter(|text| name == again && text.starts_with(ENTRY_PREFIX)),
        );
    }
    let mut seen = HashSet::new();
    entries.retain(|name| seen.insert(name.clone()));
    let variable_row = match (object.is_k1om(), object.is_elf()) {
        (true, _) => 16,
        (false, true) => 24,
        (false, false) => 32,
    };
    // Only the entries decide a verdict, and the width of these rows varies between compilers.
    Ok(Tables {
        entries,
        variables: names(&variable_tables, variable_row).unwrap_or_default(),
    })
}
