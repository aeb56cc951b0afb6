//! The model that every command starts from: file, archive member, container, image.

use std::path::{Path, PathBuf};

use fatbundle_format::archive::{self, Archive, Member, Style};
use fatbundle_format::container::{self, Container};
use fatbundle_format::host::Object;
use fatbundle_format::{Error, Image, Name, Region, Result};

use crate::{input, parallel, system};

/// The device images in one file. Building it reads headers and tables, and no image.
pub struct Inventory {
    #[doc(hidden)]
    pub path: PathBuf,
    #[doc(hidden)]
    pub data: Region,
    #[doc(hidden)]
    pub archive: Option<Style>,
    #[doc(hidden)]
    pub units: Vec<Unit>,
}

/// An archive's member, or all of any other file.
#[doc(hidden)]
pub struct Unit {
    pub member: Option<Member>,
    /// The member's name as users select it, such as `x.o#2`.
    pub selector: Option<Name>,
    pub data: Region,
    pub is_object: bool,
    pub is_linked: bool,
    pub containers: Vec<Container>,
    pub problems: Vec<Error>,
}

impl Unit {
    pub fn scan(data: Region, member: Option<Member>) -> Self {
        let contents = container::scan(&data);
        let name = member.as_ref().map(|member| &member.name);
        Self {
            is_object: contents.object.is_some(),
            is_linked: contents.object.as_ref().is_some_and(Object::is_linked),
            containers: contents.containers,
            problems: contents.problems.into_iter().map(|problem| problem.in_member(name)).collect(),
            selector: None,
            member,
            data,
        }
    }

    pub fn name(&self) -> Option<&Name> {
        self.member.as_ref().map(|member| &member.name)
    }

    /// Section tables are not kept, as a library's would add up.
    pub fn object(&self) -> Result<Option<Object>> {
        if self.is_object { Object::parse(&self.data) } else { Ok(None) }
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.containers.iter().flat_map(Container::device_images)
    }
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
    pub unit: &'a Unit,
    /// The positions of the unit in the file, of the container in the unit, and of the image in the container.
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
        self.unit.name()
    }

    /// The name of the container's format, such as `clang-bundle`.
    pub fn container(&self) -> &'static str {
        self.container.format.name()
    }

    /// The image itself.
    pub fn image(&self) -> &'a Image {
        self.image
    }
}

/// An archive with every member's bytes at hand, also where it is thin.
#[doc(hidden)]
pub fn read_archive(path: &Path, data: &Region) -> Result<Archive> {
    let mut archive = archive::decode(data).map_err(|error| error.in_file(path))?;
    if archive.style.thin {
        let folder = input::real_folder_of(path);
        for member in &mut archive.members {
            let file = folder.join(system::path_from_bytes(&member.name));
            // A name in a stranger's archive could be a pipe or a device, which would never end.
            let missing = Error::new(crate::ErrorKind::Io, "the file of this thin archive's member is missing")
                .in_file(path)
                .in_member(Some(&member.name));
            member.data = if file.is_file() { input::open(&file)? } else { return Err(missing) };
        }
    }
    Ok(archive)
}

impl Inventory {
    /// Fails where the file cannot be read or an archive is broken. Other damage is left to [`Self::problems`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::of(path.as_ref(), input::open(path.as_ref())?)
    }

    /// The device images, in the order of the file.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let containers = self.units.iter().enumerate().flat_map(|(u, unit)| {
            unit.containers.iter().enumerate().map(move |(c, container)| (u, unit, c, container))
        });
        let images = containers.flat_map(|(u, unit, c, container)| {
            let devices = container.images.iter().enumerate().filter(|(_, image)| !image.is_host());
            devices.map(move |(i, image)| Entry { index: 0, image, container, unit, place: (u, c, i) })
        });
        images.enumerate().map(|(index, entry)| Entry { index, ..entry })
    }

    /// The faults that kept parts of the file from being read.
    pub fn problems(&self) -> impl Iterator<Item = Error> {
        self.units.iter().flat_map(|unit| &unit.problems).map(|problem| problem.clone().in_file(&self.path))
    }
}

#[doc(hidden)]
impl Inventory {
    pub fn of(path: &Path, data: Region) -> Result<Self> {
        if !archive::is_archive(&data.head(8)?) {
            return Ok(Self { path: path.into(), archive: None, units: vec![Unit::scan(data.clone(), None)], data });
        }
        let Archive { style, members } = read_archive(path, &data)?;
        let mut units = parallel::map(&members, |member| Unit::scan(member.data.clone(), Some(member.clone())));
        let selectors = archive::selectors(members.iter().map(|member| &member.name));
        units.iter_mut().zip(selectors).for_each(|(unit, selector)| unit.selector = Some(selector));
        Ok(Self { path: path.into(), data, archive: Some(style), units })
    }

    /// For commands that must not act on a part of a file.
    pub fn open_whole(path: &Path) -> Result<Self> {
        let inventory = Self::open(path)?;
        let problem = inventory.problems().next();
        problem.map_or(Ok(inventory), Err)
    }

    /// An empty file or archive counts as known.
    pub fn unknown_format(&self) -> Option<Error> {
        let unknown = |unit: &Unit| !unit.is_object && unit.containers.is_empty() && unit.problems.is_empty();
        let is_bitcode = || self.data.head(4).is_ok_and(|head| fatbundle_format::image::bitcode::is_bitcode(&head));
        (self.archive.is_none() && self.units.iter().all(unknown) && !is_bitcode()).then(|| {
            Error::unsupported("this is no object, library, program, offload container or device image")
                .in_file(&self.path)
        })
    }

    pub fn companion_path(&self) -> PathBuf {
        input::companion_of(&self.path)
    }

    /// The one unit that `member` names, or the only one that suits.
    pub fn one_unit(&self, member: Option<&Name>, suits: impl Fn(&Unit) -> bool) -> Result<usize> {
        if self.archive.is_none() && member.is_some() {
            return Err(Error::refused("this is no archive, so --member does not apply").in_file(&self.path));
        }
        let wanted =
            |unit: &Unit| member.map_or_else(|| self.archive.is_none() || suits(unit), |member| unit.is_named(member));
        let label = |position: &usize| self.units[*position].unambiguous_name(self);
        match (0..self.units.len()).filter(|&position| wanted(&self.units[position])).collect::<Vec<_>>()[..] {
            [one] => Ok(one),
            [] => Err(Error::new(
                crate::ErrorKind::NoMatch,
                format!("no such member; there are {}", Name::list((0..self.units.len()).map(|at| label(&at)))),
            )),
            ref several => {
                Err(Error::refused(format!("several members match: {}", Name::list(several.iter().map(label))))
                    .hint("choose one with --member"))
            }
        }
        .map_err(|error| error.in_file(&self.path))
    }
}

impl Unit {
    /// `x.o` names every member of that name, `x.o#1` the first and `x.o#2` the second.
    pub fn is_named(&self, wanted: &Name) -> bool {
        let is_first = self.selector.as_ref().is_some_and(|selector| wanted.strip_suffix(b"#1") == Some(selector));
        self.name() == Some(wanted) || self.selector.as_ref() == Some(wanted) || is_first
    }

    fn unambiguous_name(&self, inventory: &Inventory) -> String {
        let repeated = inventory.units.iter().filter(|unit| unit.name() == self.name()).nth(1).is_some();
        format!(
            "{}{}",
            self.selector.clone().unwrap_or_default(),
            if repeated && self.selector.as_ref() == self.name() { "#1" } else { "" }
        )
    }
}
