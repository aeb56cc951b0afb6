//! Writes the result of one device link as each library is to have it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fatbundle_format::archive::{Member as ArchiveMember, base_name};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::Edit;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Location, Name, Region, Result, plan};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::runtime::cuda::links;
use fatbundle_unbundler::runtime::ties::names;

use super::finished::{Code, Finished};
use super::graph::{Group, Member};
use super::library::Library;
use super::private_copies::copy_name;
use super::route::Route;
use super::{llvm, stoppers};
use crate::finish::ties;
use crate::repair::job::Job;
use crate::repair::units::{name_of, object};
use crate::wrap;

/// The position of a library, and a member's place in it.
pub(super) type Place<'a> = (usize, &'a Location);

/// One device link, with the symbols that tie it.
pub(super) struct Link<'f, 'a> {
    /// Its code, and the members that went into that.
    pub finished: &'f Finished<'a>,
    /// Tells it from every other link.
    pub token: String,
    /// The mark of each member, in their order.
    pub marks: Vec<Name>,
    /// The positions of the libraries that get a copy of its object.
    pub holders: BTreeSet<usize>,
    /// The anchors that it defines, each with the position of the library that needs it.
    pub anchors: Vec<(usize, Name)>,
    /// The marks that it needs of other libraries, each with the position of the library whose copy does.
    pub lenders_marks: Vec<(usize, Name)>,
    /// The watches that it needs, each with the position of the library whose copy does.
    pub watched: Vec<(usize, Name)>,
    /// The watches that it defines, each with the position of the library whose copy does.
    pub own_watches: Vec<(usize, Name)>,
    /// The members of other libraries that its copies check at a program's start.
    pub checked: Vec<CheckedMember>,
    /// The positions in the graph of the members that reach one of its variables.
    pub with_variables: HashSet<usize>,
}

/// A member whose change no link can be relied on to notice.
pub(super) struct CheckedMember {
    /// The position of the library whose copy checks it.
    pub borrower: usize,
    /// The functions that show that the member is linked, also once it is compiled again.
    pub functions: Vec<Name>,
    /// The mark by which other libraries know it.
    pub mark: Name,
}

/// Returns the position of the library of `member`, which is one that can be changed.
pub(super) fn library_of(member: &Member) -> usize {
    member.library.unwrap_or_default()
}

impl<'f, 'a> Link<'f, 'a> {
    /// Returns the link of `finished`, which needs no symbol but its members' marks yet.
    pub fn new(job: &Job, finished: &'f Finished<'a>, libraries: &[Library]) -> Result<Self> {
        let model = finished.group.route.model();
        let members = &finished.group.members;
        let marks = job
            .context
            .map(members, |it| names::mark_for(it.unit, model));
        let marks = marks.into_iter().collect::<Result<Vec<Name>>>()?;
        Ok(Self {
            finished,
            token: token_of(&finished.code, &marks)?,
            marks,
            holders: holders_of(&finished.group, libraries),
            anchors: Vec::new(),
            lenders_marks: Vec::new(),
            watched: Vec::new(),
            own_watches: Vec::new(),
            checked: Vec::new(),
            with_variables: finished.members_with_variables(),
        })
    }

    fn route(&self) -> Route {
        self.finished.group.route
    }

    /// Returns its members in the library at this position.
    pub fn members_in(&self, library: usize) -> Vec<&'a Member<'a>> {
        let members = self.finished.group.members.iter().copied();
        members.filter(|it| library_of(it) == library).collect()
    }

    /// Returns the object as the library at `position` is to have it.
    pub fn object_for(&self, position: usize, libraries: &[Library]) -> Result<Region> {
        let host = object(self.members_in(position)[0].unit)?;
        let has_group = ties::has_group(&host);
        let ties = self.ties_for(position, libraries, has_group)?;
        match &self.finished.code {
            Code::Registration(images) => {
                let Some(platform) = Platform::exactly(&host) else {
                    let cause = "registration objects can be written only for x86-64, and for AArch64 in ELF";
                    return Err(Error::unsupported(cause));
                };
                wrap::object(images, platform, None, &ties)
            }
            Code::Object(data) if self.route() == Route::Nvcc => ties::attach(data.clone(), &ties),
            Code::Object(data) => {
                let mut withheld = self.members_in(position);
                withheld.retain(|member| self.with_variables.contains(&member.position));
                let mut object = llvm::seal(data, &self.token)?;
                // clang hands only libraries on to a device link.
                if !libraries[position].is_lone_object {
                    object = stoppers::add(object, &withheld)?;
                }
                ties::attach(object, &ties)
            }
        }
    }

    /// Returns the ties of the copy in the library at `position`.
    ///
    /// A copy that `has_group` serves that library alone, and any other serves all.
    fn ties_for(
        &self,
        position: usize,
        libraries: &[Library],
        has_group: bool,
    ) -> Result<Vec<Name>> {
        let model = self.route().model();
        let mut ties = self.guards();
        ties.insert(names::link(model, &self.token));
        for (library, anchor) in &self.anchors {
            if *library == position || !has_group {
                ties.insert(anchor.clone());
            }
        }

        for (library, tie) in self.lenders_marks.iter().chain(&self.own_watches) {
            if *library == position {
                ties.insert(tie.clone());
            }
        }

        let copy = names::token(format!("{} {position}", self.token).into_bytes())?;
        for member in self.checked.iter().filter(|it| it.borrower == position) {
            ties.insert(names::start_check(&copy, &member.functions, &member.mark));
        }
        for (library, watch) in &self.watched {
            if *library == position {
                ties.insert(names::watching(&copy, watch));
            }
        }

        let group = &self.finished.group;
        for (member, mark) in group.members.iter().zip(&self.marks) {
            let is_own = library_of(member) == position;
            if is_own || self.has_copy_of(member, position, libraries) {
                ties.insert(mark.clone());
            }
            for entry in member.unit.unlinked(model) {
                ties.insert(if is_own {
                    names::own_source(&copy, entry.image())?
                } else {
                    names::foreign_source(&copy, entry, true)?
                });
            }
        }
        for entry in group.borrowed.iter().flat_map(|it| it.unit.unlinked(model)) {
            ties.insert(names::foreign_source(&copy, entry, false)?);
        }
        Ok(ties.into_iter().collect())
    }

    /// Returns a guard for each variable that others can name, and for each member that reaches one.
    fn guards(&self) -> BTreeSet<Name> {
        let mut guards = BTreeSet::new();
        for (variable, &can_be_named) in &self.finished.variables {
            if can_be_named {
                guards.insert(names::guard(variable));
            }
        }
        for member in &self.finished.group.members {
            if self.with_variables.contains(&member.position) {
                guards.extend(names::first_own_symbol(member.unit).map(names::guard));
            }
        }
        guards
    }

    /// Names the object after the first member that it serves there, and unlike any that is `taken`.
    pub fn name_in(&self, position: usize, taken: &mut HashSet<Name>) -> Name {
        if let Some(name) = &self.finished.name {
            return name.clone();
        }
        let first = Name::from(base_name(&name_of(self.members_in(position)[0].unit)));
        let first = first.text();
        let (stem, extension) = first.rsplit_once('.').unwrap_or((&first, "o"));

        let mut name = Name::from(format!("{stem}.kernels.{extension}"));
        let mut number = 1;
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem}.kernels{number}.{extension}").into();
        }
        name
    }

    /// Returns the objects that must lie beside the copy in the library at `position`.
    ///
    /// A CUDA device link registers nothing until each of its modules has called it. A member of a
    /// partner keeps its names, so that a linker takes it from one of the libraries.
    pub fn copies_for(
        &self,
        position: usize,
        libraries: &[Library],
        new_members: &BTreeMap<Place, Region>,
    ) -> Result<Vec<ArchiveMember>> {
        let mut copies = self.finished.private_copies.clone();
        if self.holders.len() > 1 {
            for copy in &mut copies {
                copy.data = as_one_group(&copy.data)?;
            }
        }
        for member in &self.finished.group.members {
            if self.has_copy_of(member, position, libraries) {
                let data = &new_members[&(library_of(member), &member.unit.location)];
                let copy = without_lenders_mark(data, position)?;
                copies.push(ArchiveMember::new(copy_name(member.unit), copy));
            }
        }
        Ok(copies)
    }

    /// Returns whether the library at `position` gets a copy of a partner's `member`.
    fn has_copy_of(&self, member: &Member, position: usize, libraries: &[Library]) -> bool {
        let library = library_of(member);
        let are_both_linked =
            libraries[position].is_lone_object && libraries[library].is_lone_object;
        self.route() == Route::Nvcc && library != position && !are_both_linked
    }
}

/// Makes a COMDAT group of a private copy, so that a link can take it from several libraries.
fn as_one_group(copy: &Region) -> Result<Region> {
    let object = Object::parse_host(copy)?;
    let mut edit = Edit::default();
    if ties::has_group(&object) {
        let mut symbols = object.symbols()?.into_iter();
        let signature = symbols.find(|it| it.is_exported() && links::is_wrapper(&it.name));
        edit.group = signature.map(|symbol| symbol.name);
    }
    edit.apply(&object)
}

/// With that mark, the copy of a `member` would hide that the member itself was replaced.
fn without_lenders_mark(member: &Region, position: usize) -> Result<Region> {
    let object = Object::parse_host(member)?;
    let mut edit = Edit::default();
    for symbol in object.symbols()? {
        if symbol.defined && names::is_lenders_mark(&symbol.name) {
            let new_name = names::in_copy(&symbol.name, position);
            edit.rename_symbols.insert(symbol.name, new_name);
        }
    }
    edit.apply(&object)
}

/// Returns the positions of the libraries that get a copy of the object for `group`.
fn holders_of(group: &Group, libraries: &[Library]) -> BTreeSet<usize> {
    let mut holders = BTreeSet::new();
    for member in &group.members {
        if !holders.contains(&library_of(member)) && group.route.is_needed_by(member.unit) {
            holders.insert(library_of(member));
        }
    }

    // A link takes in every lone object, and must get only one CUDA device link.
    if group.route == Route::Nvcc {
        let mut positions = holders.iter().copied();
        let first = positions.find(|&at| libraries[at].is_lone_object);
        holders.retain(|&at| !libraries[at].is_lone_object || Some(at) == first);
    }
    holders
}

fn token_of(code: &Code, marks: &[Name]) -> Result<String> {
    let data = match code {
        Code::Registration(images) => plan::join(images.iter().map(|image| &image.data)),
        Code::Object(data) => data.clone(),
    };
    // Two libraries may hold the same images, so the members' own marks go into it too.
    let mut bytes = digest::sha256(&data)?.into_bytes();
    for mark in marks {
        bytes.extend(mark.as_bytes());
    }
    names::token(bytes)
}
