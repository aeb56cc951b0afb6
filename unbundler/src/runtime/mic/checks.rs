//! Xeon Phi offload: do the host's and the device's halves belong together, and will the device's half link?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::archive::base_name;
use fatbundle_format::container::Format;
use fatbundle_format::target::Model;
use fatbundle_format::{ErrorKind, Name, Result};

use super::pairing::{Pairing, companion_name, companion_of, pair};
use super::supplied::{is_runtime_library, is_supplied};
use crate::Finding;
use crate::finding::codes;
use crate::io::paths::pending_path;
use crate::io::text::{count, demangle, quote};
use crate::runtime::repair_command;
use crate::survey::{Code, Part, Survey};

pub(super) const ACQUIRE: &str = "__offload_target_acquire";

pub fn offloads(part: &Part) -> bool {
    part.host.launches.contains_key(&Model::Mic) || part.host.imports_any(ACQUIRE)
}

fn halves(part: &Part) -> impl Iterator<Item = &Code> {
    part.code.iter().filter(|code| code.is(Model::Mic))
}

/// From version 15, an entry's name ends in the compiler's name and a mark that changes at every compile.
pub fn without_build_suffix(entry: &Name) -> &[u8] {
    let suffix = ["icc", "icpc", "ifort", "icl"]
        .iter()
        .filter_map(|compiler| memchr::memmem::rfind(entry, compiler.as_bytes()))
        .max();
    &entry[..suffix.unwrap_or(entry.len())]
}

pub(super) fn file(survey: &Survey, with: &[&Survey], strict: bool) -> Result<Vec<Finding>> {
    if let Some(part) = survey.linked() {
        return check_program(part, with, strict);
    }
    let hosts: Vec<&Part> = survey
        .parts
        .iter()
        .filter(|part| !part.has(Format::BARE))
        .collect();
    if pending_path(survey.path()).exists() {
        let message = "an update of this library and its MIC companion was killed half-way, so the two may be out of step";
        return Ok(vec![codes::MIC_UPDATE_INTERRUPTED.says(message).fix(
            format!("fatbundle ar -qoffload-build s {}", quote(survey.path())),
        )]);
    }
    let companion = match survey.companion() {
        Err(fault) if fault.kind() == ErrorKind::Damaged => {
            return Ok(vec![
                codes::of_fault(&fault)?.fix(repair_command(survey.path(), "")),
            ]);
        }
        other => other?.filter(|_| !hosts.is_empty()),
    };
    let companion_parts = companion.iter().flat_map(|companion| &companion.parts);
    let mut findings = companion_parts
        .clone()
        .flat_map(|part| &part.faults)
        .map(codes::of_fault)
        .collect::<Result<Vec<_>>>()?;
    for part in &hosts {
        let own: HashSet<&Name> = halves(part).flat_map(Code::kernels).collect();
        let unmatched: Vec<&Name> = part
            .host
            .launched(Model::Mic)
            .filter(|entry| !own.contains(entry))
            .collect();
        if halves(part).next().is_some() && !unmatched.is_empty() && part.faults.is_empty() {
            findings.push(unmatched_entries(unmatched, &own).at(part.location()));
        }
    }
    findings.extend(check_companion(survey, &hosts, companion));

    // A fat member's half is also in the companion, and must not be reported twice.
    let mut device: Vec<(&Part, &Code)> = hosts
        .iter()
        .flat_map(|part| halves(part).map(move |code| (*part, code)))
        .collect();
    let embedded: HashSet<Name> = device.iter().map(|(part, _)| half_name(part)).collect();
    let separate = companion_parts.filter(|part| !embedded.contains(&part.node.as_member().name));
    device.extend(separate.flat_map(|part| halves(part).map(move |code| (part, code))));
    findings.extend(undefined_symbols(
        &device,
        &hosts.iter().flat_map(|part| &part.host.exports).collect(),
        with,
        strict,
    )?);
    Ok(findings)
}

fn half_name(host: &Part) -> Name {
    host.node
        .name()
        .map_or(Name::default(), |name| companion_name(base_name(name)))
}

fn unmatched_entries(unmatched: Vec<&Name>, device: &HashSet<&Name>) -> Finding {
    let stems: HashSet<&[u8]> = device
        .iter()
        .map(|entry| without_build_suffix(entry))
        .collect();
    let finding = if unmatched
        .iter()
        .any(|entry| stems.contains(without_build_suffix(entry)))
    {
        codes::MIC_BUILD_MISMATCH
            .says(
                "the host's and the device's halves come from different builds, so their entries have different names",
            )
            .fix("compile the file once, and use both halves of that build")
    } else {
        codes::MIC_ENTRY_MISSING.says("the host has offload entries that the device code lacks; a library's device half was probably left out",
        )
        .fix("archive with `fatbundle ar -qoffload-build`, and link again")
    };
    finding.symbols(unmatched)
}

fn check_companion(survey: &Survey, hosts: &[&Part], companion: Option<&Survey>) -> Vec<Finding> {
    let device: Vec<&Part> = companion
        .iter()
        .flat_map(|companion| &companion.parts)
        .collect();
    let members = |parts: &[&Part]| Vec::from_iter(parts.iter().map(|part| part.node.as_member()));
    let pairings = if device.is_empty() {
        vec![Pairing::None; hosts.len()]
    } else {
        pair(&members(hosts), &members(&device))
    };
    let entries: HashSet<&Name> = device.iter().flat_map(|part| part.offered()).collect();
    let lack = |(host, pairing): (&&Part, &Pairing)| {
        lacking_half(survey, companion, &entries, host, *pairing)
    };
    let mut findings: Vec<Finding> = hosts.iter().zip(&pairings).filter_map(lack).collect();

    let expected: HashSet<Name> = hosts
        .iter()
        .flat_map(|part| [half_name(part), part.node.as_member().name])
        .collect();
    let wanted: HashSet<&Name> = hosts
        .iter()
        .flat_map(|part| part.host.launched(Model::Mic))
        .collect();
    let reported = !findings.is_empty();
    for part in device.iter().filter(|_| survey.is_archive()) {
        let is_orphan = part
            .node
            .name()
            .is_some_and(|name| !expected.contains(name));
        let unused: Vec<&Name> = part
            .offered()
            .filter(|entry| !wanted.contains(entry))
            .collect();
        // Version 13 has no tables in its objects, so only names can be compared there.
        if (is_orphan && unused.len() == part.offered().count())
            || (!reported && !unused.is_empty())
        {
            let message =
                "this device half belongs to no member of the host's library as it is now";
            let finding = codes::MIC_COMPANION_STALE.says(message).at(part.location());
            findings.push(
                finding
                    .symbols(unused)
                    .fix(repair_command(survey.path(), "")),
            );
        }
    }
    findings
}

/// `entries` are all that the companion has.
fn lacking_half(
    survey: &Survey,
    companion: Option<&Survey>,
    entries: &HashSet<&Name>,
    host: &Part,
    pairing: Pairing,
) -> Option<Finding> {
    let (is_archive, is_fat) = (survey.is_archive(), halves(host).next().is_some());
    let lacking: Vec<&Name> = host
        .host
        .launched(Model::Mic)
        .filter(|entry| !entries.contains(entry))
        .collect();
    let is_unnamed = !host.host.launches.contains_key(&Model::Mic)
        && is_archive
        && !is_fat
        && pairing == Pairing::None;
    let name = || Name::of_path(companion_of(survey.path()));
    let finding = match companion {
        _ if lacking.is_empty() && !(is_unnamed && offloads(host)) => return None,
        // From version 15, a library of fat objects needs no companion.
        _ if is_fat && (companion.is_none() || !is_archive) => return None,
        None if !is_archive => codes::MIC_HALF_UNKNOWN.says(format!(
            "this is the host's half alone, and {} is not beside it",
            name()
        )),
        None => codes::MIC_COMPANION_MISSING.says(format!(
            "it offloads, but {} is missing: the library was made without -qoffload-build",
            name()
        )),
        Some(companion) if companion.parts.is_empty() => {
            codes::MIC_COMPANION_EMPTY.says(format!("it offloads, but {} is empty", name()))
        }
        Some(_) if !is_archive => unmatched_entries(lacking.clone(), entries),
        Some(_) if pairing != Pairing::None => codes::MIC_COMPANION_STALE
            .says(format!("its half in {} comes from another build", name())),
        Some(_) => codes::MIC_COMPANION_STALE
            .says(format!("it offloads, but {} has no half for it", name())),
    };
    let fix = repair_command(
        survey.path(),
        if is_fat {
            ""
        } else {
            " --from FOLDER_OF_MIC_OBJECTS"
        },
    );
    Some(
        if is_archive {
            finding.fix(fix)
        } else {
            finding
        }
        .at(host.location())
        .symbols(lacking),
    )
}

/// What the companion lacks for a member that a link takes from the library.
pub(super) fn companion_of_member(survey: &Survey, host: &Part) -> Option<Finding> {
    let companion = survey.companion().unwrap_or_default();
    let device = || companion.iter().flat_map(|companion| &companion.parts);
    let namesake = device().position(|half| half.node.name() == Some(&half_name(host)));
    let (entries, pairing) = (
        device().flat_map(Part::offered).collect(),
        namesake.map_or(Pairing::None, Pairing::Own),
    );
    lacking_half(survey, companion, &entries, host, pairing)
        .filter(|finding| finding.is_any(codes::MIC_COMPANION_FAULTS))
}

fn check_program(part: &Part, with: &[&Survey], strict: bool) -> Result<Vec<Finding>> {
    let images: Vec<&Code> = part.code_of(Format::MIC_IMAGE).collect();
    let entries: HashSet<&Name> = images
        .iter()
        .copied()
        .chain(with.iter().copied().flat_map(Survey::code))
        .flat_map(Code::kernels)
        .collect();
    let unmatched: Vec<&Name> = part
        .host
        .launched(Model::Mic)
        .filter(|entry| !entries.contains(entry))
        .collect();
    if images.is_empty() {
        let leftover = if halves(part).next().is_some() {
            " (its .micobj is a leftover, which does not run)"
        } else {
            ""
        };
        let message = format!(
            "it offloads, but holds no MIC image{leftover}: it was linked without Intel's driver, which adds the \
             image, ofldbegin, ofldend and liboffload"
        );
        let finding = codes::MIC_IMAGE_MISSING
            .says(message)
            .fix("link with icc, icl or ifort");
        return Ok(Vec::from_iter(
            (!unmatched.is_empty() && part.faults.is_empty()).then(|| finding.symbols(unmatched)),
        ));
    }
    let libraries: Vec<&Name> = images
        .iter()
        .flat_map(|code| &code.details)
        .flat_map(|details| &details.libraries)
        .collect();
    let message = format!(
        "a MIC image with {} is embedded; the device libraries that it needs: {}",
        count(entries.len(), "entry point"),
        Name::list(&libraries)
    );
    let mut findings = vec![codes::MIC_IMAGE.says(message)];
    findings.extend(
        (!unmatched.is_empty() && part.faults.is_empty())
            .then(|| unmatched_entries(unmatched, &entries)),
    );
    // Any other device library could be what defines a symbol.
    if let Some(object) = part
        .node
        .object()?
        .filter(|_| libraries.iter().all(|library| is_runtime_library(library)))
    {
        let defined: Vec<Name> = object
            .symbols()?
            .into_iter()
            .filter(|symbol| symbol.is_exported())
            .map(|symbol| symbol.name)
            .collect();
        findings.extend(undefined_symbols(
            &images.iter().map(|code| (part, *code)).collect::<Vec<_>>(),
            &defined.iter().collect(),
            with,
            strict,
        )?);
    }
    Ok(findings)
}

/// What the device link would report under `-z defs`.
fn undefined_symbols(
    device: &[(&Part, &Code)],
    on_host: &HashSet<&Name>,
    with: &[&Survey],
    strict: bool,
) -> Result<Vec<Finding>> {
    if device.is_empty() {
        return Ok(Vec::new());
    }
    let companions = with
        .iter()
        .copied()
        .map(Survey::companion)
        .collect::<Result<Vec<_>>>()?;
    let supplied = with
        .iter()
        .copied()
        .chain(companions.into_iter().flatten())
        .flat_map(|survey| &survey.parts)
        .flat_map(halves);
    let defined: HashSet<&Name> = device
        .iter()
        .map(|(_, code)| *code)
        .chain(supplied)
        .flat_map(Code::exports)
        .collect();
    let mut findings = Vec::new();
    for (part, code) in device {
        let undefined = code
            .imports()
            .filter(|name| !defined.contains(name) && !is_supplied(name));
        let (host_only, nowhere): (BTreeSet<&Name>, BTreeSet<&Name>) =
            undefined.partition(|name| on_host.contains(name));
        if !host_only.is_empty() {
            let message = format!(
                "the device code needs what only the host defines: {}",
                Name::list(host_only.iter().map(|name| explain(name)))
            );
            let fix = "mark it for offload, with `!DIR$ ATTRIBUTES OFFLOAD:MIC` or `__attribute__((target(mic)))`, \
                       and compile again";
            findings.push(
                codes::MIC_SYMBOL_HOST_ONLY
                    .says(message)
                    .at(part.location())
                    .symbols(host_only)
                    .fix(fix),
            );
        }
        if strict && !nowhere.is_empty() {
            let message = format!(
                "the device code needs what no half and no known runtime defines: {}",
                Name::list(nowhere.iter().map(|name| explain(name)))
            );
            let finding = codes::MIC_SYMBOL_UNDEFINED.says(message);
            findings.push(
                finding
                    .at(part.location())
                    .symbols(nowhere)
                    .fix("name the device library that defines it with --with, and give it to the device link"),
            );
        }
    }
    Ok(findings)
}

fn explain(symbol: &Name) -> String {
    let name = symbol.to_string();
    let intel = name
        .strip_suffix('_')
        .and_then(|name| name.split_once("_mp_"));
    match (
        intel.or_else(|| name.strip_prefix("__")?.split_once("_MOD_")),
        name.strip_suffix('_'),
    ) {
        (Some((module, item)), _) => format!("`{item}` in Fortran module `{module}`"),
        (None, Some(procedure)) if !name.starts_with('_') => {
            format!("Fortran procedure or common block `{procedure}`")
        }
        _ => format!("`{}`", demangle(symbol)),
    }
}

/// For a member that is known to have been linked.
pub(super) fn arrival(linked: &Part, member: &Part) -> Option<Finding> {
    let arrived: HashSet<&Name> = linked
        .code_of(Format::MIC_IMAGE)
        .flat_map(Code::kernels)
        .collect();
    let lost: BTreeSet<&Name> = member
        .host
        .launched(Model::Mic)
        .filter(|entry| !arrived.contains(entry))
        .collect();
    (!lost.is_empty()).then(|| unmatched_entries(lost.into_iter().collect(), &arrived))
}
