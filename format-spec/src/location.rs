//! Where something is. Messages, JSON, selections and edits all name places this way.

use std::fmt;

use crate::{FilePath, Name};

/// The way from a file down to one of its parts. It shows as `libx.a(x.o)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The file. For device code in a side file, this is that side file.
    pub file: FilePath,
    /// The archive members on the way, from the outermost archive inwards.
    pub members: Vec<MemberStep>,
    /// The position of a container, of an image in that, of a container in that image, and so on.
    pub inside: Vec<usize>,
}

/// A step from an archive to one of its members.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberStep {
    /// The member's position in the archive.
    pub position: usize,
    /// The member's name.
    pub name: Name,
    /// How many earlier members have the same name.
    pub namesakes: u32,
}

impl MemberStep {
    /// Returns the name with its number, such as `x.o#1` for the first of that name.
    pub fn numbered(&self) -> Name {
        let number = format!("#{}", self.namesakes + 1);
        [self.name.as_bytes(), number.as_bytes()].concat().into()
    }
}

impl Location {
    /// Returns the location of a whole file.
    pub fn of(file: impl Into<FilePath>) -> Self {
        Self {
            file: file.into(),
            ..Self::default()
        }
    }

    /// Returns the name of the file's own member, which may be an archive again.
    pub fn member(&self) -> Option<&Name> {
        self.members.first().map(|step| &step.name)
    }

    /// Returns the member as users select it: `x.o`, then `x.o#2` for the second of that name.
    pub fn selector(&self) -> Option<Name> {
        let step = self.members.first()?;
        if step.namesakes == 0 {
            return Some(step.name.clone());
        }
        Some(step.numbered())
    }

    /// Returns whether it lies in the member `wanted`.
    ///
    /// `x.o` names every member of that name, `x.o#1` the first and `x.o#2` the second. A name may
    /// be given with the escapes that it is printed with.
    pub fn is_in_member(&self, wanted: &Name) -> bool {
        self.members
            .iter()
            .any(|step| step.name.is_typed_as(wanted) || step.numbered().is_typed_as(wanted))
    }

    /// Returns the location of a member of this archive.
    pub fn into_member(mut self, step: MemberStep) -> Self {
        self.members.push(step);
        self
    }

    /// Returns the location of a container or image below this one.
    pub fn at(&self, positions: &[usize]) -> Self {
        let mut location = self.clone();
        location.inside.extend(positions);
        location
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut members = self.members.iter();
        if !self.file.is_empty() {
            self.file.fmt(f)?;
        } else if let Some(first) = members.next() {
            first.name.fmt(f)?;
        }
        for member in members {
            write!(f, "({})", member.name)?;
        }
        Ok(())
    }
}
