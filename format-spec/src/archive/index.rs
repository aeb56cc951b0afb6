//! Writes the tables by which a linker finds the member that defines a symbol.

use std::collections::HashSet;

use super::header::{self, EC_INDEX};
use super::machine::{COFF_HEAD_SIZE, Machine};
use super::member::{Flavor, MAGIC, Member, Stamp, Style};
use crate::fields::Put;
use crate::{Error, Name, Result};

/// The sorted tables of a COFF library number its members in 16 bits. Linkers manage with the first table alone.
const MOST_NUMBERED: usize = 0xfffe;
const INDEX_STAMP: Stamp = Stamp {
    date: 0,
    user: 0,
    group: 0,
    mode: 0,
};

/// A symbol, and the position of the member that defines it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row<'a> {
    name: &'a Name,
    member: usize,
}

/// The index of an archive.
pub(super) struct Index<'a> {
    flavor: Flavor,
    rows: Vec<Row<'a>>,
    /// The rows of a COFF library's second index, for ARM64EC.
    ec_rows: Vec<Row<'a>>,
    /// The offset of each member from the first.
    offsets: Vec<u64>,
    /// The offset of the first member in the archive.
    first_member: u64,
    /// Whether offsets take eight bytes, not four.
    is_wide: bool,
}

impl<'a> Index<'a> {
    /// `symbols` and `offsets` have an item for each member. The offsets count from the first.
    pub fn new(
        members: &[Member],
        symbols: &'a [Option<Vec<Name>>],
        offsets: Vec<u64>,
        style: Style,
    ) -> Result<Self> {
        let mut rows = Vec::new();
        for (member, names) in symbols.iter().enumerate() {
            let Some(names) = names else {
                continue;
            };
            rows.extend(names.iter().map(|name| Row { name, member }));
        }

        let mut index = Self {
            flavor: style.flavor,
            rows,
            ec_rows: Vec::new(),
            offsets,
            first_member: 0,
            is_wide: false,
        };
        if style.indexed && index.has_sorted_tables() {
            index.split_for_coff(members, style)?;
        }
        Ok(index)
    }

    fn has_sorted_tables(&self) -> bool {
        self.flavor == Flavor::Coff && self.offsets.len() <= MOST_NUMBERED
    }

    /// Moves ARM64EC's rows to its own index. In each index, a name belongs to the first member that defines it.
    fn split_for_coff(&mut self, members: &[Member], style: Style) -> Result<()> {
        let is_hybrid = style.hybrid || has_ec_object(members)?;
        let mut is_ec = vec![false; members.len()];
        if is_hybrid {
            for (position, member) in members.iter().enumerate() {
                let machine = Machine::of(&member.data)?;
                is_ec[position] = machine.is_some_and(|machine| machine != Machine::Arm64);
            }
        }

        let mut names = HashSet::new();
        let mut ec_names = HashSet::new();
        for row in std::mem::take(&mut self.rows) {
            if !is_ec[row.member] && names.insert(row.name) {
                self.rows.push(row);
            }
            // The imports of both kinds share the objects that describe their DLL.
            let is_shared = is_hybrid && describes_dll(row.name);
            if (is_ec[row.member] || is_shared) && ec_names.insert(row.name) {
                self.ec_rows.push(row);
            }
        }
        Ok(())
    }

    /// Returns all that lies between the magic and the first member: the index, `name_table`, and ARM64EC's index.
    pub fn encode_around(mut self, name_table: &[u8]) -> Result<Vec<u8>> {
        let mut behind = name_table.to_vec();
        if !self.ec_rows.is_empty() {
            behind.extend(table_member(EC_INDEX, sorted_table(&self.ec_rows)));
        }

        // The size of the index does not depend on the offsets in it, so a draft tells where the members start.
        let others = (MAGIC.len() + behind.len()) as u64;
        self.first_member = others + self.encode().len() as u64;
        let last_member = self.first_member + self.offsets.last().unwrap_or(&0);
        if last_member > u32::MAX.into() {
            if self.flavor == Flavor::Coff {
                let cause = "the library would pass 4 GiB, which a COFF index cannot describe";
                return Err(Error::unsupported(cause).hint("split it in two"));
            }
            self.is_wide = true;
            self.first_member = others + self.encode().len() as u64;
        }
        Ok([self.encode(), behind].concat())
    }

    fn encode(&self) -> Vec<u8> {
        if self.flavor == Flavor::Bsd {
            return table_member(b"#1/12", self.bsd_table());
        }
        let name: &[u8] = if self.is_wide { b"/SYM64/" } else { b"/" };
        let mut bytes = table_member(name, self.gnu_table());
        if self.has_sorted_tables() {
            bytes.extend(table_member(b"/", self.coff_table()));
        }
        bytes
    }

    fn word_size(&self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }

    fn offset_of(&self, row: &Row) -> u64 {
        self.first_member + self.offsets[row.member]
    }

    /// Returns the number of rows and their offsets as big-endian words, and then the names.
    fn gnu_table(&self) -> Vec<u8> {
        let unused_bytes = size_of::<u64>() - self.word_size();
        let mut table = Vec::new();
        table.raw(&(self.rows.len() as u64).to_be_bytes()[unused_bytes..]);
        for row in &self.rows {
            table.raw(&self.offset_of(row).to_be_bytes()[unused_bytes..]);
        }
        for row in &self.rows {
            table.c_string(row.name);
        }
        table.align(if self.is_wide { 8 } else { 2 });
        table
    }

    /// Returns the index's own name, the rows and then their names, both behind their size in little-endian words.
    fn bsd_table(&self) -> Vec<u8> {
        let mut names = Vec::new();
        let rows_size = self.rows.len() * 2 * self.word_size();
        let mut words = vec![rows_size as u64];
        for row in &self.rows {
            words.push(names.c_string(row.name));
            words.push(self.offset_of(row));
        }
        let names_size = names.align(8);
        words.push(names_size);

        let mut table = if self.is_wide {
            b"__.SYMDEF_64".to_vec()
        } else {
            b"__.SYMDEF\0\0\0".to_vec()
        };
        for word in words {
            table.raw(&word.to_le_bytes()[..self.word_size()]);
        }
        table.raw(&names);
        table
    }

    /// Returns the second linker member: the offset of each member, and the sorted rows.
    fn coff_table(&self) -> Vec<u8> {
        let mut table = Vec::new();
        table.u32(self.offsets.len() as u32);
        for offset in &self.offsets {
            table.u32((self.first_member + offset) as u32);
        }
        table.raw(&sorted_table(&self.rows));
        table
    }
}

fn has_ec_object(members: &[Member]) -> Result<bool> {
    for member in members {
        if Machine::of_coff(&member.data.head(COFF_HEAD_SIZE)?) == Some(Machine::Arm64Ec) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn describes_dll(symbol: &Name) -> bool {
    symbol.starts_with(b"__IMPORT_DESCRIPTOR_")
        || *symbol == "__NULL_IMPORT_DESCRIPTOR"
        || (symbol.starts_with(b"\x7f") && symbol.ends_with(b"_NULL_THUNK_DATA"))
}

/// Returns the number of rows, the number of each one's member from 1 on, and their names, sorted by name.
fn sorted_table(rows: &[Row]) -> Vec<u8> {
    let mut sorted = rows.to_vec();
    sorted.sort();

    let mut table = Vec::new();
    table.u32(sorted.len() as u32);
    for row in &sorted {
        table.u16(row.member as u16 + 1);
    }
    for row in &sorted {
        table.c_string(row.name);
    }
    table
}

/// Returns a table with its header.
fn table_member(name: &[u8], mut contents: Vec<u8>) -> Vec<u8> {
    let size = contents.align(2);
    [header::encode(name, INDEX_STAMP, size), contents].concat()
}
