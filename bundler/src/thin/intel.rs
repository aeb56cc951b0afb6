//! Intel's archives: one image with a member for each device, of which a GPU needs only its own.

use std::collections::{BTreeMap, BTreeSet};

use fatbundle_format::archive::Member;
use fatbundle_format::container::Format;
use fatbundle_format::gpu::Gpu;
use fatbundle_format::image::intel_archive;
use fatbundle_format::{Image, Location, Name, Region, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::{Leaf, TargetPatterns};
use fatbundle_unbundler::{Finding, Inventory, gpus, runtime};

use super::Thin;
use super::choice::can_be_dropped;
use crate::edit::{Change, Changes};

/// An archive that stays, and where a change to it goes.
struct Archive<'a> {
    leaf: &'a Leaf,
    location: Location,
}

/// The GPUs that take the members of each name.
type Takers = BTreeMap<Name, BTreeSet<Gpu>>;

/// Adds the changes that take members out of the archives for which `stays` holds.
///
/// The portable member stays, as the driver falls back on it where it does not like the machine code.
pub(super) fn add(
    options: &Thin,
    inventory: &Inventory,
    stays: &dyn Fn(&Leaf) -> bool,
    changes: &mut Changes,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    let archives = archives(inventory, stays)?;
    if archives.is_empty() {
        return Ok(());
    }
    let takers = takers(options, &archives)?;
    let unwanted = unwanted(options, &archives, &takers, warnings)?;

    let thinned = inventory
        .context
        .map(&archives, |archive| without(archive.leaf, &unwanted));
    for (archive, data) in archives.iter().zip(thinned) {
        if let Some(data) = data? {
            changes.at(&archive.location, Change::Replace(data));
        }
    }
    Ok(())
}

fn archives<'a>(
    inventory: &'a Inventory,
    stays: &dyn Fn(&Leaf) -> bool,
) -> Result<Vec<Archive<'a>>> {
    let mut archives = Vec::new();
    for entry in inventory.own_entries() {
        for leaf in entry.leaves()?.iter().filter(|leaf| stays(leaf)) {
            let location = if entry.format() == Format::BARE {
                entry.unit.location.clone()
            } else if can_be_dropped(entry) {
                leaf.location.clone()
            } else {
                continue;
            };
            if !leaf.devices().is_empty() {
                archives.push(Archive { leaf, location });
            }
        }
    }
    Ok(archives)
}

/// Asks each GPU's rules about an archive of one member of each name.
fn takers(options: &Thin, archives: &[Archive]) -> Result<Takers> {
    let mut candidates = gpus::all_known();
    candidates.extend(options.gpus.gpus.iter().cloned());
    candidates.retain(|gpu| matches!(gpu, Gpu::Intel(_)));

    let mut takers = Takers::new();
    for archive in archives {
        if archive
            .leaf
            .devices()
            .iter()
            .all(|device| takers.contains_key(&device.member))
        {
            continue;
        }
        for member in intel_archive::members(&archive.leaf.image.data)? {
            let name = member.name.clone();
            let alone = Image::new("spir64_gen", intel_archive::encode(&[member])?);
            let alone = Leaf::all_of(Location::default(), &alone)?;
            let gpus = candidates
                .iter()
                .filter(|gpu| runtime::rules_for(gpu).runs_natively(&alone[0]));
            takers.insert(name, gpus.cloned().collect());
        }
    }
    Ok(takers)
}

/// Returns the names of the members that go. A member that no known GPU takes goes only by name.
fn unwanted(
    options: &Thin,
    archives: &[Archive],
    takers: &Takers,
    warnings: &mut Vec<Finding>,
) -> Result<BTreeSet<Name>> {
    let named = &options.gpus.gpus;
    let is_narrowed = named.iter().any(|gpu| matches!(gpu, Gpu::Intel(_)));
    let served = with_relatives(named, takers);
    let keep = TargetPatterns::new(&options.keep);
    let drop = TargetPatterns::new(&options.drop);

    let mut unwanted = BTreeSet::new();
    let mut losers = BTreeSet::new();
    for archive in archives {
        let is_kept_whole = keep.match_leaf(archive.leaf);
        for device in archive.leaf.devices() {
            let gpus = &takers[&device.member];
            let is_kept = is_kept_whole || keep.match_target(&device.target);
            let is_unneeded = is_narrowed && !gpus.is_empty() && gpus.is_disjoint(&served);
            let is_left_out = named.is_empty() && !keep.is_empty();
            if drop.match_target(&device.target) || (!is_kept && (is_unneeded || is_left_out)) {
                unwanted.insert(device.member.clone());
                losers.extend(named.iter().filter(|gpu| gpus.contains(gpu)));
            }
        }
    }
    if !losers.is_empty() {
        let loss = format!("this drops code that {} would load", Name::list(losers));
        options
            .permissions
            .allow(codes::FORCED.says(loss), "drop less", warnings)?;
    }
    Ok(unwanted)
}

/// Returns the `named` GPUs, and all that take a member which one of them does.
fn with_relatives(named: &[Gpu], takers: &Takers) -> BTreeSet<Gpu> {
    let mut served: BTreeSet<Gpu> = named.iter().cloned().collect();
    while let Some(more) = takers
        .values()
        .find(|gpus| !gpus.is_disjoint(&served) && !gpus.is_subset(&served))
    {
        served.extend(more.iter().cloned());
    }
    served
}

/// Returns the archive without the `unwanted` members, or `None` where it has none of them.
///
/// An archive that would be left empty keeps its smallest member, which shows the gap.
fn without(leaf: &Leaf, unwanted: &BTreeSet<Name>) -> Result<Option<Region>> {
    if !leaf
        .devices()
        .iter()
        .any(|device| unwanted.contains(&device.member))
    {
        return Ok(None);
    }
    let members = intel_archive::members(&leaf.image.data)?;
    let mut kept: Vec<Member> = members.clone();
    kept.retain(|member| !unwanted.contains(&member.name));
    if kept.is_empty() {
        kept.extend(
            members
                .iter()
                .min_by_key(|member| member.data.len())
                .cloned(),
        );
    }
    if kept.len() == members.len() {
        return Ok(None);
    }
    intel_archive::encode(&kept).map(Some)
}
