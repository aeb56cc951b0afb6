//! Changes to the images, containers and members of one file.

use std::collections::BTreeMap;

use fatbundle_format::archive::Member;
use fatbundle_format::container::{Compression, Container};
use fatbundle_format::host::edit::Edit;
use fatbundle_format::{Image, Location, Region};

/// One change. Each applies to certain parts of a file.
pub enum Change {
    /// Takes an image or a member away.
    Drop,
    /// Gives an image or a member other bytes. What a container says about an image stays, except
    /// its kind.
    Replace(Region),
    /// Puts an image in another stored form.
    Store(Image),
    /// Adds an image to a container.
    AddImage(Image),
    /// Compresses a container.
    Compress(Compression),
    /// Sets or removes the note in a container.
    Note(Option<String>),
    /// Says that only wrappers refer to a container of a linked file, as `split` has found before.
    KnownToBeMovable,
    /// Adds a container to a host.
    AddContainer(Container),
    /// Changes the sections and symbols of a host.
    EditHost(Edit),
    /// Adds a member to an archive.
    AddMember(Member),
}

/// The changes to one file, in the shape of the tree that they apply to.
#[derive(Default)]
pub struct Changes {
    pub(super) here: Vec<Change>,
    /// Those further down, by the position of a member, a container or an image.
    pub(super) below: BTreeMap<usize, Changes>,
}

impl Changes {
    /// Adds a change to the part at `location`.
    pub fn at(&mut self, location: &Location, change: Change) {
        let members = location.members.iter().map(|step| step.position);
        let mut changes = self;
        for position in members.chain(location.inside.iter().copied()) {
            changes = changes.below.entry(position).or_default();
        }
        // A change is large, and each of a library's many images gets only one.
        if changes.here.is_empty() {
            changes.here.reserve_exact(1);
        }
        changes.here.push(change);
    }

    /// Returns whether nothing is to change.
    pub fn is_empty(&self) -> bool {
        self.here.is_empty() && self.below.is_empty()
    }

    /// Takes out the changes to the part at `position`.
    pub(super) fn take(&mut self, position: usize) -> Self {
        self.below.remove(&position).unwrap_or_default()
    }

    /// Returns whether the part itself is to go.
    pub(super) fn drops(&self) -> bool {
        self.here
            .iter()
            .any(|change| matches!(change, Change::Drop))
    }
}
