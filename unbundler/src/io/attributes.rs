//! What a new file gets besides its bytes.

use std::fs::{File, Metadata};
use std::io;
use std::time::SystemTime;

use super::system;

const SET_USER_ID: u64 = 0o4000;
const SET_GROUP_ID: u64 = 0o2000;

/// By default: the owner and mode of the file that it replaces, and the present time.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub mode: Option<u64>,
    /// The user and group that the mode's set-ID bits were meant for. Under any other, these bits are dropped.
    pub mode_owner: Option<[u64; 2]>,
    pub owner: Option<[u64; 2]>,
    pub modified: Option<SystemTime>,
}

impl Attributes {
    pub fn with_mode_of(file: &Metadata) -> Self {
        let [user, group, mode] = system::ownership(file);
        Self {
            mode: Some(mode),
            mode_owner: Some([user, group]),
            ..Self::default()
        }
    }

    pub fn with_mode_and_owner_of(file: &Metadata) -> Self {
        Self::default().replacing(file)
    }

    pub(super) fn replacing(self, old: &Metadata) -> Self {
        let old = Self::with_mode_of(old);
        Self {
            owner: old.mode_owner,
            modified: self.modified,
            ..if self.mode.is_some() { self } else { old }
        }
    }

    /// A private file's bytes are never open to others.
    pub(super) fn before_writing(&self, file: &File) -> io::Result<()> {
        self.mode
            .map_or(Ok(()), |mode| system::set_mode(file, mode & 0o777))
    }

    /// A write and a change of owner both clear the set-ID bits.
    pub(super) fn after_writing(&self, file: &File) -> io::Result<()> {
        self.modified
            .map_or(Ok(()), |time| file.set_modified(time))?;
        self.owner.inspect(|owner| system::set_owner(file, *owner));
        let Some(mode) = self.mode.filter(|mode| mode & 0o7000 != 0) else {
            return Ok(());
        };
        let [user, group, _] = system::ownership(&file.metadata()?);
        let lost = |position: usize, own, bit| {
            if self.mode_owner.is_some_and(|meant| meant[position] == own) {
                0
            } else {
                bit
            }
        };
        system::set_mode(
            file,
            mode & !lost(0, user, SET_USER_ID) & !lost(1, group, SET_GROUP_ID),
        )
    }
}
