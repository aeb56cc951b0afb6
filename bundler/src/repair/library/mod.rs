//! Mends static libraries, objects and stand-alone containers, and finishes them together.
//!
//! `companion` rebuilds a MIC companion, and `sections` puts back what an object has lost. `lto`
//! compiles hosts that are bitcode, and `lone` lets an object pass for a library while it is finished.

mod companion;
mod lone;
mod lto;
mod sections;

use fatbundle_format::Result;
use fatbundle_format::gpu::Model;
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::files::Tree;
use fatbundle_unbundler::finding::codes;

pub(super) use self::companion::rebuild_companion;
use super::job::Job;
use super::link::{self, Library};
use super::options::FileReport;
use super::subject::Subject;
use super::{check, compiler, images, targets};

/// Repairs `subjects`, none of which is a linked file, and verifies the results.
///
/// `tree` is the folder or package that they lie in.
pub(super) fn repair(
    job: &Job,
    subjects: &mut [Subject],
    tree: Option<&Tree>,
) -> Result<Vec<FileReport>> {
    let mut libraries = Vec::new();
    for subject in subjects.iter_mut() {
        let path = subject.original.path().clone();
        job.turn_to(Some(&path));
        libraries.push(put_back(job, subject).map_err(|error| error.in_file(&path))?);
    }
    job.turn_to(None);

    let is_only_restored = is_only_restored(job, subjects, &libraries);
    let steps = job.step_count();
    finish(job, &mut libraries, is_only_restored).map_err(|it| lone::located(it, subjects))?;

    // A dry run leaves the libraries as they are, so only its steps show a change.
    let would_change = job.options.dry_run && job.step_count() > steps;
    for (subject, library) in subjects.iter_mut().zip(libraries) {
        lone::take_result(job, subject, library.file)?;
        subject.is_only_restored = is_only_restored;
        subject.is_changed |= subject.has_new_bytes() || would_change;
    }

    let mut reports = Vec::new();
    for subject in subjects.iter() {
        let report = check::result(job, subject, subjects, tree);
        reports.push(report.map_err(|error| error.in_file(subject.original.path()))?);
    }
    Ok(reports)
}

/// Takes the steps that concern all `libraries`. Those that are only restored see no compiler.
fn finish(job: &Job, libraries: &mut [Library], is_only_restored: bool) -> Result<()> {
    if !is_only_restored {
        for library in libraries.iter_mut() {
            lto::compile_hosts(job, &mut library.file)?;
        }
    }
    link::connect_finished_code(job, libraries)?;
    for library in libraries.iter_mut() {
        sections::refuse_kernels_without_code(job, &library.file)?;
        sections::list_symbols(job, &mut library.file)?;
    }
    if !is_only_restored {
        link::finish(job, libraries)?;
    }
    Ok(())
}

/// Gives `subject` the sections and images that it has lost, and returns it as a library.
fn put_back(job: &Job, subject: &mut Subject) -> Result<Library> {
    check::require_undamaged(subject)?;
    let steps = job.step_count();
    sections::restore(job, &mut subject.current)?;
    images::restore(job, &mut subject.current)?;
    let has_new_target = targets::add(job, &mut subject.current)?;
    subject.is_changed |= job.step_count() > steps;

    let mut findings = subject.findings.iter();
    let has_stale_link = findings.any(|finding| finding.is(codes::DEVICE_LINK_STALE));
    Ok(Library {
        is_lone_object: !subject.current.is_archive(),
        has_outdated_cuda_link: has_new_target || has_stale_link,
        file: lone::as_library(job, subject)?,
    })
}

/// Returns whether the user has asked for the files as they were built, and for no device link.
///
/// Unlinked donors and no `--compiler` ask for that, and so does a lost `.tgtsym` where there is no
/// compiler to be had.
fn is_only_restored(job: &Job, subjects: &[Subject], libraries: &[Library]) -> bool {
    if libraries.iter().any(|it| it.has_outdated_cuda_link) {
        return false;
    }
    if subjects.iter().any(|subject| subject.is_only_restored) {
        return true;
    }
    if job.options.compiler.is_some() {
        return false;
    }
    job.means.donors.have_unlinked_code()
        || subjects.iter().zip(libraries).any(|(subject, library)| {
            lacks_symbol_table(subject) && lacks_sycl_compiler(job, &library.file)
        })
}

fn lacks_symbol_table(subject: &Subject) -> bool {
    let mut findings = subject.findings.iter();
    findings.any(|finding| finding.is(codes::TGTSYM_MISSING))
}

fn lacks_sycl_compiler(job: &Job, file: &Inventory) -> bool {
    compiler::for_link(job, Model::Sycl, &file.units()).is_err()
}
