//! Finishes an object outside any archive: as a library of one member, whose members are then merged.

use crate::finish::foreign_triple;
use fatbundle_format::archive::{Member, Style};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::model::Inventory;

use super::job::Job;
use super::workpiece::{object, reread};
use super::{compiler, lto};
use crate::library;
use crate::program::Program;

pub(super) fn as_library(
    job: &Job,
    piece: &mut Inventory,
    work: impl FnOnce(&mut Inventory) -> Result<()>,
) -> Result<()> {
    if piece.is_archive() {
        return work(piece);
    }
    if !piece.root.is_host() && !piece.units().into_iter().any(lto::has_device_code) {
        return Ok(());
    }
    let name = Name::of_path(piece.path().file_name());
    let member = Member::new(name, piece.root.data.clone());
    let mut library = reread(
        job,
        piece,
        library::encode(job.context, &[member], Style::default(), &mut Vec::new())?,
    )?;
    let steps = job.report.borrow().steps.len();
    work(&mut library)?;
    let mut objects = Vec::from_iter(library.units().into_iter().map(|unit| unit.data.clone()));
    if objects.len() > 1 {
        let host = object(&library.units()[0])?;
        if !host.is_elf() {
            return Err(Error::refused(
                "a COFF object cannot take in its finished device code, as COFF has no relocatable link",
            )
            .hint("put it into a static library with `fatbundle lib`, and repair that"));
        }
        let own = foreign_triple(&host).map_or("ld".into(), |triple| format!("{triple}-ld"));
        let mut linker = Program::find("LD", &[own.as_str(), "ld.lld"])?.ok_or_else(|| {
            Error::refused(format!(
                "{own} is needed to merge the finished device code into the object, and is not on PATH"
            ))
            .hint("name a linker in LD, or repair a static library that holds the object")
        })?;
        linker.flags.push("-r".into());
        job.step(format!("merge the result into the object with `{linker}`"));
        objects = vec![compiler::run(job.context, &linker, objects)?.data];
    }
    if let Some(object) = objects
        .pop()
        .filter(|_| job.report.borrow().steps.len() > steps)
    {
        *piece = reread(job, piece, object)?;
    }
    Ok(())
}
