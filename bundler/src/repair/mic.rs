//! Rebuilds a library's MIC companion from the device halves that are to be had.

use fatbundle_format::archive::{Member, Style, base_name};
use fatbundle_format::container::Format;
use fatbundle_format::{Error, Kind, Name, Region, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::{Entry, Inventory, Unit};
use fatbundle_unbundler::runtime::mic::{self, Pairing, companion_name};
use fatbundle_unbundler::wording::count;

use super::job::Job;
use crate::library;

/// The K1OM objects in `part`, under the names that a companion would give them.
fn halves(unit: &Unit) -> impl Iterator<Item = Member> {
    let own = Name::from(base_name(
        &unit
            .name()
            .cloned()
            .unwrap_or(Name::of_path(unit.location.file.name())),
    ));
    let is_half =
        |code: &Entry| code.format() != Format::MIC_IMAGE && code.kind() == Some(Kind::K1om);
    let name = move |code: Entry| {
        if code.format() == Format::BARE {
            own.clone()
        } else {
            companion_name(&own)
        }
    };
    unit.entries()
        .filter(is_half)
        .map(move |code| Member::new(name(code), code.image().data.clone()))
}

/// The companion that belongs beside the output, if any.
pub(super) fn rebuild_companion(
    job: &Job,
    inventory: &Inventory,
    findings: &[Finding],
) -> Result<Option<Region>> {
    let existing = mic::companion(inventory).ok().flatten();
    let is_faulty = |finding: &Finding| {
        finding.is_any(codes::MIC_COMPANION_FAULTS) || finding.is_any(&[codes::DAMAGED])
    };
    let lacks_one = existing.is_none()
        && inventory
            .units()
            .into_iter()
            .any(|unit| unit.has(Format::MIC_OBJECT));
    if !inventory.is_archive() || !(findings.iter().any(is_faulty) || lacks_one) {
        return Ok(existing.map(|companion| companion.root.data.clone()));
    }
    let donors = job
        .donors
        .files
        .iter()
        .chain(existing)
        .flat_map(Inventory::units);
    let offered: Vec<Member> = donors
        .filter(|unit| !unit.is_linked())
        .flat_map(halves)
        .collect();
    let hosts = Vec::from_iter(inventory.units().into_iter().map(|unit| unit.as_member()));
    let mut members = Vec::new();
    for (host, pairing) in inventory
        .units()
        .into_iter()
        .zip(mic::pair(&hosts, &offered))
    {
        let name = companion_name(base_name(&host.as_member().name));
        let refuse = |cause, hint| Err(Error::refused(cause).hint(hint).within(&host.location));
        match pairing {
            _ if host.has(Format::MIC_OBJECT) => members.extend(halves(host)),
            Pairing::Own(half) => members.push(Member::new(name, offered[half].data.clone())),
            _ if !mic::offloads(host) => {}
            Pairing::OtherBuild(_) => {
                let cause =
                    format!("every {name} at hand comes from another build, and lacks its entries");
                return refuse(
                    cause,
                    "use the MIC.o file of the same compile, or compile the file again",
                );
            }
            Pairing::None => {
                let cause = format!("its device half {name} is nowhere to be found");
                return refuse(
                    cause,
                    "name the folder that holds it with --from, or compile the file again",
                );
            }
        }
    }
    job.step(format!(
        "write the MIC companion beside the output, with {}",
        count(members.len(), "device object")
    ));
    library::encode(
        job.context,
        &members,
        Style::default(),
        &mut job.report.borrow_mut().warnings,
    )
    .map(Some)
}
