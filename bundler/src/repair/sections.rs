//! Puts back the sections that an object has lost: its device code, and `.tgtsym`.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::container::{Container, Format, bundle_sections};
use fatbundle_format::host::edit::Edit;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::verify::{Code, Part, Reach};
use fatbundle_unbundler::{Unit, examine, rewrite};

use super::workpiece::{Changes, Workpiece};
use super::{Job, evidence};

fn set<'a>(names: impl IntoIterator<Item = &'a Name>) -> BTreeSet<&'a Name> {
    names.into_iter().collect()
}

/// A member with kernels must get them all. One with device functions alone shows only in its symbols.
fn could_be_original(part: &Part, donor: &Part) -> bool {
    let (wanted, own, theirs) = (set(part.wanted()), set(&part.host.strong_exports), set(&donor.host.strong_exports));
    let has_kernels = wanted.is_subset(&set(donor.offered()));
    let has_symbols =
        if wanted.is_empty() { !own.is_empty() && own == theirs } else { own.is_empty() || !own.is_disjoint(&theirs) };
    has_kernels && has_symbols && donor.code.iter().any(Code::needs_device_link)
}

/// The donors' objects, by each of their kernels and symbols.
type Index<'a> = HashMap<&'a Name, Vec<(&'a Part, &'a Unit)>>;

fn best_donor<'a>(donors: &Index<'a>, part: &Part, unit: &Unit) -> Result<Option<(&'a Part, &'a Unit, bool)>> {
    let mut ranked = Vec::new();
    let key = part.wanted().next().or(part.host.strong_exports.first());
    for &(donor, donor_unit) in
        key.and_then(|key| donors.get(key)).into_iter().flatten().filter(|(donor, _)| could_be_original(part, donor))
    {
        let is_identical = evidence::host_code_digest(unit)? == evidence::host_code_digest(donor_unit)?;
        // Nothing else shows that a member without kernels ever had device code.
        if !is_identical && part.wanted().next().is_none() {
            continue;
        }
        let name = donor.member.clone().or(donor.path.file_name().map(Name::of_path));
        ranked.push((
            (is_identical, set(&part.host.strong_exports) == set(&donor.host.strong_exports), name == part.member),
            donor,
            donor_unit,
        ));
    }
    let Some(best) = ranked.iter().map(|(rank, ..)| *rank).max() else { return Ok(None) };
    ranked.retain(|(rank, ..)| *rank == best);
    let digests = |unit: &Unit| unit.images().map(|image| examine::sha256(&image.data)).collect::<Result<Vec<_>>>();
    if ranked.len() > 1 && ranked.iter().map(|(_, _, unit)| digests(unit)).collect::<Result<HashSet<_>>>()?.len() > 1 {
        let cause = format!(
            "several donors match it equally well, with different device code: {}",
            Name::list(ranked.iter().map(|(_, donor, _)| donor.label()))
        );
        return Err(Error::refused(cause).hint("name only the right one with --from").in_member(part.member.as_ref()));
    }
    Ok(Some((ranked[0].1, ranked[0].2, best.0)))
}

pub(super) fn restore(job: &mut Job, piece: &mut Workpiece) -> Result<()> {
    let (mut changes, mut notes) = (Changes::default(), Vec::new());
    let (survey, mut donors) = (&piece.survey, Index::new());
    for (donor, unit) in job.donors.objects() {
        set(donor.offered().chain(&donor.host.strong_exports))
            .into_iter()
            .for_each(|name| donors.entry(name).or_default().push((donor, unit)));
    }
    for (position, (part, unit)) in survey.parts.iter().zip(&survey.inventory.units).enumerate() {
        if !unit.is_object || !part.code.is_empty() || part.offloads_to_mic() {
            continue;
        }
        let Some((donor, donor_unit, is_identical)) = best_donor(&donors, part, unit)? else { continue };
        let unloaded =
            donor_unit.containers.iter().filter(|container| !container.loaded && container.section.is_some());
        let containers: Vec<Container> =
            unloaded.map(|container| Container { origin: None, ..container.clone() }).collect();
        changes.members.insert(position, Some(rewrite::rewrite(unit, &containers)?.into_region()?));
        notes.push((
            format!("restore the device sections of {} from {}", part.label(), donor.label()),
            evidence::on_restored_member(&part.label(), is_identical),
        ));
    }
    for (step, warning) in notes {
        job.step(step);
        job.report.warnings.push(warning);
    }
    piece.apply(changes, &mut job.report.warnings)
}

pub(super) fn refuse_kernels_without_code(job: &Job, piece: &Workpiece) -> Result<()> {
    let parts = &piece.survey.parts;
    let offered: HashSet<&Name> =
        piece.survey.code().flat_map(|code| code.offered().into_iter().chain(code.kernels())).collect();
    let decided = parts.iter().filter(|part| !part.code.iter().any(Code::is_opaque));
    let absent: BTreeSet<&Name> = decided.flat_map(Part::wanted).filter(|name| !offered.contains(name)).collect();
    match job.donors.images_for(&absent).is_empty() {
        _ if absent.is_empty() => Ok(()),
        false if piece.survey.inventory.archive.is_none() => {
            Err(Error::refused("a single object has no place for a registration object")
                .hint("repair a static library that holds it, or link it with the output of `fatbundle wrap`"))
        }
        _ => Err(job.donors.lacks(&absent)),
    }
}

pub(super) fn list_symbols(job: &mut Job, piece: &mut Workpiece) -> Result<()> {
    let mut changes = Changes::default();
    let any_unlisted = piece.survey.parts.iter().any(|part| !Reach::unlisted_kernels(part).is_empty());
    for (position, part) in piece.survey.parts.iter().enumerate() {
        let images = || {
            part.code_of(Format::BundleSection)
                .map(|code| &code.image)
                .filter(|image| rewrite::needs_symbol_rows(image))
        };
        // A member with device functions alone is passed over just the same, and fails the link of those that call it.
        let lacks_table = part.host.symbol_rows.is_empty()
            && any_unlisted
            && part.code.iter().any(|code| code.exports().next().is_some());
        if Reach::unlisted_kernels(part).is_empty() && !(lacks_table && images().next().is_some()) {
            continue;
        }
        job.step(format!("list the device symbols of {} in .tgtsym", part.label()));
        let mut rows = part.host.symbol_rows.clone();
        rows.retain(|(target, _)| images().all(|image| image.target != *target));
        for image in images() {
            rows.extend(bundle_sections::symbols_of(image)?);
        }
        let (object, mut edit) = (piece.object(position)?, Edit::default());
        rewrite::set_symbol_rows(&object, &rows, &mut edit);
        changes.members.insert(position, Some(edit.apply(&object)?));
    }
    piece.apply(changes, &mut job.report.warnings)
}
