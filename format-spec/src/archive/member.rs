//! What an archive consists of, for its reader and its writer.

use serde::{Deserialize, Serialize};

use crate::{Name, Region};

/// The bytes that an ordinary archive starts with.
pub const MAGIC: &[u8] = b"!<arch>\n";
/// The bytes that a thin archive starts with.
pub const THIN_MAGIC: &[u8] = b"!<thin>\n";

/// The family of archivers whose index and long names an archive has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flavor {
    /// GNU `ar` and System V.
    #[default]
    Gnu,
    /// The BSDs and macOS.
    Bsd,
    /// Microsoft's `lib`.
    Coff,
}

/// All that describes an archive besides its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Style {
    /// The form of its index and of its long names.
    pub flavor: Flavor,
    /// Whether its members lie in files of their own.
    pub thin: bool,
    /// Whether it has an index of its members' symbols.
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
    /// The time of the last change, in seconds since 1970.
    pub date: u64,
    /// The owner's user id.
    pub user: u64,
    /// The owner's group id.
    pub group: u64,
    /// The file's mode, as `stat` gives it.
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

/// One file in an archive.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its name, which in a thin archive is a path from the archive's folder.
    pub name: Name,
    /// Its contents. In a thin archive these cannot be read until the caller opens the member's file.
    pub data: Region,
    /// Its date, owner and mode.
    pub stamp: Stamp,
}

impl Member {
    /// Returns a member with the stamp that deterministic archivers give.
    pub fn new(name: Name, data: Region) -> Self {
        Self {
            name,
            data,
            stamp: Stamp::default(),
        }
    }
}

/// Returns a member's name without the folders that thin and COFF archives keep in it.
pub fn base_name(name: &[u8]) -> &[u8] {
    match memchr::memrchr2(b'/', b'\\', name) {
        Some(separator) => &name[separator + 1..],
        None => name,
    }
}
