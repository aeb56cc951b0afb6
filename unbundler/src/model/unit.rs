//! One file or archive member, with all that its headers and tables tell.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use fatbundle_format::archive::{Member, Stamp, Style};
use fatbundle_format::container::Container;
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Object;
use fatbundle_format::image::Details;
use fatbundle_format::requests::{self, Pointee, Wrapper};
use fatbundle_format::split::Index;
use fatbundle_format::{Error, Image, Location, Name, Region, Result};

use super::split_part::SplitPart;
use super::{Host, Leaf};

/// A file or an archive member.
pub struct Unit {
    /// Where it lies.
    pub location: Location,
    /// Its bytes.
    pub data: Region,
    /// The date, owner and mode that its archive gives it.
    pub stamp: Stamp,
    /// What kind of file it is.
    pub form: Form,
    /// Its members, if it is an archive.
    pub members: Vec<Unit>,
    /// The containers that hold its device code.
    pub containers: Vec<Container>,
    /// The parts that may hold device code, and were passed by.
    pub unread: Vec<Unread>,
    /// Its part in a library that was split, if it has one.
    pub split: Option<SplitPart>,
    /// Whether it is a split host whose companions have all been read.
    pub has_all_companions: bool,
    /// Whether it is a companion whose images its host shows in its place.
    pub is_shown_by_host: bool,
    /// One for each device image, in the order of the containers.
    pub(super) slots: Vec<ImageSlot>,
    pub(crate) cache: UnitCache,
}

/// What kind of file a [`Unit`] is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A static library, or any other archive.
    Archive(Style),
    /// An ELF or COFF object.
    Object,
    /// A program or shared library.
    Linked,
    /// What a compiler writes in place of an object under `-flto`.
    Bitcode,
    /// Stand-alone device code, or no binary at all.
    Other,
}

/// A part that may hold device code, and was passed by.
#[derive(Clone)]
pub struct Unread {
    /// Why it was not read. This names its location too.
    pub reason: Error,
    /// Its size, where it is a whole file, member or image.
    pub size: Option<u64>,
    /// Whether it can be carried along as it is, when the file around it is changed.
    pub is_intact: bool,
}

impl From<Error> for Unread {
    fn from(reason: Error) -> Self {
        Self {
            reason,
            size: None,
            is_intact: false,
        }
    }
}

/// The place of one device image, and what has been read from it.
#[derive(Default)]
pub(super) struct ImageSlot {
    pub container: usize,
    pub position: usize,
    /// Its position among all images of the file.
    pub index: usize,
    pub details: OnceLock<Box<Result<Details>>>,
    pub leaves: OnceLock<Result<Vec<Leaf>>>,
}

/// The containers and images of one module.
pub(super) struct ModuleSlot {
    pub model: Model,
    pub containers: Range<usize>,
    /// Positions among the unit's slots.
    pub images: Vec<usize>,
}

/// The kernels that a host asks each runtime for by name.
pub(crate) type Launches = BTreeMap<Model, BTreeSet<Name>>;

/// What is worked out about a unit when it is first asked for.
#[derive(Default)]
pub(crate) struct UnitCache {
    host: OnceLock<Box<(Host, Option<Error>)>>,
    wrappers: OnceLock<Result<Vec<Wrapper>>>,
    pub(super) modules: OnceLock<Vec<ModuleSlot>>,
    pub(crate) launches: OnceLock<(Launches, Option<Error>)>,
    pub(crate) links_at_run_time: OnceLock<bool>,
}

impl Unit {
    /// Returns a unit in which nothing has been found yet.
    pub(super) fn empty(location: Location, data: Region) -> Self {
        Self {
            location,
            data,
            stamp: Stamp::default(),
            form: Form::Other,
            members: Vec::new(),
            containers: Vec::new(),
            unread: Vec::new(),
            split: None,
            has_all_companions: false,
            is_shown_by_host: false,
            slots: Vec::new(),
            cache: UnitCache::default(),
        }
    }

    /// Returns its own name in the archive that holds it.
    pub fn name(&self) -> Option<&Name> {
        self.location.members.last().map(|step| &step.name)
    }

    /// Returns it as the member of an archive that is to be written.
    pub fn as_member(&self) -> Member {
        Member {
            name: self.name().cloned().unwrap_or_default(),
            data: self.data.clone(),
            stamp: self.stamp,
        }
    }

    /// Returns whether it is an object, a program or a shared library.
    pub fn is_host(&self) -> bool {
        matches!(self.form, Form::Object | Form::Linked)
    }

    /// Returns whether it is a program or a shared library.
    pub fn is_linked(&self) -> bool {
        self.form == Form::Linked
    }

    /// Returns the index of its companions, if it is a host that was split.
    pub fn index(&self) -> Option<&Index> {
        match &self.split {
            Some(SplitPart::Host(index)) => Some(index),
            _ => None,
        }
    }

    /// Parses its section table, if it is a host. That is not kept, as a library's would add up.
    pub fn object(&self) -> Result<Option<Object>> {
        if !self.is_host() {
            return Ok(None);
        }
        Object::parse(&self.data)
    }

    /// Returns its device images.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.containers.iter().flat_map(Container::device_images)
    }

    /// Fails with the first fault that kept a part of it from being read.
    pub fn require_whole(&self) -> Result<()> {
        match self.unread.iter().find(|unread| !unread.is_intact) {
            Some(unread) => Err(unread.reason.clone()),
            None => Ok(()),
        }
    }

    /// Returns the units from here down that are no archives.
    pub fn units(&self) -> Vec<&Unit> {
        match self.form {
            Form::Archive(_) => self.members.iter().flat_map(Self::units).collect(),
            _ => vec![self],
        }
    }

    /// Returns what its host code defines and needs. That is nothing where it cannot be read.
    pub fn host(&self) -> &Host {
        &self.host_or_fault().0
    }

    /// Returns why [`Self::host`] or [`Self::wrappers`] could not be read.
    pub(crate) fn host_fault(&self) -> Option<&Error> {
        let own = self.host_or_fault().1.as_ref();
        own.or(self.wrappers_or_fault().as_ref().err())
    }

    fn host_or_fault(&self) -> &(Host, Option<Error>) {
        self.cache.host.get_or_init(|| {
            self.kept_host(match self.object_with_code() {
                Ok(Some(object)) => Host::read(&object),
                Ok(None) => Ok(Host::default()),
                Err(fault) => Err(fault),
            })
        })
    }

    /// Reads the host and the wrappers now, while the parsed section table is at hand.
    pub(crate) fn read_host_from(&self, object: &Object) {
        let cache = &self.cache;
        cache
            .host
            .get_or_init(|| self.kept_host(Host::read(object)));
        cache
            .wrappers
            .get_or_init(|| read_wrappers(object).map_err(|fault| self.located(fault)));
    }

    fn kept_host(&self, host: Result<Host>) -> Box<(Host, Option<Error>)> {
        Box::new(match host {
            Ok(host) => (host, None),
            Err(fault) => (Host::default(), Some(self.located(fault))),
        })
    }

    /// Returns the records by which its host code registers CUDA and HIP modules.
    pub fn wrappers(&self) -> &[Wrapper] {
        self.wrappers_or_fault().as_deref().unwrap_or_default()
    }

    fn wrappers_or_fault(&self) -> &Result<Vec<Wrapper>> {
        self.cache.wrappers.get_or_init(|| {
            let wrappers = self.object_with_code().and_then(|object| match object {
                Some(object) => read_wrappers(&object),
                None => Ok(Vec::new()),
            });
            wrappers.map_err(|fault| self.located(fault))
        })
    }

    fn located(&self, fault: Error) -> Error {
        fault.within(&self.location)
    }

    /// Returns [`Self::object`], unless it is a debug file.
    ///
    /// Such a file keeps the tables of a linked file, and none of the code that would use them.
    pub(crate) fn object_with_code(&self) -> Result<Option<Object>> {
        Ok(self.object()?.filter(|object| !is_debug_file(object)))
    }
}

/// Returns the section and offset of the container that `wrapper` points at.
pub(super) fn container_of(wrapper: &Wrapper) -> Option<(usize, u64)> {
    match wrapper.points_at {
        Pointee::Container(section, offset) => Some((section, offset)),
        _ => None,
    }
}

/// They are sorted by their containers, so that a module finds its own quickly.
fn read_wrappers(object: &Object) -> Result<Vec<Wrapper>> {
    let mut wrappers = requests::wrappers(object)?;
    wrappers.sort_by_key(container_of);
    Ok(wrappers)
}

fn is_debug_file(object: &Object) -> bool {
    let sections = object.sections.iter();
    let mut code = sections.filter(|section| section.executable).peekable();
    object.is_linked() && code.peek().is_some() && code.all(|section| section.size == 0)
}
