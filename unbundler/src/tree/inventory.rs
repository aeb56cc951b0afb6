//! The tree of one file, and its images in the order of their indexes.

use std::path::Path;
use std::sync::Arc;

use fatbundle_format::archive::Style;
use fatbundle_format::container::Container;
use fatbundle_format::{Error, ErrorKind, Image, Location, Name, Region, Result};

use super::{Form, Node, Unread, hidden};
use crate::io::input;
use crate::{Context, package};

/// The device images in one file. Building it reads headers, tables and the host's own data, and no image.
pub struct Inventory {
    #[doc(hidden)]
    pub context: Context,
    #[doc(hidden)]
    pub root: Arc<Node>,
}

/// An image, and where it was found.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    #[doc(hidden)]
    pub index: usize,
    #[doc(hidden)]
    pub image: &'a Image,
    #[doc(hidden)]
    pub container: &'a Container,
    #[doc(hidden)]
    pub unit: &'a Node,
    /// The positions of the unit among all units, of the container in the unit, and of the image in the container.
    #[doc(hidden)]
    pub place: (usize, usize, usize),
}

impl<'a> Entry<'a> {
    /// Its position among the device images of the file.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The archive member that holds it.
    pub fn member(&self) -> Option<&'a Name> {
        self.unit.location.member()
    }

    /// The name of the container's format, such as `clang-bundle`.
    pub fn container(&self) -> &'static str {
        self.container.format.name
    }

    /// The image itself.
    pub fn image(&self) -> &'a Image {
        self.image
    }

    #[doc(hidden)]
    pub fn location(&self) -> Location {
        self.unit.location.at(&[self.place.1, self.place.2])
    }

    /// Whether it lies within bytes that a manifest keeps as the host's own.
    #[doc(hidden)]
    pub fn is_embedded(&self) -> bool {
        self.container.hidden || self.unit.location.members.len() > 1
    }
}

impl Inventory {
    /// Fails where the file cannot be read or an archive is broken. Other damage is left to [`Self::problems`].
    ///
    /// A package has no one inventory, and fails too. A file in it is named `x.whl!lib/a.so`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_in(&Context::default(), path)
    }

    /// As [`Self::open`]. All later work on the inventory runs in `context` too.
    pub fn open_in(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        let (path, data) = (path.as_ref(), input::open(context, path.as_ref())?);
        if package::is_package(&data).map_err(|error| error.in_file(path))? {
            let hint = format!("name a file in it, as in {}!lib/a.so", Name::of_path(path));
            return Err(Error::unsupported("this is a package of files")
                .hint(hint)
                .in_file(path));
        }
        Self::of(context, path, data)
    }

    /// The device images, in the order of the file. Those outside the usual places come last.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let all = || {
            let containers = self.units().into_iter().enumerate().flat_map(|(u, unit)| {
                unit.containers
                    .iter()
                    .enumerate()
                    .map(move |(c, container)| (u, unit, c, container))
            });
            containers.flat_map(|(u, unit, c, container)| {
                let devices = container
                    .images
                    .iter()
                    .enumerate()
                    .filter(|(_, image)| !image.is_host());
                devices.map(move |(i, image)| Entry {
                    index: 0,
                    image,
                    container,
                    unit,
                    place: (u, c, i),
                })
            })
        };
        let ordered = all()
            .filter(|entry| !entry.is_embedded())
            .chain(all().filter(Entry::is_embedded));
        ordered
            .enumerate()
            .map(|(index, entry)| Entry { index, ..entry })
    }

    /// The faults that kept parts of the file from being read.
    pub fn problems(&self) -> impl Iterator<Item = Error> {
        self.unread()
            .filter(|unread| !unread.is_intact)
            .map(|unread| unread.reason.clone())
    }
}

#[doc(hidden)]
impl Inventory {
    pub fn of(context: &Context, path: &Path, data: Region) -> Result<Self> {
        let mut root = Node::read(context, Location::of(path), data)?;
        hidden::search(context, &mut root);
        Ok(Self {
            context: context.clone(),
            root: root.into(),
        })
    }

    /// Of a file that is known to be no binary, and is not read.
    pub(super) fn without_code(context: &Context, path: &Path, data: Region) -> Self {
        Self {
            context: context.clone(),
            root: Node::empty(Location::of(path), data).into(),
        }
    }

    /// As `open_whole`, without the search of the host's own data: all that a vendor's tool would see.
    pub fn open_declared(context: &Context, path: &Path) -> Result<Self> {
        let root = Node::read(context, Location::of(path), input::open(context, path)?)?.into();
        let inventory = Self {
            context: context.clone(),
            root,
        };
        let problem = inventory.problems().next();
        problem.map_or(Ok(inventory), Err)
    }

    /// For commands that must not act on a part of a file.
    pub fn open_whole(context: &Context, path: &Path) -> Result<Self> {
        let inventory = Self::open_in(context, path)?;
        let problem = inventory.problems().next();
        problem.map_or(Ok(inventory), Err)
    }

    pub fn path(&self) -> &Path {
        self.root.location.path()
    }

    pub fn archive(&self) -> Option<Style> {
        if let Form::Archive(style) = self.root.form {
            Some(style)
        } else {
            None
        }
    }

    pub fn units(&self) -> Vec<&Arc<Node>> {
        self.root.units()
    }

    pub fn unread(&self) -> impl Iterator<Item = &Unread> {
        self.units().into_iter().flat_map(|unit| &unit.unread)
    }

    /// Whether it is nothing that could hold device code, such as a script.
    pub fn is_no_binary(&self) -> bool {
        self.root.form == Form::Other
            && self.root.containers.is_empty()
            && self.root.unread.is_empty()
    }

    /// Fails unless the file itself is in a format that is read.
    pub fn require_known(&self) -> Result<()> {
        let cause = "this is no object, library, program, offload container or device image";
        let foreign = self
            .root
            .unread
            .iter()
            .find(|unread| unread.is_intact && self.root.form == Form::Other);
        let unknown = self
            .is_no_binary()
            .then(|| Error::unsupported(cause).within(&self.root.location));
        foreign
            .map(|unread| unread.reason.clone())
            .or(unknown)
            .map_or(Ok(()), Err)
    }

    /// The one member that `member` names, or the only one that suits. Any other file is its own one unit.
    pub fn one_unit(&self, member: Option<&Name>, suits: impl Fn(&Node) -> bool) -> Result<&Node> {
        let members = || self.root.members.iter();
        let wanted = |unit: &&Arc<Node>| {
            member.map_or_else(|| suits(unit), |name| unit.location.is_in_member(name))
        };
        let label = |unit: &Arc<Node>| match members()
            .filter(|other| other.name() == unit.name())
            .count()
        {
            1 => unit.name().cloned().unwrap_or_default(),
            _ => unit.location.members[0].numbered(),
        };
        match (
            self.archive(),
            &members().filter(wanted).collect::<Vec<_>>()[..],
        ) {
            (None, _) if member.is_some() => Err(Error::refused(
                "this is no archive, so --member does not apply",
            )),
            (None, _) => Ok(&*self.root),
            (_, &[one]) => Ok(&**one),
            (_, []) => {
                let cause = format!(
                    "no such member; there are {}",
                    Name::list(members().take(1000).map(label))
                );
                Err(Error::new(ErrorKind::NoMatch, cause))
            }
            (_, several) => {
                let names = Name::list(several.iter().copied().take(1000).map(label));
                Err(Error::refused(format!("several members match: {names}"))
                    .hint("choose one with --member"))
            }
        }
        .map_err(|error| error.in_file(self.path()))
    }
}
