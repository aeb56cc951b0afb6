//! A static library or an object: will its device code reach a program?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::{Container, Format};
use fatbundle_format::{Kind, Name};

use crate::finding::codes;
use crate::io::text::count;
use crate::runtime::{self, Scope, repair_command};
use crate::survey::{Code, Definers, Part, Reach, Survey};
use crate::{Finding, Severity};

pub(super) fn check(scope: &Scope) -> Vec<Finding> {
    let (survey, reach) = (scope.survey, Reach::new(&scope.survey.parts));
    let anywhere: HashSet<&Name> = scope
        .code()
        .flat_map(|code| code.offered().into_iter().chain(code.kernels()))
        .collect();
    let definers = Definers::among(&survey.parts);
    let check = |part: &Part| {
        let is_linked =
            |code: &Code| runtime::of(code.target().model).is_device_linked(part, &definers);
        if part.code.first().is_some_and(is_linked) {
            return None;
        }
        let removed: Vec<&Name> = part
            .wanted()
            .filter(|name| !anywhere.contains(name))
            .collect();
        if removed.is_empty() || !part.faults.is_empty() || part.code.iter().any(Code::is_opaque) {
            let lost = reach.lost_in_plain_link(part);
            let finding =
                beyond_any_link(survey, part).filter(|_| !lost.is_empty() || !part.node.is_host());
            return finding
                .or_else(|| readiness(scope, part, &lost))
                .map(|finding| finding.at(part.location()));
        }
        let number = count(removed.len(), "kernel");
        let message = format!(
            "its host code launches {number}, whose device code was removed, as by llvm-strip or objcopy"
        );
        let fix = repair_command(survey.path(), " --from ORIGINAL_OBJECTS_OR_GOOD_BINARY");
        Some(
            codes::DEVICE_CODE_REMOVED
                .says(message)
                .at(part.location())
                .symbols(removed)
                .fix(fix),
        )
    };
    let is_object =
        |part: &&Part| (part.node.is_host() && !part.node.is_linked()) || is_lto_bundle(part);
    survey
        .parts
        .iter()
        .filter(is_object)
        .filter_map(check)
        .collect()
}

/// Under `-flto`, a driver's object is a plain bundle around the host's bitcode.
fn is_lto_bundle(part: &Part) -> bool {
    let mut hosts = part
        .node
        .containers
        .iter()
        .flat_map(|container| &container.images)
        .filter(|image| image.is_host());
    !part.node.is_host()
        && hosts.any(|image| image.kind().is_ok_and(|kind| kind == Kind::LlvmBitcode))
}

/// Code that not even the vendor's driver delivers.
pub(super) fn beyond_any_link(survey: &Survey, part: &Part) -> Option<Finding> {
    let is_merged = |container: &Container| {
        container.format == Format::BUNDLE_SECTION && container.device_images().count() > 1
    };
    let finding = if survey.is_archive() && is_lto_bundle(part) {
        let message = "it was compiled with -flto into a bundle that is no object, so no link takes it from an archive";
        codes::LTO_HIDES_CODE
            .says(message)
            .fix("compile the sources that have kernels with -fno-lto")
    } else if part.node.containers.iter().any(is_merged) {
        let message =
            "`ld -r` joined the device code of several objects, which the driver cannot take apart";
        codes::OBJECTS_MERGED
            .says(message)
            .fix("put the objects into an archive, or merge them with the driver's -r")
    } else {
        return None;
    };
    Some(finding.symbols(part.offered().collect::<BTreeSet<_>>()))
}

fn readiness(scope: &Scope, part: &Part, lost: &BTreeSet<&Name>) -> Option<Finding> {
    let (survey, asks) = (scope.survey, part.wanted().next().is_some());
    let has_kernels = asks || part.offered().next().is_some();
    if let Some(code) = part
        .code
        .iter()
        .find(|code| code.needs_device_link())
        .filter(|_| !lost.is_empty() || !has_kernels)
    {
        let runtime = runtime::of(code.target().model);
        let driver = runtime.driver(code);
        let message = format!(
            "needs the vendor's device link ({driver}); a plain linker drops its device code"
        );
        let finding = codes::NEEDS_DEVICE_LINK
            .says(message)
            .symbols(lost.iter().copied());
        // Device functions alone serve only the kernels of another library, whose own link takes them in.
        let is_fault = scope.finished && (has_kernels || runtime::awaits_link(part));
        let finding = if is_fault {
            finding.rated(Severity::Error)
        } else {
            finding
        };
        let can_be_finished =
            !lost.is_empty() && survey.is_archive() && runtime.recipe(&[part], &[]).is_some();
        return Some(if can_be_finished {
            finding.fix(repair_command(survey.path(), ""))
        } else {
            finding
        });
    }
    let is_self_contained = part
        .code
        .iter()
        .any(|code| code.ready && code.format != Format::SYCL_REGISTRATION);
    (lost.is_empty() && (asks || is_self_contained))
        .then(|| codes::READY.says("its device code is finished, and suits any linker"))
}
