//! A linked file by itself: is everything that its code will ask for registered?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::Name;

use super::{Code, Finding, Part, Severity, Survey, repair_command};
use crate::text::count;

/// `explained` are the findings that already name the input at fault.
pub(super) fn check(survey: &Survey, part: &Part, suppliers: &[&Survey], explained: &[Finding]) -> Vec<Finding> {
    let code: Vec<&Code> = suppliers.iter().flat_map(|survey| survey.code()).filter(|code| code.ready).collect();
    let mut accounted: HashSet<&Name> = code.iter().flat_map(|code| code.offered()).collect();
    accounted.extend(
        explained.iter().filter(|finding| finding.severity == Severity::Error).flat_map(|finding| &finding.symbols),
    );
    let mut findings = wrappers(part);
    for path in survey
        .sidecar_paths()
        .iter()
        .filter(|path| suppliers.iter().all(|supplier| supplier.path().file_name() != path.file_name()))
    {
        let message =
            format!("{} holds this file's kernels and must lie beside it, but is not there", Name::of_path(path));
        findings.push(Finding::error("kernel-library-missing", message).fix("copy that library along with the file"));
    }

    // Early runtimes search an image that is registered without names.
    let unnamed = code.iter().filter(|code| code.image.record().is_some_and(|record| record.entries.is_empty()));
    let in_unnamed: HashSet<&Name> = unnamed.flat_map(|code| code.kernels()).collect();
    let (unsure, missing): (Vec<&Name>, Vec<&Name>) =
        part.host.kernels.iter().filter(|name| !accounted.contains(name)).partition(|name| in_unnamed.contains(name));
    if !unsure.is_empty() {
        let message =
            "these kernels lie in an image that is registered without their names, which only some runtimes search";
        findings.push(Finding::new(Severity::Undecided, "kernel-undecided", message).symbols(unsure));
    }
    if !missing.is_empty() {
        let cause = match part.host.kernels.len() - missing.len() {
            0 => "no image registers any; it was probably linked without -fsycl".into(),
            arrived => format!("only {arrived} arrived; the device link probably did not see one library or object"),
        };
        let message = format!("the host code launches {}, but {cause}", count(part.host.kernels.len(), "SYCL kernel"));
        let finding = Finding::error("kernel-missing", message).symbols(missing);
        let fix = repair_command(survey.path(), " --from GOOD_BINARY_OR_FAT_LIBRARY");
        findings.push(if part.faults.is_empty() {
            finding.fix(fix)
        } else {
            undecided(finding, "parts of the file could not be read")
        });
    }

    accounted.extend(code.iter().flat_map(|code| code.exports()));
    let missing: BTreeSet<&Name> = part.host.entries.iter().filter(|name| !accounted.contains(name)).collect();
    if !missing.is_empty() {
        let message = format!(
            "no device image holds {} of its {}: a plain linker, or a driver that did not look into an archive, \
             dropped the code",
            missing.len(),
            count(part.host.entries.len(), "offload entry point"),
        );
        let finding = Finding::error("entry-missing", message).symbols(missing);
        let others = || code.iter().filter(|code| !code.is_sycl());
        let registers_elsewhere = others().next().is_none()
            && part
                .host
                .imports
                .iter()
                .any(|name| *name == "__tgt_register_lib" || name.ends_with(b"RegisterFatBinary"));
        findings.push(match others().any(|code| code.is_opaque()) || registers_elsewhere || !part.faults.is_empty() {
            true => undecided(finding, "the file registers device code in a form that is not decoded"),
            false => finding.fix("fatbundle repair LIBRARY.a -o LIBRARY.a, and link again"),
        });
    }
    findings
}

fn undecided(finding: Finding, why: &str) -> Finding {
    let message = format!("no device code was found for these kernels, but {why}");
    Finding { severity: Severity::Undecided, code: "kernel-undecided", message, ..finding }
}

pub(super) fn wrappers(part: &Part) -> Vec<Finding> {
    let mut findings = Vec::new();
    if part.host.wrappers.external {
        let message = "its HIP device code is external: it was moved to side files, which are not checked";
        findings.push(Finding::new(Severity::Note, "device-code-external", message).at(part));
    }
    if part.host.wrappers.dangling > 0 && part.faults.is_empty() {
        let message = format!(
            "the host code registers {} whose device code was removed",
            count(part.host.wrappers.dangling, "HIP or CUDA module")
        );
        findings.push(
            Finding::error("device-code-removed", message)
                .at(part)
                .fix("build it again, and leave its fatbin section in place"),
        );
    }
    findings
}
