//! What a record says about one file.

use std::path::PathBuf;

use fatbundle_format::{Region, Result};
use md5::Md5;
use sha2::{Sha256, Sha384, Sha512};

use crate::digest;

/// What a record says about one file.
#[derive(Clone)]
pub struct Row {
    /// The file's path, from the record's base.
    pub name: PathBuf,
    /// Its digest, where the record has one of a known kind.
    pub digest: Option<Digest>,
    /// Its size, where the record has one that must be right.
    pub size: Option<u64>,
    /// Whether the file is a symbolic link. Tools differ in what they record for one.
    pub is_link: bool,
}

/// What becomes of a row.
pub enum Revision {
    /// It stays as it is.
    Keep,
    /// It goes, as its file does.
    Remove,
    /// Its file has other contents now.
    Change {
        /// The new digest, by the row's own algorithm.
        digest: Option<Digest>,
        /// The size before the change.
        old_size: u64,
        /// The size after it.
        new_size: u64,
    },
}

/// A digest, with the way in which it was made.
#[derive(Clone, PartialEq, Eq)]
pub struct Digest {
    /// The way in which it was made.
    pub algorithm: Algorithm,
    /// Its bytes.
    pub bytes: Vec<u8>,
}

/// The digests that records use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// MD5, which Debian uses.
    Md5,
    /// SHA-256.
    Sha256,
    /// SHA-384.
    Sha384,
    /// SHA-512.
    Sha512,
}

impl Algorithm {
    const ALL: [Self; 4] = [Self::Md5, Self::Sha256, Self::Sha384, Self::Sha512];

    /// Returns its name, as Python's `hashlib` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    /// Returns the algorithm that has this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }

    /// Returns the digest of `data`.
    pub fn digest(self, data: &Region) -> Result<Digest> {
        let bytes = match self {
            Self::Md5 => digest::of::<Md5>(data)?,
            Self::Sha256 => digest::of::<Sha256>(data)?,
            Self::Sha384 => digest::of::<Sha384>(data)?,
            Self::Sha512 => digest::of::<Sha512>(data)?,
        };
        Ok(Digest {
            algorithm: self,
            bytes,
        })
    }
}
