//! A linked file beside its inputs: whose device code did not arrive?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::{Name, Result};

use super::expectations::constant_data;
use super::{Code, Finding, Part, Severity, Survey, mic, repair_command};
use crate::text::{count, quote};

/// What a linked file shows of the objects that went into it.
struct Traces<'a> {
    /// Its MIC entries, without the mark of the compile.
    entry_stems: HashSet<&'a [u8]>,
    definitions: HashSet<Name>,
    has_all_symbols: bool,
    wanted: HashSet<&'a Name>,
    /// The kernels of the members whose symbols show that they were linked.
    of_linked_members: HashSet<&'a Name>,
}

impl Traces<'_> {
    /// `None` where the file does not tell.
    fn contains(&self, member: &Part) -> Option<bool> {
        let own_names: Vec<&Name> = member.wanted().chain(&member.host.mic.entries).collect();
        let is_wanted = |name: &&Name| {
            self.wanted.contains(name)
                || (!self.entry_stems.is_empty() && self.entry_stems.contains(mic::without_build_suffix(name)))
        };
        if member.host.strong_exports.iter().any(|name| self.definitions.contains(name)) {
            Some(true)
        } else if !own_names.is_empty() {
            // Members may share an inline kernel, so one of them proves nothing.
            let owned_elsewhere = own_names.iter().all(|name| self.of_linked_members.contains(name));
            Some(own_names.iter().all(is_wanted) && !owned_elsewhere)
        } else {
            (self.has_all_symbols || (member.code.iter().all(Code::is_sycl))).then_some(false)
        }
    }
}

pub(super) fn check(survey: &Survey, linked: &Part, suppliers: &[&Survey], inputs: &[Survey]) -> Result<Vec<Finding>> {
    let Some(object) = survey.inventory.units[0].object()?.filter(|_| !inputs.is_empty()) else {
        return Ok(Vec::new());
    };
    let definitions: HashSet<Name> = object.definitions()?.into_iter().collect();
    let shows = |part: &&Part| part.host.strong_exports.iter().any(|name| definitions.contains(name));
    let traces = Traces {
        entry_stems: linked.host.mic.entries.iter().map(mic::without_build_suffix).collect(),
        of_linked_members: inputs.iter().flat_map(|input| &input.parts).filter(shows).flat_map(Part::wanted).collect(),
        definitions,
        has_all_symbols: object.has_symbol_table(),
        wanted: linked.wanted().chain(&linked.host.mic.entries).collect(),
    };
    let code: Vec<&Code> = suppliers.iter().flat_map(|survey| survey.code()).filter(|code| code.ready).collect();
    let arrived: HashSet<&Name> = code
        .iter()
        .flat_map(|code| code.offered().into_iter().chain(code.exports().filter(|_| !code.is_sycl())))
        .collect();
    let literals: Vec<_> = constant_data(&object, &survey.inventory.units[0].containers).collect();
    let is_literal = |name: &Name| {
        let mut found = false;
        let mut note = |_| {
            found = true;
            Ok(())
        };
        literals.iter().try_for_each(|data| data.search(&[name.as_bytes(), b"\0"].concat(), &mut note)).map(|()| found)
    };

    let mut findings = Vec::new();
    for (input, member) in inputs
        .iter()
        .filter(|input| input.linked().is_none())
        .flat_map(|input| input.parts.iter().map(move |part| (input, part)))
    {
        let mut pulled = if input.inventory.archive.is_some() { traces.contains(member) } else { Some(true) };
        let kernel_code = member.code.iter().filter(|code| !matches!(code.target.arch.as_str(), "mic" | "gfx"));
        let mut lost: BTreeSet<&Name> =
            kernel_code.flat_map(Code::offered).filter(|name| !arrived.contains(name)).collect();
        // HIP and CUDA register each kernel by a literal name.
        if let (None, Some(name)) = (pulled, lost.first()) {
            pulled = Some(is_literal(name)?);
        }
        // A registration object has no host code to leave traces, and a member may be linked only in part.
        if pulled != Some(true) {
            lost.retain(|name| traces.wanted.contains(name) && !member.host.kernels.contains(*name));
        }
        if !lost.is_empty() {
            let is_sycl = member.code.iter().any(Code::is_sycl);
            let message = format!("{} did not arrive: {}", count(lost.len(), "kernel"), why_lost(member, &code));
            let fix = match is_sycl {
                true => repair_command(survey.path(), &format!(" --from {}", quote(input.path()))),
                false if member.code.iter().any(|code| code.target.model == "openmp") => {
                    repair_command(input.path(), "") + ", and link again"
                }
                false => "link with the compiler driver that built it, and with its offload options".into(),
            };
            let finding_code = if member.host.entries.is_empty() { "kernel-missing" } else { "entry-missing" };
            findings.push(Finding::error(finding_code, message).at(member).symbols(lost).fix(fix));
        }
        if member.code_of(Format::GfxObject).next().is_some()
            && linked.code_of(Format::GfxBinary).next().is_none()
            && pulled != Some(false)
        {
            let finding = Finding::error(
                "gfx-missing",
                "it carries GFX code in .gfxobj, but the linked file has no `.gfx bin`: Microsoft's linker drops it",
            );
            let finding = finding.at(member).symbols(member.offered()).fix("link with xilink");
            findings.push(match pulled {
                Some(_) => finding,
                None => Finding {
                    severity: Severity::Undecided,
                    message: finding.message + "; whether this member was linked does not show",
                    ..finding
                },
            });
        }
        if pulled == Some(true) {
            findings.extend(mic::check_arrival(linked, member));
        }
    }
    Ok(findings)
}

fn why_lost(member: &Part, arrived: &[&Code]) -> &'static str {
    let same_model = |code: &&Code| member.code.iter().any(|own| own.target.family() == code.target.family());
    match member.code.iter().any(Code::needs_device_link) {
        false if member.host.exports.is_empty() => {
            "nothing refers to this registration object, so the linker skipped it"
        }
        false => "its device code was dropped in or after the link",
        true if !arrived.iter().any(same_model) => "the link did no device link, so the device code was dropped",
        true if member.code.iter().any(|code| code.format == Format::OffloadBinary) => {
            "the driver did not pick it up; it is new-driver code, which needs that driver, and in an archive a fat \
             object beside it"
        }
        true if member.host.symbol_rows.is_empty() && member.member.is_some() => {
            "the member has no .tgtsym, so the driver passed it over"
        }
        true => "the driver did not see this input; on Windows it must come before /link",
    }
}

/// A library beside the objects that it was made from.
pub(super) fn check_library(survey: &Survey, inputs: &[Survey]) -> Vec<Finding> {
    let present: HashSet<&Name> = survey.parts.iter().flat_map(Part::offered).collect();
    let defined: HashSet<&Name> = survey.parts.iter().flat_map(|part| &part.host.strong_exports).collect();
    let went_in = |part: &&Part| part.host.strong_exports.iter().any(|name| defined.contains(name));
    let lost_from = |part: &Part| {
        let lost: BTreeSet<&Name> = part
            .code
            .iter()
            .filter(|code| code.target.arch != "mic")
            .flat_map(Code::offered)
            .filter(|name| !present.contains(name))
            .collect();
        let finding = Finding::error(
            "kernel-missing",
            format!("its host code is there, but {} did not arrive", count(lost.len(), "kernel")),
        );
        let fix = repair_command(survey.path(), &format!(" --from {}", quote(&*part.path)));
        (!lost.is_empty()).then(|| finding.at(part).symbols(lost).fix(fix))
    };
    inputs.iter().flat_map(|input| &input.parts).filter(went_in).filter_map(lost_from).collect()
}
