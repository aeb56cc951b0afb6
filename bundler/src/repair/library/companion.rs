//! Rebuilds a library's MIC companion from the device halves that are to be had.

use fatbundle_format::archive::{Member, Style, base_name};
use fatbundle_format::container::Format;
use fatbundle_format::{Error, Kind, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::mic::{self, Pairing, companion_name};
use fatbundle_unbundler::wording::count;

use crate::library;
use crate::repair::job::Job;
use crate::repair::subject::Subject;
use crate::repair::units::name_of;

/// Gives `subject` a new companion, if its own is faulty or lacks a half that a donor has.
pub fn rebuild_companion(job: &Job, subject: &mut Subject) -> Result<()> {
    let file = &subject.original;
    if !file.is_archive() {
        return Ok(());
    }
    let existing = mic::companion(file).unwrap_or_default();
    let old_halves = halves_in(existing.as_slice());
    let donors: Vec<&Inventory> = job.means.donors.files.iter().collect();
    let mut halves = halves_in(&donors);
    let has_donated_halves = !halves.is_empty();
    halves.extend(old_halves.iter().cloned());

    let is_faulty = has_faulty_companion(subject, existing.is_some());
    if !is_faulty && !has_donated_halves {
        return Ok(());
    }
    let members = choose_halves(file, &halves).map_err(|error| error.in_file(file.path()))?;
    // An object that only defines device functions shows no sign of offload, but its half does.
    if !is_faulty && members.len() <= old_halves.len() {
        return Ok(());
    }

    job.turn_to(Some(file.path()));
    let objects = count(members.len(), "device object");
    job.step(format!(
        "write the MIC companion beside the output, with {objects}"
    ));
    let data = job.with_warnings(|it| library::encode(job.context, &members, Style::default(), it));
    subject.new_companion = Some(data?);
    subject.is_changed = true;
    Ok(())
}

fn has_faulty_companion(subject: &Subject, has_companion: bool) -> bool {
    let file = &subject.original;
    let has_finding = subject.findings.iter().any(|finding| {
        let is_in_companion = finding.location.file != *file.path();
        finding.is_any(codes::MIC_COMPANION_FAULTS)
            || (finding.is(codes::DAMAGED) && is_in_companion)
    });
    let has_fat_member = file.units().iter().any(|it| it.has(Format::MIC_OBJECT));
    has_finding || (has_fat_member && !has_companion)
}

/// Returns the half of each member of `file`: its own, or else the one of `halves` that is its.
fn choose_halves(file: &Inventory, halves: &[Member]) -> Result<Vec<Member>> {
    let hosts = file.units();
    let host_members: Vec<Member> = hosts.iter().map(|unit| unit.as_member()).collect();

    let mut members = Vec::new();
    for (position, pairing) in mic::pair(&host_members, halves).into_iter().enumerate() {
        let host = hosts[position];
        let name = companion_name(base_name(&name_of(host)));
        match pairing {
            _ if host.has(Format::MIC_OBJECT) => members.extend(halves_of(host)),
            Pairing::Own(half) => members.push(Member::new(name, halves[half].data.clone())),
            // A host without entries misses none, so only its symbols can speak against a half.
            Pairing::OtherBuild(half) if !mic::offloads(host) => {
                if mic::share_a_symbol(&host_members[position], &halves[half]) {
                    members.push(Member::new(name, halves[half].data.clone()));
                }
            }
            Pairing::None if !mic::offloads(host) => {}
            Pairing::OtherBuild(_) => {
                let cause =
                    format!("every {name} at hand comes from another build, and lacks its entries");
                let hint = "use the MIC.o file of the same compile, or compile the file again";
                return Err(Error::refused(cause).hint(hint).within(&host.location));
            }
            Pairing::None => {
                let cause = format!("its device half {name} is nowhere to be found");
                let hint = "name the folder that holds it with --from, or compile the file again";
                return Err(Error::refused(cause).hint(hint).within(&host.location));
            }
        }
    }
    Ok(members)
}

fn halves_in(files: &[&Inventory]) -> Vec<Member> {
    let units = files.iter().flat_map(|file| file.units());
    let objects = units.filter(|unit| !unit.is_linked());
    objects.flat_map(halves_of).collect()
}

/// Returns the K1OM objects in `unit`, under the names that a companion would give them.
fn halves_of(unit: &Unit) -> Vec<Member> {
    let own_name = name_of(unit);
    let own_name = base_name(&own_name);

    let mut halves = Vec::new();
    for entry in unit.entries() {
        if entry.format() == Format::MIC_IMAGE || entry.kind() != Some(Kind::K1om) {
            continue;
        }
        let name = if entry.format() == Format::BARE {
            own_name.into()
        } else {
            companion_name(own_name)
        };
        halves.push(Member::new(name, entry.image().data.clone()));
    }
    halves
}
