//! One entry of a tar file, as its headers describe it.

use std::path::PathBuf;

use ::tar::Header;

use super::pax::PaxRecord;
use super::sparse::Sparse;

/// Headers and data are padded to multiples of this size.
pub const BLOCK: u64 = 512;

/// What an entry of a tar file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A further name of an earlier entry.
    HardLink,
    /// A symbolic link.
    SymbolicLink,
    /// A device, a pipe, a label or a global header.
    Other,
}

/// One entry of a tar file, without its data.
#[derive(Clone)]
pub struct TarEntry {
    /// What it is.
    pub kind: EntryKind,
    /// The name that it stands for.
    pub name: PathBuf,
    /// Its name as it is stored, which may start with `./`.
    pub stored_name: Vec<u8>,
    /// What a link leads to, as it is stored.
    pub link_target: Vec<u8>,
    /// Its main header.
    pub header: Header,
    /// The records of its extended header.
    pub pax: Vec<PaxRecord>,
    /// All blocks before its data: long names, the extended header and the main one.
    pub blocks: Vec<u8>,
    /// Where its data starts.
    pub data_offset: u64,
    /// The bytes of its data, which for a file with holes are fewer than those of the file.
    pub stored_size: u64,
    pub(super) sparse: Option<Sparse>,
}

impl TarEntry {
    /// Returns where its first header starts.
    pub fn start(&self) -> u64 {
        self.data_offset - self.blocks.len() as u64
    }

    /// Returns where the next entry starts.
    pub fn end(&self) -> u64 {
        (self.data_offset + self.stored_size).next_multiple_of(BLOCK)
    }

    /// Returns whether its data leaves out the holes of the file.
    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }
}
