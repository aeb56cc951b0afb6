//! Gives a static library registration objects, and makes each member with kernels refer to its own.
//!
//! A linker takes a member from an archive only for an undefined symbol, so that is what the reference is.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fatbundle_format::container::Format;
use fatbundle_format::container::sycl_object::{self, ANCHOR_PREFIX};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSymbol};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::model::{Entry, Inventory, Unit};
use fatbundle_unbundler::runtime::Reach;
use fatbundle_unbundler::runtime::sycl::anchors::{is_anchor, source_symbol, stale_registrations};
use fatbundle_unbundler::wording::count;

use super::device_link::Group;
use super::job::Job;
use super::workpiece::{apply, components, names, new_member, object};
use super::{device_link, evidence};
use crate::edit::{Change, Changes};
use crate::wrap;

/// For each member, the SYCL kernels that a plain link would lose.
fn stranded<'a>(parts: &[&'a Unit]) -> BTreeMap<usize, BTreeSet<&'a Name>> {
    let reach = Reach::new(parts);
    let lost = parts.iter().copied().enumerate().map(|(position, unit)| {
        let own = unit
            .launched(Model::Sycl)
            .chain(unit.unlinked(Model::Sycl).flat_map(Entry::kernels));
        (position, &reach.lost_in_plain_link(unit) & &own.collect())
    });
    lost.filter(|(_, kernels)| !kernels.is_empty()).collect()
}

/// Two libraries may hold the same images, so the members' own symbols go into the name too.
fn anchor(registration: &Region, users: &[&Unit]) -> Result<Name> {
    let symbols: Vec<u8> = users
        .iter()
        .flat_map(|unit| &unit.host().strong_exports)
        .flat_map(|name| name.iter().copied())
        .collect();
    let digest = digest::sha256(&fatbundle_format::plan::join([
        registration,
        &symbols.into(),
    ]))?;
    Ok(format!("{ANCHOR_PREFIX}{}", &digest[..16]).into())
}

/// Whether it is a registration object and nothing else, so that it can be dropped or written anew.
fn is_pure(unit: &Unit) -> bool {
    let anchors = || sycl_object::anchors_if_pure(&object(unit)?, unit.containers.iter());
    unit.has(Format::SYCL_REGISTRATION) && anchors().is_ok_and(|anchors| anchors.is_some())
}

/// The members that it served are then without finished code, which a later step supplies.
pub(super) fn drop_stale(job: &Job, piece: &mut Inventory) -> Result<()> {
    let (parts, mut changes) = (&piece.units(), Changes::default());
    let mut stale = BTreeSet::from_iter(stale_registrations(parts));
    // The vendor's own object has no record of its sources, but shows its age when it lacks some of a member's kernels.
    let vendors = Vec::from_iter(
        (0..parts.len()).filter(|&at| parts[at].host().exports.is_empty() && is_pure(parts[at])),
    );
    if !vendors.is_empty() {
        let holders: HashMap<&Name, usize> = vendors
            .iter()
            .flat_map(|&at| parts[at].registered().map(move |name| (name, at)))
            .collect();
        let registered = piece.registered();
        let outgrown = stranded(parts)
            .into_values()
            .filter(|kernels| !kernels.is_subset(&registered));
        stale.extend(outgrown.flatten().filter_map(|name| holders.get(name)));
    }
    for unit in stale
        .into_iter()
        .map(|at| parts[at])
        .filter(|unit| is_pure(unit))
    {
        job.step(format!(
            "remove {}, which was made before a member changed",
            &unit.location
        ));
        changes.at(&unit.location, Change::Drop);
    }
    apply(job, piece, changes)
}

/// The anchors that each member is to define or refer to.
#[derive(Default)]
struct Ties<'a>(BTreeMap<Vec<usize>, (&'a Unit, Vec<NewSymbol>)>);

impl<'a> Ties<'a> {
    fn add(&mut self, unit: &'a Unit, name: &Name, section: Option<usize>) {
        let (_, symbols) = self
            .0
            .entry(
                unit.location
                    .members
                    .iter()
                    .map(|step| step.position)
                    .collect(),
            )
            .or_insert((unit, Vec::new()));
        symbols.push(NewSymbol {
            name: name.clone(),
            section,
            size: 0,
        });
    }

    fn into_changes(self, changes: &mut Changes) {
        for (unit, symbols) in self.0.into_values() {
            changes.at(
                &unit.location,
                Change::EditHost(Edit {
                    symbols,
                    ..Edit::default()
                }),
            );
        }
    }
}

/// Makes every registration object in the library reachable from the members whose kernels it holds.
pub(super) fn connect_own(job: &Job, piece: &mut Inventory) -> Result<()> {
    let (parts, mut ties, mut changes) = (&piece.units(), Ties::default(), Changes::default());
    let mut waiting: HashMap<&Name, Vec<usize>> = HashMap::new();
    if parts
        .iter()
        .copied()
        .any(|unit| unit.has(Format::SYCL_REGISTRATION))
    {
        stranded(parts).into_iter().for_each(|(user, kernels)| {
            kernels
                .into_iter()
                .for_each(|name| waiting.entry(name).or_default().push(user))
        });
    }
    for unit in parts
        .iter()
        .copied()
        .filter(|unit| unit.has(Format::SYCL_REGISTRATION))
    {
        let users: BTreeSet<usize> = unit
            .registered()
            .filter_map(|name| waiting.remove(name))
            .flatten()
            .collect();
        let users = Vec::from_iter(users.into_iter().map(|user| parts[user]));
        if users.is_empty() {
            continue;
        }
        let existing = unit.host().exports.iter().find(|name| is_anchor(name));
        let name = existing
            .cloned()
            .map_or_else(|| anchor(&unit.data, &users), Ok)?;
        if existing.is_none() && is_pure(unit) {
            // The vendor's is often not position-independent, and its driver would take it for unlinked code.
            let images = Vec::from_iter(unit.images().cloned());
            let data = wrap::object(
                &images,
                platform(&object(unit)?)?,
                None,
                std::slice::from_ref(&name),
            )?;
            changes.at(&unit.location, Change::Replace(data));
        } else if existing.is_none() {
            let tables = unit
                .containers
                .iter()
                .find(|found| found.format == Format::SYCL_REGISTRATION);
            ties.add(
                unit,
                &name,
                tables.and_then(|found| Some(found.origin.as_ref()?.0)),
            );
        }
        users.iter().for_each(|user| ties.add(user, &name, None));
        job.step(format!(
            "make {} reachable from {}",
            &unit.location,
            names(users.into_iter())
        ));
        if existing.is_none() {
            job.warn(evidence::on_own_registration(&unit.location));
        }
    }
    ties.into_changes(&mut changes);
    apply(job, piece, changes)
}

/// Finished images, and the members that they serve.
struct Addition<'a> {
    served: Vec<&'a Unit>,
    images: Vec<Image>,
    /// Whether the images were linked from the members' own device code.
    from_members: bool,
}

/// Adds an object for each, and makes the members with kernels refer to it.
fn new_members<'a>(
    job: &Job,
    piece: &'a Inventory,
    additions: Vec<Addition<'a>>,
) -> Result<Changes> {
    let (parts, mut ties, mut changes) = (&piece.units(), Ties::default(), Changes::default());
    let mut taken = parts
        .iter()
        .copied()
        .filter_map(|unit| unit.name().cloned())
        .collect();
    let mut defined: BTreeSet<&Name> = parts
        .iter()
        .copied()
        .flat_map(|unit| &unit.host().exports)
        .filter(|name| is_anchor(name))
        .collect();
    // Members still refer to the anchor of a registration object that was removed.
    let inherit = |addition: Addition<'a>| {
        let imports = addition.served.iter().flat_map(|unit| &unit.host().imports);
        (
            imports
                .filter(|name| is_anchor(name) && defined.insert(name))
                .cloned()
                .collect::<BTreeSet<Name>>(),
            addition,
        )
    };
    let additions = Vec::from_iter(additions.into_iter().map(inherit));
    let objects = job.context.map(
        &additions,
        |(
            inherited,
            Addition {
                served,
                images,
                from_members,
            },
        )| {
            let own = anchor(
                &fatbundle_format::plan::join(images.iter().map(|image| &image.data)),
                served,
            )?;
            let sources = served
                .iter()
                .filter(|_| *from_members)
                .flat_map(|unit| unit.unlinked(Model::Sycl));
            let mut symbols = sources
                .map(|code| source_symbol(&own, code.image()))
                .collect::<Result<BTreeSet<_>>>()?;
            symbols.extend(inherited.iter().cloned().chain([own.clone()]));
            Ok((
                wrap::object(
                    images,
                    platform(&object(served[0])?)?,
                    None,
                    &Vec::from_iter(symbols),
                )?,
                own,
            ))
        },
    );
    for ((inherited, Addition { served, .. }), object) in additions.iter().zip(objects) {
        let (data, own): (Region, Name) =
            object.map_err(|error: Error| error.within(&served[0].location))?;
        changes.at(
            &piece.root.location,
            new_member(served[0], &mut taken, data),
        );
        let is_tied = |unit: &Unit| {
            unit.host()
                .imports
                .iter()
                .any(|name| *name == own || inherited.contains(name))
        };
        let has_kernels = |unit: &Unit| unit.wanted().chain(unit.offered()).next().is_some();
        served
            .iter()
            .filter(|unit| has_kernels(unit) && !is_tied(unit))
            .for_each(|unit| ties.add(unit, &own, None));
    }
    ties.into_changes(&mut changes);
    Ok(changes)
}

fn platform(object: &Object) -> Result<Platform> {
    Platform::exactly(object).ok_or_else(|| {
        Error::unsupported(
            "registration objects can be written only for x86-64, and for AArch64 in ELF",
        )
    })
}

pub(super) fn add_from_donors(job: &Job, piece: &mut Inventory) -> Result<()> {
    if job.options.from.is_empty() {
        return Ok(());
    }
    let parts = &piece.units();
    let stranded = stranded(parts);
    let needed: BTreeSet<&Name> = stranded.values().flatten().copied().collect();
    if needed.is_empty() || job.donors.registered.is_empty() {
        // A linked donor that registers nothing was still meant to supply the kernels.
        let meant_to = !needed.is_empty()
            && job.options.compiler.is_none()
            && job.donors.objects().next().is_none();
        return if meant_to {
            Err(job.donors.lacks(&needed))
        } else {
            Ok(())
        };
    }
    let chosen = job.donors.images_for(&needed);
    let mut holders: HashMap<&Name, Vec<usize>> = HashMap::new();
    for (index, &position) in chosen.iter().enumerate() {
        job.donors.registered[position]
            .1
            .record()
            .into_iter()
            .flat_map(|record| record.names())
            .for_each(|name| holders.entry(name).or_default().push(index));
    }
    let lacking: BTreeSet<&Name> = needed
        .iter()
        .copied()
        .filter(|name| !holders.contains_key(name))
        .collect();
    if !lacking.is_empty() && job.options.compiler.is_none() {
        return Err(job.donors.lacks(&lacking));
    }
    // Members and images are numbered together, and each set that hangs together becomes one object.
    let mut links: Vec<(usize, usize)> = Vec::new();
    for (&user, kernels) in &stranded {
        links.extend(
            kernels
                .iter()
                .filter_map(|name| holders.get(name))
                .flatten()
                .map(|image| (user, parts.len() + image)),
        );
    }
    let imports = |image: usize| {
        job.donors
            .imported_by(chosen[image], &chosen)
            .into_iter()
            .map(move |other| (parts.len() + image, parts.len() + other))
    };
    links.extend((0..chosen.len()).flat_map(imports));
    let (mut objects, mut steps) = (Vec::new(), Vec::new());
    for set in components(parts.len() + chosen.len(), links)
        .into_iter()
        .filter(|set| set.len() > 1 && set[0] < parts.len())
    {
        let (users, images) = set.split_at(set.partition_point(|&item| item < parts.len()));
        let donor = |image: &usize| &job.donors.registered[chosen[image - parts.len()]];
        let sources: BTreeSet<Name> = images
            .iter()
            .map(|image| donor(image).0.to_name())
            .collect();
        let images: Vec<Image> = images.iter().map(|image| donor(image).1.clone()).collect();
        steps.push(format!(
            "add {} from {} as a registration object for {}",
            count(images.len(), "image"),
            Name::list(sources),
            names(users.iter().map(|&user| parts[user]))
        ));
        objects.push(Addition {
            served: users.iter().map(|&user| parts[user]).collect(),
            images,
            from_members: false,
        });
    }
    if !objects.is_empty() {
        let hosts: Vec<&Unit> = stranded.keys().map(|&user| parts[user]).collect();
        evidence::weigh_images(
            job,
            &hosts,
            &Vec::from_iter(chosen.iter().map(|&at| job.donors.registered[at].clone())),
        )?;
    }
    steps.into_iter().for_each(|step| job.step(step));
    let changes = new_members(job, piece, objects)?;
    apply(job, piece, changes)
}

pub(super) fn add_by_device_link(job: &Job, piece: &mut Inventory) -> Result<()> {
    let needed: BTreeSet<&Name> = stranded(&piece.units()).into_values().flatten().collect();
    let reach = Reach::new(&piece.units());
    let is_stranded = |unit: &&Unit| !reach.lost_in_plain_link(unit).is_disjoint(&needed);
    let mut groups = device_link::groups(job, piece.units(), Model::Sycl);
    groups.retain(|Group { members, .. }| {
        members.iter().any(is_stranded)
            && members
                .iter()
                .flat_map(|unit| unit.offered())
                .any(|name| needed.contains(name))
    });
    let linked = device_link::link(job, &groups, device_link::SYCL)?;
    let additions = groups
        .into_iter()
        .zip(linked)
        .map(|(group, images)| Addition {
            served: group.members,
            images,
            from_members: true,
        });
    let changes = new_members(job, piece, additions.collect())?;
    apply(job, piece, changes)
}
