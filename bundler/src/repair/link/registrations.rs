//! Gives libraries SYCL code that is finished already: their own registration objects, or a donor's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::host::edit::Edit;
use fatbundle_format::{Location, Name, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::sycl::anchors::is_anchor;
use fatbundle_unbundler::runtime::ties::{FinishedObject, names};
use fatbundle_unbundler::wording::count;

use super::finished::{Code, Finished};
use super::graph::{Graph, Group};
use super::library::{self, Library};
use super::outdated::is_pure_registration;
use super::route::{Route, Supply};
use super::tie;
use crate::edit::{Change, Changes};
use crate::finish::ties;
use crate::repair::donors::evidence::CAVEAT;
use crate::repair::donors::{DonorImage, needs_of, supplies_of};
use crate::repair::images::registered;
use crate::repair::job::Job;
use crate::repair::sets::Sets;
use crate::repair::units::{list_names, object, registered_names};

/// For each member of a graph that lacks some, by its position, the kernels that a link would lose.
type LostKernels<'a> = BTreeMap<usize, BTreeSet<&'a Name>>;

fn lost_kernels<'a>(graph: &Graph<'a>, libraries: &'a [Library]) -> LostKernels<'a> {
    let supplies: Vec<Supply> = (0..libraries.len())
        .map(|position| Supply::of(libraries, position))
        .collect();
    let mut lost = LostKernels::new();
    for member in graph.members.iter().filter(|member| member.is_lacking) {
        if let Some(library) = member.library {
            lost.insert(
                member.position,
                supplies[library].lost_sycl_kernels(member.unit),
            );
        }
    }
    lost
}

/// Returns the group of `users`, and of the members of their libraries whose device code they reach.
fn group_around<'a>(graph: &'a Graph, users: &[usize]) -> Group<'a> {
    let libraries: BTreeSet<_> = users.iter().map(|&at| graph.members[at].library).collect();
    let mut reached = Vec::from_iter(graph.reached_from(users));
    reached.retain(|&at| libraries.contains(&graph.members[at].library));
    graph.group_of(&reached)
}

fn units_at<'a>(graph: &Graph<'a>, positions: &[usize]) -> Vec<&'a Unit> {
    positions.iter().map(|&at| graph.members[at].unit).collect()
}

/// Gives each registration object the targets that it has lost, and that a donor has.
pub(super) fn restore_targets(job: &Job, libraries: &mut [Library]) -> Result<()> {
    for library in libraries {
        let mut changes = Changes::default();
        for unit in library.file.units() {
            if !is_pure_registration(unit) {
                continue;
            }
            let present = registered::with_records(unit.entries());
            for mut image in registered::take_lost(job, unit, &present, &mut changes)? {
                image.origin = None;
                changes.at(&present[0].container_location(), Change::AddImage(image));
            }
        }
        job.apply(&mut library.file, changes)?;
    }
    Ok(())
}

/// Makes every registration object reachable from the members of its library whose kernels it holds.
///
/// A linker takes a member from an archive only for an undefined symbol.
pub(super) fn connect_own(job: &Job, libraries: &mut [Library]) -> Result<()> {
    if has_unreachable_code(libraries) {
        let changes = rewrite_vendors_objects(job, libraries)?;
        library::apply_all(job, libraries, changes)?;
    }
    if has_unreachable_code(libraries) {
        let changes = anchor_other_objects(job, libraries)?;
        library::apply_all(job, libraries, changes)?;
    }
    Ok(())
}

fn has_unreachable_code(libraries: &[Library]) -> bool {
    let mut members = libraries.iter().flat_map(|library| library.file.units());
    members.any(is_foreign_registration) && Route::Sycl.is_needed_in(libraries)
}

/// An object with ties knows its members, and must not pass for the code of another.
fn is_foreign_registration(unit: &Unit) -> bool {
    unit.has(Format::SYCL_REGISTRATION) && FinishedObject::of(unit).is_none()
}

fn anchor_of(registration: &Unit) -> Option<&Name> {
    registration.host().exports.iter().find(|it| is_anchor(it))
}

/// A registration object that members need, and that no linker would take for them.
struct Unreachable<'a> {
    library: usize,
    registration: &'a Unit,
    /// The positions of those members in the graph.
    users: Vec<usize>,
}

/// Finds such objects among those that are `wanted`, and notes a step for each.
fn find_unreachable<'a>(
    job: &Job,
    graph: &Graph<'a>,
    libraries: &'a [Library],
    wanted: impl Fn(&Unit) -> bool,
) -> Vec<Unreachable<'a>> {
    let mut waiting: HashMap<(Option<usize>, &Name), Vec<usize>> = HashMap::new();
    for (user, kernels) in lost_kernels(graph, libraries) {
        for kernel in kernels {
            let key = (graph.members[user].library, kernel);
            waiting.entry(key).or_default().push(user);
        }
    }

    let mut found = Vec::new();
    for (library, Library { file, .. }) in libraries.iter().enumerate() {
        for registration in file.units() {
            if !is_foreign_registration(registration) || !wanted(registration) {
                continue;
            }
            let mut users = BTreeSet::new();
            for kernel in registration.registered() {
                users.extend(waiting.remove(&(Some(library), kernel)).unwrap_or_default());
            }
            let users = Vec::from_iter(users);
            if !users.is_empty() {
                note_step(job, registration, &units_at(graph, &users));
                found.push(Unreachable {
                    library,
                    registration,
                    users,
                });
            }
        }
    }
    found
}

fn note_step(job: &Job, registration: &Unit, users: &[&Unit]) {
    let location = &registration.location;
    let users = list_names(users);
    job.step(format!("make {location} reachable from {users}"));
    if anchor_of(registration).is_none() {
        job.warn(format!(
            "{location}: {CAVEAT}; if it is older than the other members, delete it and repair again"
        ));
    }
}

/// The vendor's object is often not position-independent, and its driver would take it for unlinked
/// code. So it is written anew.
fn rewrite_vendors_objects(job: &Job, libraries: &[Library]) -> Result<Vec<Changes>> {
    let graph = Graph::of_libraries(job, Route::Sycl, libraries)?;
    let unreachable = find_unreachable(job, &graph, libraries, |unit| {
        anchor_of(unit).is_none() && is_pure_registration(unit)
    });

    let mut all_finished = Vec::new();
    for one in &unreachable {
        let code = Code::Registration(one.registration.images().cloned().collect());
        let mut finished = Finished::new(group_around(&graph, &one.users), code);
        finished.name = one.registration.name().cloned();
        all_finished.push(finished);
    }
    let mut changes = tie::changes(job, libraries, all_finished)?;
    for one in unreachable {
        changes[one.library].at(&one.registration.location, Change::Drop);
    }
    Ok(changes)
}

/// Any other object stays as it is, and only needs an anchor that its users refer to.
fn anchor_other_objects(job: &Job, libraries: &[Library]) -> Result<Vec<Changes>> {
    let graph = Graph::of_libraries(job, Route::Sycl, libraries)?;
    let mut edits: BTreeMap<(usize, &Location), Edit> = BTreeMap::new();
    for one in find_unreachable(job, &graph, libraries, |_| true) {
        let registration = one.registration;
        let anchor = match anchor_of(registration) {
            Some(anchor) => anchor.clone(),
            None => {
                let mark = names::mark_for(registration, Model::Sycl)?;
                let anchor = names::anchor(Model::Sycl, &mark);
                let edit = edits.entry((one.library, &registration.location));
                ties::define(&object(registration)?, &[&anchor], edit.or_default());
                anchor
            }
        };
        for user in units_at(&graph, &one.users) {
            let edit = edits.entry((one.library, &user.location)).or_default();
            edit.symbols.push(ties::undefined(&anchor));
        }
    }

    let mut changes = library::no_changes(libraries);
    for ((library, location), edit) in edits {
        changes[library].at(location, Change::EditHost(edit));
    }
    Ok(changes)
}

/// Adds the donors' images with the kernels that the members lack, as registration objects.
pub(super) fn add_from_donors(job: &Job, libraries: &mut [Library]) -> Result<()> {
    let donors = &job.means.donors;
    if job.options.from.is_empty() || !Route::Sycl.is_needed_in(libraries) {
        return Ok(());
    }
    // A linked donor that registers nothing was still meant to supply the kernels.
    if donors.images.is_empty() && !donors.objects().is_empty() {
        return Ok(());
    }

    let graph = Graph::of_libraries(job, Route::Sycl, libraries)?;
    let lost = lost_kernels(&graph, libraries);
    let mut lacking: BTreeSet<&Name> = lost.values().flatten().copied().collect();
    let images = donors.images_for(&lacking);
    for name in images.iter().flat_map(|it| registered_names(&it.image)) {
        lacking.remove(name);
    }
    if !lacking.is_empty() && job.options.compiler.is_none() {
        return Err(donors.lack(&lacking));
    }
    if images.is_empty() {
        return Ok(());
    }

    let hosts = units_at(&graph, &Vec::from_iter(lost.keys().copied()));
    registered::require_same_source(job, &hosts, &[], &images)?;
    let mut all_finished = Vec::new();
    for set in sets_that_hang_together(graph.members.len(), &lost, &images) {
        let sources: BTreeSet<Name> = set.images.iter().map(|it| it.donor.to_name()).collect();
        job.step(format!(
            "add {} from {} as a registration object for {}",
            count(set.images.len(), "image"),
            Name::list(sources),
            list_names(&units_at(&graph, &set.users))
        ));
        let code = Code::Registration(set.images.iter().map(|it| it.image.clone()).collect());
        all_finished.push(Finished::new(group_around(&graph, &set.users), code));
    }
    let changes = tie::changes(job, libraries, all_finished)?;
    library::apply_all(job, libraries, changes)
}

/// Images that become one registration object, and the members that launch their kernels.
struct ImageSet<'a> {
    users: Vec<usize>,
    images: Vec<&'a DonorImage>,
}

/// Splits `images` into the sets that a member or another image needs together.
fn sets_that_hang_together<'a>(
    member_count: usize,
    lost: &LostKernels,
    images: &[&'a DonorImage],
) -> Vec<ImageSet<'a>> {
    // The images are numbered on from the members.
    let mut holders: HashMap<&Name, Vec<usize>> = HashMap::new();
    let mut suppliers: HashMap<_, Vec<usize>> = HashMap::new();
    for (number, DonorImage { image, .. }) in (member_count..).zip(images) {
        for name in registered_names(image) {
            holders.entry(name).or_default().push(number);
        }
        for supply in supplies_of(image) {
            suppliers.entry(supply).or_default().push(number);
        }
    }

    let mut sets = Sets::new(member_count + images.len());
    for (&user, kernels) in lost {
        for &image in kernels.iter().filter_map(|it| holders.get(it)).flatten() {
            sets.join(user, image);
        }
    }
    for (number, DonorImage { image, .. }) in (member_count..).zip(images) {
        for &supplier in needs_of(image)
            .iter()
            .filter_map(|it| suppliers.get(it))
            .flatten()
        {
            sets.join(number, supplier);
        }
    }

    let mut found = Vec::new();
    for set in sets.into_sets() {
        let (users, numbers) = set.split_at(set.partition_point(|&it| it < member_count));
        if !users.is_empty() && !numbers.is_empty() {
            found.push(ImageSet {
                users: users.to_vec(),
                images: numbers.iter().map(|it| images[it - member_count]).collect(),
            });
        }
    }
    found
}
