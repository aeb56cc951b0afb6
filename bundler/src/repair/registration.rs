//! Gives a static library registration objects, and makes each member with kernels refer to its own.
//!
//! A linker takes a member from an archive only for an undefined symbol, so that is what the reference is.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fatbundle_format::container::Format;
use fatbundle_format::container::sycl_object::{self, ANCHOR_PREFIX};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSymbol};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::target::Model;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::runtime::sycl::anchors::{is_anchor, source_symbol, stale_registrations};
use fatbundle_unbundler::survey::{Code, Part, Reach, Survey};
use fatbundle_unbundler::tree::{Node, examine};

use super::device_link::Group;
use super::job::Job;
use super::workpiece::{apply, components, names, new_member, object};
use super::{device_link, evidence};
use crate::edit::{Change, Changes};
use crate::wrap;

/// For each member, the SYCL kernels that a plain link would lose.
fn stranded(parts: &[Part]) -> BTreeMap<usize, BTreeSet<&Name>> {
    let reach = Reach::new(parts);
    let lost = parts.iter().enumerate().map(|(position, part)| {
        let own = part
            .host
            .launched(Model::Sycl)
            .chain(part.unlinked(Model::Sycl).flat_map(Code::kernels));
        (position, &reach.lost_in_plain_link(part) & &own.collect())
    });
    lost.filter(|(_, kernels)| !kernels.is_empty()).collect()
}

/// Two libraries may hold the same images, so the members' own symbols go into the name too.
fn anchor(registration: &Region, users: &[&Part]) -> Result<Name> {
    let symbols: Vec<u8> = users
        .iter()
        .flat_map(|part| &part.host.strong_exports)
        .flat_map(|name| name.iter().copied())
        .collect();
    let digest = examine::sha256(&fatbundle_format::plan::join([
        registration,
        &symbols.into(),
    ]))?;
    Ok(format!("{ANCHOR_PREFIX}{}", &digest[..16]).into())
}

/// Whether it is a registration object and nothing else, so that it can be dropped or written anew.
fn is_pure(part: &Part) -> bool {
    let anchors = || sycl_object::anchors_if_pure(&object(part)?, part.node.containers.iter());
    part.has(Format::SYCL_REGISTRATION) && anchors().is_ok_and(|anchors| anchors.is_some())
}

/// The members that it served are then without finished code, which a later step supplies.
pub(super) fn drop_stale(job: &Job, piece: &mut Survey) -> Result<()> {
    let (parts, mut changes) = (&piece.parts, Changes::default());
    let mut stale = BTreeSet::from_iter(stale_registrations(parts));
    // The vendor's own object has no record of its sources, but shows its age when it lacks some of a member's kernels.
    let vendors = Vec::from_iter(
        (0..parts.len()).filter(|&at| parts[at].host.exports.is_empty() && is_pure(&parts[at])),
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
    for part in stale
        .into_iter()
        .map(|at| &parts[at])
        .filter(|part| is_pure(part))
    {
        job.step(format!(
            "remove {}, which was made before a member changed",
            part.location()
        ));
        changes.at(part.location(), Change::Drop);
    }
    apply(job, piece, changes)
}

/// The anchors that each member is to define or refer to.
#[derive(Default)]
struct Ties<'a>(BTreeMap<Vec<usize>, (&'a Part, Vec<NewSymbol>)>);

impl<'a> Ties<'a> {
    fn add(&mut self, part: &'a Part, name: &Name, section: Option<usize>) {
        let (_, symbols) = self
            .0
            .entry(
                part.location()
                    .members
                    .iter()
                    .map(|step| step.position)
                    .collect(),
            )
            .or_insert((part, Vec::new()));
        symbols.push(NewSymbol {
            name: name.clone(),
            section,
            size: 0,
        });
    }

    fn into_changes(self, changes: &mut Changes) {
        for (part, symbols) in self.0.into_values() {
            changes.at(
                part.location(),
                Change::EditHost(Edit {
                    symbols,
                    ..Edit::default()
                }),
            );
        }
    }
}

/// Makes every registration object in the library reachable from the members whose kernels it holds.
pub(super) fn connect_own(job: &Job, piece: &mut Survey) -> Result<()> {
    let (parts, mut ties, mut changes) = (&piece.parts, Ties::default(), Changes::default());
    let mut waiting: HashMap<&Name, Vec<usize>> = HashMap::new();
    if parts.iter().any(|part| part.has(Format::SYCL_REGISTRATION)) {
        stranded(parts).into_iter().for_each(|(user, kernels)| {
            kernels
                .into_iter()
                .for_each(|name| waiting.entry(name).or_default().push(user))
        });
    }
    for part in parts
        .iter()
        .filter(|part| part.has(Format::SYCL_REGISTRATION))
    {
        let users: BTreeSet<usize> = part
            .registered()
            .filter_map(|name| waiting.remove(name))
            .flatten()
            .collect();
        let users = Vec::from_iter(users.into_iter().map(|user| &parts[user]));
        if users.is_empty() {
            continue;
        }
        let existing = part.host.exports.iter().find(|name| is_anchor(name));
        let name = existing
            .cloned()
            .map_or_else(|| anchor(&part.node.data, &users), Ok)?;
        if existing.is_none() && is_pure(part) {
            // The vendor's is often not position-independent, and its driver would take it for unlinked code.
            let images = Vec::from_iter(part.node.images().cloned());
            let data = wrap::object(
                &images,
                platform(&object(part)?)?,
                None,
                std::slice::from_ref(&name),
            )?;
            changes.at(part.location(), Change::Replace(data));
        } else if existing.is_none() {
            let tables = part
                .node
                .containers
                .iter()
                .find(|found| found.format == Format::SYCL_REGISTRATION);
            ties.add(
                part,
                &name,
                tables.and_then(|found| Some(found.origin.as_ref()?.0)),
            );
        }
        users.iter().for_each(|user| ties.add(user, &name, None));
        job.step(format!(
            "make {} reachable from {}",
            part.location(),
            names(users.into_iter())
        ));
        if existing.is_none() {
            job.warn(evidence::on_own_registration(part.location()));
        }
    }
    ties.into_changes(&mut changes);
    apply(job, piece, changes)
}

/// Finished images, and the members that they serve.
struct Addition<'a> {
    served: Vec<&'a Part>,
    images: Vec<Image>,
    /// Whether the images were linked from the members' own device code.
    from_members: bool,
}

/// Adds an object for each, and makes the members with kernels refer to it.
fn new_members<'a>(job: &Job, piece: &'a Survey, additions: Vec<Addition<'a>>) -> Result<Changes> {
    let (parts, mut ties, mut changes) = (&piece.parts, Ties::default(), Changes::default());
    let mut taken = parts
        .iter()
        .filter_map(|part| part.node.name().cloned())
        .collect();
    let mut defined: BTreeSet<&Name> = parts
        .iter()
        .flat_map(|part| &part.host.exports)
        .filter(|name| is_anchor(name))
        .collect();
    // Members still refer to the anchor of a registration object that was removed.
    let inherit = |addition: Addition<'a>| {
        let imports = addition.served.iter().flat_map(|part| &part.host.imports);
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
                .flat_map(|part| part.unlinked(Model::Sycl));
            let mut symbols = sources
                .map(|code| source_symbol(&own, &code.image))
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
            object.map_err(|error: Error| error.within(served[0].location()))?;
        changes.at(
            &piece.inventory.root.location,
            new_member(served[0], &mut taken, data),
        );
        let is_tied = |part: &Part| {
            part.host
                .imports
                .iter()
                .any(|name| *name == own || inherited.contains(name))
        };
        let has_kernels = |part: &Part| part.wanted().chain(part.offered()).next().is_some();
        served
            .iter()
            .filter(|part| has_kernels(part) && !is_tied(part))
            .for_each(|part| ties.add(part, &own, None));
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

pub(super) fn add_from_donors(job: &Job, piece: &mut Survey) -> Result<()> {
    if job.options.from.is_empty() {
        return Ok(());
    }
    let parts = &piece.parts;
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
            .map(|image| Name::of_path(&donor(image).0))
            .collect();
        let images: Vec<Image> = images.iter().map(|image| donor(image).1.clone()).collect();
        steps.push(format!(
            "add {} from {} as a registration object for {}",
            count(images.len(), "image"),
            Name::list(sources),
            names(users.iter().map(|&user| &parts[user]))
        ));
        objects.push(Addition {
            served: users.iter().map(|&user| &parts[user]).collect(),
            images,
            from_members: false,
        });
    }
    if !objects.is_empty() {
        let hosts: Vec<&Node> = stranded.keys().map(|&user| &*parts[user].node).collect();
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

pub(super) fn add_by_device_link(job: &Job, piece: &mut Survey) -> Result<()> {
    let needed: BTreeSet<&Name> = stranded(&piece.parts).into_values().flatten().collect();
    let reach = Reach::new(&piece.parts);
    let is_stranded = |part: &&Part| !reach.lost_in_plain_link(part).is_disjoint(&needed);
    let mut groups = device_link::groups(job, &piece.parts, Model::Sycl);
    groups.retain(|Group { members, .. }| {
        members.iter().any(is_stranded)
            && members
                .iter()
                .flat_map(|part| part.offered())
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
