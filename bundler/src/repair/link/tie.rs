//! Adds finished code to the libraries, and ties it to their members.
//!
//! Each library whose members need the code gets a copy, so the libraries link in any order.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fatbundle_format::archive::{Member as ArchiveMember, base_name};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Location, Name, Region, Result, plan};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::ties::names;

use super::finished::{Code, Finished};
use super::graph::Member;
use super::lenders;
use super::library::{self, Library};
use super::llvm;
use super::member_edit::MemberEdit;
use super::private_copies::copy_name;
use super::route::Route;
use super::stoppers;
use crate::edit::{Change, Changes};
use crate::finish::ties;
use crate::repair::job::Job;
use crate::repair::units::{name_of, object};
use crate::wrap;

/// These start the host's symbols for a variable, the most telling first. OpenMP's entries are
/// defined only by code that has the variable on the device.
const HOST_SYMBOL_PREFIXES: [&str; 3] = [".offloading.entry.", ".omp_offloading.entry.", ""];

/// The position of a library, and a member's place in it.
type Place<'a> = (usize, &'a Location);

/// Returns, for each of `libraries`, the changes that add `all_finished`.
pub(super) fn changes<'a>(
    job: &Job,
    libraries: &'a [Library],
    all_finished: Vec<Finished<'a>>,
) -> Result<Vec<Changes>> {
    let mut changes = library::no_changes(libraries);
    if all_finished.is_empty() {
        return Ok(changes);
    }

    let mut edits = Edits::new(libraries);
    let mut links = Vec::new();
    for finished in &all_finished {
        links.push(edits.add(job, finished)?);
    }
    edits.reserve_symbols(&all_finished);
    let new_members = edits.apply(job)?;

    let mut taken_names: Vec<HashSet<Name>> = Vec::new();
    for library in libraries {
        taken_names.push(library.file.units().into_iter().map(name_of).collect());
    }
    for link in &links {
        for position in link.holders(libraries) {
            let root = &libraries[position].file.root.location;
            let first = &link.members_in(position)[0].unit.location;
            let copy = link
                .object_for(position, libraries)
                .map_err(|it| it.within(first))?;
            let name = link.name_in(position, &mut taken_names[position]);
            changes[position].at(root, Change::AddMember(ArchiveMember::new(name, copy)));
            for member in link.copies_for(position, libraries, &new_members) {
                changes[position].at(root, Change::AddMember(member));
            }
        }
    }

    for ((position, location), data) in new_members {
        changes[position].at(location, Change::Replace(data));
    }
    Ok(changes)
}

/// The changes to the members of all libraries.
struct Edits<'a> {
    libraries: &'a [Library],
    by_place: BTreeMap<Place<'a>, (&'a Unit, MemberEdit)>,
    /// For each library, the ties that a finished object there defines.
    defined: Vec<HashSet<Name>>,
}

/// One device link, with the symbols that tie it.
struct Link<'f, 'a> {
    finished: &'f Finished<'a>,
    /// Tells it from every other link.
    token: String,
    /// The mark of each member, in their order.
    marks: Vec<Name>,
    /// The anchors that it defines, each with the position of the library that needs it.
    anchors: Vec<(usize, Name)>,
    /// The marks that it needs of other libraries, each with the position of the library whose copy does.
    lenders_marks: Vec<(usize, Name)>,
    /// The positions in the graph of the members that reach one of its variables.
    with_variables: HashSet<usize>,
}

fn library_of(member: &Member) -> usize {
    member.library.unwrap_or_default()
}

impl<'a> Edits<'a> {
    fn new(libraries: &'a [Library]) -> Self {
        let mut defined = Vec::new();
        for library in libraries {
            let members = library.file.units().into_iter();
            let exports = members.flat_map(|unit| &unit.host().exports);
            defined.push(exports.filter(|it| names::is_tie(it)).cloned().collect());
        }
        Self {
            libraries,
            by_place: BTreeMap::new(),
            defined,
        }
    }

    fn of(&mut self, library: usize, unit: &'a Unit) -> &mut MemberEdit {
        let entry = self.by_place.entry((library, &unit.location));
        &mut entry.or_insert((unit, MemberEdit::default())).1
    }

    /// Notes what the members of `finished` need, and returns its link.
    fn add<'f>(&mut self, job: &Job, finished: &'f Finished<'a>) -> Result<Link<'f, 'a>> {
        let route = finished.group.route;
        let members = &finished.group.members;
        let marks = job
            .context
            .map(members, |it| names::mark_for(it.unit, route.model()));
        let marks = marks.into_iter().collect::<Result<Vec<Name>>>()?;
        let mut link = Link {
            finished,
            token: token_of(&finished.code, &marks)?,
            marks,
            anchors: Vec::new(),
            lenders_marks: Vec::new(),
            with_variables: finished.members_with_variables(),
        };

        for (member, mark) in members.iter().zip(link.marks.clone()) {
            // CUDA's members call their device link anyway, and nvlink passes them by once it is there.
            if route != Route::Nvcc {
                if route.is_needed_by(member.unit) {
                    self.anchor(&mut link, member, &mark);
                }
                let is_withheld = link.with_variables.contains(&member.position);
                let edit = self.of(library_of(member), member.unit);
                edit.is_withheld = edit.is_withheld.max(Some(is_withheld));
            }
            let edit = self.of(library_of(member), member.unit);
            if let Route::Llvm(_) = route {
                edit.link_token = Some(link.token.clone());
            }
            edit.marks.insert(mark);
        }

        for position in link.holders(self.libraries) {
            for lender in lenders::of(&finished.group, position) {
                let mark = names::lenders_mark_for(lender.unit, route.model())?;
                let edit = self.of(library_of(lender), lender.unit);
                edit.marks.insert(mark.clone());
                link.lenders_marks.push((position, mark));
            }
        }
        Ok(link)
    }

    /// Makes `member`, which has this `mark`, pull in the object of `link`.
    fn anchor(&mut self, link: &mut Link, member: &Member<'a>, mark: &Name) {
        let model = link.finished.group.route.model();
        let library = library_of(member);
        // The member still needs the anchors of an object that was dropped.
        let old_anchors = names::anchors_of(member.unit, model);
        for &anchor in &old_anchors {
            if self.defined[library].insert(anchor.clone()) {
                link.anchors.push((library, anchor.clone()));
            }
        }
        if link
            .anchors
            .iter()
            .any(|(at, it)| *at == library && old_anchors.contains(&it))
        {
            return;
        }

        // Another object may serve some of its kernels under the usual anchor.
        let mut anchor = names::anchor(model, mark);
        if self.defined[library].contains(&anchor) {
            anchor = names::anchor(model, &link.token.as_str().into());
        }
        self.defined[library].insert(anchor.clone());
        link.anchors.push((library, anchor.clone()));
        self.of(library, member.unit).anchors.insert(anchor);
    }

    /// Keeps any object that is not finished here from defining a variable of `all_finished` again.
    ///
    /// An `inline` or template variable has a weak symbol on the host, which no link would mind.
    fn reserve_symbols(&mut self, all_finished: &[Finished]) {
        let mut reserved: HashSet<Name> = all_finished.iter().flat_map(weak_host_symbols).collect();
        for unit in self.libraries.iter().flat_map(|it| it.file.units()) {
            reserved.extend(
                unit.host()
                    .exports
                    .iter()
                    .filter_map(names::before_reserving),
            );
        }

        for (position, library) in self.libraries.iter().enumerate() {
            for unit in library.file.units() {
                let host = unit.host();
                let symbols: BTreeSet<&Name> = host.exports.iter().chain(&host.imports).collect();
                for &symbol in symbols.iter().filter(|it| reserved.contains(**it)) {
                    if !symbols.contains(&names::reserved(symbol)) {
                        self.of(position, unit).reserved.push(symbol.clone());
                    }
                }
            }
        }
    }

    /// Returns the new bytes of each member that changes.
    fn apply(self, job: &Job) -> Result<BTreeMap<Place<'a>, Region>> {
        let edits: Vec<_> = self.by_place.into_iter().collect();
        let results = job.context.map(&edits, |(place, (unit, edit))| {
            let data = edit.apply(unit).map_err(|it| it.within(&unit.location))?;
            Ok((*place, data))
        });
        results.into_iter().collect()
    }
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

/// Returns the weak symbols by which the hosts of the members know the variables of `finished`.
fn weak_host_symbols(finished: &Finished) -> Vec<Name> {
    let mut weak = HashSet::new();
    for member in &finished.group.members {
        let host = member.unit.host();
        let strong: HashSet<&Name> = host.strong_exports.iter().collect();
        for symbol in host.exports.iter().filter(|it| !strong.contains(it)) {
            weak.insert(names::before_reserving(symbol).unwrap_or(symbol.clone()));
        }
    }

    let mut symbols = Vec::new();
    for variable in finished.variables.keys().filter(|it| weak.contains(*it)) {
        let mut candidates = HOST_SYMBOL_PREFIXES
            .iter()
            .map(|prefix| Name::from([prefix.as_bytes(), variable].concat()));
        symbols.extend(candidates.find(|symbol| weak.contains(symbol)));
    }
    symbols
}

impl<'a> Link<'_, 'a> {
    fn route(&self) -> Route {
        self.finished.group.route
    }

    fn members_in(&self, library: usize) -> Vec<&'a Member<'a>> {
        let members = self.finished.group.members.iter().copied();
        members.filter(|it| library_of(it) == library).collect()
    }

    /// Returns the positions of the libraries that get a copy of the object.
    fn holders(&self, libraries: &[Library]) -> BTreeSet<usize> {
        let members = self.finished.group.members.iter();
        let needy = members.filter(|member| self.route().is_needed_by(member.unit));
        let mut holders: BTreeSet<usize> = needy.map(|member| library_of(member)).collect();

        // A link takes in every lone object, and must get only one CUDA device link.
        if self.route() == Route::Nvcc {
            let first = holders
                .iter()
                .copied()
                .find(|&at| libraries[at].is_lone_object);
            holders.retain(|&at| !libraries[at].is_lone_object || Some(at) == first);
        }
        holders
    }

    /// Returns the object as the library at `position` is to have it.
    fn object_for(&self, position: usize, libraries: &[Library]) -> Result<Region> {
        let host = object(self.members_in(position)[0].unit)?;
        let has_group = ties::has_group(&host, self.route().model());
        let ties = self.ties_for(position, has_group)?;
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
    fn ties_for(&self, position: usize, has_group: bool) -> Result<Vec<Name>> {
        let model = self.route().model();
        let mut ties = self.guards();
        ties.insert(names::link(model, &self.token));
        for (library, anchor) in &self.anchors {
            if *library == position || !has_group {
                ties.insert(anchor.clone());
            }
        }

        for (library, mark) in &self.lenders_marks {
            if *library == position {
                ties.insert(mark.clone());
            }
        }

        let copy = names::token(format!("{} {position}", self.token).into_bytes())?;
        let group = &self.finished.group;
        for (member, mark) in group.members.iter().zip(&self.marks) {
            let is_own = library_of(member) == position;
            if is_own {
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
    fn name_in(&self, position: usize, taken: &mut HashSet<Name>) -> Name {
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
    fn copies_for(
        &self,
        position: usize,
        libraries: &[Library],
        new_members: &BTreeMap<Place, Region>,
    ) -> Vec<ArchiveMember> {
        let mut copies = self.finished.private_copies.clone();
        if self.route() != Route::Nvcc {
            return copies;
        }
        for member in &self.finished.group.members {
            let library = library_of(member);
            let are_both_linked =
                libraries[position].is_lone_object && libraries[library].is_lone_object;
            if library != position && !are_both_linked {
                let data = new_members[&(library, &member.unit.location)].clone();
                copies.push(ArchiveMember::new(copy_name(member.unit), data));
            }
        }
        copies
    }
}
