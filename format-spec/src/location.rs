//! Where something is. Messages, JSON, selections and edits all name places this way.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::Name;

/// The way from a file down to one of its parts. It shows as `libx.a(x.o)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: Option<Arc<Path>>,
    /// From the outermost archive inwards.
    pub members: Vec<MemberStep>,
    /// The position of a container, of an image in that, of a container in that image, and so on.
    pub inside: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberStep {
    pub position: usize,
    pub name: Name,
    /// How many earlier members have the same name.
    pub namesakes: u32,
}

impl MemberStep {
    /// `x.o#1` for the first of that name.
    pub fn numbered(&self) -> Name {
        [
            self.name.as_bytes(),
            format!("#{}", self.namesakes + 1).as_bytes(),
        ]
        .concat()
        .into()
    }
}

impl Location {
    pub fn of(file: &Path) -> Self {
        Self {
            file: Some(file.into()),
            ..Self::default()
        }
    }

    pub fn path(&self) -> &Path {
        self.file.as_deref().unwrap_or(Path::new(""))
    }

    /// The member of the file itself.
    pub fn member(&self) -> Option<&Name> {
        self.members.first().map(|step| &step.name)
    }

    /// The member as users select it: `x.o`, then `x.o#2` for the second of that name.
    pub fn selector(&self) -> Option<Name> {
        self.members.first().map(|step| {
            if step.namesakes == 0 {
                step.name.clone()
            } else {
                step.numbered()
            }
        })
    }

    /// `x.o` names every member of that name, `x.o#1` the first and `x.o#2` the second.
    pub fn is_in_member(&self, wanted: &Name) -> bool {
        self.members
            .iter()
            .any(|step| step.name == *wanted || step.numbered() == *wanted)
    }

    pub fn into_member(mut self, step: MemberStep) -> Self {
        self.members.push(step);
        self
    }

    pub fn at(&self, positions: &[usize]) -> Self {
        Self {
            inside: [&self.inside, positions].concat(),
            ..self.clone()
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.as_deref().map(Name::of_path);
        let mut names = file
            .iter()
            .chain(self.members.iter().map(|step| &step.name));
        names.next().map_or(Ok(()), |first| first.fmt(f))?;
        names.try_for_each(|name| write!(f, "({name})"))
    }
}
