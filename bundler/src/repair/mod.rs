//! Chooses how to put lost device code back, does it, and verifies the result before it is written.

mod compiler;
mod device_link;
mod donors;
mod evidence;
mod linked;
mod mic;
mod openmp;
mod registration;
mod sections;
mod workpiece;

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::output::{Attributes, Outputs};
use fatbundle_unbundler::text::demangle;
use fatbundle_unbundler::verify::{Part, Reach, Survey};
use fatbundle_unbundler::{Checks, Finding, Inventory, Severity, input, system};

use self::donors::Donors;
use self::workpiece::Workpiece;
use crate::{Report, library};

/// How to repair a library, object or linked file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Repair {
    /// Where the device code may come from: good binaries, manifests, original objects, folders of those.
    pub from: Vec<PathBuf>,
    /// The compiler for a device link, with its own flags, quoted as in a shell. By default it is looked for on `PATH`.
    pub compiler: Option<String>,
    /// Whether to stop once the steps are known. No compiler is run, and nothing is written.
    pub dry_run: bool,
}

/// The state that the routes share.
struct Job<'a> {
    options: &'a Repair,
    donors: Donors,
    report: Report,
    announce: &'a dyn Fn(&str),
}

impl Job<'_> {
    fn step(&mut self, step: String) {
        (self.announce)(&step);
        self.report.steps.push(step);
    }
}

/// The repaired file, and the files that go beside it.
struct Outcome {
    file: Region,
    companion: Option<Region>,
    sidecars: Vec<(PathBuf, Region)>,
}

/// The findings that some route can mend.
const MENDABLE: [&str; 8] = [
    "registration-stale",
    "kernel-missing",
    "kernel-library-missing",
    "device-code-removed",
    "tgtsym-missing",
    "mic-companion-missing",
    "mic-companion-empty",
    "mic-companion-stale",
];

fn refusal(finding: &Finding, lead: &str) -> Error {
    let symbols = if finding.symbols.is_empty() {
        String::new()
    } else {
        format!(" ({})", Name::list(finding.symbols.iter().map(demangle)))
    };
    let error = Error::refused(format!("{lead}: {}{symbols}", finding.message)).in_member(finding.member.as_ref());
    let error = finding.input.iter().fold(error, |error, input| error.in_file(input));
    finding.fix.iter().fold(error, |error, fix| error.hint(fix))
}

impl Repair {
    /// Writes a mended `input` to `output`, which may be the same file. On any error nothing is written.
    pub fn write(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Report> {
        self.write_announcing(input.as_ref(), output.as_ref(), &|_| {}).map_err(|error| error.in_file(input.as_ref()))
    }

    /// `announce` hears of each step before it is taken.
    #[doc(hidden)]
    pub fn write_announcing(&self, input: &Path, output: &Path, announce: &dyn Fn(&str)) -> Result<Report> {
        let survey = Survey::open(input)?;
        survey.inventory.unknown_format().map_or(Ok(()), Err)?;
        let (checks, sidecars) = (Checks::default(), survey.sidecars()?);
        let findings = checks.verifier()?.check(&survey, &sidecars)?;
        let in_companion =
            |finding: &Finding| finding.code == "damaged" && finding.input == Some(survey.inventory.companion_path());
        let is_final = |finding: &&Finding| {
            finding.severity == Severity::Error && !MENDABLE.contains(&finding.code) && !in_companion(finding)
        };
        // An unmarked Fortran routine stays a fault, but it should not keep a companion from being rebuilt.
        if let Some(finding) = findings.iter().filter(is_final).find(|finding| finding.code != "mic-symbol-host-only") {
            return Err(refusal(finding, "this cannot be mended here"));
        }
        if let Some(donor) = self.from.iter().find(|donor| input::same_file(donor, output)) {
            return Err(Error::refused("the output would replace this donor")
                .hint("choose another output")
                .in_file(donor));
        }
        let mut job = Job { options: self, donors: Donors::open(&self.from)?, report: Report::default(), announce };
        let mut outcome = match survey.linked() {
            Some(part) => linked::repair(&mut job, &survey, part, &sidecars, output)?,
            None => repair_library(&mut job, &survey, &findings)?,
        };
        let is_still_thin = outcome.file.starts_with(fatbundle_format::archive::THIN_MAGIC)?;
        if is_still_thin && !input::same_file(&input::real_folder_of(input), &input::real_folder_of(output)) {
            outcome.file =
                library::with_units(&survey.inventory, Default::default(), &mut job.report.warnings)?.into_region()?;
        }
        let is_plain = survey.parts.iter().all(|part| part.code.is_empty() && part.wanted().next().is_none());
        if is_plain && job.report.steps.is_empty() && outcome.companion.is_none() {
            let advice =
                "if it should have some, none was compiled: add -fsycl or the offload options, and leave out /Qipo";
            job.report.warnings.push(format!("it has no device code and asks for none; {advice}"));
        }
        if self.dry_run {
            return Ok(job.report);
        }

        let read_back = |path: &Path, data: &Region| Inventory::of(path, data.clone()).map(Survey::of);
        let mut result = read_back(output, &outcome.file)?;
        let companion_path = result.inventory.companion_path();
        result.companion = outcome.companion.as_ref().map(|data| read_back(&companion_path, data).map(Box::new));
        if outcome.companion.is_some() && !input::same_file(&companion_path, &survey.inventory.companion_path()) {
            library::require_place_for_companion(output, survey.inventory.archive.is_some())?;
        }
        let sidecars = outcome.sidecars.iter().map(|(path, data)| read_back(path, data)).collect::<Result<Vec<_>>>()?;
        if let Some(finding) =
            checks.verifier()?.check(&result, &sidecars)?.iter().find(|finding| finding.severity == Severity::Error)
        {
            return Err(refusal(finding, "a fault would remain, so nothing was written"));
        }
        let reach = Reach::new(&result.parts);
        let can_be_finished =
            |part: &&Part| part.code.iter().any(|code| ["sycl", "openmp"].contains(&code.target.family()));
        if result.linked().is_none()
            && result.parts.iter().filter(can_be_finished).any(|part| !reach.lost_in_plain_link(part).is_empty())
        {
            let how = if result.inventory.archive.is_some() {
                "repair it with --compiler"
            } else {
                "put it into a static library and repair that"
            };
            job.report
                .warnings
                .push(format!("the output still needs the vendor's device link; to make it suit any linker, {how}"));
        }

        let mode = input.metadata().ok().map(|metadata| system::ownership(&metadata)[2]);
        let in_place = input::same_file(input, output);
        let mut outputs = Outputs::default();
        let beside = outcome
            .sidecars
            .iter()
            .map(|(path, data)| (path.as_path(), data))
            .chain(outcome.companion.iter().map(|data| (companion_path.as_path(), data)));
        for (path, data) in beside.filter(|_| !(in_place && job.report.steps.is_empty())) {
            outputs.stage_with(
                path,
                data.clone().into(),
                Attributes { mode: mode.map(|mode| mode & 0o777), modified: None },
            )?;
        }
        if !(in_place && outcome.file.same_source(&survey.inventory.data)) {
            outputs.stage_with(output, outcome.file.into(), Attributes { mode, modified: None })?;
        }
        outputs.commit().map(|()| job.report)
    }
}

fn repair_library(job: &mut Job, survey: &Survey, findings: &[Finding]) -> Result<Outcome> {
    let companion = mic::rebuild_companion(job, survey, findings)?;
    let mut piece = Workpiece::new(survey)?;
    sections::restore(job, &mut piece)?;
    if survey.inventory.archive.is_some() {
        registration::drop_stale(job, &mut piece)?;
        registration::connect_own(job, &mut piece)?;
        registration::add_from_donors(job, &mut piece)?;
    }
    sections::refuse_kernels_without_code(job, &piece)?;
    sections::list_symbols(job, &mut piece)?;
    if survey.inventory.archive.is_none() && job.options.compiler.is_some() {
        openmp::finish(job, &mut piece)?;
    }
    // With --from alone, the user has asked for that device code and for no compiler.
    if survey.inventory.archive.is_some() && (job.options.compiler.is_some() || job.options.from.is_empty()) {
        let only_symbols_were_wrong = findings.iter().any(|finding| finding.code == "tgtsym-missing");
        if job.options.compiler.is_some() || !only_symbols_were_wrong || compiler::find_sycl().is_some() {
            registration::add_by_device_link(job, &mut piece)?;
            openmp::finish(job, &mut piece)?;
        }
    }
    Ok(Outcome { file: piece.data(), companion, sidecars: Vec::new() })
}
