//! A linked file beside its inputs: whose device code did not arrive?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::target::Model;
use fatbundle_format::{Name, Result};

use crate::Finding;
use crate::finding::codes;
use crate::io::text::{count, quote};
use crate::runtime::sycl::constant_data;
use crate::runtime::{RUNTIMES, Scope, mic, repair_command};
use crate::survey::{Code, Part, Survey};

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
        let own_names: Vec<&Name> = member
            .wanted()
            .chain(member.host.launched(Model::Mic))
            .collect();
        let is_wanted = |name: &&Name| {
            self.wanted.contains(name)
                || (!self.entry_stems.is_empty()
                    && self.entry_stems.contains(mic::without_build_suffix(name)))
        };
        if member
            .host
            .strong_exports
            .iter()
            .any(|name| self.definitions.contains(name))
        {
            Some(true)
        } else if !own_names.is_empty() {
            // Members may share an inline kernel, so one of them proves nothing.
            let owned_elsewhere = own_names
                .iter()
                .all(|name| self.of_linked_members.contains(name));
            Some(own_names.iter().all(is_wanted) && !owned_elsewhere)
        } else {
            (self.has_all_symbols || (member.code.iter().all(|code| code.is(Model::Sycl))))
                .then_some(false)
        }
    }
}

pub(super) fn check(scope: &Scope, linked: &Part, inputs: &[Survey]) -> Result<Vec<Finding>> {
    let Some(object) = linked.node.object()?.filter(|_| !inputs.is_empty()) else {
        return Ok(Vec::new());
    };
    let definitions: HashSet<Name> = object.definitions()?.into_iter().collect();
    let shows = |part: &&Part| {
        part.host
            .strong_exports
            .iter()
            .any(|name| definitions.contains(name))
    };
    let traces = Traces {
        entry_stems: linked
            .host
            .launched(Model::Mic)
            .map(mic::without_build_suffix)
            .collect(),
        of_linked_members: inputs
            .iter()
            .flat_map(|input| &input.parts)
            .filter(shows)
            .flat_map(Part::wanted)
            .collect(),
        definitions,
        has_all_symbols: object.has_symbol_table(),
        wanted: linked
            .wanted()
            .chain(linked.host.launched(Model::Mic))
            .collect(),
    };
    let code: Vec<&Code> = scope.code().filter(|code| code.ready).collect();
    let arrived: HashSet<&Name> = code
        .iter()
        .flat_map(|code| {
            code.offered()
                .into_iter()
                .chain(code.exports().filter(|_| !code.is(Model::Sycl)))
        })
        .collect();
    let literals: Vec<_> = constant_data(&object, &linked.node.containers).collect();
    let is_literal = |name: &Name| {
        let mut found = false;
        let mut note = |_| {
            found = true;
            Ok(())
        };
        literals
            .iter()
            .try_for_each(|data| data.search(&[name.as_bytes(), b"\0"].concat(), &mut note))
            .map(|()| found)
    };

    let mut findings = Vec::new();
    for (input, member) in inputs
        .iter()
        .filter(|input| input.linked().is_none())
        .flat_map(|input| input.parts.iter().map(move |part| (input, part)))
    {
        let mut pulled = if input.is_archive() {
            traces.contains(member)
        } else {
            Some(true)
        };
        let kernel_code = member
            .code
            .iter()
            .filter(|code| !code.is(Model::Mic) && !code.is(Model::Gfx));
        let mut lost: BTreeSet<&Name> = kernel_code
            .flat_map(Code::offered)
            .filter(|name| !arrived.contains(name))
            .collect();
        // HIP and CUDA register each kernel by a literal name.
        if let (None, Some(name)) = (pulled, lost.first()) {
            pulled = Some(is_literal(name)?);
        }
        // A registration object has no host code to leave traces, and a member may be linked only in part.
        if pulled != Some(true) {
            lost.retain(|name| {
                traces.wanted.contains(name)
                    && member.host.launched(Model::Sycl).all(|own| own != *name)
            });
        }
        if !lost.is_empty() {
            let has = |model| member.code.iter().any(|code| code.is(model));
            let message = format!(
                "{} did not arrive: {}",
                count(lost.len(), "kernel"),
                why_lost(member, &code)
            );
            let fix = match (has(Model::Sycl), has(Model::OpenMp)) {
                (true, _) => repair_command(
                    scope.survey.path(),
                    &format!(" --from {}", quote(input.path())),
                ),
                (_, true) => repair_command(input.path(), "") + ", and link again",
                _ => "link with the compiler driver that built it, and with its offload options"
                    .into(),
            };
            let rule = if member.host.entries.is_empty() {
                codes::KERNEL_MISSING
            } else {
                codes::ENTRY_MISSING
            };
            findings.push(
                rule.says(message)
                    .at(member.location())
                    .symbols(lost)
                    .fix(fix),
            );
        }
        let own = RUNTIMES
            .iter()
            .filter_map(|runtime| runtime.check_arrival(linked, member, pulled));
        findings.extend(own.map(|finding| finding.at(member.location())));
    }
    Ok(findings)
}

fn why_lost(member: &Part, arrived: &[&Code]) -> &'static str {
    let same_model = |code: &&Code| member.code.iter().any(|own| own.is(code.target().model));
    match member.code.iter().any(Code::needs_device_link) {
        false if member.host.exports.is_empty() => {
            "nothing refers to this registration object, so the linker skipped it"
        }
        false => "its device code was dropped in or after the link",
        true if !arrived.iter().any(same_model) => {
            "the link did no device link, so the device code was dropped"
        }
        true if member.has(Format::OFFLOAD_BINARY) => {
            "the driver did not pick it up; it is new-driver code, which needs that driver, and in an archive a fat \
             object beside it"
        }
        true if member.host.symbol_rows.is_empty() && member.node.name().is_some() => {
            "the member has no .tgtsym, so the driver passed it over"
        }
        true => "the driver did not see this input; on Windows it must come before /link",
    }
}

/// A library beside the objects that it was made from.
pub(super) fn check_library(survey: &Survey, inputs: &[Survey]) -> Vec<Finding> {
    let present: HashSet<&Name> = survey.parts.iter().flat_map(Part::offered).collect();
    let defined: HashSet<&Name> = survey
        .parts
        .iter()
        .flat_map(|part| &part.host.strong_exports)
        .collect();
    let went_in = |part: &&Part| {
        part.host
            .strong_exports
            .iter()
            .any(|name| defined.contains(name))
    };
    let lost_from = |part: &Part| {
        let lost: BTreeSet<&Name> = part
            .code
            .iter()
            .filter(|code| !code.is(Model::Mic))
            .flat_map(Code::offered)
            .filter(|name| !present.contains(name))
            .collect();
        let finding = codes::KERNEL_MISSING.says(format!(
            "its host code is there, but {} did not arrive",
            count(lost.len(), "kernel")
        ));
        let fix = repair_command(
            survey.path(),
            &format!(" --from {}", quote(part.location().path())),
        );
        (!lost.is_empty()).then(|| finding.at(part.location()).symbols(lost).fix(fix))
    };
    inputs
        .iter()
        .flat_map(|input| &input.parts)
        .filter(went_in)
        .filter_map(lost_from)
        .collect()
}
