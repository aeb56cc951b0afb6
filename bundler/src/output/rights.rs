//! Who may do what with a file: its mode, its owner, its ACL and its other extended attributes.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

use fatbundle_format::{Error, Result};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::io::system::{self, Ownership};

use super::extended::{self, ACCESS_ACL};

const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;
const STICKY: u32 = 0o1000;
const GROUP_BITS: u32 = 0o070;
const OTHER_BITS: u32 = 0o007;
const READ_BITS: u32 = 0o444;
const EXECUTE_BITS: u32 = 0o111;

/// A stored ACL is a version and then rows, each of a tag, the permissions and an id.
const ACL_HEADER_BYTES: usize = 4;
const ACL_ROW_BYTES: usize = 8;
const ACL_READ: u8 = 4;
const ACL_EXECUTE: u8 = 1;

/// The tag of the row for all other users.
const ACL_OTHER: u8 = 0x20;

/// A user and a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Owner {
    /// The user's id.
    pub user: u32,
    /// The group's id.
    pub group: u32,
}

/// All that a file has besides its bytes and its times.
#[derive(Clone, PartialEq, Eq)]
pub struct Rights {
    /// Its permission bits.
    pub mode: u32,
    /// Its user, or `None` for whoever writes it.
    pub user: Option<u32>,
    /// Its group, or `None` for the one that a new file gets.
    pub group: Option<u32>,
    /// Those that its set-ID bits were meant for. Under any others, these bits are dropped.
    pub meant_for: Option<Owner>,
    /// Its extended attributes, or `None` for those that a new file inherits.
    extended: Option<Vec<(OsString, Vec<u8>)>>,
}

impl Owner {
    /// Returns the owner of a file.
    pub fn of(metadata: &Metadata) -> Self {
        let Ownership { user, group, .. } = system::ownership(metadata);
        Self { user, group }
    }
}

impl Rights {
    /// Returns a mode alone, for a file that belongs to whoever writes it.
    pub fn with_mode(mode: u32, meant_for: Option<Owner>) -> Self {
        Self {
            mode: mode & 0o7777,
            user: None,
            group: None,
            meant_for,
            extended: None,
        }
    }

    /// Reads those of the file or folder that `path` leads to, and that `metadata` describes.
    pub fn of(path: &Path, metadata: &Metadata) -> io::Result<Self> {
        let owner = Owner::of(metadata);
        Ok(Self {
            mode: system::ownership(metadata).mode & 0o7777,
            user: Some(owner.user),
            group: Some(owner.group),
            meant_for: Some(owner),
            extended: Some(extended::read(path)?),
        })
    }

    fn acl(&self) -> Option<&(OsString, Vec<u8>)> {
        self.extended
            .iter()
            .flatten()
            .find(|(name, _)| name == ACCESS_ACL)
    }

    fn acl_rows(&self) -> impl Iterator<Item = &[u8]> {
        let acl = self.acl().and_then(|(_, acl)| acl.get(ACL_HEADER_BYTES..));
        acl.unwrap_or_default().chunks_exact(ACL_ROW_BYTES)
    }

    /// Returns whether every user may read the file.
    pub fn is_public(&self) -> bool {
        self.mode & 0o044 == 0o044 && self.acl_rows().all(|row| row[2] & ACL_READ != 0)
    }

    /// Returns whether only its owner may use the file.
    pub fn is_owner_only(&self) -> bool {
        self.mode & (GROUP_BITS | OTHER_BITS) == 0
    }

    /// Returns the rights for a new file that the same users may read, and nobody may run.
    pub(super) fn for_same_readers(&self) -> Self {
        Self {
            mode: (self.mode & 0o666) | 0o600,
            user: None,
            group: self.group,
            meant_for: None,
            extended: Some(Vec::from_iter(self.acl().cloned())),
        }
    }

    /// Lets everyone who may read the file run it too, or search the folder.
    pub fn executable(mut self) -> Self {
        self.mode |= (self.mode & READ_BITS) >> 2;
        self
    }

    /// Returns them as they stay with a replaced file. Where nobody could run it, and it
    /// `becomes_program`, its readers can.
    pub fn for_new_contents(self, becomes_program: bool) -> Self {
        if becomes_program && self.execute_bits() == 0 {
            return self.executable();
        }
        self
    }

    /// Returns the bits that say who may run the file.
    pub fn execute_bits(&self) -> u32 {
        self.mode & EXECUTE_BITS
    }

    /// Takes all rights from the group and from others, where they may not search `folder`.
    pub fn as_seen_through(mut self, folder: &Rights) -> Self {
        // A mode cannot keep out single users or groups, as the folder's ACL may.
        let mut rows = folder.acl_rows();
        let bars_some = rows.any(|row| row[0] != ACL_OTHER && row[2] & ACL_EXECUTE == 0);
        if bars_some && folder.acl() != self.acl() {
            self.mode &= !(GROUP_BITS | OTHER_BITS);
        }
        if folder.mode & 0o001 == 0 {
            self.mode &= !OTHER_BITS;
        }
        if folder.mode & 0o010 == 0 || (folder.mode & 0o001 == 0 && folder.group != self.group) {
            self.mode &= !GROUP_BITS;
        }
        self
    }

    /// Gives these rights to `file`, which lies at `path` and has all its bytes.
    ///
    /// A write and a change of owner both clear the set-ID bits, so the mode comes last.
    pub fn give_to(&self, file: &File, path: &Path) -> io::Result<()> {
        system::set_owner(file, self.user, self.group);
        if let Some(attributes) = &self.extended {
            extended::write(path, attributes)?;
        }
        system::set_mode(file, self.mode_under(Owner::of(&file.metadata()?)))
    }

    /// Returns the mode for a file that has this owner, as a user may not give files away.
    fn mode_under(&self, owner: Owner) -> u32 {
        let mut mode = self.mode;
        if self.meant_for.is_none_or(|meant| meant.user != owner.user) {
            mode &= !SET_USER_ID;
        }
        if self
            .meant_for
            .is_none_or(|meant| meant.group != owner.group)
        {
            mode &= !SET_GROUP_ID;
        }
        // The new group gets no more than it had as "others", and the old one none that it lacked.
        if self.group.is_some_and(|group| group != owner.group) {
            let common = (mode >> 3) & mode & OTHER_BITS;
            mode = (mode & !(GROUP_BITS | OTHER_BITS)) | (common << 3) | common;
        }
        mode
    }
}

/// Fails where the system would not let this user replace the file, so that no output is begun.
pub fn require_own_or_not_sticky(path: &Path, metadata: &Metadata) -> Result<()> {
    let Ok(folder) = paths::folder_of(path).metadata() else {
        return Ok(());
    };
    let allowed = [0, Owner::of(&folder).user, Owner::of(metadata).user];
    if system::ownership(&folder).mode & STICKY == 0 || allowed.contains(&system::user()) {
        return Ok(());
    }
    let refusal =
        Error::refused("it is another user's, in a folder where only they may replace it");
    Err(refusal.in_file(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode_under(mode: u32, user: u32, group: u32) -> u32 {
        let mut rights = Rights::with_mode(mode, Some(Owner { user: 1, group: 1 }));
        rights.group = Some(1);
        rights.mode_under(Owner { user, group })
    }

    #[test]
    fn another_owner_or_group_gains_nothing() {
        assert_eq!(mode_under(0o6750, 1, 1), 0o6750);
        assert_eq!(mode_under(0o6750, 2, 1), 0o2750);
        assert_eq!(mode_under(0o6775, 1, 2), 0o4755);
        assert_eq!(mode_under(0o640, 2, 2), 0o600);
        assert_eq!(mode_under(0o604, 2, 2), 0o600);
    }
}
