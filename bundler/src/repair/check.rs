//! Verifies the outputs before they are written.

use std::collections::HashSet;
use std::path::Path;

use fatbundle_format::container::Format;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::runtime::cuda::finish::links;
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::survey::{Part, Reach, Survey};
use fatbundle_unbundler::{Finding, Inventory, Severity};

use super::donors::{findings, refusal};
use super::job::{Job, Outcome};

/// What `verify` will say of the outputs. `read` is the survey of the main file, where there is one already.
fn findings_of(
    job: &Job,
    outcome: &Outcome,
    read: Option<Survey>,
    output: &Path,
) -> Result<(Survey, Vec<Finding>)> {
    let read_back =
        |path: &Path, data: &Region| Inventory::of(job.context, path, data.clone()).map(Survey::of);
    let mut result = read
        .filter(|_| outcome.companion.is_none())
        .map_or_else(|| read_back(output, &outcome.file), Ok)?;
    result.companion = outcome
        .companion
        .as_ref()
        .map(|data| read_back(&companion_of(output), data).map(Box::new));
    result.side_libraries = outcome
        .side_libraries
        .iter()
        .map(|(path, data)| read_back(path, data))
        .collect::<Result<_>>()?;
    findings(job.context, &result).map(|findings| (result, findings))
}

/// The first object that a plain linker could not use, or whose kernels it would lose, and why.
fn unfinished(parts: &[Part]) -> Option<(&Part, &'static str)> {
    let (reach, served) = (
        Reach::new(parts),
        HashSet::<&[u8]>::from_iter(parts.iter().flat_map(links::served)),
    );
    let cause = |part: &Part| {
        if part.has(Format::UNDECODED) {
            return Some(
                "its device code lies in the compiler's own form for -flto, where it cannot be finished",
            );
        }
        let is_done = match links::awaited(part).next() {
            _ if !part.node.is_host() || !part.code.iter().any(|code| code.needs_device_link()) => {
                true
            }
            // CUDA's device link drops the kernels that no host launches.
            Some(_) => links::awaited(part).all(|id| served.contains(id)),
            None => {
                links::served(part).next().is_some() || reach.lost_in_plain_link(part).is_empty()
            }
        };
        (!is_done).then_some("its device code would still need the vendor's device link")
    };
    parts
        .iter()
        .filter(|part| !part.node.is_linked())
        .find_map(|part| Some((part, cause(part)?)))
}

pub(super) fn checked(
    job: &Job,
    outcome: Outcome,
    read: Option<Survey>,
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
    match unfinished(&result.parts) {
        Some(_) if job.only_restores.get() => job.report.borrow_mut().needs_device_link = true,
        Some((part, cause)) => {
            let error = Error::refused(format!("{cause}, so nothing was written"));
            return Err(error
                .hint("compile it without -flto, or link with the vendor's compiler")
                .within(part.location()));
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
