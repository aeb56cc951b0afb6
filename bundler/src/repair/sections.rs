//! Puts back the sections that an object has lost: its device code, and `.tgtsym`.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::edit::object as rewrite;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::host::edit::Edit;
use fatbundle_format::{Error, Kind, Name, Result};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::model::{Entry, Inventory, Unit};
use fatbundle_unbundler::runtime::mic;
use fatbundle_unbundler::runtime::sycl::symbol_table::{self, unlisted_kernels};

use super::evidence;
use super::job::Job;
use super::workpiece::{apply, object};
use crate::edit::{Change, Changes};

fn set<'a>(names: impl IntoIterator<Item = &'a Name>) -> BTreeSet<&'a Name> {
    names.into_iter().collect()
}

/// A member with kernels must get them all. One with device functions alone shows only in its symbols.
fn could_be_original(unit: &Unit, donor: &Unit) -> bool {
    let (wanted, own, theirs) = (
        set(unit.wanted()),
        set(&unit.host().strong_exports),
        set(&donor.host().strong_exports),
    );
    let has_kernels = wanted.is_subset(&set(donor.offered()));
    let has_symbols = if wanted.is_empty() {
        !own.is_empty() && own == theirs
    } else {
        own.is_empty() || !own.is_disjoint(&theirs)
    };
    has_kernels && has_symbols && donor.entries().any(Entry::needs_device_link)
}

/// The donors' objects, by each of their kernels and symbols.
type Index<'a> = HashMap<&'a Name, Vec<&'a Unit>>;

/// Also says whether the donor's host code is identical.
fn best_donor<'a>(donors: &Index<'a>, unit: &Unit) -> Result<Option<(&'a Unit, bool)>> {
    let (mut ranked, key) = (
        Vec::new(),
        unit.wanted().next().or(unit.host().strong_exports.first()),
    );
    for &donor in key
        .and_then(|key| donors.get(key))
        .into_iter()
        .flatten()
        .filter(|donor| could_be_original(unit, donor))
    {
        let is_identical =
            evidence::host_code_digest(&unit)? == evidence::host_code_digest(&donor)?;
        let name =
            donor
                .name()
                .cloned()
                .or(donor.location.file.name().file_name().map(Name::of_path));
        let has_symbols = set(&unit.host().strong_exports) == set(&donor.host().strong_exports);
        // Nothing else shows that a member without kernels ever had device code.
        if is_identical || unit.wanted().next().is_some() {
            ranked.push((
                (is_identical, has_symbols, name.as_ref() == unit.name()),
                donor,
            ));
        }
    }
    let Some(best) = ranked.iter().map(|(rank, _)| *rank).max() else {
        return Ok(None);
    };
    let ranked: Vec<&Unit> = ranked
        .into_iter()
        .filter(|(rank, _)| *rank == best)
        .map(|(_, donor)| donor)
        .collect();
    let digests = |donor: &&Unit| {
        donor
            .images()
            .map(|image| digest::sha256(&image.data))
            .collect::<Result<Vec<_>>>()
    };
    if ranked.len() > 1
        && ranked
            .iter()
            .map(digests)
            .collect::<Result<HashSet<_>>>()?
            .len()
            > 1
    {
        let donors = Name::list(ranked.iter().map(|donor| &donor.location));
        let cause =
            format!("several donors match it equally well, with different device code: {donors}");
        return Err(Error::refused(cause)
            .hint("name only the right one with --from")
            .within(&unit.location));
    }
    Ok(Some((ranked[0], best.0)))
}

pub(super) fn restore(job: &Job, piece: &mut Inventory) -> Result<()> {
    let (mut changes, mut donors) = (Changes::default(), Index::new());
    for donor in job.donors.objects() {
        let names = set(donor.offered().chain(&donor.host().strong_exports));
        names
            .into_iter()
            .for_each(|name| donors.entry(name).or_default().push(donor));
    }
    for unit in piece
        .units()
        .into_iter()
        .filter(|unit| unit.is_host() && unit.entries().next().is_none() && !mic::offloads(unit))
    {
        let Some((donor, is_identical)) = best_donor(&donors, unit)? else {
            continue;
        };
        for container in donor
            .containers
            .iter()
            .filter(|container| !container.loaded && container.section.is_some())
        {
            let is_there = |own: &Container| own.section == container.section;
            if !unit.containers.iter().any(is_there) {
                changes.at(
                    &unit.location,
                    Change::AddContainer(Container {
                        origin: None,
                        ..container.clone()
                    }),
                );
            }
        }
        job.step(format!(
            "restore the device sections of {} from {}",
            &unit.location, &donor.location
        ));
        job.warn(evidence::on_restored_member(&unit.location, is_identical));
    }
    apply(job, piece, changes)
}

pub(super) fn refuse_kernels_without_code(job: &Job, piece: &Inventory) -> Result<()> {
    let parts = &piece.units();
    let offered: HashSet<&Name> = piece
        .own_entries()
        .into_iter()
        .flat_map(|code| code.offered().into_iter().chain(code.kernels()))
        .collect();
    let decided = parts.iter().copied().filter(|unit| {
        !unit
            .entries()
            .any(|code| code.is_opaque() || code.kind() == Some(Kind::CudaLto))
    });
    let absent: BTreeSet<&Name> = decided
        .flat_map(Unit::wanted)
        .filter(|name| !offered.contains(name))
        .collect();
    if absent.is_empty() {
        Ok(())
    } else {
        Err(job.donors.lacks(&absent))
    }
}

pub(super) fn list_symbols(job: &Job, piece: &mut Inventory) -> Result<()> {
    let mut changes = Changes::default();
    let any_unlisted = piece
        .units()
        .into_iter()
        .any(|unit| !unlisted_kernels(unit).is_empty());
    for unit in piece.units() {
        let images = || {
            unit.entries_in(Format::BUNDLE_SECTION)
                .map(|code| code.image())
                .filter(|image| symbol_table::needs_rows(image))
        };
        // A member with device functions alone is passed over just the same, and fails the link of those that call it.
        let lacks_table = unit.host().symbol_rows.is_empty()
            && any_unlisted
            && unit.entries().any(|code| !code.exports().is_empty());
        if unlisted_kernels(unit).is_empty() && !(lacks_table && images().next().is_some()) {
            continue;
        }
        job.step(format!(
            "list the device symbols of {} in .tgtsym",
            &unit.location
        ));
        let mut rows = unit.host().symbol_rows.clone();
        rows.retain(|(target, _)| images().all(|image| image.target() != target));
        for image in images() {
            rows.extend(symbol_table::rows_of(image)?);
        }
        let mut edit = Edit::default();
        rewrite::set_symbol_rows(&object(unit)?, &rows, &mut edit);
        changes.at(&unit.location, Change::EditHost(edit));
    }
    apply(job, piece, changes)
}
