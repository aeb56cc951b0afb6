//! What an archive consists of, for its reader and its writer.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Name, Region};

pub const MAGIC: &[u8] = b"!<arch>\n";
pub const THIN_MAGIC: &[u8] = b"!<thin>\n";
pub(super) const HEADER_SIZE: u64 = 60;
pub(super) const EC_INDEX: &[u8] = b"/<ECSYMBOLS>/";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flavor {
    #[default]
    Gnu,
    Bsd,
    Coff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Style {
    pub flavor: Flavor,
    pub thin: bool,
    pub indexed: bool,
    /// Whether a COFF library has a second index, for ARM64EC.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hybrid: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            flavor: Flavor::Gnu,
            thin: false,
            indexed: true,
            hybrid: false,
        }
    }
}

/// The date, owner and mode in a member's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub date: u64,
    pub user: u64,
    pub group: u64,
    pub mode: u64,
}

impl Default for Stamp {
    fn default() -> Self {
        Self {
            date: 0,
            user: 0,
            group: 0,
            mode: 0o644,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Member {
    /// In a thin archive, a path from the archive's folder.
    pub name: Name,
    /// In a thin archive this cannot be read until the caller opens the member's file.
    pub data: Region,
    pub stamp: Stamp,
}

impl Member {
    pub fn new(name: Name, data: Region) -> Self {
        Self {
            name,
            data,
            stamp: Stamp::default(),
        }
    }
}

/// Each name as users select it: `x.o`, then `x.o#2` for the second of that name.
pub fn selectors<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<Name> {
    let mut seen: HashMap<&Name, u32> = HashMap::new();
    let select = |name| match *seen
        .entry(name)
        .and_modify(|count| *count += 1)
        .or_insert(1)
    {
        1 => Name::clone(name),
        count => [name.as_bytes(), format!("#{count}").as_bytes()]
            .concat()
            .into(),
    };
    names.into_iter().map(select).collect()
}

/// A member's name without the folders that thin and COFF archives keep in it.
pub fn base_name(name: &[u8]) -> &[u8] {
    name.rsplit(|byte| b"/\\".contains(byte))
        .next()
        .unwrap_or(name)
}
