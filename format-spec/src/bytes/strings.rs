//! NUL-terminated names, and tables of them.

use crate::limits::Budget;
use crate::{Name, Region, Result};

/// Returns the bytes before the first NUL, or all of them if there is none.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    &bytes[..end]
}

/// Reads the NUL-terminated string at `offset`. It counts against `budget`, as a file may ask for any number of them.
pub(crate) fn counted_name(
    region: &Region,
    offset: u64,
    budget: &Budget,
    what: &str,
) -> Result<Name> {
    let name = region.c_string(offset, what)?;
    budget.spend(name.len() as u64)?;
    Ok(name.into())
}

/// A loaded table of NUL-terminated strings.
pub(crate) struct StringTable {
    origin: Region,
    bytes: Vec<u8>,
    budget: Budget,
}

impl StringTable {
    /// Loads the table.
    pub fn read(origin: Region) -> Result<Self> {
        Ok(Self {
            bytes: origin.read(0, origin.len(), "a string table")?,
            budget: Budget::for_size(origin.len()),
            origin,
        })
    }

    /// Returns the string that starts at `offset`.
    pub fn get(&self, offset: u64) -> Result<Name> {
        if offset > self.bytes.len() as u64 {
            let cause = format!("a name at {offset} lies outside its string table");
            return Err(self.origin.damaged(0, cause));
        }
        let name = until_nul(&self.bytes[offset as usize..]);

        let len = name.len() as u64;
        self.origin
            .check_name(offset, len, "a name in a string table")?;
        self.budget
            .spend(len)
            .map_err(|error| self.origin.locate(0, error))?;
        Ok(name.into())
    }
}
