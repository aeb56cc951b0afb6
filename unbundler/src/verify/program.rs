//! Is everything that host code will ask for through its tables there?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::Name;
use fatbundle_format::container::Container;
use fatbundle_format::requests::Pointee;
use fatbundle_format::target::Model;

use crate::finding::codes;
use crate::io::text::count;
use crate::runtime::{Scope, cuda};
use crate::survey::{Code, Part, Survey};
use crate::{Finding, Severity};

pub(super) fn entries(scope: &Scope, part: &Part) -> Option<Finding> {
    let ready = || scope.code().filter(|code| code.ready);
    let explained = scope
        .explained
        .iter()
        .filter(|finding| finding.severity == Severity::Error);
    let mut accounted: HashSet<&Name> = explained.flat_map(|finding| &finding.symbols).collect();
    if !part.host.entries.is_empty() {
        accounted.extend(ready().flat_map(|code| code.offered().into_iter().chain(code.exports())));
    }
    let missing: BTreeSet<&Name> = part
        .host
        .entries
        .iter()
        .filter(|name| !accounted.contains(name))
        .collect();
    let others = || ready().filter(|code| !code.is(Model::Sycl));
    let registers =
        |name: &Name| *name == "__tgt_register_lib" || name.ends_with(b"RegisterFatBinary");
    let registers_elsewhere = others().next().is_none() && part.host.imports.iter().any(registers);
    let finding = if missing.is_empty() {
        return None;
    } else if others().any(Code::is_opaque) || registers_elsewhere || !part.faults.is_empty() {
        codes::KERNEL_UNDECIDED.says(
            "no device code was found for these kernels, but the file registers device code in a form that is not decoded",
        )
    } else {
        let message = format!(
            "no device image holds {} of its {}: a plain linker, or a driver that did not look into an archive, \
             dropped the code",
            missing.len(),
            count(part.host.entries.len(), "offload entry point"),
        );
        codes::ENTRY_MISSING
            .says(message)
            .fix("fatbundle repair LIBRARY.a -o LIBRARY.a, and link again")
    };
    Some(finding.symbols(missing))
}

pub(super) fn emptied_modules(survey: &Survey) -> Vec<Finding> {
    let is_module = |container: &&Container| container.loaded && !container.hidden;
    let is_emptied = |container: &&Container| container.device_images().next().is_none();
    let mut modules = survey
        .parts
        .iter()
        .flat_map(|part| &part.node.containers)
        .filter(is_module);
    // `thin --for` and `nvprune` leave nothing of a module that is only for other GPUs.
    let may_be_pruned = (survey.is_archive() || survey.linked().is_some())
        && modules.any(|module| !is_emptied(&module));
    let finding = |part: &Part| {
        let dangling = part
            .host
            .wrappers
            .iter()
            .filter(|wrapper| wrapper.points_at == Pointee::Nothing)
            .count();
        let emptied = part
            .modules
            .iter()
            .filter(|module| !cuda::is_left_to_the_driver(part, module));
        let emptied = emptied.flat_map(|module| &part.node.containers[module.containers.clone()]);
        let number = dangling + emptied.filter(is_module).filter(is_emptied).count();
        let message = format!(
            "the host code registers {} whose device code was removed",
            count(number, "HIP or CUDA module")
        );
        let finding = codes::DEVICE_CODE_REMOVED.says(message).at(part.location());
        (number > 0 && part.faults.is_empty()).then(|| match may_be_pruned && dangling == 0 {
            true => finding.rated(Severity::Warning).fix(
                "none, if it was thinned for GPUs that could not load them; else `fatbundle repair --from` the original",
            ),
            false => finding.fix("build it again, and leave its fatbin section in place"),
        })
    };
    survey.parts.iter().filter_map(finding).collect()
}
