//! Compares what host code will ask for with the device code that is there.

mod against;
mod expectations;
mod finding;
mod integrity;
mod library;
mod link;
mod mic;
mod program;
mod runtime_symbols;
mod staleness;
mod survey;
mod targets;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use fatbundle_format::{ErrorKind, Result};

pub use self::expectations::{constant_data, is_sycl_kernel, sycl_runtime_version};
pub use self::finding::{Finding, Severity};
pub use self::integrity::target_mismatch;
pub use self::library::Reach;
pub use self::staleness::{is_anchor, source_symbol, stale_registrations};
pub use self::survey::{Code, Part, Survey};
use crate::manifest::Manifest;

/// What to check besides the file itself.
#[derive(Default)]
#[non_exhaustive]
pub struct Checks {
    /// Objects and libraries that went into the link.
    pub against: Vec<PathBuf>,
    /// Libraries that may supply what the file lacks.
    pub with: Vec<PathBuf>,
    /// Globs for targets that must cover every kernel.
    pub required_targets: Vec<String>,
    /// A manifest whose digests the images must have.
    pub manifest: Option<PathBuf>,
    /// Whether to list MIC device symbols that nothing known defines.
    pub strict: bool,
}

/// [`Checks`] with their inputs read once, for many files.
pub struct Verifier<'a> {
    checks: &'a Checks,
    against: Vec<Survey>,
    with: Vec<Survey>,
    manifest: Option<Manifest>,
    /// Damage in those inputs, which is reported once.
    input_findings: OnceLock<Vec<Finding>>,
}

impl Checks {
    /// The findings for one file, the gravest first. Damage is a finding; a file that cannot be read is an error.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Vec<Finding>> {
        self.verifier()?.verify(path.as_ref(), true)
    }

    #[doc(hidden)]
    pub fn verifier(&self) -> Result<Verifier<'_>> {
        let open = |paths: &[PathBuf]| paths.iter().map(|path| Survey::open(path)).collect::<Result<Vec<_>>>();
        let mut with = open(&self.with)?;
        with.extend(with.iter().map(Survey::sidecars).collect::<Result<Vec<_>>>()?.into_iter().flatten());
        let manifest = self.manifest.as_deref().map(Manifest::read).transpose()?;
        Ok(Verifier { checks: self, against: open(&self.against)?, with, manifest, input_findings: OnceLock::new() })
    }
}

/// Which inputs of a link command will lose their device code. The command is read, and not run.
pub fn verify_link(command: &[OsString]) -> Result<Vec<Finding>> {
    link::check(command).map(sorted)
}

fn sorted(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity as u8);
    findings
}

impl Verifier<'_> {
    /// A file that was found in a folder, and not `named`, is passed over where it is no binary.
    pub fn verify(&self, path: &Path, named: bool) -> Result<Vec<Finding>> {
        match Survey::open(path) {
            Ok(survey) if !named && survey.inventory.unknown_format().is_some() => Ok(Vec::new()),
            Ok(survey) => self.check(&survey, &survey.sidecars()?),
            Err(fault) if matches!(fault.kind(), ErrorKind::Damaged | ErrorKind::Unsupported) => {
                Ok(vec![Finding::of_fault(&fault)?])
            }
            Err(failure) => Err(failure),
        }
    }

    /// `sidecars` are the libraries that `repair` wrote for the file.
    pub fn check(&self, survey: &Survey, sidecars: &[Survey]) -> Result<Vec<Finding>> {
        let own: Vec<&Survey> = [survey].into_iter().chain(sidecars).collect();
        let mut findings = Vec::new();
        for survey in &own {
            findings.extend(integrity::check(survey)?);
        }
        findings.extend(no_binary(survey));
        if self.input_findings.get().is_none() {
            let faults =
                self.against.iter().chain(&self.with).flat_map(|survey| &survey.parts).flat_map(integrity::faults);
            let mut faults = faults.collect::<Result<Vec<_>>>()?;
            faults.extend(self.against.iter().chain(&self.with).filter_map(no_binary));
            findings.extend(self.input_findings.set(faults.clone()).map_or(Vec::new(), |()| faults));
        }
        if let Some(manifest) = &self.manifest {
            findings.extend(integrity::compare_digests(&own, manifest)?);
        }
        let suppliers: Vec<&Survey> = own.iter().copied().chain(&self.with).collect();
        match survey.linked() {
            Some(part) => {
                let by_member = against::check(survey, part, &suppliers, &self.against)?;
                findings.extend(program::check(survey, part, &suppliers, &by_member));
                findings.extend(by_member);
            }
            None => {
                findings.extend(library::check(survey, &suppliers));
                findings.extend(against::check_library(survey, &self.against));
            }
        }
        findings.extend(mic::check(survey, &self.with, self.checks.strict)?);
        findings.extend(self.checks.required_targets.iter().flat_map(|pattern| targets::check(&own, pattern)));
        for finding in &mut findings {
            finding.input.get_or_insert_with(|| survey.path().into());
        }
        Ok(sorted(findings))
    }
}

/// The command that mends `file`, with the further arguments in `rest`.
fn repair_command(file: &Path, rest: &str) -> String {
    let file = crate::text::quote(file);
    format!("fatbundle repair {file}{rest} -o {file}")
}

/// A script or an empty file has no kernels to lose, but it is seldom what the user meant to check.
fn no_binary(survey: &Survey) -> Option<Finding> {
    Finding::of_fault(&survey.inventory.unknown_format()?).ok()
}
