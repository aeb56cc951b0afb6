//! Rebuilds a library's MIC companion from the device halves that are to be had.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::archive::{Member, Style, base_name};
use fatbundle_format::container::{Format, mic};
use fatbundle_format::{Error, Kind, Name, Region, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::text::count;
use fatbundle_unbundler::verify::{Code, Part, Survey};

use super::Job;
use crate::library;

/// A K1OM object, under the name that a companion would give it.
struct Candidate<'a> {
    name: Name,
    code: &'a Code,
}

fn candidates<'a>(parts: impl Iterator<Item = &'a Part>) -> Vec<Candidate<'a>> {
    let of_part = |part: &'a Part| {
        let own_name = part.member.clone().unwrap_or(Name::of_path(&part.path));
        let halves = part.code.iter().filter(|code| {
            code.format != Format::MicImage && code.details.as_ref().is_some_and(|details| details.kind == Kind::K1om)
        });
        halves.map(move |code| {
            let name = if code.format == Format::Bare {
                base_name(&own_name).into()
            } else {
                mic::companion_name(base_name(&own_name)).into()
            };
            Candidate { name, code }
        })
    };
    parts.filter(|part| !part.is_linked).flat_map(of_part).collect()
}

/// Takes the half with all of the host's entries, by its name first. A host without entries goes by the name, and
/// among namesakes by the symbols that both define.
fn take_half<'a>(
    host: &Part,
    name: &Name,
    candidates: &mut Vec<Candidate<'a>>,
    has_namesakes: bool,
) -> Result<Option<&'a Code>> {
    let entries: BTreeSet<&Name> = host.host.mic.entries.iter().collect();
    let fits = |candidate: &Candidate| match entries.is_empty() {
        true => !has_namesakes || candidate.code.exports().any(|symbol| host.host.exports.contains(symbol)),
        false => entries.iter().all(|entry| candidate.code.kernels().any(|kernel| kernel == *entry)),
    };
    let by_name = candidates.iter().position(|candidate| candidate.name == *name && fits(candidate));
    let found = by_name.or_else(|| candidates.iter().position(|candidate| !entries.is_empty() && fits(candidate)));
    if found.is_some() || !host.offloads_to_mic() {
        return Ok(found.map(|position| candidates.remove(position).code));
    }
    let error = match candidates.iter().any(|candidate| candidate.name == *name) {
        true => Error::refused(format!(
            "every {name} at hand comes from another build, and lacks the entries {}",
            Name::list(entries)
        ))
        .hint("use the MIC.o file of the same compile, or compile the file again"),
        false => Error::refused(format!("its device half {name} is nowhere to be found"))
            .hint("name the folder that holds it with --from, or compile the file again"),
    };
    Err(error.in_member(host.member.as_ref()))
}

/// The companion that belongs beside the output, if any.
pub(super) fn rebuild_companion(job: &mut Job, survey: &Survey, findings: &[Finding]) -> Result<Option<Region>> {
    let existing = survey.companion().ok().flatten();
    let is_faulty =
        findings.iter().any(|finding| finding.code.starts_with("mic-companion") || finding.code == "damaged");
    let has_embedded = survey.code().any(|code| code.format == Format::MicObject);
    if survey.inventory.archive.is_none() || !(is_faulty || (has_embedded && existing.is_none())) {
        return Ok(existing.map(|companion| companion.inventory.data.clone()));
    }
    let offered = job.donors.files.iter().chain(existing).flat_map(|survey| &survey.parts);
    let mut candidates = candidates(offered);
    let mut namesakes: HashMap<&Option<Name>, usize> = HashMap::new();
    survey.parts.iter().for_each(|host| *namesakes.entry(&host.member).or_default() += 1);
    let mut halves = Vec::new();
    for host in &survey.parts {
        let name = Name::from(mic::companion_name(base_name(host.member.as_deref().unwrap_or_default())));
        let mut own: Vec<&Code> = host.code_of(Format::MicObject).collect();
        if own.is_empty() {
            own.extend(take_half(host, &name, &mut candidates, namesakes[&host.member] > 1)?);
        }
        halves.extend(own.into_iter().map(|code| Member::new(name.clone(), code.image.data.clone())));
    }
    job.step(format!("write the MIC companion beside the output, with {}", count(halves.len(), "device object")));
    library::encode(&halves, Style::default(), &mut job.report.warnings).map(Some)
}
