//! Repairs the files of a folder or package.
//!
//! No file is added there, so a linked file takes its kernels in. The static libraries of each
//! folder are finished together, before the walk that writes.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use fatbundle_format::{Error, FilePath, Region, Result, archive};
use fatbundle_unbundler::files::{Exclusions, Found, Links, Walk};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::model::SideRole;
use fatbundle_unbundler::runtime::sycl::KERNEL_LIBRARY_ENDINGS;
use fatbundle_unbundler::verify::device_wheels;
use fatbundle_unbundler::{Inventory, Severity, digest};

use super::files::Named;
use super::job::{Job, Means};
use super::options::{FileReport, RepairReport};
use super::subject::Subject;
use super::{check, library, linked};
use crate::edit::{FileEdit, Rewrite, Rewritten};

/// A file whose new bytes were worked out before the walk that writes.
struct Prepared {
    /// The fingerprint of the bytes that they were made from, unless those did not matter.
    old_fingerprint: Option<u128>,
    data: Region,
}

/// The result of finishing the static libraries.
#[derive(Default)]
struct Libraries {
    prepared: HashMap<FilePath, Prepared>,
    report: RepairReport,
}

/// Repairs the folder or package, and writes all of the result or nothing.
pub(super) fn repair(means: &Means, tree: &Named) -> Result<RepairReport> {
    let options = means.options;
    let exclusions = Exclusions::new(&options.excluded)?;
    let mut output = None;
    if !options.dry_run {
        require_donors_unharmed(means, tree)?;
        means.create_output_folder()?;
        output = Some(tree.output.as_path());
    }

    let libraries = finish_libraries(means, tree, &exclusions)?;
    if !libraries.report.failures.is_empty() {
        return Ok(failed(libraries.report.failures));
    }
    let rewrite = Rewrite {
        permissions: options.permissions,
        ..Rewrite::new(&options.context, tree.path, &tree.file, output, &exclusions)
    };
    let rewritten = rewrite.run(
        |found, inventory| {
            let result = edit_file(means, &libraries.prepared, found, inventory);
            result.map_err(|error| error.in_file(found.path()))
        },
        |reports| means.require_requests_met().map(|()| reports),
    )?;

    let mut report = libraries.report;
    match rewritten {
        Rewritten::Failed(failures) => return Ok(failed(failures)),
        Rewritten::Done {
            warnings,
            conclusion,
            ..
        } => {
            for of_one_file in conclusion {
                report.absorb(of_one_file);
            }
            report.warnings.extend(warnings);
        }
    }
    report.files = vec![sum_up(tree, &report.files)];
    Ok(report)
}

fn failed(failures: Vec<Error>) -> RepairReport {
    RepairReport {
        failures,
        ..RepairReport::default()
    }
}

fn sum_up(tree: &Named, files: &[FileReport]) -> FileReport {
    FileReport {
        input: tree.file.path.clone(),
        output: tree.output.clone(),
        is_changed: files.iter().any(|file| file.is_changed),
        needs_device_link: false,
        remaining: files.iter().flat_map(|it| it.remaining.clone()).collect(),
    }
}

fn require_donors_unharmed(means: &Means, tree: &Named) -> Result<()> {
    let Ok(output) = tree.output.canonicalize() else {
        return Ok(());
    };
    for file in means.read_files() {
        let path = file.steps()[0];
        if path.canonicalize().is_ok_and(|it| it.starts_with(&output)) {
            let refusal = Error::refused("the output would replace this input");
            return Err(refusal.hint("name another output").in_file(path));
        }
    }
    Ok(())
}

/// Returns what becomes of one file of the walk, and what there is to say about it.
fn edit_file(
    means: &Means,
    prepared: &HashMap<FilePath, Prepared>,
    found: &Found,
    inventory: &Inventory,
) -> Result<(Option<FileEdit>, RepairReport)> {
    let data = &inventory.root.data;
    if let Some(new) = prepared.get(found.path()) {
        if let Some(old) = new.old_fingerprint
            && old != digest::fingerprint(data)?
        {
            return Err(Error::refused("it has changed while it was repaired"));
        }
        let edit = FileEdit::Write(new.data.clone());
        return Ok((Some(edit), RepairReport::default()));
    }
    if inventory.is_no_binary() {
        return Ok((None, lack_of_device_wheels(means, found)?));
    }
    if inventory.is_archive() || is_kernel_library(found.path()) {
        return Ok((None, RepairReport::default()));
    }

    let job = Job::new(means);
    let tree = found.tree.as_deref();
    let mut subject = open(means, found, data.clone())?;
    let files = if inventory.linked().is_some() {
        linked::repair(&job, &mut subject, tree)?;
        vec![check::result(&job, &subject, &[], tree)?]
    } else {
        // Nothing shows which objects of a folder belong together, so none is finished.
        subject.is_only_restored = true;
        library::repair(&job, std::slice::from_mut(&mut subject), tree)?
    };
    job.announce_steps();

    let mut edit = None;
    if subject.has_new_bytes() {
        edit = Some(FileEdit::Write(subject.current.root.data.clone()));
    }
    let report = RepairReport {
        files,
        ..job.into_report()
    };
    Ok((edit, report))
}

/// Says what `verify` does of a wheel whose kernel stores `split` has moved to wheels that are not there.
fn lack_of_device_wheels(means: &Means, found: &Found) -> Result<RepairReport> {
    let mut report = RepairReport::default();
    for finding in device_wheels::check(&means.options.context, found, &[], &mut Vec::new())? {
        if finding.severity == Severity::Error {
            report.files.push(FileReport {
                remaining: vec![check::describe_remaining(&finding.in_file(found.path()))],
                ..FileReport::default()
            });
        }
    }
    Ok(report)
}

/// Such a library is repaired as a part of the file that loads it.
fn is_kernel_library(file: &FilePath) -> bool {
    let name = file.file_name().as_encoded_bytes();
    let mut endings = KERNEL_LIBRARY_ENDINGS.iter();
    endings.any(|ending| name.ends_with(ending.as_bytes()))
}

fn open(means: &Means, found: &Found, data: Region) -> Result<Subject> {
    let file = Inventory::of(&means.options.context, &found.file, data)?;
    Subject::new(file, found.tree.as_deref(), None)
}

fn finish_libraries(means: &Means, tree: &Named, exclusions: &Exclusions) -> Result<Libraries> {
    let context = &means.options.context;
    let mut by_folder: BTreeMap<(Option<FilePath>, PathBuf), Vec<Subject>> = BTreeMap::new();
    let walk = Walk::below(context, tree.path, &tree.file, Links::Skip);
    for found in walk.excluding(exclusions) {
        // What is wrong with a file is told when its turn comes in the walk that writes.
        if found.is_binary()
            && found.hard_link_to.is_none()
            && let Ok(data) = found.data(context)
            && archive::is_archive(&data.head(archive::MAGIC.len() as u64)?)
            && let Ok(subject) = open(means, &found, data)
        {
            let folder = paths::folder_of(found.path().name()).to_owned();
            let place = (found.path().package().cloned(), folder);
            by_folder.entry(place).or_default().push(subject);
        }
    }
    context.check()?;

    let mut libraries = Libraries::default();
    for mut subjects in by_folder.into_values() {
        if let Err(failure) = libraries.finish(means, &mut subjects) {
            context.check()?;
            libraries.report.failures.push(failure);
        }
    }
    Ok(libraries)
}

impl Libraries {
    /// Finishes the libraries of one folder.
    fn finish(&mut self, means: &Means, subjects: &mut [Subject]) -> Result<()> {
        let job = Job::new(means);
        for subject in subjects.iter_mut() {
            library::rebuild_companion(&job, subject)?;
        }
        let files = library::repair(&job, subjects, None)?;

        for subject in subjects.iter() {
            self.add_companion(subject)?;
            if subject.has_new_bytes() {
                let new = Prepared {
                    old_fingerprint: Some(digest::fingerprint(&subject.original.root.data)?),
                    data: subject.current.root.data.clone(),
                };
                self.prepared.insert(subject.original.path().clone(), new);
            }
        }
        job.announce_steps();
        self.report.absorb(RepairReport {
            files,
            ..job.into_report()
        });
        Ok(())
    }

    fn add_companion(&mut self, subject: &Subject) -> Result<()> {
        let Some(data) = &subject.new_companion else {
            return Ok(());
        };
        let Some(old) = subject.original.side_file(SideRole::MicCompanion) else {
            let refusal =
                Error::refused("its MIC companion cannot be added to a folder or package");
            let hint = "repair this library by itself";
            return Err(refusal.hint(hint).in_file(subject.original.path()));
        };
        let new = Prepared {
            old_fingerprint: None,
            data: data.clone(),
        };
        self.prepared.insert(old.file.path.clone(), new);
        Ok(())
    }
}
