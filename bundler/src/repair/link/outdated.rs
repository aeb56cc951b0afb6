//! Drops the finished objects that no longer fit the members. A later step makes new ones.

use std::collections::{BTreeMap, HashMap, HashSet};

use fatbundle_format::container::{Format, sycl_object};
use fatbundle_format::{Error, Location, Name, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::Reach;
use fatbundle_unbundler::runtime::cuda::links;
use fatbundle_unbundler::runtime::hip::symbols::{BUNDLE_SYMBOL, is_link_symbol};
use fatbundle_unbundler::runtime::ties::stale::{self, OtherMembers};
use fatbundle_unbundler::runtime::ties::{FinishedObject, names};
use fatbundle_unbundler::wording::demangle;

use super::graph::{Graph, Group, Member};
use super::library::{self, Library, members_of_others};
use super::route::{ROUTES, Route, Supply};
use super::watchers;
use crate::edit::{Change, Changes};
use crate::repair::job::Job;
use crate::repair::units::{object, own_symbols};

/// The finished objects that are to go, by the position of their library and their place in it.
type Doomed<'a> = BTreeMap<(usize, &'a Location), &'a Unit>;

/// Returns whether `unit` is a SYCL registration object and nothing else.
pub(super) fn is_pure_registration(unit: &Unit) -> bool {
    if !unit.has(Format::SYCL_REGISTRATION) {
        return false;
    }
    let ties =
        object(unit).and_then(|it| sycl_object::anchors_if_pure(&it, unit.containers.iter()));
    ties.is_ok_and(|ties| ties.is_some())
}

/// Returns whether `unit` holds only a finished HIP bundle, as `--emit-static-lib` adds one.
fn is_hip_bundle(unit: &Unit) -> bool {
    let exports = &unit.host().exports;
    !exports.is_empty() && exports.iter().all(is_link_symbol)
}

/// Returns whether `unit` holds finished code and no host code, so that it can be made anew.
fn can_be_dropped(unit: &Unit) -> bool {
    match FinishedObject::of(unit) {
        Some(finished) => finished.stands_alone(),
        None => {
            is_pure_registration(unit)
                || watchers::is_watcher(unit)
                || links::is_device_link(unit)
                || is_hip_bundle(unit)
        }
    }
}

/// Drops each finished object that holds old code, or that the libraries cannot share as it is.
pub(super) fn drop_stale(job: &Job, libraries: &mut [Library]) -> Result<()> {
    let mut doomed = Doomed::new();
    for position in 0..libraries.len() {
        refuse_replaced_merged_members(&libraries[position])?;
        for unit in stale_objects(job, libraries, position)? {
            doomed.insert((position, &unit.location), unit);
        }
    }

    for route in ROUTES {
        let servers = Servers::of(route, libraries);
        if servers.is_empty() {
            continue;
        }
        let graph = Graph::of_libraries(job, route, libraries)?;
        for group in graph.groups() {
            if !servers.fit(&graph, &group)? || !servers.know_lenders(&group, libraries)? {
                doomed.extend(servers.of_group(&group));
            }
        }
    }
    let changes = changes_that_drop(job, libraries, doomed)?;
    library::apply_all(job, libraries, changes)
}

/// Drops the finished objects of `route` that serve a member whose group is about to be linked.
pub(super) fn drop_for_new_links(job: &Job, route: Route, libraries: &mut [Library]) -> Result<()> {
    // An object may have served other groups too, which then need their links as well.
    loop {
        let servers = Servers::of(route, libraries);
        if servers.is_empty() {
            return Ok(());
        }
        let graph = Graph::of_libraries(job, route, libraries)?;
        let mut doomed = Doomed::new();
        for group in graph.groups().iter().filter(|group| group.needs_link()) {
            doomed.extend(servers.of_group(group));
        }
        if doomed.is_empty() {
            return Ok(());
        }
        let changes = changes_that_drop(job, libraries, doomed)?;
        library::apply_all(job, libraries, changes)?;
    }
}

/// Returns the finished objects of one library that show by themselves that a member has changed.
fn stale_objects<'a>(
    job: &Job,
    libraries: &'a [Library],
    position: usize,
) -> Result<Vec<&'a Unit>> {
    let library = &libraries[position];
    let members = library.file.units();
    let mut others = members_of_others(libraries, position);
    others.extend(job.means.with_units());

    let found = stale::find(&members, &others)?;
    let mut stale: Vec<&Unit> = found.into_iter().map(|it| it.unit).collect();
    stale.extend(links::outdated(&members, &others));
    if library.has_outdated_cuda_link {
        stale.extend(members.iter().filter(|it| Route::Nvcc.is_finished_in(it)));
    }
    stale.extend(outgrown_registrations(libraries, position));
    stale.extend(outgrown_hip_bundles(&members));
    stale.extend(watchers::orphaned(&members));
    Ok(stale)
}

/// The vendor's own registration object has no record of its sources, but shows its age when it has
/// only some of a member's kernels.
fn outgrown_registrations(libraries: &[Library], position: usize) -> Vec<&Unit> {
    let file = &libraries[position].file;
    let mut vendors = file.units();
    vendors.retain(|unit| unit.host().exports.is_empty() && is_pure_registration(unit));
    if vendors.is_empty() {
        return vendors;
    }

    let supply = Supply::of(libraries, position);
    let registered = file.registered();
    let mut of_grown_members = HashSet::new();
    for member in file.units() {
        let lost = supply.lost_sycl_kernels(member);
        if !lost.is_subset(&registered) {
            of_grown_members.extend(lost);
        }
    }
    vendors.retain(|unit| unit.registered().any(|it| of_grown_members.contains(it)));
    vendors
}

/// So does the vendor's HIP bundle, once a member has kernels that it lacks, or has another id.
fn outgrown_hip_bundles<'a>(members: &[&'a Unit]) -> Vec<&'a Unit> {
    let reach = Reach::new(members);
    let mut outgrown = Vec::new();
    for &bundle in members.iter().filter(|unit| is_hip_bundle(unit)) {
        let mut unused: HashSet<&Name> = bundle.host().exports.iter().collect();
        let mut users = members.to_vec();
        users.retain(|unit| unit.host().imports.iter().any(|it| unused.contains(it)));
        for name in users.iter().flat_map(|unit| &unit.host().imports) {
            unused.remove(name);
        }

        let has_lost_user = unused
            .iter()
            .any(|it| it.starts_with(BUNDLE_SYMBOL.as_bytes()));
        if has_lost_user
            || users
                .iter()
                .any(|it| !reach.lost_in_plain_link(it).is_empty())
        {
            outgrown.push(bundle);
        }
    }
    outgrown
}

/// A member that was merged into a finished one, and then added again, would not be used.
fn refuse_replaced_merged_members(library: &Library) -> Result<()> {
    let members = library.file.units();
    let mut merged: HashMap<&Name, &Unit> = HashMap::new();
    let mut loose = Vec::new();
    for unit in members {
        if unit.entries().any(|entry| entry.is_finished()) {
            let is_of_llvm = !unit.host().offload_entries.is_empty();
            if is_of_llvm || unit.host().exports.iter().any(is_link_symbol) {
                merged.extend(own_symbols(unit).into_iter().map(|name| (name, unit)));
            }
        } else if unit.entries().any(|entry| entry.needs_device_link()) {
            loose.push(unit);
        }
    }

    for unit in loose {
        if let Some(name) = own_symbols(unit)
            .into_iter()
            .find(|it| merged.contains_key(it))
        {
            let cause = format!(
                "{} is finished with its own {} in it, which programs would run instead",
                merged[name].location,
                demangle(name)
            );
            let refusal = Error::refused(cause).hint("make the library anew from its objects");
            return Err(refusal.within(&unit.location));
        }
    }
    Ok(())
}

/// The finished objects of one route that can be dropped, by the symbols that tie members to them.
struct Servers<'a> {
    /// For each library, the objects that define or need each such symbol.
    by_symbol: Vec<HashMap<&'a Name, Vec<&'a Unit>>>,
}

impl<'a> Servers<'a> {
    fn of(route: Route, libraries: &'a [Library]) -> Self {
        let mut by_symbol = Vec::new();
        for library in libraries {
            let mut servers: HashMap<&Name, Vec<&Unit>> = HashMap::new();
            for unit in library.file.units() {
                if !route.is_finished_in(unit) || !can_be_dropped(unit) {
                    continue;
                }
                let host = unit.host();
                let marks = host.imports.iter().filter(|name| names::is_tie(name));
                for name in host.strong_exports.iter().chain(marks) {
                    servers.entry(name).or_default().push(unit);
                }
            }
            by_symbol.push(servers);
        }
        Self { by_symbol }
    }

    fn is_empty(&self) -> bool {
        self.by_symbol.iter().all(HashMap::is_empty)
    }

    fn of_member(&self, route: Route, member: &Member) -> Doomed<'a> {
        let mut servers = Doomed::new();
        let Some(library) = member.library else {
            return servers;
        };
        let mark = names::mark_of(member.unit, route.model());
        for name in member.unit.host().imports.iter().chain(mark) {
            let units = self.by_symbol[library].get(name);
            for &unit in units.map(Vec::as_slice).unwrap_or_default() {
                servers.insert((library, &unit.location), unit);
            }
        }
        servers
    }

    fn of_group(&self, group: &Group) -> Doomed<'a> {
        let members = group.members.iter();
        members
            .flat_map(|it| self.of_member(group.route, it))
            .collect()
    }

    /// Returns whether the objects that serve `group` would notice a change in what it borrows.
    ///
    /// They do not where `--with` had named a library that can be given marks now.
    fn know_lenders(&self, group: &Group, libraries: &[Library]) -> Result<bool> {
        let first = group.members[0];
        let servers = self.of_group(group);
        let are_ours = servers.values().all(|it| FinishedObject::of(it).is_some());
        if !are_ours || group.members.iter().any(|it| it.library != first.library) {
            return Ok(true);
        }

        let needs: HashSet<&Name> = servers.values().flat_map(|it| &it.host().imports).collect();
        for lender in &group.borrowed {
            let is_member = lender
                .library
                .is_some_and(|at| !libraries[at].is_lone_object);
            if !is_member || watchers::platform_of(lender.unit)?.is_none() {
                continue;
            }
            let Some(mark) = names::lenders_mark_of(lender.unit, group.route.model()) else {
                return Ok(false);
            };
            if !needs.contains(mark) && !needs.contains(&names::lenders_watch(mark)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether the objects that serve `group` hold what it calls, and its variables once.
    fn fit(&self, graph: &Graph, group: &Group) -> Result<bool> {
        let model = group.route.model();
        for member in &group.members {
            for server in self.of_member(group.route, member).into_values() {
                let Some(finished) = FinishedObject::of(server) else {
                    continue;
                };
                for &used in &member.uses {
                    if !finished.holds_code_of(graph.members[used].unit)? {
                        return Ok(false);
                    }
                }
            }
        }

        let servers: Vec<&Unit> = self.of_group(group).into_values().collect();
        let ours: Vec<FinishedObject> = servers
            .iter()
            .filter_map(|it| FinishedObject::of(it))
            .collect();
        if ours.len() < servers.len() {
            return Ok(fits_without_records(group, &servers));
        }
        let mut holders = HashMap::new();
        for finished in &ours {
            for &guard in &finished.guards {
                if *holders.entry(guard).or_insert(finished.link) != finished.link {
                    return Ok(false);
                }
            }
        }

        // A member that has come since may share a variable although it has no kernel.
        let members = group.members.iter();
        let newcomers = members.filter(|it| names::mark_of(it.unit, model).is_none());
        let mut variables = newcomers.flat_map(|member| member.symbols.variables.keys());
        Ok(!variables.any(|name| holders.contains_key(&names::guard(name))))
    }
}

/// Objects of the vendor, or of the first release, do not say what they hold.
fn fits_without_records(group: &Group, servers: &[&Unit]) -> bool {
    if group.route == Route::Sycl && !group.borrowed.is_empty() {
        return false;
    }
    let mut seen = HashSet::new();
    let members = group.members.iter();
    let mut variables = members.flat_map(|member| member.symbols.merged_variables());
    servers.len() < 2 || variables.all(|name| seen.insert(name))
}

/// Returns the changes that drop the `doomed` objects, with their copies in other libraries.
fn changes_that_drop<'a>(
    job: &Job,
    libraries: &'a [Library],
    mut doomed: Doomed<'a>,
) -> Result<Vec<Changes>> {
    let ours = doomed.values().filter_map(|unit| FinishedObject::of(unit));
    let doomed_links: HashSet<&Name> = ours.map(|finished| finished.link).collect();
    for (position, library) in libraries.iter().enumerate() {
        let members = library.file.units();
        for &unit in &members {
            if FinishedObject::of(unit).is_some_and(|it| doomed_links.contains(it.link)) {
                doomed.insert((position, &unit.location), unit);
            }
        }

        // A library has one CUDA device link, which needs all copies.
        let mut cuda_links = members.iter().filter(|it| Route::Nvcc.is_finished_in(it));
        if cuda_links.any(|link| doomed.contains_key(&(position, &link.location))) {
            for unit in members {
                if links::is_copy(unit) || links::is_device_link(unit) {
                    doomed.insert((position, &unit.location), unit);
                }
            }
        }
    }

    let mut changes = library::no_changes(libraries);
    for ((position, location), unit) in doomed {
        if !links::is_copy(unit) {
            require_replaceable(libraries, position, unit).map_err(|it| it.within(location))?;
        }
        job.step(format!(
            "remove {location}, which was made before a member changed"
        ));
        changes[position].at(location, Change::Drop);
    }
    Ok(changes)
}

/// Fails unless the finished object `unit`, of the library at `position`, can be made anew.
fn require_replaceable(libraries: &[Library], position: usize, unit: &Unit) -> Result<()> {
    if !can_be_dropped(unit) {
        let cause = "its finished device code is out of date, and was merged with host code";
        return Err(Error::refused(cause).hint("repair the objects from before the merge"));
    }
    let others = members_of_others(libraries, position);
    let Some(finished) = FinishedObject::of(unit) else {
        return watchers::require_borrower(unit, &others);
    };

    let others = OtherMembers::among(&others, finished.model)?;
    let mut partners = finished.foreign_sources.iter().filter(|it| it.is_partner);
    match partners.find(|partner| !others.include(partner)) {
        Some(absent) => {
            let library = &absent.library;
            let cause = format!(
                "it shares device variables with {library}, which would keep the old device code"
            );
            let hint = format!("name {library} too, or make this library anew from its objects");
            Err(Error::refused(cause).hint(hint))
        }
        None => Ok(()),
    }
}
