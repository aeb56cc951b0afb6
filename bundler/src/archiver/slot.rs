//! One entry of a library.

use std::path::PathBuf;

use fatbundle_format::Name;
use fatbundle_format::archive::Member;

/// A member, together with the MIC objects that belong to it.
#[derive(Clone)]
pub struct Slot {
    /// The member of the host's archive.
    pub member: Member,
    /// The members of the companion that belong to it.
    pub halves: Vec<Member>,
    /// The file that the member was just read from.
    pub(super) file: Option<PathBuf>,
    /// When the member was last changed, in seconds since 1970, or 0 if that is not known.
    pub(super) modified: u64,
    /// Whether the file of this member of a thin archive is gone. The member can still be listed
    /// and deleted.
    pub(super) is_missing: bool,
}

impl From<Member> for Slot {
    fn from(member: Member) -> Self {
        Self {
            modified: member.stamp.date,
            member,
            halves: Vec::new(),
            file: None,
            is_missing: false,
        }
    }
}

impl Slot {
    /// Returns the file as the user named it, or else the member's name.
    pub fn origin(&self) -> Name {
        match &self.file {
            Some(file) => Name::of_path(file),
            None => self.member.name.clone(),
        }
    }
}
