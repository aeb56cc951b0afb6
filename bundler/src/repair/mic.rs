//! Rebuilds a library's MIC companion from the device halves that are to be had.

use fatbundle_format::archive::{Member, Style, base_name};
use fatbundle_format::container::Format;
use fatbundle_format::{Error, Kind, Name, Region, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::runtime::mic::{self, Pairing, companion_name};
use fatbundle_unbundler::survey::{Code, Part, Survey};

use super::job::Job;
use crate::library;

/// The K1OM objects in `part`, under the names that a companion would give them.
fn halves(part: &Part) -> impl Iterator<Item = Member> {
    let own = Name::from(base_name(
        &part
            .node
            .name()
            .cloned()
            .unwrap_or(Name::of_path(part.location().path())),
    ));
    let is_half =
        |code: &&Code| code.format != Format::MIC_IMAGE && code.kind() == Some(Kind::K1om);
    let name = move |code: &Code| {
        if code.format == Format::BARE {
            own.clone()
        } else {
            companion_name(&own)
        }
    };
    part.code
        .iter()
        .filter(is_half)
        .map(move |code| Member::new(name(code), code.image.data.clone()))
}

/// The companion that belongs beside the output, if any.
pub(super) fn rebuild_companion(
    job: &Job,
    survey: &Survey,
    findings: &[Finding],
) -> Result<Option<Region>> {
    let existing = survey.companion().ok().flatten();
    let is_faulty = |finding: &Finding| {
        finding.is_any(codes::MIC_COMPANION_FAULTS) || finding.is_any(&[codes::DAMAGED])
    };
    let lacks_one =
        existing.is_none() && survey.parts.iter().any(|part| part.has(Format::MIC_OBJECT));
    if !survey.is_archive() || !(findings.iter().any(is_faulty) || lacks_one) {
        return Ok(existing.map(|companion| companion.inventory.root.data.clone()));
    }
    let donors = job
        .donors
        .files
        .iter()
        .chain(existing)
        .flat_map(|survey| &survey.parts);
    let offered: Vec<Member> = donors
        .filter(|part| !part.node.is_linked())
        .flat_map(halves)
        .collect();
    let hosts = Vec::from_iter(survey.parts.iter().map(|part| part.node.as_member()));
    let mut members = Vec::new();
    for (host, pairing) in survey.parts.iter().zip(mic::pair(&hosts, &offered)) {
        let name = companion_name(base_name(&host.node.as_member().name));
        let refuse = |cause, hint| Err(Error::refused(cause).hint(hint).within(host.location()));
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
