//! Adds finished code to the libraries, and ties it to their members.
//!
//! Each library whose members need the code gets a copy, so the libraries link in any order.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fatbundle_format::archive::Member as ArchiveMember;
use fatbundle_format::image::definitions::Linkage;
use fatbundle_format::{Name, Region, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::ties::names;

use super::device_link::{CheckedMember, Link, Place, library_of};
use super::finished::Finished;
use super::graph::Member;
use super::lenders::Lenders;
use super::library::{self, Library};
use super::member_edit::MemberEdit;
use super::route::Route;
use super::watchers;
use crate::edit::{Change, Changes};
use crate::repair::job::Job;
use crate::repair::units::name_of;

/// These start the host's symbols for a variable, the most telling first. OpenMP's entries are
/// defined only by code that has the variable on the device.
const HOST_SYMBOL_PREFIXES: [&str; 3] = [".offloading.entry.", ".omp_offloading.entry.", ""];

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
    for link in &mut links {
        edits.tie_to_lenders(link)?;
    }
    edits.reserve_symbols(&all_finished);
    edits.settle_weak_functions(&all_finished);
    let watchers = std::mem::take(&mut edits.watchers);
    let new_members = edits.apply(job)?;

    let mut taken_names: Vec<HashSet<Name>> = Vec::new();
    for library in libraries {
        taken_names.push(library.file.units().into_iter().map(name_of).collect());
    }
    for link in &links {
        for &position in &link.holders {
            let root = &libraries[position].file.root.location;
            let first = &link.members_in(position)[0].unit.location;
            let copy = link
                .object_for(position, libraries)
                .map_err(|it| it.within(first))?;
            let name = link.name_in(position, &mut taken_names[position]);
            changes[position].at(root, Change::AddMember(ArchiveMember::new(name, copy)));
            for member in link.copies_for(position, libraries, &new_members)? {
                changes[position].at(root, Change::AddMember(member));
            }
        }
    }

    for (position, watcher) in watchers {
        let root = &libraries[position].file.root.location;
        changes[position].at(root, Change::AddMember(watcher));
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
    /// The new watchers, each with the position of its library.
    watchers: Vec<(usize, ArchiveMember)>,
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
            watchers: Vec::new(),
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
        let mut link = Link::new(job, finished, self.libraries)?;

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

        self.define_own_watches(&mut link)?;
        Ok(link)
    }

    /// A finished object needs the marks of its library's members, so it watches them for `--with`.
    fn define_own_watches(&mut self, link: &mut Link<'_, 'a>) -> Result<()> {
        let group = &link.finished.group;
        let first = group.members[0];
        if watchers::platform_of(first.unit)?.is_none() {
            return Ok(());
        }
        let is_cuda = group.route == Route::Nvcc;
        // The copies of a shared CUDA device link need no mark that a replaced member would lose.
        if is_cuda && group.members.iter().any(|it| it.library != first.library) {
            return Ok(());
        }

        for (member, mark) in group.members.iter().zip(&link.marks) {
            let library = library_of(member);
            let can_lend = is_cuda || !member.symbols.exports.is_empty();
            let watch = names::watch(mark);
            if can_lend
                && link.holders.contains(&library)
                && self.defined[library].insert(watch.clone())
            {
                link.own_watches.push((library, watch));
            }
        }
        Ok(())
    }

    /// Lets each copy of the object of `link` notice a change in the members of other libraries.
    fn tie_to_lenders(&mut self, link: &mut Link<'_, 'a>) -> Result<()> {
        let group = &link.finished.group;
        for position in link.holders.clone() {
            let lenders = Lenders::of(group, position);
            for lender in lenders.needed {
                let mark = self.mark_as_lender(lender, group.route)?;
                link.lenders_marks.push((position, mark));
            }
            for lender in lenders.watched {
                for watch in self.watches_of(lender, group.route, position)? {
                    link.watched.push((position, watch));
                }
            }
            for lender in lenders.checked {
                // Another program has its own object in the place of a lone one.
                if self.libraries[library_of(lender)].is_lone_object {
                    continue;
                }
                let functions = watchers::own_functions(lender.unit)?;
                if !functions.is_empty() {
                    link.checked.push(CheckedMember {
                        borrower: position,
                        functions,
                        mark: self.mark_as_lender(lender, group.route)?,
                    });
                }
            }
        }
        Ok(())
    }

    /// Gives `lender` the mark by which other libraries know it, and returns that.
    fn mark_as_lender(&mut self, lender: &Member<'a>, route: Route) -> Result<Name> {
        let model = route.model();
        let unit = lender.unit;
        let mark = names::lenders_mark_for(unit, model)?;
        let edit = self.of(library_of(lender), unit);
        edit.lenders_marks.insert(mark.clone());

        // A link may take in a copy of a CUDA member, and then the member itself for this mark.
        let is_new = names::lenders_mark_of(unit, model).is_none();
        if is_new && route == Route::Nvcc && watchers::platform_of(unit)?.is_some() {
            let own_mark = names::mark_for(unit, model)?;
            edit.marks.insert(own_mark.clone());
            edit.group = Some(own_mark);
        }
        Ok(mark)
    }

    /// Returns the watches of `lender`, whose library gets a watcher if it has none and can take one.
    ///
    /// The library at the position `borrower` is to need them.
    fn watches_of(
        &mut self,
        lender: &Member<'a>,
        route: Route,
        borrower: usize,
    ) -> Result<Vec<Name>> {
        let model = route.model();
        let unit = lender.unit;
        let Some(platform) = watchers::platform_of(unit)? else {
            return Ok(Vec::new());
        };
        // What `--with` names may have a finished object or a watcher that needs its mark.
        let Some(library) = lender.library else {
            let mut watches = Vec::from_iter(names::mark_of(unit, model).map(names::watch));
            if route != Route::Nvcc
                && let Some(mark) = names::lenders_mark_of(unit, model)
            {
                watches.push(names::lenders_watch(mark)?);
            }
            return Ok(watches);
        };
        // A link takes in every lone object, and so sees it change without a watch.
        if self.libraries[library].is_lone_object {
            return Ok(Vec::new());
        }

        let mark = self.mark_as_lender(lender, route)?;
        let watch = names::lenders_watch(&mark)?;
        if self.defined[library].insert(watch.clone()) {
            let borrower = names::borrower(&self.libraries[borrower].file.root, &watch);
            let watcher = watchers::create(unit, platform, &[watch.clone(), borrower, mark])?;
            self.watchers.push((library, watcher));
        }
        Ok(vec![watch])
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

    /// Keeps any object from replacing a weak function of `all_finished`, which would change only the host.
    fn settle_weak_functions(&mut self, all_finished: &[Finished<'a>]) {
        let mut weak = Vec::new();
        for &member in all_finished.iter().flat_map(|it| &it.group.members) {
            for (name, &linkage) in &member.symbols.exports {
                let is_users = !name.starts_with_any(&["__", "."]);
                if linkage == Linkage::Weak
                    && is_users
                    && !member.symbols.variables.contains_key(name)
                {
                    weak.push((member, name));
                }
            }
        }
        if weak.is_empty() {
            return;
        }

        let units = self.libraries.iter().flat_map(|it| it.file.units());
        let mut strong: HashSet<&Name> = units.flat_map(|it| &it.host().strong_exports).collect();
        for (member, name) in weak {
            if member.unit.host().exports.contains(name) && strong.insert(name) {
                self.of(library_of(member), member.unit)
                    .settled
                    .insert(name.clone());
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
