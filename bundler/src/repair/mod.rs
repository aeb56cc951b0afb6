//! Chooses how to put lost device code back, does it, and verifies the result before it is written.

mod compiler;
mod device_link;
mod donors;
mod evidence;
mod job;
mod linked;
mod mic;
mod openmp;
mod registration;
mod sections;
mod workpiece;

use std::path::Path;

use fatbundle_format::target::Model;
use fatbundle_format::{Error, Region, Result, archive};
use fatbundle_unbundler::finding::{Rule, codes};
use fatbundle_unbundler::io::output::{Attributes, Outputs};
use fatbundle_unbundler::io::{paths, system};
use fatbundle_unbundler::runtime::{self, mic::companion_of};
use fatbundle_unbundler::survey::{Part, Reach, Survey};
use fatbundle_unbundler::{Checks, Finding, Inventory, Severity};

use self::compiler::Compiler;
use self::donors::{Donors, refusal};
pub use self::job::Repair;
use self::job::{Job, Outcome};
use crate::edit::Changes;
use crate::{Report, companion};

/// The findings that some route can mend, or that must not keep a companion from being rebuilt.
const MENDABLE: &[Rule] = &[
    codes::REGISTRATION_STALE,
    codes::KERNEL_MISSING,
    codes::KERNEL_LIBRARY_MISSING,
    codes::DEVICE_CODE_REMOVED,
    codes::TGTSYM_MISSING,
    codes::MIC_COMPANION_MISSING,
    codes::MIC_COMPANION_EMPTY,
    codes::MIC_COMPANION_STALE,
    codes::MIC_SYMBOL_HOST_ONLY,
];

impl Repair {
    /// Writes a mended `input` to `output`, which may be the same file. On any error nothing is written.
    pub fn write(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Report> {
        self.write_announcing(input.as_ref(), output.as_ref(), &|_| {}).map_err(|error| error.in_file(input.as_ref()))
    }

    /// `announce` hears of each step before it is taken.
    #[doc(hidden)]
    pub fn write_announcing(&self, input: &Path, output: &Path, announce: &dyn Fn(&str)) -> Result<Report> {
        let (context, survey) = (&self.context, Survey::open(&self.context, input)?);
        survey.inventory.require_known()?;
        let findings = Checks::default().verifier()?.check(&survey)?;
        let in_companion =
            |finding: &Finding| finding.is_any(&[codes::DAMAGED]) && finding.input == Some(companion_of(input));
        let is_final = |finding: &&Finding| {
            finding.severity == Severity::Error && !finding.is_any(MENDABLE) && !in_companion(finding)
        };
        findings.iter().find(is_final).map_or(Ok(()), |finding| Err(refusal(finding, "this cannot be mended here")))?;
        if let Some(donor) = self.from.iter().find(|donor| paths::same_file(donor, output)) {
            return Err(Error::refused("the output would replace this donor")
                .hint("choose another output")
                .in_file(donor));
        }
        let job = Job {
            options: self,
            context,
            donors: Donors::open(context, &self.from)?,
            report: Default::default(),
            announce,
        };
        let is_plain = survey
            .parts
            .iter()
            .all(|part| part.code.is_empty() && part.wanted().next().is_none() && part.faults.is_empty());
        let original = survey.inventory.root.data.clone();
        let outcome = match survey.linked() {
            Some(part) => linked::repair(&job, &survey, part, output)?,
            None => repair_library(&job, survey, &findings, output)?,
        };
        let is_unchanged = job.report.borrow().steps.is_empty();
        if is_plain && is_unchanged && outcome.companion.is_none() {
            let advice =
                "if it should have some, none was compiled: add -fsycl or the offload options, and leave out /Qipo";
            job.warn(format!("it has no device code and asks for none; {advice}"));
        }
        if !self.dry_run {
            check_result(&job, &outcome, input, output)?;
            if !(is_unchanged && paths::same_file(input, output)) {
                write(&job, outcome, &original, input, output)?;
            }
        }
        Ok(job.report.into_inner())
    }
}

fn check_result(job: &Job, outcome: &Outcome, input: &Path, output: &Path) -> Result<()> {
    let read_back = |path: &Path, data: &Region| Inventory::of(job.context, path, data.clone()).map(Survey::of);
    let mut result = read_back(output, &outcome.file)?;
    result.companion = outcome.companion.as_ref().map(|data| read_back(&companion_of(output), data).map(Box::new));
    result.side_libraries =
        outcome.side_libraries.iter().map(|(path, data)| read_back(path, data)).collect::<Result<_>>()?;
    if outcome.companion.is_some() && !paths::same_file(&companion_of(output), &companion_of(input)) {
        companion::require_place(job.context, output, result.is_archive())?;
    }
    for finding in Checks::default().verifier()?.check(&result)? {
        match finding.severity {
            Severity::Error => return Err(refusal(&finding, "a fault would remain, so nothing was written")),
            Severity::Undecided => job.warn(refusal(&finding, "not checked").to_string()),
            _ => {}
        }
    }
    let reach = Reach::new(&result.parts);
    let can_be_finished = |part: &&Part| part.code.iter().any(|code| code.is(Model::Sycl) || code.is(Model::OpenMp));
    if result.linked().is_none()
        && result.parts.iter().filter(can_be_finished).any(|part| !reach.lost_in_plain_link(part).is_empty())
    {
        let how = if result.is_archive() {
            "repair it with --compiler"
        } else {
            "put it into a static library and repair that"
        };
        job.warn(format!("the output still needs the vendor's device link; to make it suit any linker, {how}"));
    }
    Ok(())
}

fn write(job: &Job, outcome: Outcome, original: &Region, input: &Path, output: &Path) -> Result<()> {
    let (mode, mut outputs) =
        (input.metadata().ok().map(|metadata| system::ownership(&metadata)[2]), Outputs::new(job.context));
    for (path, data) in
        outcome.side_libraries.into_iter().chain(outcome.companion.map(|data| (companion_of(output), data)))
    {
        outputs.stage_with(&path, data.into(), Attributes { mode: mode.map(|mode| mode & 0o777), modified: None })?;
    }
    if !(paths::same_file(input, output) && outcome.file.same_source(original)) {
        outputs.stage_with(output, outcome.file.into(), Attributes { mode, modified: None })?;
    }
    outputs.commit()
}

fn repair_library(job: &Job, mut piece: Survey, findings: &[Finding], output: &Path) -> Result<Outcome> {
    let (companion, is_archive) = (mic::rebuild_companion(job, &piece, findings)?, piece.is_archive());
    sections::restore(job, &mut piece)?;
    if is_archive {
        registration::drop_stale(job, &mut piece)?;
        registration::connect_own(job, &mut piece)?;
        registration::add_from_donors(job, &mut piece)?;
    }
    sections::refuse_kernels_without_code(job, &piece)?;
    sections::list_symbols(job, &mut piece)?;
    // With --from alone, the user has asked for that device code and for no compiler.
    let only_symbols_were_wrong = findings.iter().any(|finding| finding.is_any(&[codes::TGTSYM_MISSING]));
    let has_compiler = || Compiler::choose(None, runtime::of(Model::Sycl), &Vec::from_iter(&piece.parts)).is_ok();
    if job.options.compiler.is_some()
        || (is_archive && job.options.from.is_empty() && (!only_symbols_were_wrong || has_compiler()))
    {
        if is_archive {
            registration::add_by_device_link(job, &mut piece)?;
        }
        openmp::finish(job, &mut piece)?;
    }
    let mut file = piece.inventory.root.data.clone();
    let stays_in_its_folder = paths::same_file(&paths::real_folder_of(piece.path()), &paths::real_folder_of(output));
    if file.starts_with(archive::THIN_MAGIC)? && !stays_in_its_folder {
        file = Changes::default()
            .apply(&piece.inventory, &mut job.report.borrow_mut().warnings)?
            .into_region(job.context)?;
    }
    Ok(Outcome { file, companion, side_libraries: Vec::new() })
}
