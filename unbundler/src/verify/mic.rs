//! Xeon Phi offload: do the host's and the device's halves belong together, and will the device's half link?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::archive::base_name;
use fatbundle_format::container::Format;
use fatbundle_format::container::mic::{TARGET, companion_name};
use fatbundle_format::{ErrorKind, Name, Result};

use super::runtime_symbols::{is_runtime_library, is_supplied};
use super::{Code, Finding, Part, Severity, Survey, integrity, repair_command};
use crate::text::{count, demangle};

fn halves(part: &Part) -> impl Iterator<Item = &Code> {
    part.code.iter().filter(|code| code.image.target == TARGET)
}

/// From version 15, an entry's name ends in the compiler's name and a mark that changes at every compile.
pub(super) fn without_build_suffix(entry: &Name) -> &[u8] {
    let suffix = ["icc", "icpc", "ifort", "icl"]
        .iter()
        .filter_map(|compiler| memchr::memmem::rfind(entry, compiler.as_bytes()))
        .max();
    &entry[..suffix.unwrap_or(entry.len())]
}

pub(super) fn check(survey: &Survey, with: &[Survey], strict: bool) -> Result<Vec<Finding>> {
    if let Some(part) = survey.linked() {
        return check_program(survey, part, with, strict);
    }
    let hosts: Vec<&Part> = survey.parts.iter().filter(|part| part.code_of(Format::Bare).next().is_none()).collect();
    if crate::output::pending_path(survey.path()).exists() {
        let message =
            "an update of this library and its MIC companion was killed half-way, so the two may be out of step";
        return Ok(vec![
            Finding::error("mic-update-interrupted", message)
                .fix(format!("fatbundle ar -qoffload-build s {}", crate::text::quote(survey.path()))),
        ]);
    }
    let companion = match survey.companion() {
        Err(fault) if fault.kind() == ErrorKind::Damaged => {
            return Ok(vec![Finding::of_fault(&fault)?.fix(repair_command(survey.path(), ""))]);
        }
        other => other?.filter(|_| !hosts.is_empty()),
    };
    let companion_parts = companion.iter().flat_map(|companion| &companion.parts);
    let mut findings = companion_parts.clone().flat_map(integrity::faults).collect::<Result<Vec<_>>>()?;
    for part in &hosts {
        let own: HashSet<&Name> = halves(part).flat_map(Code::kernels).collect();
        let unmatched: Vec<&Name> = part.host.mic.entries.iter().filter(|entry| !own.contains(entry)).collect();
        if halves(part).next().is_some() && !unmatched.is_empty() && part.faults.is_empty() {
            findings.push(unmatched_entries(unmatched, &own).at(part));
        }
    }
    findings.extend(check_companion(survey, &hosts, companion));

    // A fat member's half is also in the companion, and must not be reported twice.
    let mut device: Vec<(&Part, &Code)> =
        hosts.iter().flat_map(|part| halves(part).map(move |code| (*part, code))).collect();
    let embedded: HashSet<Vec<u8>> = device
        .iter()
        .map(|(part, _)| part.member.as_ref().map_or(Vec::new(), |name| companion_name(base_name(name))))
        .collect();
    let separate =
        companion_parts.filter(|part| !embedded.contains(part.member.as_ref().map_or(&[][..], Name::as_bytes)));
    device.extend(separate.flat_map(|part| halves(part).map(move |code| (part, code))));
    findings.extend(undefined_symbols(
        &device,
        &hosts.iter().flat_map(|part| &part.host.exports).collect(),
        with,
        strict,
    )?);
    Ok(findings)
}

fn unmatched_entries(unmatched: Vec<&Name>, device: &HashSet<&Name>) -> Finding {
    let stems: HashSet<&[u8]> = device.iter().map(|entry| without_build_suffix(entry)).collect();
    let finding = if unmatched.iter().any(|entry| stems.contains(without_build_suffix(entry))) {
        Finding::error(
            "mic-build-mismatch",
            "the host's and the device's halves come from different builds, so their entries have different names",
        )
        .fix("compile the file once, and use both halves of that build")
    } else {
        Finding::error(
            "mic-entry-missing",
            "the host has offload entries that the device code lacks; a library's device half was probably left out",
        )
        .fix("archive with `fatbundle ar -qoffload-build`, and link again")
    };
    finding.symbols(unmatched)
}

fn check_companion(survey: &Survey, hosts: &[&Part], companion: Option<&Survey>) -> Vec<Finding> {
    let is_archive = survey.inventory.archive.is_some();
    let name = Name::of_path(survey.inventory.companion_path());
    let from_folder = repair_command(survey.path(), " --from FOLDER_OF_MIC_OBJECTS");
    let device_parts: Vec<&Part> = companion.iter().flat_map(|companion| &companion.parts).collect();
    let entries: HashSet<&Name> = device_parts.iter().flat_map(|part| part.offered()).collect();
    let names: HashSet<&[u8]> = device_parts.iter().filter_map(|part| part.member.as_deref()).collect();
    let has_half =
        |part: &Part| part.member.as_ref().is_some_and(|member| names.contains(&companion_name(base_name(member))[..]));
    let mut findings = Vec::new();
    for part in hosts {
        let is_fat = halves(part).next().is_some();
        let lacking: Vec<&Name> = part.host.mic.entries.iter().filter(|entry| !entries.contains(entry)).collect();
        let finding = match companion {
            _ if lacking.is_empty() || (is_fat && !is_archive) => continue,
            // From version 15, a library of fat objects needs no companion.
            None if is_fat => continue,
            None if !is_archive => Finding::new(
                Severity::Undecided,
                "mic-half-unknown",
                format!("this is the host's half alone, and {name} is not beside it"),
            ),
            None => Finding::error(
                "mic-companion-missing",
                format!("it offloads, but {name} is missing: the library was made without -qoffload-build"),
            ),
            Some(_) if device_parts.is_empty() => {
                Finding::error("mic-companion-empty", format!("it offloads, but {name} is empty"))
            }
            Some(_) if !is_archive => unmatched_entries(lacking.clone(), &entries),
            Some(_) if has_half(part) => {
                Finding::error("mic-companion-stale", format!("its half in {name} comes from another build"))
            }
            Some(_) => Finding::error("mic-companion-stale", format!("it offloads, but {name} has no half for it")),
        };
        let fix = if is_fat { repair_command(survey.path(), "") } else { from_folder.clone() };
        findings.push(if is_archive { finding.fix(fix) } else { finding }.at(part).symbols(lacking));
    }
    let expected: HashSet<Vec<u8>> = hosts
        .iter()
        .filter_map(|part| part.member.as_ref())
        .flat_map(|name| [companion_name(base_name(name)), name.to_vec()])
        .collect();
    let wanted: HashSet<&Name> = hosts.iter().flat_map(|part| &part.host.mic.entries).collect();
    let reported = !findings.is_empty();
    for part in device_parts.iter().filter(|_| is_archive) {
        let is_orphan = part.member.as_ref().is_some_and(|name| !expected.contains(name.as_bytes()));
        let unused: Vec<&Name> = part.offered().filter(|entry| !wanted.contains(entry)).collect();
        // Version 13 has no tables in its objects, so only names can be compared there.
        if (is_orphan && (unused.len() == part.offered().count())) || (!reported && !unused.is_empty()) {
            let finding = Finding::error(
                "mic-companion-stale",
                "this device half belongs to no member of the host's library as it is now",
            );
            findings.push(finding.at(part).symbols(unused).fix(repair_command(survey.path(), "")));
        }
    }
    for part in
        hosts.iter().filter(|part| part.host.mic.entries.is_empty() && halves(part).next().is_none() && is_archive)
    {
        if !has_half(part) && part.offloads_to_mic() {
            let code = companion.map_or("mic-companion-missing", |_| {
                if device_parts.is_empty() { "mic-companion-empty" } else { "mic-companion-stale" }
            });
            findings.push(
                Finding::error(code, format!("it calls the offload runtime, but there is no half for it in {name}"))
                    .at(part)
                    .fix(&from_folder),
            );
        }
    }
    findings
}

fn check_program(survey: &Survey, part: &Part, with: &[Survey], strict: bool) -> Result<Vec<Finding>> {
    let images: Vec<&Code> = part.code_of(Format::MicImage).collect();
    let entries: HashSet<&Name> =
        images.iter().copied().chain(with.iter().flat_map(Survey::code)).flat_map(Code::kernels).collect();
    let unmatched: Vec<&Name> = part.host.mic.entries.iter().filter(|entry| !entries.contains(entry)).collect();
    if images.is_empty() {
        let leftover =
            if halves(part).next().is_some() { " (its .micobj is a leftover, which does not run)" } else { "" };
        let message = format!(
            "it offloads, but holds no MIC image{leftover}: it was linked without Intel's driver, which adds the \
             image, ofldbegin, ofldend and liboffload"
        );
        let finding = Finding::error("mic-image-missing", message).fix("link with icc, icl or ifort");
        return Ok(Vec::from_iter(
            (!unmatched.is_empty() && part.faults.is_empty()).then(|| finding.symbols(unmatched)),
        ));
    }
    let libraries: Vec<&Name> =
        images.iter().flat_map(|code| &code.details).flat_map(|details| &details.libraries).collect();
    let message = format!(
        "a MIC image with {} is embedded; the device libraries that it needs: {}",
        count(entries.len(), "entry point"),
        Name::list(&libraries)
    );
    let mut findings = vec![Finding::new(Severity::Note, "mic-image", message)];
    findings.extend((!unmatched.is_empty() && part.faults.is_empty()).then(|| unmatched_entries(unmatched, &entries)));
    // Any other device library could be what defines a symbol.
    if let Some(object) =
        survey.inventory.units[0].object()?.filter(|_| libraries.iter().all(|library| is_runtime_library(library)))
    {
        let defined: Vec<Name> =
            object.symbols()?.into_iter().filter(|symbol| symbol.is_exported()).map(|symbol| symbol.name).collect();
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
    with: &[Survey],
    strict: bool,
) -> Result<Vec<Finding>> {
    if device.is_empty() {
        return Ok(Vec::new());
    }
    let companions = with.iter().map(Survey::companion).collect::<Result<Vec<_>>>()?;
    let supplied =
        with.iter().chain(companions.into_iter().flatten()).flat_map(|survey| &survey.parts).flat_map(halves);
    let defined: HashSet<&Name> =
        device.iter().map(|(_, code)| *code).chain(supplied).flat_map(Code::exports).collect();
    let mut findings = Vec::new();
    for (part, code) in device {
        let undefined = code.imports().filter(|name| !defined.contains(name) && !is_supplied(name));
        let (host_only, nowhere): (BTreeSet<&Name>, BTreeSet<&Name>) =
            undefined.partition(|name| on_host.contains(name));
        if !host_only.is_empty() {
            let message = format!(
                "the device code needs what only the host defines: {}",
                Name::list(host_only.iter().map(|name| explain(name)))
            );
            let fix = "mark it for offload, with `!DIR$ ATTRIBUTES OFFLOAD:MIC` or `__attribute__((target(mic)))`, \
                       and compile again";
            findings.push(Finding::error("mic-symbol-host-only", message).at(part).symbols(host_only).fix(fix));
        }
        if strict && !nowhere.is_empty() {
            let message = format!(
                "the device code needs what no half and no known runtime defines: {}",
                Name::list(nowhere.iter().map(|name| explain(name)))
            );
            let finding = Finding::new(Severity::Warning, "mic-symbol-undefined", message);
            findings.push(
                finding
                    .at(part)
                    .symbols(nowhere)
                    .fix("name the device library that defines it with --with, and give it to the device link"),
            );
        }
    }
    Ok(findings)
}

fn explain(symbol: &Name) -> String {
    let name = symbol.to_string();
    let intel = name.strip_suffix('_').and_then(|name| name.split_once("_mp_"));
    match (intel.or_else(|| name.strip_prefix("__")?.split_once("_MOD_")), name.strip_suffix('_')) {
        (Some((module, item)), _) => format!("`{item}` in Fortran module `{module}`"),
        (None, Some(procedure)) if !name.starts_with('_') => format!("Fortran procedure or common block `{procedure}`"),
        _ => format!("`{}`", demangle(symbol)),
    }
}

/// For a member that is known to have been linked.
pub(super) fn check_arrival(linked: &Part, member: &Part) -> Option<Finding> {
    let arrived: HashSet<&Name> = linked.code_of(Format::MicImage).flat_map(Code::kernels).collect();
    let lost: BTreeSet<&Name> = member.host.mic.entries.iter().filter(|entry| !arrived.contains(entry)).collect();
    (!lost.is_empty()).then(|| unmatched_entries(lost.into_iter().collect(), &arrived).at(member))
}
