//! One file or archive member, with all that its headers and tables tell.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use fatbundle_format::archive::{self, Archive, Member, Stamp, Style};
use fatbundle_format::container::{self, Container};
use fatbundle_format::host::Object;
use fatbundle_format::image::bitcode;
use fatbundle_format::{
    Error, ErrorKind, Image, Location, MemberStep, Name, Region, Result, limits,
};

use crate::Context;
use crate::io::{input, system};
use crate::package::sniff;

#[derive(Clone)]
pub struct Node {
    pub location: Location,
    pub data: Region,
    pub stamp: Stamp,
    pub form: Form,
    pub members: Vec<Arc<Node>>,
    pub containers: Vec<Container>,
    pub unread: Vec<Unread>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Archive(Style),
    Object,
    Linked,
    /// What a compiler writes in place of an object under `-flto`.
    Bitcode,
    /// Stand-alone device code, or no binary at all.
    Other,
}

/// A part that may hold device code, and was passed by.
#[derive(Clone)]
pub struct Unread {
    /// It names the location too.
    pub reason: Error,
    /// Known where the part is a whole file, member or image.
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

/// An archive with every member's bytes at hand, also where it is thin.
pub fn read_archive(context: &Context, path: &Path, data: &Region) -> Result<Archive> {
    let mut archive = archive::decode(data).map_err(|error| error.in_file(path))?;
    for member in archive.members.iter_mut().filter(|_| archive.style.thin) {
        let file = input::beside(context, path, &system::path_from_bytes(&member.name));
        // A name in a stranger's archive could be a pipe or a device, which would never end.
        if !input::is_file(context, &file) {
            let missing = Error::new(
                ErrorKind::Io,
                "the file of this thin archive's member is missing",
            );
            return Err(missing.in_file(path).in_member(Some(&member.name)));
        }
        member.data = input::open(context, &file)?;
    }
    Ok(archive)
}

impl Node {
    /// Fails only where the file is an archive that cannot be taken apart.
    pub fn read(context: &Context, location: Location, data: Region) -> Result<Self> {
        if !archive::is_archive(&data.head(8)?) {
            return Ok(Self::scan(location, data));
        }
        let archive = read_archive(context, location.path(), &data)?;
        Ok(Self::empty(location, data).with_members(context, archive))
    }

    pub(super) fn empty(location: Location, data: Region) -> Self {
        let (members, containers, unread) = Default::default();
        Self {
            location,
            data,
            stamp: Stamp::default(),
            form: Form::Other,
            members,
            containers,
            unread,
        }
    }

    fn with_members(self, context: &Context, Archive { style, members }: Archive) -> Self {
        let mut seen: HashMap<&Name, u32> = HashMap::new();
        let count = |member| {
            *seen
                .entry(member)
                .and_modify(|count| *count += 1)
                .or_default()
        };
        let namesakes: Vec<_> = members
            .iter()
            .map(|member| &member.name)
            .map(count)
            .enumerate()
            .collect();
        let members = context.map(&namesakes, |&(position, namesakes)| {
            let Member { name, data, stamp } = members[position].clone();
            let location = self.location.clone().into_member(MemberStep {
                position,
                name,
                namesakes,
            });
            Arc::new(Self {
                stamp,
                ..Self::scan(location, data).with_inner_archive(context)
            })
        });
        Self {
            form: Form::Archive(style),
            members,
            ..self
        }
    }

    fn with_inner_archive(mut self, context: &Context) -> Self {
        if self.unread.is_empty()
            || !self
                .data
                .starts_with(archive::MAGIC)
                .is_ok_and(|is_archive| is_archive)
        {
            return self;
        }
        self.unread.clear();
        let depth = limits::check(
            "the nesting of archives",
            self.location.members.len() as u64,
            limits::NESTING.into(),
        );
        match depth.and_then(|()| archive::decode(&self.data)) {
            Ok(archive) => self.with_members(context, archive),
            Err(fault) => Self {
                unread: vec![fault.within(&self.location).into()],
                ..self
            },
        }
    }

    /// Takes `data` for anything but an archive.
    pub fn scan(location: Location, data: Region) -> Self {
        let mut node = Self::empty(location, data);
        let head = node
            .data
            .head(512)
            .map_err(|fault| node.unread.push(fault.into()))
            .unwrap_or_default();
        let contents = container::scan(&node.data, &head);
        node.containers = contents.containers;
        node.unread
            .extend(contents.problems.into_iter().map(Unread::from));
        node.form = match contents.object {
            Some(object) if object.is_linked() => Form::Linked,
            Some(_) => Form::Object,
            None if bitcode::is_bitcode(&head) => Form::Bitcode,
            None => Form::Other,
        };
        if node.form == Form::Other && node.containers.is_empty() && node.unread.is_empty() {
            let is_archive = head.starts_with(archive::MAGIC).then_some("an archive");
            node.unread.extend(
                is_archive
                    .or(sniff::foreign(&head, node.name().is_some()))
                    .map(|what| Unread {
                        reason: Error::unsupported(format!("this is {what}, which is not read")),
                        size: Some(node.data.len()),
                        is_intact: true,
                    }),
            );
        }
        node.unread
            .iter_mut()
            .for_each(|unread| unread.reason = unread.reason.clone().within(&node.location));
        node
    }

    /// Its own name in the archive that holds it.
    pub fn name(&self) -> Option<&Name> {
        self.location.members.last().map(|step| &step.name)
    }

    pub fn as_member(&self) -> Member {
        Member {
            name: self.name().cloned().unwrap_or_default(),
            data: self.data.clone(),
            stamp: self.stamp,
        }
    }

    pub fn is_host(&self) -> bool {
        matches!(self.form, Form::Object | Form::Linked)
    }

    pub fn is_linked(&self) -> bool {
        self.form == Form::Linked
    }

    /// Section tables are not kept, as a library's would add up.
    pub fn object(&self) -> Result<Option<Object>> {
        if self.is_host() {
            Object::parse(&self.data)
        } else {
            Ok(None)
        }
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.containers.iter().flat_map(Container::device_images)
    }

    /// The first fault that kept a part of it from being read.
    pub fn require_whole(&self) -> Result<()> {
        self.unread
            .iter()
            .find(|unread| !unread.is_intact)
            .map_or(Ok(()), |fault| Err(fault.reason.clone()))
    }

    /// The nodes from here down that are no archives.
    pub fn units(self: &Arc<Self>) -> Vec<&Arc<Self>> {
        match self.form {
            Form::Archive(_) => self.members.iter().flat_map(Self::units).collect(),
            _ => vec![self],
        }
    }
}
