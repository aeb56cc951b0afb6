//! Finishes an object outside any archive: as a library of one member, whose members are then merged.

use fatbundle_format::archive::{self, Member, Style};
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::model::Unit;

use super::lto;
use crate::finish::foreign_triple;
use crate::program::Program;
use crate::repair::compiler;
use crate::repair::job::Job;
use crate::repair::subject::Subject;
use crate::repair::units::object;

/// Takes the file of `subject` if it is a library, and else returns one with that as its only member.
///
/// A stand-alone container has no host code to be finished for, so its library is empty.
pub(super) fn as_library(job: &Job, subject: &mut Subject) -> Result<Inventory> {
    let file = &mut subject.current;
    if file.is_archive() {
        let placeholder = library_of(job, file, &[])?;
        return Ok(std::mem::replace(file, placeholder));
    }

    let mut members = Vec::new();
    if is_object(&file.root) && !subject.is_only_restored {
        let name = Name::of_path(file.path().file_name());
        members.push(Member::new(name, file.root.data.clone()));
    }
    library_of(job, file, &members)
}

/// Returns a library of `members`, without an index, under the path of `file`.
fn library_of(job: &Job, file: &Inventory, members: &[Member]) -> Result<Inventory> {
    let style = Style {
        indexed: false,
        ..Style::default()
    };
    let data = archive::encode(members, &[], style)?;
    let library = Inventory::of(job.context, &file.file, data)?;
    library.read_all();
    Ok(library)
}

fn is_object(unit: &Unit) -> bool {
    unit.is_host() || lto::has_device_code(unit)
}

/// Takes the member out of `error` where that is about one of `subjects` which has no members.
pub(super) fn located(error: Error, subjects: &[Subject]) -> Error {
    let mut files = subjects.iter().map(|subject| &subject.original);
    if files.any(|file| !file.is_archive() && error.file() == Some(file.path())) {
        return error.without_member();
    }
    error
}

/// Gives `subject` what has become of its `library`, if a step has changed that.
pub(super) fn take_result(job: &Job, subject: &mut Subject, library: Inventory) -> Result<()> {
    if subject.current.is_archive() {
        subject.current = library;
        return Ok(());
    }
    // Every change gives a library an index.
    let is_changed = library.archive().is_some_and(|style| style.indexed);
    let data = match library.units()[..] {
        [] => return Ok(()),
        _ if !is_changed || job.options.dry_run => return Ok(()),
        [only] => only.data.clone(),
        ref several => merge(job, several).map_err(|error| error.in_file(library.path()))?,
    };
    job.replace(&mut subject.current, data)
}

fn merge(job: &Job, objects: &[&Unit]) -> Result<Region> {
    let host = object(objects[0])?;
    if !host.is_elf() {
        let cause = "a COFF object cannot take in its finished device code, as COFF has no relocatable link";
        let hint = "put it into a static library with `fatbundle lib`, and repair that";
        return Err(Error::refused(cause).hint(hint));
    }

    let name = match foreign_triple(&host) {
        Some(triple) => format!("{triple}-ld"),
        None => "ld".into(),
    };
    let Some(mut linker) = Program::find("LD", &[name.as_str(), "ld.lld"])? else {
        let cause = format!(
            "{name} is needed to merge the finished device code into the object, and is not on PATH"
        );
        let hint = "name a linker in LD, or repair a static library that holds the object";
        return Err(Error::refused(cause).hint(hint));
    };
    linker.flags.push("-r".into());

    let file = &objects[0].location.file;
    job.step(format!("merge the result into {file} with `{linker}`"));
    let objects = objects.iter().map(|unit| unit.data.clone()).collect();
    Ok(compiler::link_objects(job.context, &linker, objects)?.data)
}
