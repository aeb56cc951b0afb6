//! Builds the units of a file from its headers and tables.

use std::collections::HashMap;

use fatbundle_format::archive::{self, Archive};
use fatbundle_format::container::{self, Container, hidden};
use fatbundle_format::host::Object;
use fatbundle_format::image::{bitcode, intel_archive};
use fatbundle_format::{
    Error, ErrorKind, Image, Location, MemberStep, Name, Region, Result, limits,
};

use super::unit::{ImageSlot, UnitCache};
use super::{Form, SplitPart, Unit, Unread};
use crate::Context;
use crate::files::FileRef;
use crate::io::system;
use crate::package::sniff;

/// Where device code is looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Search {
    /// In the sections and tables that announce it, as a vendor's tool does.
    Declared,
    /// Also among the host's own data.
    Everywhere,
}

/// Returns an archive with every member's bytes at hand, also where it is thin.
pub fn read_archive(context: &Context, file: &FileRef, data: &Region) -> Result<Archive> {
    let mut archive = archive::decode(data).map_err(|error| error.in_file(&file.path))?;
    if !archive.style.thin {
        return Ok(archive);
    }

    for member in &mut archive.members {
        let own_file = file.beside(&system::path_from_bytes(&member.name));
        // A name in a stranger's archive could be a pipe or a device, which would never end.
        if !own_file.is_file() {
            let cause = "the file of this thin archive's member is missing";
            let missing = Error::new(ErrorKind::Io, cause).in_file(&file.path);
            return Err(missing.in_member(Some(&member.name)));
        }
        member.data = own_file.data(context)?;
    }
    Ok(archive)
}

/// Reads the units of one file.
pub(super) struct Reader<'a> {
    context: &'a Context,
    search: Search,
    /// They are prepared once for all members of an archive.
    needles: hidden::Needles,
}

impl<'a> Reader<'a> {
    pub(super) fn new(context: &'a Context, search: Search) -> Self {
        Self {
            context,
            search,
            needles: hidden::Needles::default(),
        }
    }

    /// Fails only where the file is an archive that cannot be taken apart.
    pub(super) fn file(&self, file: &FileRef, data: Region) -> Result<Unit> {
        let location = Location::of(&file.path);
        let mut archive = None;
        if archive::is_archive(&data.head(8)?) {
            archive = Some(read_archive(self.context, file, &data)?);
        }
        // An archive that `ocloc` wrote is one image, whose members are alternatives.
        let mut root = match archive.filter(|it| !intel_archive::is_made_of(&it.members)) {
            Some(archive) => self.archive(Unit::empty(location, data), archive),
            None => self.plain_file(location, data),
        };

        // The images outside the usual places come last.
        let mut next_index = 0;
        number_images(&mut root, false, &mut next_index);
        number_images(&mut root, true, &mut next_index);
        Ok(root)
    }

    fn archive(&self, mut unit: Unit, archive: Archive) -> Unit {
        let mut seen: HashMap<&Name, u32> = HashMap::new();
        let mut steps = Vec::new();
        for (position, member) in archive.members.iter().enumerate() {
            let namesakes = seen.entry(&member.name).or_default();
            steps.push((position, *namesakes));
            *namesakes += 1;
        }

        unit.form = Form::Archive(archive.style);
        unit.members = self.context.map(&steps, |&(position, namesakes)| {
            let member = &archive.members[position];
            let location = unit.location.clone().into_member(MemberStep {
                position,
                name: member.name.clone(),
                namesakes,
            });
            let mut own = self.member(location, member.data.clone());
            own.stamp = member.stamp;
            own
        });
        unit
    }

    fn member(&self, location: Location, data: Region) -> Unit {
        let mut unit = self.plain_file(location, data);
        if unit.unread.is_empty() || !unit.data.starts_with(archive::MAGIC).unwrap_or(false) {
            return unit;
        }

        unit.unread.clear();
        let depth = unit.location.members.len() as u64;
        let inner = limits::check("the nesting of archives", depth, limits::NESTING.into())
            .and_then(|()| archive::decode(&unit.data));
        match inner {
            Ok(archive) => self.archive(unit, archive),
            Err(fault) => {
                unit.unread.push(fault.within(&unit.location).into());
                unit
            }
        }
    }

    /// Takes `data` for anything but an archive.
    fn plain_file(&self, location: Location, data: Region) -> Unit {
        let (mut unit, object) = scan(location, data);
        if self.search == Search::Everywhere
            && let Some(object) = object
        {
            match self.hidden_containers(&object, &unit.containers) {
                Ok(containers) => unit.containers.extend(containers),
                Err(fault) => unit.unread.push(fault.within(&unit.location).into()),
            }
        }
        add_slots(&mut unit);
        unit
    }

    /// Searches the host's own data, where no section name gives device code away.
    fn hidden_containers(&self, object: &Object, known: &[Container]) -> Result<Vec<Container>> {
        let pieces = hidden::pieces(object, known);
        let by_piece = self.context.map(&pieces, |piece| {
            hidden::search(object, piece, &self.needles)
        });
        let mut found = hidden::Harvest::default();
        for of_piece in by_piece {
            found.append(of_piece?);
        }
        hidden::finish(object, found)
    }
}

impl Unit {
    /// Returns a unit without a host or a place, which holds these containers.
    pub fn of_containers(containers: Vec<Container>) -> Self {
        let mut unit = Self::empty(Location::default(), Region::default());
        unit.containers = containers;
        add_slots(&mut unit);
        unit
    }

    /// Adds a container that only the caller knows how to find.
    pub fn add_container(&mut self, container: Container) {
        self.containers.push(container);
        self.slots.clear();
        self.cache = UnitCache::default();
        add_slots(self);
        number_images(self, false, &mut 0);
    }

    /// Gives the containers at these positions more images, which lie in other files.
    pub(crate) fn add_images(&mut self, additions: Vec<(usize, Vec<Image>)>) {
        for (position, images) in additions {
            self.containers[position].images.extend(images);
        }
        self.slots.clear();
        self.cache.modules.take();
        add_slots(self);
        let mut next_index = 0;
        number_images(self, false, &mut next_index);
        number_images(self, true, &mut next_index);
    }

    /// Reads the containers that the headers of `data` announce. An archive is not taken apart.
    pub fn scan(location: Location, data: Region) -> Self {
        let (mut unit, _) = scan(location, data);
        add_slots(&mut unit);
        unit
    }
}

/// Also returns the host around the containers, if there is one.
fn scan(location: Location, data: Region) -> (Unit, Option<Object>) {
    let mut unit = Unit::empty(location, data);
    let head = unit.data.head(sniff::HEAD).unwrap_or_else(|fault| {
        unit.unread.push(fault.into());
        Vec::new()
    });

    let contents = container::scan(&unit.data, &head);
    unit.containers = contents.containers;
    for problem in contents.problems {
        unit.unread.push(problem.into());
    }
    match contents.object.as_ref().map(SplitPart::read) {
        Some(Ok(part)) => unit.split = part,
        Some(Err(fault)) => unit.unread.push(fault.into()),
        None => {}
    }
    unit.form = match &contents.object {
        Some(object) if object.is_linked() => Form::Linked,
        Some(_) => Form::Object,
        None if bitcode::is_bitcode(&head) => Form::Bitcode,
        None => Form::Other,
    };

    let is_unknown =
        unit.form == Form::Other && unit.containers.is_empty() && unit.unread.is_empty();
    if is_unknown && let Some(what) = foreign_form(&head, unit.name().is_some()) {
        unit.unread.push(Unread {
            reason: Error::unsupported(format!("this is {what}, which is not read")),
            size: Some(unit.data.len()),
            is_intact: true,
        });
    }
    for unread in &mut unit.unread {
        unread.reason = unread.reason.clone().within(&unit.location);
    }
    (unit, contents.object)
}

fn foreign_form(head: &[u8], is_member: bool) -> Option<&'static str> {
    if head.starts_with(archive::MAGIC) {
        return Some("an archive");
    }
    sniff::foreign(head, is_member)
}

fn add_slots(unit: &mut Unit) {
    for (at_container, container) in unit.containers.iter().enumerate() {
        for (position, image) in container.images.iter().enumerate() {
            if !image.is_host() {
                unit.slots.push(ImageSlot {
                    container: at_container,
                    position,
                    ..ImageSlot::default()
                });
            }
        }
    }
    unit.slots.shrink_to_fit();
}

/// Gives the next indexes to the images from `unit` down that are `embedded`, or that are not.
fn number_images(unit: &mut Unit, embedded: bool, next_index: &mut usize) {
    for member in &mut unit.members {
        number_images(member, embedded, next_index);
    }
    for position in 0..unit.slots.len() {
        if unit.entry(position).is_embedded() == embedded {
            unit.slots[position].index = *next_index;
            *next_index += 1;
        }
    }
}
