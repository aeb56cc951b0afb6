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

use std::path::{Path, PathBuf};

use fatbundle_format::target::Model;
use fatbundle_format::{Error, ErrorKind, Region, Result, archive};
use fatbundle_unbundler::finding::{Rule, codes};
use fatbundle_unbundler::io::output::{Attributes, Outputs};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::survey::Survey;
use fatbundle_unbundler::{Finding, Severity};

use self::check::{checked, companion_alone};
use self::donors::{Donors, findings, refusal};
pub use self::job::Repair;
use self::job::{Job, Outcome};
use crate::edit::Changes;
use crate::{Report, companion};

/// The findings that some route can mend.
const MENDABLE: &[Rule] = &[
    codes::REGISTRATION_STALE,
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
        self.write_announcing(input.as_ref(), output.as_ref(), &|_| {})
            .map_err(|error| error.in_file(input.as_ref()))
    }

    /// `announce` hears of each step before it is taken.
    #[doc(hidden)]
    pub fn write_announcing(
        &self,
        input: &Path,
        output: &Path,
        announce: &dyn Fn(&str),
    ) -> Result<Report> {
        let (context, survey) = (&self.context, Survey::open(&self.context, input)?);
        survey.inventory.require_known()?;
        let findings = findings(context, &survey)?;
        let in_companion = |finding: &Finding| {
            finding.is_any(&[codes::DAMAGED]) && finding.input == Some(companion_of(input))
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
            Survey::open(context, path)
                .and_then(|survey| survey.inventory.require_known().map(|()| survey))
        };
        let job = Job {
            options: self,
            context,
            donors: Donors::open(context, &self.from)?,
            with: self.with.iter().map(open).collect::<Result<_>>()?,
            added_gpus: targets::parse(&self.add_targets)?,
            found: Default::default(),
            only_restores: Default::default(),
            report: Default::default(),
            announce,
        };
        let is_final = |finding: &&Finding| {
            finding.severity == Severity::Error
                && !finding.is_any(MENDABLE)
                && !in_companion(finding)
        };
        let mendable = findings.iter().find(is_final).map_or(Ok(()), |finding| {
            Err(refusal(finding, "this cannot be mended here"))
        });
        let is_plain = survey.parts.iter().all(|part| {
            part.code.is_empty() && part.wanted().next().is_none() && part.faults.is_empty()
        });
        let original = survey.inventory.root.data.clone();
        let outcome = if survey.linked().is_some() {
            mendable
                .and_then(|()| linked::repair(&job, survey, output))
                .and_then(|outcome| checked(&job, outcome, None, output))?
        } else if self.embed {
            let hint = "an object or static library always holds its kernels, so leave it out";
            return Err(Error::refused("--embed is for programs and shared libraries").hint(hint));
        } else {
            let companion = mic::rebuild_companion(&job, &survey, &findings)?;
            let (is_rebuilt, is_archive) =
                (!job.report.borrow().steps.is_empty(), survey.is_archive());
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
                .then(|| movable(&job, &survey, output))
                .transpose()?;
            let mended = mendable
                .and_then(|()| repair_library(&job, survey, &findings))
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
        if !(self.dry_run || is_unchanged && paths::same_file(input, output)) {
            write(&job, outcome, &original, input, output)?;
        }
        Ok(job.report.into_inner())
    }
}

fn write(
    job: &Job,
    outcome: Outcome,
    original: &Region,
    input: &Path,
    output: &Path,
) -> Result<()> {
    let like_input = input.metadata().map_or(Attributes::default(), |metadata| {
        Attributes::with_mode_of(&metadata)
    });
    let (beside, mut outputs) = (
        Attributes {
            mode_owner: None,
            ..like_input
        },
        Outputs::new(job.context),
    );
    for (path, data) in outcome
        .side_libraries
        .into_iter()
        .chain(outcome.companion.map(|data| (companion_of(output), data)))
    {
        outputs.stage_with(&path, data.into(), beside)?;
    }
    if !(paths::same_file(input, output) && outcome.file.same_source(original)) {
        outputs.stage_with(output, outcome.file.into(), like_input)?;
    }
    outputs.commit()
}

fn repair_library(job: &Job, mut piece: Survey, findings: &[Finding]) -> Result<Survey> {
    let has = |rule| findings.iter().any(|finding| finding.is_any(&[rule]));
    sections::restore(job, &mut piece)?;
    images::restore(job, &mut piece)?;
    let is_link_outdated = targets::add(job, &mut piece)? || has(codes::DEVICE_LINK_STALE);
    let lacks_compiler =
        |piece: &Survey| compiler::choose(job, Model::Sycl, &Vec::from_iter(&piece.parts)).is_err();
    // Unlinked donors and no --compiler ask for the library as it was built, and so does a lost `.tgtsym` without one.
    let restores = job
        .donors
        .objects()
        .any(|part| part.code.iter().any(|code| code.needs_device_link()))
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

fn finish(job: &Job, piece: &mut Survey, is_link_outdated: bool) -> Result<()> {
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
fn movable(job: &Job, piece: &Survey, output: &Path) -> Result<Region> {
    let file = piece.inventory.root.data.clone();
    let stays_in_its_folder = paths::same_file(
        &paths::real_folder_of(piece.path()),
        &paths::real_folder_of(output),
    );
    if !file.starts_with(archive::THIN_MAGIC)? || stays_in_its_folder {
        return Ok(file);
    }
    Changes::default()
        .apply(&piece.inventory, &mut job.report.borrow_mut().warnings)?
        .into_region(job.context)
}
