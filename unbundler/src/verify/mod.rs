//! Compares what host code will ask for with the device code that is there.

mod against;
mod integrity;
mod library;
mod link;
mod program;
mod targets;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fatbundle_format::Result;

pub use self::integrity::target_mismatch;
use crate::extract::manifest::Manifest;
use crate::finding::codes;
use crate::runtime::{RUNTIMES, Scope};
use crate::survey::Survey;
use crate::{Context, Finding, Inventory};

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
    /// What the checks run in.
    pub context: Context,
}

/// [`Checks`] with their inputs read once, for many files.
pub struct Verifier<'a> {
    checks: &'a Checks,
    against: Vec<Survey>,
    with: Vec<Survey>,
    manifest: Option<Manifest>,
    /// Damage in those inputs, which is reported once.
    input_findings: Mutex<Vec<Finding>>,
}

impl Checks {
    /// The findings for one file, the gravest first. Damage is a finding; a file that cannot be read is an error.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Vec<Finding>> {
        self.verifier()?.verify(Inventory::open_in(&self.context, path), true)
    }

    #[doc(hidden)]
    pub fn verifier(&self) -> Result<Verifier<'_>> {
        let open =
            |paths: &[PathBuf]| paths.iter().map(|path| Survey::open(&self.context, path)).collect::<Result<Vec<_>>>();
        let (against, with, mut findings) = (open(&self.against)?, open(&self.with)?, Vec::new());
        for survey in against.iter().chain(&with).flat_map(Survey::with_side_libraries) {
            findings.extend(survey.parts.iter().map(integrity::faults).collect::<Result<Vec<_>>>()?.concat());
            findings.extend(integrity::no_binary(survey));
        }
        let manifest = self.manifest.as_deref().map(|path| Manifest::read(&self.context, path)).transpose()?;
        Ok(Verifier { checks: self, against, with, manifest, input_findings: findings.into() })
    }

    /// As [`verify_link`], in this context.
    pub fn verify_link(&self, command: &[OsString]) -> Result<Vec<Finding>> {
        link::check(&self.context, command).map(sorted)
    }
}

/// Which inputs of a link command will lose their device code. The command is read, and not run.
pub fn verify_link(command: &[OsString]) -> Result<Vec<Finding>> {
    Checks::default().verify_link(command)
}

fn sorted(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity as u8);
    findings
}

impl Verifier<'_> {
    /// A file that was found in a folder, and not `named`, is passed over where it is no binary.
    pub fn verify(&self, inventory: Result<Inventory>, named: bool) -> Result<Vec<Finding>> {
        match inventory.and_then(Survey::with_side_files) {
            Ok(survey) if !named && survey.inventory.is_no_binary() => Ok(Vec::new()),
            Ok(survey) => self.check(&survey),
            Err(fault) => Ok(vec![codes::of_fault(&fault)?]),
        }
    }

    pub fn check(&self, survey: &Survey) -> Result<Vec<Finding>> {
        let mut findings = survey.with_side_libraries().map(integrity::check).collect::<Result<Vec<_>>>()?.concat();
        findings.extend(integrity::no_binary(survey));
        findings.extend(self.input_findings.lock().map(|mut once| std::mem::take(&mut *once)).unwrap_or_default());
        if let Some(manifest) = &self.manifest {
            findings.extend(integrity::compare_digests(survey, manifest)?);
        }
        let scope = Scope { survey, with: &self.with, strict: self.checks.strict, explained: &[] };
        let explained = match survey.linked() {
            Some(part) => against::check(&scope, part, &self.against)?,
            None => against::check_library(survey, &self.against),
        };
        findings.extend(explained.clone());
        let scope = Scope { explained: &explained, ..scope };
        findings.extend(survey.parts.iter().filter_map(program::emptied_modules));
        for runtime in RUNTIMES {
            findings.extend(runtime.check_file(&scope)?);
        }
        match survey.linked() {
            Some(part) => findings.extend(program::entries(&scope, part)),
            None => findings.extend(library::check(&scope)),
        }
        findings.extend(self.checks.required_targets.iter().flat_map(|pattern| targets::check(survey, pattern)));
        for finding in &mut findings {
            finding.input.get_or_insert_with(|| survey.path().into());
        }
        Ok(sorted(findings))
    }
}
