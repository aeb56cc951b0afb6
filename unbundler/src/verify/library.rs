//! A static library or an object: will its device code reach a program?

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::Name;
use fatbundle_format::container::Format;

use super::{Code, Finding, Part, Severity, Survey, is_sycl_kernel, program, repair_command};
use crate::text::count;

/// Which registered kernels a linker brings along with a member.
pub struct Reach<'a> {
    parts: &'a [Part],
    /// For each symbol of a member with finished device code, that member.
    registrars: HashMap<&'a Name, usize>,
}

impl<'a> Reach<'a> {
    pub fn new(parts: &'a [Part]) -> Self {
        let finished = parts.iter().enumerate().filter(|(_, part)| part.code.iter().any(|code| code.ready));
        Self {
            parts,
            registrars: finished
                .flat_map(|(index, part)| part.host.exports.iter().map(move |name| (name, index)))
                .collect(),
        }
    }

    fn brought_by(&self, part: &'a Part) -> impl Iterator<Item = &'a Part> {
        let others: BTreeSet<usize> =
            part.host.imports.iter().filter_map(|name| self.registrars.get(name).copied()).collect();
        [part].into_iter().chain(others.into_iter().map(|index| &self.parts[index]))
    }

    /// The kernels of `part` that a plain link would leave without device code.
    pub fn lost_in_plain_link(&self, part: &'a Part) -> BTreeSet<&'a Name> {
        let unfinished = part.code.iter().filter(|code| code.needs_device_link()).flat_map(Code::kernels);
        let mut needed: BTreeSet<&Name> = unfinished.chain(part.wanted()).collect();
        if !needed.is_empty() {
            self.brought_by(part).flat_map(Part::registered).for_each(|name| _ = needed.remove(name));
        }
        needed
    }

    /// The kernels that Intel's driver cannot find in this member of an archive.
    pub fn unlisted_kernels(part: &Part) -> BTreeSet<&Name> {
        let listed: HashSet<&Name> = part.host.symbol_rows.iter().map(|(_, name)| name).collect();
        // The driver of 2020, which spelled targets this way, took all of an archive.
        let chosen_by_symbols = |code: &&Code| {
            code.format == Format::BundleSection && code.is_sycl() && !code.image.target.contains("-sycldevice")
        };
        part.code
            .iter()
            .filter(chosen_by_symbols)
            .flat_map(Code::kernels)
            .filter(|name| !listed.contains(name))
            .collect()
    }
}

pub(super) fn check(survey: &Survey, suppliers: &[&Survey]) -> Vec<Finding> {
    let reach = Reach::new(&survey.parts);
    let in_archive = survey.inventory.archive.is_some();
    let all_code = || suppliers.iter().flat_map(|survey| survey.code());
    let anywhere: HashSet<&Name> =
        all_code().flat_map(|code| code.offered().into_iter().chain(code.kernels())).collect();
    let mut stranded: HashSet<&Name> = HashSet::new();
    let mut findings = Vec::new();
    for (part, unit) in survey.parts.iter().zip(&survey.inventory.units).filter(|(part, _)| !part.is_linked) {
        findings.extend(program::wrappers(part));
        let lost = reach.lost_in_plain_link(part);
        stranded.extend(&lost);
        let removed: Vec<&Name> = part.wanted().filter(|name| !anywhere.contains(name)).collect();
        if !removed.is_empty() && part.faults.is_empty() && !part.code.iter().any(Code::is_opaque) {
            let message = format!(
                "its host code launches {}, whose device code was removed, as by llvm-strip or objcopy",
                count(removed.len(), "kernel")
            );
            let fix = repair_command(survey.path(), " --from ORIGINAL_OBJECTS_OR_GOOD_BINARY");
            findings.push(Finding::error("device-code-removed", message).at(part).symbols(removed).fix(fix));
            continue;
        }
        let unlisted = Reach::unlisted_kernels(part);
        if !unlisted.is_empty() && !lost.is_empty() {
            let message = "its kernels are not listed in .tgtsym, so the driver passes them over when this object is \
                           in an archive";
            let severity = if in_archive { Severity::Error } else { Severity::Note };
            findings.push(
                Finding::new(severity, "tgtsym-missing", message)
                    .at(part)
                    .symbols(unlisted)
                    .fix(repair_command(survey.path(), "")),
            );
        }
        findings.extend(readiness(survey, part, &lost).filter(|_| unit.is_object));
    }
    let stale = super::stale_registrations(&survey.parts);
    for part in stale.iter().map(|&position| &survey.parts[position]) {
        let message =
            "this registration object was made before a member changed, so programs would run the old kernels";
        let finding = Finding::error("registration-stale", message).at(part).symbols(part.registered());
        findings.push(finding.fix(repair_command(survey.path(), "")));
    }
    let imported: HashSet<&Name> = survey.parts.iter().flat_map(|part| &part.host.imports).collect();
    for part in survey
        .parts
        .iter()
        .filter(|part| in_archive && stale.is_empty() && part.code_of(Format::SyclRegistration).next().is_some())
    {
        let cut_off: BTreeSet<&Name> = part.registered().filter(|name| stranded.contains(name)).collect();
        if part.host.exports.is_empty()
            || (!cut_off.is_empty() && !part.host.exports.iter().any(|name| imported.contains(name)))
        {
            let message = "nothing refers to this registration object, so a linker skips it unless it is told to take \
                           the whole archive";
            let finding = Finding::new(Severity::Warning, "registration-unreachable", message).at(part);
            findings.push(
                finding
                    .symbols(part.registered().filter(|name| is_sycl_kernel(name)))
                    .fix(repair_command(survey.path(), "")),
            );
        }
    }
    findings
}

fn readiness(survey: &Survey, part: &Part, lost: &BTreeSet<&Name>) -> Option<Finding> {
    let unfinished = part.code.iter().find(|code| code.needs_device_link());
    let has_kernels = part.wanted().next().is_some() || part.offered().next().is_some();
    let finding = match unfinished {
        Some(code) if !lost.is_empty() || !has_kernels => {
            let message = format!(
                "needs the vendor's device link ({}); a plain linker drops its device code",
                driver_option(code)
            );
            let finding = Finding::new(Severity::Note, "needs-device-link", message).symbols(lost.iter().copied());
            let can_be_finished =
                ["sycl", "openmp"].contains(&code.target.model.as_str()) && !lost.is_empty() && part.member.is_some();
            if can_be_finished { finding.fix(repair_command(survey.path(), "")) } else { finding }
        }
        _ if lost.is_empty()
            && (part.wanted().next().is_some()
                || part.code.iter().any(|code| code.ready && code.format != Format::SyclRegistration)) =>
        {
            Finding::new(Severity::Note, "ready", "its device code is finished, and suits any linker")
        }
        _ => return None,
    };
    Some(finding.at(part))
}

pub(super) fn driver_option(code: &Code) -> &'static str {
    match (code.target.family(), code.format) {
        ("sycl", Format::OffloadBinary) => "icpx -fsycl --offload-new-driver",
        ("sycl", _) => "icpx -fsycl",
        ("openmp", _) => "clang -fopenmp -fopenmp-targets=...",
        ("hip", _) => "clang --hip-link -fgpu-rdc",
        (_, Format::CudaFatbin) => "nvcc",
        _ => "clang --offload-link",
    }
}
