//! Collects the distinct names of a profile, within limits.

use std::collections::BTreeSet;

use fatbundle_format::{Result, limits};

/// A large language model launches about a hundred different kernels, and a test suite some thousands.
const MOST_NAMES: u64 = 200_000;
const MOST_BYTES: u64 = 32 << 20;

const QUOTES: [char; 3] = ['"', '\'', '`'];

#[derive(Default)]
pub(super) struct Names {
    pub all: BTreeSet<String>,
    bytes: u64,
}

impl Names {
    /// Adds a name as it stands in a file. An empty one does not count.
    pub(super) fn add(&mut self, name: &[u8]) -> Result<()> {
        let name = String::from_utf8_lossy(name);
        let name = name
            .trim()
            .trim_end_matches(',')
            .trim_matches(QUOTES)
            .trim();
        if name.is_empty() || self.all.contains(name) {
            return Ok(());
        }
        self.bytes += name.len() as u64;
        self.all.insert(name.into());
        limits::check(
            "the number of different names",
            self.all.len() as u64,
            MOST_NAMES,
        )?;
        limits::check("the size of the different names", self.bytes, MOST_BYTES)
    }
}
