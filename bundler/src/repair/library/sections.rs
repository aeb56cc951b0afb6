//! Puts back the sections that an object has lost: its device code, and `.tgtsym`.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::container::{Container, Format};
use fatbundle_format::host::edit::Edit;
use fatbundle_format::{Error, Kind, Name, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::mic;
use fatbundle_unbundler::runtime::sycl::symbol_table::{self, unlisted_kernels};
use fatbundle_unbundler::wording::demangle;
use fatbundle_unbundler::{Entry, Inventory, digest};

use crate::edit::{self, Change, Changes};
use crate::repair::donors::evidence::{CAVEAT, USE_SAME_SOURCE};
use crate::repair::donors::{has_same_host_code, other_functions};
use crate::repair::job::Job;
use crate::repair::units::{name_of, object, own_symbols};

/// The donors' objects, by each of their kernels and symbols.
type DonorIndex<'a> = HashMap<&'a Name, Vec<&'a Unit>>;

/// How well a donor matches an object. An earlier field counts for more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    has_same_host_code: bool,
    has_same_symbols: bool,
    has_same_name: bool,
}

/// Gives each object of `file` that has no device code that of its original among the donors.
pub(super) fn restore(job: &Job, file: &mut Inventory) -> Result<()> {
    let mut donors = DonorIndex::new();
    for donor in job.means.donors.objects() {
        let mut names = own_symbols(donor);
        names.extend(donor.offered());
        for name in names {
            donors.entry(name).or_default().push(donor);
        }
    }

    let mut changes = Changes::default();
    for unit in file.units() {
        if unit.is_host() && !unit.has_device_code() && !mic::offloads(unit) {
            restore_unit(job, &donors, unit, &mut changes)
                .map_err(|error| error.within(&unit.location))?;
        }
    }
    job.apply(file, changes)
}

fn restore_unit(job: &Job, donors: &DonorIndex, unit: &Unit, changes: &mut Changes) -> Result<()> {
    let Some((likeness, donor)) = best_donor(donors, unit)? else {
        return Ok(());
    };
    let member = &unit.location;
    if likeness.has_same_host_code {
        job.warn(format!(
            "{member}: {CAVEAT}, but the donor's host code is identical"
        ));
    } else {
        require_same_source(job, unit, donor)?;
    }

    for container in &donor.containers {
        let is_there = unit
            .containers
            .iter()
            .any(|it| it.section == container.section);
        if !container.loaded && container.section.is_some() && !is_there {
            let container = Container {
                origin: None,
                ..container.clone()
            };
            changes.at(member, Change::AddContainer(container));
        }
    }
    job.step(format!(
        "restore the device sections of {member} from {}",
        donor.location
    ));
    Ok(())
}

fn require_same_source(job: &Job, unit: &Unit, donor: &Unit) -> Result<()> {
    let mut different = other_functions(unit, donor)?;
    let in_only_one = &own_symbols(unit) ^ &own_symbols(donor);
    different.extend(in_only_one.into_iter().cloned());
    if different.is_empty() {
        job.warn(format!(
            "{}: {CAVEAT}, and the donor's host code was compiled otherwise, which hides its source",
            unit.location
        ));
        return Ok(());
    }

    let loss = format!(
        "{} was built from other source: these host functions differ: {}",
        donor.location,
        Name::list(different.iter().map(demangle))
    );
    job.allow(loss, USE_SAME_SOURCE)
}

fn best_donor<'a>(donors: &DonorIndex<'a>, unit: &Unit) -> Result<Option<(Likeness, &'a Unit)>> {
    let key = unit.wanted().next().or(own_symbols(unit).pop_first());
    let Some(candidates) = key.and_then(|key| donors.get(key)) else {
        return Ok(None);
    };

    let mut ranked = Vec::new();
    for &donor in candidates.iter().filter(|it| could_be_original(unit, it)) {
        let likeness = Likeness {
            has_same_host_code: has_same_host_code(unit, donor)?,
            has_same_symbols: own_symbols(unit) == own_symbols(donor),
            has_same_name: name_of(unit) == name_of(donor),
        };
        // Nothing else shows that a member without kernels ever had device code.
        if likeness.has_same_host_code || unit.wanted().next().is_some() {
            ranked.push((likeness, donor));
        }
    }
    let best = ranked.iter().map(|(likeness, _)| *likeness).max();
    ranked.retain(|(likeness, _)| Some(*likeness) == best);

    let equally_good: Vec<&Unit> = ranked.iter().map(|(_, donor)| *donor).collect();
    require_same_device_code(&equally_good)?;
    Ok(ranked.first().copied())
}

/// A member with kernels must get them all. One with device functions alone shows only in its symbols.
fn could_be_original(unit: &Unit, donor: &Unit) -> bool {
    let wanted: BTreeSet<&Name> = unit.wanted().collect();
    let symbols = own_symbols(unit);
    let has_symbols = if wanted.is_empty() {
        !symbols.is_empty() && symbols == own_symbols(donor)
    } else {
        symbols.is_empty() || !symbols.is_disjoint(&own_symbols(donor))
    };
    has_symbols
        && wanted.is_subset(&donor.offered().collect())
        && donor.entries().any(Entry::needs_device_link)
}

fn require_same_device_code(donors: &[&Unit]) -> Result<()> {
    if donors.len() < 2 {
        return Ok(());
    }
    let mut variants = HashSet::new();
    for donor in donors {
        let digests = donor.images().map(|image| digest::sha256(&image.data));
        variants.insert(digests.collect::<Result<Vec<_>>>()?);
    }
    if variants.len() == 1 {
        return Ok(());
    }
    let donors = Name::list(donors.iter().map(|donor| &donor.location));
    let cause =
        format!("several donors match it equally well, with different device code: {donors}");
    Err(Error::refused(cause).hint("name only the right one with --from"))
}

/// Fails where a member launches a kernel for which `library` has no code at all.
pub(super) fn refuse_kernels_without_code(job: &Job, library: &Inventory) -> Result<()> {
    let mut present = HashSet::new();
    for entry in library.own_entries() {
        present.extend(entry.offered());
        present.extend(entry.kernels());
    }

    let mut absent = BTreeSet::new();
    for unit in library.units() {
        let mut entries = unit.entries();
        if !entries.any(|entry| entry.is_opaque() || entry.kind() == Some(Kind::CudaLto)) {
            absent.extend(unit.wanted().filter(|name| !present.contains(name)));
        }
    }
    if absent.is_empty() {
        return Ok(());
    }
    Err(job.means.donors.lack(&absent).in_file(library.path()))
}

/// Lists the device symbols of each member in its `.tgtsym`, where kernels are missing from one.
pub(super) fn list_symbols(job: &Job, library: &mut Inventory) -> Result<()> {
    let members = library.units();
    if members.iter().all(|it| unlisted_kernels(it).is_empty()) {
        return Ok(());
    }

    let mut changes = Changes::default();
    for unit in members {
        let mut entries: Vec<Entry> = unit.entries_in(Format::BUNDLE_SECTION).collect();
        entries.retain(|it| symbol_table::needs_rows(it.image()) && !it.container.is_withheld());
        // A member with device functions alone is passed over just the same, and fails the link of
        // those that call it.
        let lacks_table = unit.host().symbol_rows.is_empty()
            && entries.iter().any(|entry| !entry.exports().is_empty());
        if unlisted_kernels(unit).is_empty() && !lacks_table {
            continue;
        }

        let mut rows = unit.host().symbol_rows.clone();
        rows.retain(|(target, _)| entries.iter().all(|it| it.target().id != *target));
        for entry in entries {
            rows.extend(symbol_table::rows_of(entry.image())?);
        }
        let mut edit = Edit::default();
        edit::object::set_symbol_rows(&object(unit)?, &rows, &mut edit);
        changes.at(&unit.location, Change::EditHost(edit));
        job.step(format!(
            "list the device symbols of {} in .tgtsym",
            unit.location
        ));
    }
    job.apply(library, changes)
}
