//! Mends a program or shared library without linking it again.
//!
//! `kernels` finds the SYCL images that it lacks. They go into the file itself through `embed`, or
//! into a library beside it through `side_library`. `sycl_runtime` says what is to take them.

mod embed;
mod kernels;
mod side_library;
mod sycl_runtime;

use fatbundle_format::container::Format;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::files::Tree;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::{Finding, Inventory};

use super::job::Job;
use super::subject::Subject;
use super::{check, images, targets};

/// Gives `subject` all that it lacks and the options supply. `tree` is its folder or package.
pub(super) fn repair(job: &Job, subject: &mut Subject, tree: Option<&Tree>) -> Result<()> {
    job.turn_to(Some(subject.original.path()));
    check::require_undamaged(subject)?;
    if tree.is_none() {
        refuse_gfx_code(job, &subject.original.root)?;
    }
    // A compiler may take minutes, so this refusal must not wait for it.
    if !job.options.permissions.force && will_compile(job, subject)? {
        check_signature(job, subject)?;
    }

    let steps = job.step_count();
    images::restore(job, &mut subject.current)?;
    targets::add(job, &mut subject.current)?;

    // In a folder or package, another library may supply the kernels.
    let lacks_kernels = tree.is_none() || subject.findings.iter().any(is_about_missing_kernels);
    let has_side_library = tree.is_none() && !job.options.embed;
    embed::add(
        job,
        &mut subject.current,
        lacks_kernels && !has_side_library,
    )?;
    if has_side_library {
        side_library::add(job, subject)?;
    }

    subject.is_changed = job.step_count() > steps;
    if subject.has_new_bytes() || (job.options.dry_run && subject.is_changed) {
        check_signature(job, subject)?;
    }
    Ok(())
}

fn is_about_missing_kernels(finding: &Finding) -> bool {
    finding.is(codes::KERNEL_MISSING)
}

fn will_compile(job: &Job, subject: &Subject) -> Result<bool> {
    let links_kernels = subject.findings.iter().any(is_about_missing_kernels)
        && job.means.donors.have_unlinked_code()
        && subject.original.side_files.is_empty();
    Ok(links_kernels || targets::has_work(job, &subject.current)?)
}

fn check_signature(job: &Job, subject: &Subject) -> Result<()> {
    let unit = &subject.original.root;
    let permissions = job.options.permissions;
    job.with_warnings(|warnings| crate::linked::check_signature(unit, permissions, warnings))
}

fn refuse_gfx_code(job: &Job, file: &Unit) -> Result<()> {
    let mut donors = job.means.donors.files.iter().flat_map(Inventory::units);
    if !file.has(Format::GFX_BINARY)
        && donors.any(|it| it.has(Format::GFX_OBJECT) || it.has(Format::GFX_BINARY))
    {
        let cause =
            "GFX code cannot be added to a linked file, as only Intel's linker knows its form";
        return Err(Error::refused(cause).hint("link with xilink"));
    }
    Ok(())
}
