//! Chooses how to put lost device code back, does it, and verifies the result before it is written.

mod check;
mod compiler;
mod cuda;
mod device_link;
mod donors;
mod embed;
mod evidence;
mod images;
mod job;
mod kernels;
mod linked;
mod lone;
mod lto;
mod merge;
mod mic;
mod offer;
mod registration;
mod sections;
mod targets;
mod workpiece;

use fatbundle_unbundler::gpus::parse_driver;
use fatbundle_unbundler::runtime;
use std::path::{Path, PathBuf};

use crate::output::{Attributes, Inputs};
use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, ErrorKind, Region, Result, archive};
use fatbundle_unbundler::finding::{Rule, codes};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::model::Inventory;
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::{Finding, Severity};

use self::check::{checked, companion_alone};
use self::donors::{Donors, findings, refusal};
pub use self::job::Repair;
use self::job::{Job, Outcome};
use crate::edit::{self, Changes, FileOutput, Permissions};
use crate::{Report, companion};

const OWNER_MAY_RUN: u32 = 0o100;

/// The findings that some route can mend.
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

impl Repair {
    /// Writes a mended `input` to `output`, which may be the same file. On any error nothing is written.
    pub fn write(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Report> {
        self.mend(input.as_ref(), output.as_ref())
            .map_err(|error| error.in_file(input.as_ref()))
    }

    fn mend(&self, input: &Path, output: &Path) -> Result<Report> {
        let (context, inventory) = (&self.context, Inventory::open_in(&self.context, input)?);
        let original = Inventory::of(context, &inventory.file, inventory.root.data.clone())?;
        inventory.require_known()?;
        let findings = findings(context, &inventory)?;
        let in_companion = |finding: &Finding| {
            finding.is_any(&[codes::DAMAGED]) && finding.location.file != *original.path()
        };
        if let Some(donor) = self
            .from
            .iter()
            .chain(&self.with)
            .find(|donor| paths::same_file(donor, output))
        {
            return Err(Error::refused("the output would replace this donor")
                .hint("choose another output")
                .in_file(donor));
        }
        let open = |path: &PathBuf| {
            Inventory::open_in(context, path)
                .and_then(|inventory| inventory.require_known().map(|()| inventory))
        };
        let job = Job {
            options: self,
            context,
            donors: Donors::open(context, &self.from)?,
            with: self.with.iter().map(open).collect::<Result<_>>()?,
            added_gpus: targets::parse(context, &self.add_targets)?,
            found: Default::default(),
            only_restores: Default::default(),
            report: Default::default(),
            permissions: Permissions {
                force: self.force,
                cuda_driver: self.cuda_driver.as_deref().map(parse_driver).transpose()?,
            },
        };
        let is_final = |finding: &&Finding| {
            finding.severity == Severity::Error
                && !finding.is_any(MENDABLE)
                && !in_companion(finding)
        };
        let mendable = findings.iter().find(is_final).map_or(Ok(()), |finding| {
            Err(refusal(finding, "this cannot be mended here"))
        });
        let is_plain = inventory.units().into_iter().all(|unit| {
            unit.entries().next().is_none()
                && unit.wanted().next().is_none()
                && unit.faults().is_empty()
        });

        let outcome = if inventory.linked().is_some() {
            mendable
                .and_then(|()| linked::repair(&job, inventory, output))
                .and_then(|outcome| checked(&job, outcome, None, output))?
        } else if self.embed {
            let hint = "an object or static library always holds its kernels, so leave it out";
            return Err(Error::refused("--embed is for programs and shared libraries").hint(hint));
        } else {
            let companion = mic::rebuild_companion(&job, &inventory, &findings)?;
            let (is_rebuilt, is_archive) = (
                !job.report.borrow().steps.is_empty(),
                inventory.is_archive(),
            );
            if companion.is_some()
                && !self.dry_run
                && !paths::same_file(&companion_of(output), &companion_of(input))
            {
                companion::require_place(context, output, is_archive)?;
            }
            let outcome = |file| Outcome {
                file,
                companion: companion.clone(),
                side_libraries: Vec::new(),
            };
            let fallback = is_rebuilt
                .then(|| movable(&job, &inventory, output))
                .transpose()?;
            let mended = mendable
                .and_then(|()| repair_library(&job, inventory, &findings))
                .and_then(|piece| {
                    checked(
                        &job,
                        outcome(movable(&job, &piece, output)?),
                        Some(piece),
                        output,
                    )
                });
            match (mended, fallback) {
                (Err(fault), Some(file)) if fault.kind() == ErrorKind::Refused => {
                    companion_alone(&job, outcome(file), fault, output)?
                }
                (mended, _) => mended?,
            }
        };
        let is_unchanged = job.report.borrow().steps.is_empty();
        if is_plain && is_unchanged && outcome.companion.is_none() {
            let advice = "if it should have some, none was compiled: add -fsycl or the offload options, and leave out /Qipo";
            job.warn(format!("it has no device code and asks for none; {advice}"));
        }
        if !self.dry_run && !is_unchanged {
            let result = Inventory::of(context, &original.file, outcome.file.clone())?;
            edit::require_no_newer_driver(&original, &result, job.permissions)?;
        }
        if !(self.dry_run || is_unchanged && paths::same_file(input, output)) {
            write(&job, outcome, &original, output)?;
        }
        Ok(job.report.into_inner())
    }
}

fn write(job: &Job, outcome: Outcome, original: &Inventory, output: &Path) -> Result<()> {
    let mut inputs = Inputs::changing(original.path());
    for path in job.options.from.iter().chain(&job.options.with) {
        inputs.add_named(path);
    }
    for donor in &job.donors.files {
        inputs.add(donor.path());
    }
    for side_file in runtime::side_files(original) {
        inputs.add_changed(&side_file.file.path);
    }

    let mut files = FileOutput::new(job.context, &inputs);
    for (path, data) in outcome.side_libraries {
        let attributes = Attributes {
            execute_bits: OWNER_MAY_RUN,
            ..Attributes::default()
        };
        files.outputs.stage_with(&path, data.into(), attributes)?;
    }
    if let Some(data) = outcome.companion {
        files.outputs.stage(&companion_of(output), data)?;
    }
    files.stage(
        original.path(),
        &original.root.data,
        output,
        outcome.file.into(),
    )?;
    files.commit(job.permissions, &mut job.report.borrow_mut().warnings)
}

fn repair_library(job: &Job, mut piece: Inventory, findings: &[Finding]) -> Result<Inventory> {
    let has = |rule| findings.iter().any(|finding| finding.is_any(&[rule]));
    sections::restore(job, &mut piece)?;
    images::restore(job, &mut piece)?;
    let is_link_outdated = targets::add(job, &mut piece)? || has(codes::DEVICE_LINK_STALE);
    let lacks_compiler =
        |piece: &Inventory| compiler::choose(job, Model::Sycl, &piece.units()).is_err();
    // Unlinked donors and no --compiler ask for the library as it was built, and so does a lost `.tgtsym` without one.
    let restores = job
        .donors
        .objects()
        .any(|unit| unit.entries().any(|code| code.needs_device_link()))
        || (job.donors.has_manifest
            && job
                .donors
                .modules
                .iter()
                .flat_map(|offer| &offer.keys)
                .any(|(ready, _)| !ready))
        || (has(codes::TGTSYM_MISSING) && lacks_compiler(&piece));
    job.only_restores
        .set(restores && job.options.compiler.is_none() && !is_link_outdated);
    let steps = job.report.borrow().steps.len();
    match finish(job, &mut piece, is_link_outdated) {
        // An object that is given donors alone has never had to come out finished.
        Err(fault)
            if fault.kind() == ErrorKind::Refused
                && job.has_donors_alone()
                && !piece.is_archive() =>
        {
            job.report.borrow_mut().steps.truncate(steps);
            job.warn(format!("it is not finished: {}", fault.description()));
            job.only_restores.set(true);
        }
        result => result?,
    }
    Ok(piece)
}

fn finish(job: &Job, piece: &mut Inventory, is_link_outdated: bool) -> Result<()> {
    lone::as_library(job, piece, |piece| {
        if !job.only_restores.get() {
            lto::compile_hosts(job, piece)?;
        }
        registration::drop_stale(job, piece)?;
        registration::connect_own(job, piece)?;
        registration::add_from_donors(job, piece)?;
        sections::refuse_kernels_without_code(job, piece)?;
        sections::list_symbols(job, piece)?;
        merge::seal_finished(job, piece)?;
        if !job.only_restores.get() {
            registration::add_by_device_link(job, piece)?;
            merge::finish(job, piece)?;
            cuda::finish(job, piece, is_link_outdated)?;
        }
        Ok(())
    })
}

/// The bytes of `piece`. A thin archive that leaves its folder takes its members along.
fn movable(job: &Job, piece: &Inventory, output: &Path) -> Result<Region> {
    let file = piece.root.data.clone();
    let stays_in_its_folder = paths::same_file(
        &paths::real_folder_of(piece.path().name()),
        &paths::real_folder_of(output),
    );
    if !file.starts_with(archive::THIN_MAGIC)? || stays_in_its_folder {
        return Ok(file);
    }
    Changes::default()
        .apply(&piece, &mut job.report.borrow_mut().warnings)?
        .into_region(job.context)
}
