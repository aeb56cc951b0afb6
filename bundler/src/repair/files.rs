//! Repairs the files that the user has named, and writes all of the results or none.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, ErrorKind, FilePath, Region, Result, archive};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::model::{SideRole, Unit};
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::{Context, Inventory, Severity};

use super::donors::findings::verify;
use super::job::{Job, Means};
use super::options::{FileReport, RepairReport};
use super::subject::Subject;
use super::{check, library, linked};
use crate::companion;
use crate::edit::{Changes, FileOutput};
use crate::output::Attributes;

const OWNER_MAY_RUN: u32 = 0o100;

/// So many bytes of static libraries are held in memory. Their members take a hundred small reads each.
const HELD_IN_MEMORY: u64 = 128 << 20;

/// A file, folder or package that the user has named.
pub(super) struct Named<'a> {
    /// What the user has typed.
    pub path: &'a Path,
    /// What that names.
    pub file: FileRef,
    /// Where its result goes.
    pub output: PathBuf,
}

/// Repairs `named`, of which there is at least one. The libraries among them are finished together.
pub(super) fn repair(means: &Means, named: &[Named]) -> Result<RepairReport> {
    let job = Job::new(means);
    let files = mend_and_write(&job, named).map_err(|error| match named {
        [only] => error.in_file(&only.file.path),
        _ => error,
    })?;
    job.announce_steps();
    Ok(RepairReport {
        files,
        ..job.into_report()
    })
}

fn mend_and_write(job: &Job, named: &[Named]) -> Result<Vec<FileReport>> {
    let mut subjects = Vec::new();
    let mut memory_left = HELD_IN_MEMORY;
    for one in named {
        let subject = open(job, one, &mut memory_left);
        subjects.push(subject.map_err(|error| error.in_file(&one.file.path))?);
    }
    require_harmless_outputs(job, named, &subjects)?;
    let (mut linked_files, mut libraries): (Vec<Subject>, Vec<Subject>) = subjects
        .into_iter()
        .partition(|subject| subject.original.linked().is_some());
    if job.options.embed && linked_files.is_empty() {
        let hint = "an object or static library always holds its kernels, so leave it out";
        return Err(Error::refused("--embed is for programs and shared libraries").hint(hint));
    }

    let mut reports = repair_libraries(job, &mut libraries)?;
    for subject in &mut linked_files {
        let report = linked::repair(job, subject, None)
            .and_then(|()| check::result(job, subject, &[], None));
        reports.push(report.map_err(|error| error.in_file(subject.original.path()))?);
    }
    job.turn_to(None);
    job.means.require_requests_met()?;

    libraries.extend(linked_files);
    warn_of_the_unexpected(job, &libraries, &reports);
    if !job.options.dry_run {
        write(job, &libraries)?;
    }
    for subject in libraries {
        subject.original.discard();
        subject.current.discard();
    }
    Ok(reports)
}

fn open(job: &Job, named: &Named, memory_left: &mut u64) -> Result<Subject> {
    let mut data = named.file.data(job.context)?;
    if data.len() <= *memory_left && data.starts_with(archive::MAGIC)? {
        *memory_left -= data.len();
        data = read_whole(job.context, &data)?;
    }
    let file = Inventory::of(job.context, &named.file, data)?;
    file.require_known()?;
    Subject::new(file, None, Some(named.output.clone()))
}

fn read_whole(context: &Context, data: &Region) -> Result<Region> {
    let mut bytes = vec![0; data.len() as usize];
    let middle = data.len() / 2;
    let (start, end) = bytes.split_at_mut(middle as usize);
    let (first, second) = context.join(
        || data.read_into(0, start, "the library"),
        || data.read_into(middle, end, "the library"),
    );
    first.and(second)?;
    Ok(bytes.into())
}

/// Refuses an output that would replace a donor, a side file, a package or another input.
fn require_harmless_outputs(job: &Job, named: &[Named], subjects: &[Subject]) -> Result<()> {
    let mut protected: Vec<&FilePath> = job.means.read_files();
    for subject in subjects {
        let side_files = subject.original.side_files.iter();
        protected.extend(side_files.map(|side_file| &side_file.file.path));
        protected.push(subject.original.path());
    }

    for (one, subject) in named.iter().zip(subjects) {
        for &file in &protected {
            let outermost = file.steps()[0];
            let own_path = subject.original.path().on_disk();
            let is_own = own_path.is_some_and(|own| paths::same_file(own, outermost));
            let replaces_it = !is_own && paths::same_file(outermost, &one.output);
            if replaces_it && !job.options.dry_run {
                let refusal = Error::refused("the output would replace this input");
                return Err(refusal.hint("name another output").in_file(outermost));
            }
        }
    }
    Ok(())
}

fn repair_libraries(job: &Job, libraries: &mut [Subject]) -> Result<Vec<FileReport>> {
    for subject in libraries.iter_mut() {
        library::rebuild_companion(job, subject)?;
        if subject.new_companion.is_some()
            && !job.options.dry_run
            && let Some(output) = &subject.output
            && !is_own_companion(subject, output)
        {
            companion::require_place(job.context, output, subject.original.is_archive())?;
        }
    }
    let companion_steps = job.step_count();

    match (library::repair(job, libraries, None), libraries) {
        (Err(fault), [only])
            if fault.kind() == ErrorKind::Refused && only.new_companion.is_some() =>
        {
            job.undo_steps_after(companion_steps);
            Ok(vec![keep_only_companion(job, only, fault)?])
        }
        (reports, _) => reports,
    }
}

fn is_own_companion(subject: &Subject, output: &Path) -> bool {
    let own = companion_of(subject.original.path().name());
    paths::same_file(&own, &companion_of(output))
}

/// A rebuilt companion is of use even while the library has another `fault`.
fn keep_only_companion(job: &Job, subject: &mut Subject, fault: Error) -> Result<FileReport> {
    job.replace(&mut subject.current, subject.original.root.data.clone())?;
    let mut errors = verify(&check::with_new_side_files(job, subject)?, None)?;
    errors.retain(|finding| finding.severity == Severity::Error);
    if errors
        .iter()
        .any(|it| it.is_any(codes::MIC_COMPANION_FAULTS))
    {
        return Err(fault);
    }

    let mut remaining: Vec<String> = errors.iter().map(check::describe_remaining).collect();
    if remaining.is_empty() {
        remaining.push(fault.to_string());
    }
    Ok(FileReport {
        input: subject.original.path().clone(),
        output: subject.output.clone().unwrap_or_default(),
        is_changed: true,
        needs_device_link: false,
        remaining,
    })
}

fn warn_of_the_unexpected(job: &Job, subjects: &[Subject], reports: &[FileReport]) {
    if reports.iter().any(|report| report.needs_device_link) {
        job.warn(
            "the output still needs the vendor's device link; to make it suit any linker, repair \
             it with --compiler"
                .into(),
        );
    }

    let has_nothing = subjects.iter().all(|subject| {
        !subject.is_changed
            && subject.original.side_files.is_empty()
            && !subject.original.units().into_iter().any(shows_offload)
    });
    if has_nothing {
        job.warn(
            "it has no device code and asks for none; if it should have some, none was compiled: \
             add -fsycl or the offload options, and leave out /Qipo"
                .into(),
        );
    }
}

fn shows_offload(unit: &Unit) -> bool {
    unit.has_device_code() || unit.wanted().next().is_some() || unit.has_faults()
}

fn write(job: &Job, subjects: &[Subject]) -> Result<()> {
    let mut inputs = job.means.inputs();
    for subject in subjects {
        inputs.add_changed(subject.original.path());
        for side_file in &subject.original.side_files {
            inputs.add_changed(&side_file.file.path);
        }
    }

    job.means.create_output_folder()?;
    let mut files = FileOutput::new(job.context, &inputs);
    for subject in subjects {
        if let Some(output) = &subject.output {
            stage_side_files(job, subject, output, &mut files)?;
            let old = &subject.original;
            let new = movable(job, subject, output)?;
            files.stage(old.path(), &old.root.data, output, new.into())?;
        }
    }
    job.with_warnings(|warnings| files.commit(job.options.permissions, warnings))
}

fn stage_side_files(
    job: &Job,
    subject: &Subject,
    output: &Path,
    files: &mut FileOutput,
) -> Result<()> {
    let host = &subject.original;
    if let Some(data) = &subject.new_companion {
        files.outputs.stage(&companion_of(output), data.clone())?;
    } else if let Some(old) = host.side_file(SideRole::MicCompanion) {
        if !is_own_companion(subject, output) {
            companion::require_place(job.context, output, host.is_archive())?;
        }
        files.stage_side_file(host, old, None, output)?;
    }

    for library in &subject.current.side_files {
        files.stage_side_file(host, library, None, output)?;
    }
    if let Some(new) = &subject.new_side_library {
        let attributes = Attributes {
            execute_bits: OWNER_MAY_RUN,
            ..Attributes::default()
        };
        let content = new.data.clone().into();
        files.outputs.stage_with(&new.path, content, attributes)?;
    }
    Ok(())
}

/// Returns the bytes of the result. A thin archive that leaves its folder takes its members along.
fn movable(job: &Job, subject: &Subject, output: &Path) -> Result<Region> {
    let file = &subject.current;
    let old_folder = paths::real_folder_of(file.path().name());
    let stays_in_its_folder = paths::same_file(&old_folder, &paths::real_folder_of(output));
    if stays_in_its_folder || !file.root.data.starts_with(archive::THIN_MAGIC)? {
        return Ok(file.root.data.clone());
    }
    let content = job.with_warnings(|warnings| Changes::default().apply(file, warnings))?;
    content.into_region(job.context)
}
