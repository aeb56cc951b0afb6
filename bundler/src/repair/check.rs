//! Verifies a file before its repair, and its result before that is written.

use std::collections::HashSet;

use fatbundle_format::container::Format;
use fatbundle_format::{Error, Kind, Result};
use fatbundle_unbundler::files::{FileRef, Tree};
use fatbundle_unbundler::finding::{Rule, codes};
use fatbundle_unbundler::model::{SideFile, SideRole, Unit};
use fatbundle_unbundler::runtime::cuda::links;
use fatbundle_unbundler::runtime::{Reach, mic};
use fatbundle_unbundler::{Finding, Inventory, Severity};

use super::donors::findings::{DAMAGE, refusal, verify};
use super::job::Job;
use super::options::FileReport;
use super::subject::Subject;
use crate::edit::{self, Permissions};

/// The faults that a repair is for. None of them may stand afterwards.
const MENDABLE: &[Rule] = &[
    codes::REGISTRATION_STALE,
    codes::REGISTRATION_UNREACHABLE,
    codes::KERNEL_MISSING,
    codes::KERNEL_LIBRARY_MISSING,
    codes::DEVICE_CODE_REMOVED,
    codes::TGTSYM_MISSING,
    codes::DEVICE_LINK_STALE,
    codes::OBJECTS_MERGED,
    codes::LTO_HIDES_CODE,
    codes::MIC_COMPANION_MISSING,
    codes::MIC_COMPANION_EMPTY,
    codes::MIC_COMPANION_STALE,
];

const CANNOT_BE_MENDED: &str = "this cannot be mended here";

/// Fails where the file is damaged, as an edit could spread that. A MIC companion can be rebuilt.
pub(super) fn require_undamaged(subject: &Subject) -> Result<()> {
    let is_library = subject.original.linked().is_none();
    for finding in &subject.findings {
        let is_in_companion = is_library && finding.location.file != *subject.original.path();
        if finding.severity == Severity::Error && finding.is_any(DAMAGE) && !is_in_companion {
            return Err(refusal(finding, CANNOT_BE_MENDED));
        }
    }
    Ok(())
}

/// Verifies what has become of `subject`, and says so.
///
/// `all` are the files that were repaired together with it, and `tree` is its folder or package.
pub(super) fn result(
    job: &Job,
    subject: &Subject,
    all: &[Subject],
    tree: Option<&Tree>,
) -> Result<FileReport> {
    let mut report = FileReport {
        input: subject.original.path().clone(),
        output: subject.output.clone().unwrap_or_default(),
        is_changed: subject.is_changed,
        ..FileReport::default()
    };
    if job.options.dry_run && subject.is_changed {
        return Ok(report);
    }

    let mut findings = subject.findings.clone();
    if subject.is_changed {
        findings = if has_side_files(subject) {
            verify_change(job, subject, &with_new_side_files(job, subject)?, tree)?
        } else {
            verify_change(job, subject, &subject.current, tree)?
        };
    }
    if subject
        .current
        .entries()
        .any(|it| !it.hollow_kernels().is_empty())
    {
        let lack = "its hollow kernels need their code from a donor";
        if !subject.is_changed && job.means.has_one_file {
            let error = Error::refused(lack).hint("name the file that was thinned with --from");
            return Err(error.in_file(subject.original.path()));
        }
        let finding = codes::HOLLOWED.says(lack).in_file(subject.original.path());
        report.remaining.push(describe_remaining(&finding));
    }
    for finding in &findings {
        if matches!(finding.severity, Severity::Error | Severity::Undecided) {
            require_unrelated(job, subject, finding)?;
            report.remaining.push(describe_remaining(finding));
        }
    }

    if let Some(refusal) = unfinished(subject, all) {
        if !subject.is_only_restored {
            return Err(refusal);
        }
        report.needs_device_link = true;
    }
    Ok(report)
}

fn has_side_files(subject: &Subject) -> bool {
    subject.new_companion.is_some()
        || subject.new_side_library.is_some()
        || !subject.original.side_files.is_empty()
        || !subject.current.side_files.is_empty()
}

/// Returns the findings of `result`, and fails where it needs a newer driver than `subject` did.
fn verify_change(
    job: &Job,
    subject: &Subject,
    result: &Inventory,
    tree: Option<&Tree>,
) -> Result<Vec<Finding>> {
    let permissions = job.options.permissions;
    let has_added_gpus = !job.means.added_gpus.is_empty();
    let (findings, by_driver) = job.context.join(
        || verify(result, tree),
        || require_same_driver(&subject.original, result, has_added_gpus, permissions),
    );
    let findings = findings?;
    by_driver?;
    Ok(findings)
}

fn require_same_driver(
    original: &Inventory,
    result: &Inventory,
    has_added_gpus: bool,
    permissions: Permissions,
) -> Result<()> {
    // No driver runs LTO IR, so only its device link decides which one it needs.
    let mut entries = result.own_entries().into_iter();
    let links_lto = entries.any(|it| it.needs_device_link() && it.kind() == Some(Kind::CudaLto));
    if links_lto && !has_added_gpus {
        return Ok(());
    }
    edit::require_no_newer_driver(original, result, permissions)
}

/// Returns the sentence that says that `finding` still stands.
pub(super) fn describe_remaining(finding: &Finding) -> String {
    refusal(finding, &format!("[{}] remains", finding.code)).to_string()
}

/// Returns the file as it will be found, with the files that will lie beside it.
pub(super) fn with_new_side_files(job: &Job, subject: &Subject) -> Result<Inventory> {
    let data = subject.current.root.data.clone();
    let mut result = Inventory::of(job.context, &subject.current.file, data)?;

    let old_companion = subject.original.side_file(SideRole::MicCompanion);
    let companion = match &subject.new_companion {
        Some(data) => {
            let path = mic::companion_of(result.path().name());
            Some(FileRef::planned(&path, data.clone()))
        }
        None => old_companion.map(|side_file| side_file.file.clone()),
    };
    if let Some(file) = companion {
        let companion = mic::as_side_file(&result, file);
        result.side_files.extend(companion);
    }

    let mut libraries = Vec::new();
    for side_file in &subject.current.side_files {
        libraries.push(side_file.file.clone());
    }
    if let Some(new) = &subject.new_side_library {
        libraries.push(FileRef::planned(&new.path, new.data.clone()));
    }
    for file in libraries {
        let library = SideFile::open(job.context, SideRole::KernelLibrary, file);
        result.side_files.push(library);
    }
    Ok(result)
}

/// Fails unless `finding`, which stands after the repair, has nothing to do with it.
fn require_unrelated(job: &Job, subject: &Subject, finding: &Finding) -> Result<()> {
    if finding.severity == Severity::Undecided {
        let may_hide_code = finding.is(codes::UNREADABLE) && subject.original.is_archive();
        if may_hide_code && !subject.is_only_restored {
            let lead = "device code that needs a link may lie in this, so nothing was written";
            return Err(refusal(finding, lead));
        }
        return Ok(());
    }

    // Whoever only adds a target to a linked file has not asked for its emptied modules back.
    let is_left_alone = finding.is(codes::DEVICE_CODE_REMOVED)
        && subject.original.linked().is_some()
        && job.options.from.is_empty();
    let was_there = subject
        .findings
        .iter()
        .any(|old| old.code == finding.code && old.location.member() == finding.location.member());
    if !was_there || (finding.is_any(MENDABLE) && !is_left_alone) {
        let lead = "a fault would remain, so nothing was written";
        return Err(refusal(finding, lead));
    }
    if !subject.is_changed && job.means.has_one_file {
        return Err(refusal(finding, CANNOT_BE_MENDED));
    }
    Ok(())
}

/// Returns the refusal for the first object that a plain linker could not use, if there is one.
fn unfinished(subject: &Subject, all: &[Subject]) -> Option<Error> {
    let units = subject.current.units();
    let reach = Reach::new(&units);
    let mut served: HashSet<&[u8]> = units.iter().flat_map(|unit| links::served(unit)).collect();
    // Of the objects that share a CUDA device link, only the first takes it in.
    if !subject.current.is_archive() {
        served.extend(all.iter().flat_map(|it| links::served(&it.current.root)));
    }

    for unit in units.iter().filter(|unit| !unit.is_linked()) {
        let cause = if unit.has(Format::UNDECODED) {
            "its device code lies in the compiler's own form for -flto, where it cannot be finished"
        } else if needs_device_link(unit, &reach, &served) {
            "its device code would still need the vendor's device link"
        } else {
            continue;
        };
        let refusal = Error::refused(format!("{cause}, so nothing was written"));
        let hint = "compile it without -flto, or link with the vendor's compiler";
        return Some(refusal.hint(hint).within(&unit.location));
    }
    None
}

/// `served` are the ids of the CUDA modules that have their device link.
fn needs_device_link<'a>(unit: &'a Unit, reach: &Reach<'a>, served: &HashSet<&[u8]>) -> bool {
    if !unit.is_host() || !unit.entries().any(|entry| entry.needs_device_link()) {
        return false;
    }
    // CUDA's device link drops the kernels that no host launches, so it is known by its symbols.
    if links::awaited(unit).next().is_some() {
        return !links::awaited(unit).all(|id| served.contains(id));
    }
    links::served(unit).next().is_none() && !reach.lost_in_plain_link(unit).is_empty()
}
