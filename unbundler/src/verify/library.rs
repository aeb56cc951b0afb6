//! A static library or an object: will its device code reach a program?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::Name;
use fatbundle_format::container::Format;

use crate::Finding;
use crate::finding::codes;
use crate::io::text::count;
use crate::runtime::{self, Scope, repair_command};
use crate::survey::{Code, Part, Reach, Survey};

pub(super) fn check(scope: &Scope) -> Vec<Finding> {
    let (survey, reach) = (scope.survey, Reach::new(&scope.survey.parts));
    let anywhere: HashSet<&Name> =
        scope.code().flat_map(|code| code.offered().into_iter().chain(code.kernels())).collect();
    let check = |part: &Part| {
        let removed: Vec<&Name> = part.wanted().filter(|name| !anywhere.contains(name)).collect();
        if removed.is_empty() || !part.faults.is_empty() || part.code.iter().any(Code::is_opaque) {
            return readiness(survey, part, &reach.lost_in_plain_link(part)).map(|note| note.at(part.location()));
        }
        let number = count(removed.len(), "kernel");
        let message =
            format!("its host code launches {number}, whose device code was removed, as by llvm-strip or objcopy");
        let fix = repair_command(survey.path(), " --from ORIGINAL_OBJECTS_OR_GOOD_BINARY");
        Some(codes::DEVICE_CODE_REMOVED.says(message).at(part.location()).symbols(removed).fix(fix))
    };
    survey.parts.iter().filter(|part| part.node.is_host() && !part.node.is_linked()).filter_map(check).collect()
}

fn readiness(survey: &Survey, part: &Part, lost: &BTreeSet<&Name>) -> Option<Finding> {
    let asks = part.wanted().next().is_some();
    let has_kernels = asks || part.offered().next().is_some();
    if let Some(code) =
        part.code.iter().find(|code| code.needs_device_link()).filter(|_| !lost.is_empty() || !has_kernels)
    {
        let runtime = runtime::of(code.target().model);
        let driver = runtime.driver(code);
        let message = format!("needs the vendor's device link ({driver}); a plain linker drops its device code");
        let finding = codes::NEEDS_DEVICE_LINK.says(message).symbols(lost.iter().copied());
        let can_be_finished = !lost.is_empty() && survey.is_archive() && runtime.recipe(&[part], &[]).is_some();
        return Some(if can_be_finished { finding.fix(repair_command(survey.path(), "")) } else { finding });
    }
    let is_self_contained = part.code.iter().any(|code| code.ready && code.format != Format::SYCL_REGISTRATION);
    (lost.is_empty() && (asks || is_self_contained))
        .then(|| codes::READY.says("its device code is finished, and suits any linker"))
}
