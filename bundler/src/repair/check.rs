//! Verifies the outputs before they are written.

use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::model::{SideFile, SideRole};
use std::collections::HashSet;
use std::path::Path;

use fatbundle_format::container::Format;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::{Inventory, Unit};
use fatbundle_unbundler::runtime::Reach;
use fatbundle_unbundler::runtime::cuda::links;
use fatbundle_unbundler::runtime::mic::{self, companion_of};
use fatbundle_unbundler::{Finding, Severity};

use super::donors::{findings, refusal};
use super::job::{Job, Outcome};

/// Returns what `verify` will say of the outputs. `read` is the main file, where it was read before.
fn findings_of(
    job: &Job,
    outcome: &Outcome,
    read: Option<Inventory>,
    output: &Path,
) -> Result<(Inventory, Vec<Finding>)> {
    let mut result = match read {
        Some(inventory) if outcome.companion.is_none() => inventory,
        _ => Inventory::of(job.context, &FileRef::on_disk(output), outcome.file.clone())?,
    };
    result.side_files.clear();
    if let Some(data) = &outcome.companion {
        let file = FileRef::planned(&companion_of(output), data.clone());
        let companion = mic::as_side_file(&result, file);
        result.side_files.extend(companion);
    }
    for (path, data) in &outcome.side_libraries {
        let file = FileRef::planned(path, data.clone());
        let library = SideFile::open(job.context, SideRole::KernelLibrary, file);
        result.side_files.push(library);
    }
    let findings = findings(job.context, &result)?;
    Ok((result, findings))
}

/// The first object that a plain linker could not use, or whose kernels it would lose, and why.
fn unfinished<'a>(parts: &[&'a Unit]) -> Option<(&'a Unit, &'static str)> {
    let (reach, served) = (
        Reach::new(parts),
        HashSet::<&[u8]>::from_iter(parts.iter().copied().flat_map(links::served)),
    );
    let cause = |unit: &Unit| {
        if unit.has(Format::UNDECODED) {
            return Some(
                "its device code lies in the compiler's own form for -flto, where it cannot be finished",
            );
        }
        let is_done = match links::awaited(unit).next() {
            _ if !unit.is_host() || !unit.entries().any(|code| code.needs_device_link()) => true,
            // CUDA's device link drops the kernels that no host launches.
            Some(_) => links::awaited(unit).all(|id| served.contains(id)),
            None => {
                links::served(unit).next().is_some() || reach.lost_in_plain_link(unit).is_empty()
            }
        };
        (!is_done).then_some("its device code would still need the vendor's device link")
    };
    parts
        .iter()
        .copied()
        .filter(|unit| !unit.is_linked())
        .find_map(|unit| Some((unit, cause(unit)?)))
}

pub(super) fn checked(
    job: &Job,
    outcome: Outcome,
    read: Option<Inventory>,
    output: &Path,
) -> Result<Outcome> {
    if job.options.dry_run {
        return Ok(outcome);
    }
    let (result, findings) = findings_of(job, &outcome, read, output)?;
    if let Some(finding) = findings
        .iter()
        .find(|finding| finding.severity == Severity::Error)
    {
        return Err(refusal(
            finding,
            "a fault would remain, so nothing was written",
        ));
    }
    let unread = findings
        .iter()
        .find(|finding| finding.is_any(&[codes::UNREADABLE]) && result.is_archive());
    if let Some(finding) = unread.filter(|_| !job.only_restores.get()) {
        return Err(refusal(
            finding,
            "device code that needs a link may lie in this, so nothing was written",
        ));
    }
    let undecided = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Undecided);
    undecided.for_each(|finding| job.warn(refusal(finding, "not checked").to_string()));
    match unfinished(&result.units()) {
        Some(_) if job.only_restores.get() => job.report.borrow_mut().needs_device_link = true,
        Some((unit, cause)) => {
            let error = Error::refused(format!("{cause}, so nothing was written"));
            return Err(error
                .hint("compile it without -flto, or link with the vendor's compiler")
                .within(&unit.location));
        }
        None => {}
    }
    if job.report.borrow().needs_device_link {
        let advice = "to make it suit any linker, repair it with --compiler";
        job.warn(format!(
            "the output still needs the vendor's device link; {advice}"
        ));
    }
    Ok(outcome)
}

/// A rebuilt companion is of use even while the library has another fault.
pub(super) fn companion_alone(
    job: &Job,
    outcome: Outcome,
    fault: Error,
    output: &Path,
) -> Result<Outcome> {
    let (_, mut findings) = findings_of(job, &outcome, None, output)?;
    findings.retain(|finding| finding.severity == Severity::Error);
    if findings
        .iter()
        .any(|finding| finding.is_any(codes::MIC_COMPANION_FAULTS))
    {
        return Err(fault);
    }
    let mut report = job.report.borrow_mut();
    report.steps.truncate(1);
    report.remaining = findings
        .iter()
        .map(|finding| refusal(finding, &format!("[{}] remains", finding.code)).to_string())
        .collect();
    report
        .remaining
        .extend(findings.is_empty().then(|| fault.to_string()));
    Ok(outcome)
}
