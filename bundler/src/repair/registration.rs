//! Gives a static library registration objects, and makes each member with kernels refer to its own.
//!
//! A linker takes a member from an archive only for an undefined symbol, so that is what the reference is.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fatbundle_format::archive::{Member, base_name};
use fatbundle_format::container::Format;
use fatbundle_format::container::sycl_object::ANCHOR_PREFIX;
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{Edit, NewSymbol};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::target::Model;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::runtime::sycl::anchors::{is_anchor, source_symbol, stale_registrations};
use fatbundle_unbundler::survey::{Code, Part, Reach, Survey};
use fatbundle_unbundler::tree::{Node, examine};

use super::job::Job;
use super::workpiece::{apply, components, names, object};
use super::{device_link, evidence};
use crate::edit::{Change, Changes};
use crate::wrap;

/// For each member, the SYCL kernels that a plain link would lose.
fn stranded(parts: &[Part]) -> BTreeMap<usize, BTreeSet<&Name>> {
    let reach = Reach::new(parts);
    let lost = parts.iter().enumerate().map(|(position, part)| {
        let own = part.host.launched(Model::Sycl).chain(part.unlinked(Model::Sycl).flat_map(Code::kernels));
        (position, &reach.lost_in_plain_link(part) & &own.collect())
    });
    lost.filter(|(_, kernels)| !kernels.is_empty()).collect()
}

/// Two libraries may hold the same images, so the members' own symbols go into the name too.
fn anchor(registration: &Region, users: &[&Part]) -> Result<Name> {
    let symbols: Vec<u8> =
        users.iter().flat_map(|part| &part.host.strong_exports).flat_map(|name| name.iter().copied()).collect();
    let digest = examine::sha256(&fatbundle_format::plan::join([registration, &symbols.into()]))?;
    Ok(format!("{ANCHOR_PREFIX}{}", &digest[..16]).into())
}

/// The members that it served are then without finished code, which a later step supplies.
pub(super) fn drop_stale(job: &Job, piece: &mut Survey) -> Result<()> {
    let mut changes = Changes::default();
    for position in stale_registrations(&piece.parts) {
        job.step(format!("remove {}, which was made before a member changed", piece.parts[position].location()));
        changes.at(piece.parts[position].location(), Change::Drop);
    }
    apply(job, piece, changes)
}

/// Makes every registration object in the library reachable from the members whose kernels it holds.
pub(super) fn connect_own(job: &Job, piece: &mut Survey) -> Result<()> {
    connect(job, piece, true)
}

fn connect(job: &Job, piece: &mut Survey, announce: bool) -> Result<()> {
    let parts = &piece.parts;
    let mut stranded = stranded(parts);
    let mut symbols: BTreeMap<usize, Vec<NewSymbol>> = BTreeMap::new();
    for (position, part) in parts.iter().enumerate().filter(|(_, part)| part.has(Format::SYCL_REGISTRATION)) {
        let registered: BTreeSet<&Name> = part.registered().collect();
        let users: Vec<usize> =
            stranded.iter().filter(|(_, kernels)| !kernels.is_disjoint(&registered)).map(|(user, _)| *user).collect();
        if users.is_empty() {
            continue;
        }
        stranded.values_mut().for_each(|kernels| kernels.retain(|name| !registered.contains(name)));
        let unit = &part.node;
        let name = match part.host.exports.iter().find(|name| is_anchor(name)) {
            Some(name) => name.clone(),
            None => {
                let name = anchor(&unit.data, &users.iter().map(|&user| &parts[user]).collect::<Vec<_>>())?;
                let section = unit
                    .containers
                    .iter()
                    .find(|found| found.format == Format::SYCL_REGISTRATION)
                    .and_then(|found| Some(found.origin.as_ref()?.0));
                symbols.entry(position).or_default().push(NewSymbol { name: name.clone(), section, size: 0 });
                name
            }
        };
        users.iter().for_each(|&user| {
            symbols.entry(user).or_default().push(NewSymbol { name: name.clone(), section: None, size: 0 })
        });
        if announce {
            job.step(format!(
                "make {} reachable from {}",
                part.location(),
                names(users.iter().map(|&user| &parts[user]))
            ));
            job.warn(evidence::on_own_registration(part.location()));
        }
    }
    let mut changes = Changes::default();
    for (position, symbols) in symbols {
        changes.at(parts[position].location(), Change::EditHost(Edit { symbols, ..Edit::default() }));
    }
    apply(job, piece, changes)
}

/// Finished images, and the members that they serve.
struct Addition<'a> {
    served: Vec<&'a Part>,
    images: Vec<Image>,
    /// Whether the images were linked from the members' own device code.
    from_members: bool,
}

/// Each object is named after its first member, and unlike any other.
fn new_members(piece: &Survey, additions: Vec<Addition>) -> Result<Changes> {
    let parts = &piece.parts;
    let mut taken: BTreeSet<Name> = parts.iter().filter_map(|part| part.node.name().cloned()).collect();
    let mut defined: BTreeSet<&Name> =
        parts.iter().flat_map(|part| &part.host.exports).filter(|name| is_anchor(name)).collect();
    let mut changes = Changes::default();
    for Addition { served, images, from_members } in additions {
        let own = anchor(&fatbundle_format::plan::join(images.iter().map(|image| &image.data)), &served)?;
        let sources = served.iter().filter(|_| from_members).flat_map(|part| part.unlinked(Model::Sycl));
        let mut symbols = sources.map(|code| source_symbol(&own, &code.image)).collect::<Result<BTreeSet<_>>>()?;
        // Members still refer to the anchor of a registration object that was removed.
        symbols.extend(
            served
                .iter()
                .flat_map(|part| &part.host.imports)
                .filter(|name| is_anchor(name) && defined.insert(name))
                .cloned(),
        );
        symbols.insert(own);
        let data = wrap::object(&images, platform(&object(served[0])?)?, None, &Vec::from_iter(symbols))?;

        let first = Name::from(base_name(&served[0].node.as_member().name)).text().into_owned();
        let (stem, extension) = first.rsplit_once('.').unwrap_or((&first, "o"));
        let suffixes = std::iter::once(String::new()).chain((2..).map(|number: u32| number.to_string()));
        let mut names = suffixes.map(|suffix| Name::from(format!("{stem}.kernels{suffix}.{extension}")));
        let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
        changes.at(&piece.inventory.root.location, Change::AddMember(Member::new(name, data)));
    }
    Ok(changes)
}

fn platform(object: &Object) -> Result<Platform> {
    object
        .is_x86_64()
        .then(|| Platform::of(object))
        .ok_or_else(|| Error::unsupported("registration objects can be written only for x86-64"))
}

pub(super) fn add_from_donors(job: &Job, piece: &mut Survey) -> Result<()> {
    let parts = &piece.parts;
    let stranded = stranded(parts);
    let needed: BTreeSet<&Name> = stranded.values().flatten().copied().collect();
    if needed.is_empty() || job.donors.registered.is_empty() {
        // A linked donor that registers nothing was still meant to supply the kernels.
        let meant_to = !needed.is_empty()
            && job.options.compiler.is_none()
            && !job.options.from.is_empty()
            && job.donors.objects().next().is_none();
        return if meant_to { Err(job.donors.lacks(&needed)) } else { Ok(()) };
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
    let lacking: BTreeSet<&Name> = needed.iter().copied().filter(|name| !holders.contains_key(name)).collect();
    if !lacking.is_empty() && job.options.compiler.is_none() {
        return Err(job.donors.lacks(&lacking));
    }
    // Members and images are numbered together, and each set that hangs together becomes one object.
    let mut links: Vec<(usize, usize)> = Vec::new();
    for (&user, kernels) in &stranded {
        links.extend(
            kernels.iter().filter_map(|name| holders.get(name)).flatten().map(|image| (user, parts.len() + image)),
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
    for set in
        components(parts.len() + chosen.len(), links).into_iter().filter(|set| set.len() > 1 && set[0] < parts.len())
    {
        let (users, images) = set.split_at(set.partition_point(|&item| item < parts.len()));
        let donor = |image: &usize| &job.donors.registered[chosen[image - parts.len()]];
        let sources: BTreeSet<Name> = images.iter().map(|image| Name::of_path(&donor(image).0)).collect();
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
    let changes = new_members(piece, objects)?;
    apply(job, piece, changes)?;
    connect(job, piece, false)
}

pub(super) fn add_by_device_link(job: &Job, piece: &mut Survey) -> Result<()> {
    let needed: BTreeSet<&Name> = stranded(&piece.parts).into_values().flatten().collect();
    let reach = Reach::new(&piece.parts);
    let is_stranded = |part: &&Part| !reach.lost_in_plain_link(part).is_disjoint(&needed);
    let mut groups = device_link::groups(&piece.parts, Model::Sycl);
    groups.retain(|group| {
        group.iter().any(is_stranded) && group.iter().flat_map(|part| part.offered()).any(|name| needed.contains(name))
    });
    let linked = device_link::link(job, Model::Sycl, &groups, device_link::sycl_images)?;
    let additions =
        groups.into_iter().zip(linked).map(|(served, images)| Addition { served, images, from_members: true });
    let changes = new_members(piece, additions.collect())?;
    apply(job, piece, changes)?;
    connect(job, piece, false)
}
