//! The model of one file, with its side files.

use fatbundle_format::archive::Style;
use fatbundle_format::container::Container;
use fatbundle_format::{Error, ErrorKind, FilePath, Location, Name, Region, Result};

use super::read::{Reader, Search};
use super::{Entry, Form, Unit, Unread};
use crate::Context;
use crate::files::FileRef;
use crate::stores::Membership;

/// How many members a message lists, at most.
const MOST_LISTED: usize = 1000;

/// From so many images on, freeing an inventory takes longer than starting a thread.
const WORTH_DISCARDING: usize = 500;

/// The device code of one file.
///
/// Building it reads headers, tables and the host's own data, and no image.
pub struct Inventory {
    /// What all work on it runs in.
    pub context: Context,
    /// The file.
    pub file: FileRef,
    /// The file as a unit. That of an archive has the members.
    pub root: Unit,
    /// The files beside it that hold some of its device code, once they have been looked for.
    pub side_files: Vec<SideFile>,
    /// Its place in a store, going by its name. [`Self::in_store`] goes by its content too.
    pub membership: Option<Membership>,
}

/// A file that holds device code for a host which lies beside it.
pub struct SideFile {
    /// What it is to its host.
    pub role: SideRole,
    /// Where the host expects it.
    pub file: FileRef,
    /// What it holds, or `None` where it is missing.
    pub contents: Option<Result<Inventory>>,
    /// For each of its units, the position of the host's unit that it serves, if any does.
    pub owners: Vec<Option<usize>>,
}

/// What a [`SideFile`] is to its host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SideRole {
    /// `xMIC.o` beside `x.o`, or `libxMIC.a` beside `libx.a`. Its name follows the host's.
    MicCompanion,
    /// A library of SYCL kernels that `repair` wrote, and that the host loads by name.
    KernelLibrary,
    /// The code for some GPUs, which `split` took out of the host. Its images count as the host's own.
    GpuCompanion,
    /// The host's own code objects in ROCm's kpack archives, which other hosts share.
    Kpack,
}

impl SideFile {
    /// Reads `file`, all of whose units serve the host's first.
    pub fn open(context: &Context, role: SideRole, file: FileRef) -> Self {
        let mut contents = None;
        if file.is_file() {
            let data = file.data(context);
            contents = Some(data.and_then(|data| Inventory::of(context, &file, data)));
        }
        let mut side_file = Self {
            role,
            file,
            contents,
            owners: Vec::new(),
        };
        let units = side_file.inventory().map_or(0, |own| own.units().len());
        side_file.owners = vec![Some(0); units];
        side_file
    }

    /// Returns what it holds, if it is there and can be read.
    pub fn inventory(&self) -> Option<&Inventory> {
        self.contents.as_ref()?.as_ref().ok()
    }

    /// Returns why it cannot be read.
    pub fn fault(&self) -> Option<&Error> {
        self.contents.as_ref()?.as_ref().err()
    }
}

impl Inventory {
    /// Reads `data` as the contents of `file`, and looks for no side file.
    ///
    /// Fails only where an archive is broken. Other damage is left to [`Self::problems`].
    pub fn of(context: &Context, file: &FileRef, data: Region) -> Result<Self> {
        Self::read(context, file, data, Search::Everywhere)
    }

    /// Works as [`Self::of`] does, but sees only what a vendor's tool would: it does not search
    /// the host's own data.
    pub fn of_declared(context: &Context, file: &FileRef, data: Region) -> Result<Self> {
        Self::read(context, file, data, Search::Declared)
    }

    fn read(context: &Context, file: &FileRef, data: Region, search: Search) -> Result<Self> {
        let _span = tracing::info_span!("read tables", path = %file.path).entered();
        let root = Reader::new(context, search).file(file, data)?;
        Ok(Self::with_root(context, file, root))
    }

    /// Returns the inventory of a file that is known to be no binary, without reading it.
    pub(crate) fn without_code(context: &Context, file: &FileRef, data: Region) -> Self {
        Self::with_root(context, file, Unit::empty(Location::of(&file.path), data))
    }

    /// Returns the inventory of a container that was put together from the parts of other files.
    pub(crate) fn of_container(context: &Context, file: &FileRef, container: Container) -> Self {
        let mut root = Unit::empty(Location::of(&file.path), Region::default());
        root.add_container(container);
        Self::with_root(context, file, root)
    }

    /// Drops it. A large one is freed on another thread, for which nothing needs to wait.
    pub fn discard(self) {
        if self.entries().nth(WORTH_DISCARDING).is_some() && self.context.threads() > 1 {
            // Where no thread starts, the closure is dropped here, and the inventory with it.
            let _ = std::thread::Builder::new().spawn(move || drop(self));
        }
    }

    /// Returns it as a file that holds no device code, as its host shows that.
    pub(crate) fn without_images(mut self) -> Self {
        let mut root = Unit::empty(self.root.location, self.root.data);
        root.form = self.root.form;
        root.split = self.root.split;
        root.is_shown_by_host = true;
        self.root = root;
        self
    }

    fn with_root(context: &Context, file: &FileRef, root: Unit) -> Self {
        Self {
            context: context.clone(),
            file: file.clone(),
            root,
            side_files: Vec::new(),
            membership: None,
        }
    }

    /// Returns the way to the file.
    pub fn path(&self) -> &FilePath {
        &self.file.path
    }

    /// Returns the style of the archive that the file is, if it is one.
    pub fn archive(&self) -> Option<Style> {
        match self.root.form {
            Form::Archive(style) => Some(style),
            _ => None,
        }
    }

    /// Returns whether the file is an archive.
    pub fn is_archive(&self) -> bool {
        self.archive().is_some()
    }

    /// Returns the one unit of a program or shared library.
    pub fn linked(&self) -> Option<&Unit> {
        Some(&self.root).filter(|root| root.is_linked())
    }

    /// Returns the members of an archive, to any depth, or else the file itself.
    pub fn units(&self) -> Vec<&Unit> {
        self.root.units()
    }

    /// Returns the device images of the file itself, in the order of their indexes.
    pub fn own_entries(&self) -> Vec<Entry<'_>> {
        let mut entries: Vec<Entry> = self.units().into_iter().flat_map(Unit::entries).collect();
        entries.sort_by_key(|entry| entry.index);
        entries
    }

    /// Returns the device images of the file, followed by those in its side files.
    pub fn entries(&self) -> std::vec::IntoIter<Entry<'_>> {
        let mut entries = self.own_entries();
        for side_file in &self.side_files {
            let Some(inventory) = side_file.inventory() else {
                continue;
            };
            let own_units = self.units();
            for (unit, owner) in inventory.units().into_iter().zip(&side_file.owners) {
                let Some(owner) = *owner else { continue };
                for mut entry in unit.entries() {
                    entry.index = entries.len();
                    entry.owner = own_units[owner];
                    entries.push(entry);
                }
            }
        }
        entries.into_iter()
    }

    /// Returns whether the file or one of its side files has a device image.
    pub fn has_device_code(&self) -> bool {
        self.entries().next().is_some()
    }

    /// Returns its side file in this role.
    pub fn side_file(&self, role: SideRole) -> Option<&SideFile> {
        self.side_files.iter().find(|side| side.role == role)
    }

    /// Returns the file, and the side files that are loaded along with it.
    ///
    /// The companions of a split host are not among them, as it has their images itself.
    pub fn with_loaded_side_files(&self) -> impl Iterator<Item = &Inventory> + Clone {
        let side_files = self.side_files.iter();
        let loaded = side_files
            .filter(|side| !matches!(side.role, SideRole::MicCompanion | SideRole::GpuCompanion));
        [self]
            .into_iter()
            .chain(loaded.filter_map(SideFile::inventory))
    }

    /// Returns the parts of the file and its side files that may hold device code, and were passed
    /// by. The companions that a split host lacks are among them.
    pub fn unread(&self) -> Vec<Unread> {
        let mut unread = self.unread_in_files();
        for side_file in &self.side_files {
            if side_file.role == SideRole::GpuCompanion && side_file.contents.is_none() {
                let cause = "this companion is not there";
                unread.push(Unread {
                    reason: Error::unsupported(cause).in_file(&side_file.file.path),
                    size: None,
                    is_intact: true,
                });
            }
        }
        unread
    }

    /// Returns those of [`Self::unread`] that lie in files which are there.
    pub(crate) fn unread_in_files(&self) -> Vec<Unread> {
        let mut unread = Vec::new();
        for unit in self.units() {
            unread.extend(unit.unread.iter().cloned());
        }
        for side_file in &self.side_files {
            match &side_file.contents {
                Some(Ok(inventory)) => unread.extend(inventory.unread()),
                Some(Err(fault)) => unread.push(fault.clone().into()),
                None => {}
            }
        }
        unread
    }

    /// Returns the faults that kept parts of the file from being read.
    pub fn problems(&self) -> impl Iterator<Item = Error> {
        let unread = self.unread().into_iter();
        unread
            .filter(|unread| !unread.is_intact)
            .map(|unread| unread.reason)
    }

    /// Fails with the first of [`Self::problems`], for work that must not act on a part of a file.
    pub fn require_whole(&self) -> Result<()> {
        self.problems().next().map_or(Ok(()), Err)
    }

    /// Returns whether it is nothing that could hold device code, such as a script.
    pub fn is_no_binary(&self) -> bool {
        let root = &self.root;
        root.form == Form::Other && root.containers.is_empty() && root.unread.is_empty()
    }

    /// Fails unless the file itself is in a format that is read.
    pub fn require_known(&self) -> Result<()> {
        if self.is_no_binary() {
            let cause = "this is no object, library, program, offload container or device image";
            return Err(Error::unsupported(cause).in_file(self.path()));
        }
        match self.root.unread.iter().find(|unread| unread.is_intact) {
            Some(foreign) if self.root.form == Form::Other => Err(foreign.reason.clone()),
            _ => Ok(()),
        }
    }

    /// Returns the one member that `member` names, or else the only one that `suits`.
    ///
    /// Any file but an archive is its own one unit.
    pub fn one_unit(&self, member: Option<&Name>, suits: impl Fn(&Unit) -> bool) -> Result<&Unit> {
        if !self.is_archive() {
            if member.is_some() {
                let cause = "this is no archive, so --member does not apply";
                return Err(Error::refused(cause).in_file(self.path()));
            }
            return Ok(&self.root);
        }

        let members = self.root.members.iter();
        let wanted: Vec<&Unit> = match member {
            Some(name) => members
                .filter(|it| it.location.is_in_member(name))
                .collect(),
            None => members.filter(|unit| suits(unit)).collect(),
        };
        let error = match wanted[..] {
            [one] => return Ok(one),
            [] => {
                let names = self.list_members(self.root.members.iter());
                let cause = format!("no such member; there are {names}");
                Error::new(ErrorKind::NoMatch, cause)
            }
            _ => {
                let names = self.list_members(wanted.into_iter());
                Error::refused(format!("several members match: {names}"))
                    .hint("choose one with --member")
            }
        };
        Err(error.in_file(self.path()))
    }

    /// Names each member as `--member` would select it alone.
    fn list_members<'a>(&self, members: impl Iterator<Item = &'a Unit>) -> String {
        let mut names = Vec::new();
        for member in members.take(MOST_LISTED) {
            let all = self.root.members.iter();
            let namesakes = all.filter(|other| other.name() == member.name()).count();
            let step = &member.location.members[0];
            names.push(if namesakes == 1 {
                step.name.clone()
            } else {
                step.numbered()
            });
        }
        Name::list(names)
    }
}
