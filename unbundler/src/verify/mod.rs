//! Compares what host code will ask for with the device code that is there.

mod against;
mod checks;
mod integrity;
mod library;
mod link;
mod program;
mod runs_on;
mod targets;
mod whole;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fatbundle_format::target::Gpu;
use fatbundle_format::{Name, Result};
use wildmatch::WildMatch;

pub use self::checks::Checks;
pub use self::integrity::target_mismatch;
use self::runs_on::Gate;
use self::whole::Whole;
use crate::extract::manifest::Manifest;
use crate::finding::codes;
use crate::runtime::{RUNTIMES, Scope};
use crate::survey::Survey;
use crate::tree::{self, Found};
use crate::{Finding, Severity, gpus};

impl Checks {
    /// The findings for a file, folder or package, the gravest first.
    /// Damage is a finding; a file that cannot be read is an error.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Vec<Finding>> {
        let mut all = Vec::new();
        let overall = self
            .verifier()?
            .walk(&[path.as_ref().into()], |_, findings| {
                findings.map(|found| all.extend(found))
            })?;
        Ok(sorted([overall, all].concat()))
    }

    #[doc(hidden)]
    pub fn verifier(&self) -> Result<Verifier<'_>> {
        Verifier::new(self)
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

/// [`Checks`] with their inputs read once, for many files.
pub struct Verifier<'a> {
    checks: &'a Checks,
    against: Vec<Survey>,
    with: Vec<Survey>,
    manifest: Option<Manifest>,
    gate: Gate,
    /// Damage in those inputs, which is reported once.
    input_findings: Mutex<Vec<Finding>>,
}

/// What one file adds to the verdict on all.
#[derive(Clone, Default)]
struct Outcome {
    findings: Vec<Finding>,
    /// The GPUs for whose vendor it has code.
    judged: Vec<Gpu>,
    was_held_to_targets: bool,
}

fn sorted(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity as u8);
    findings
}

/// Packages hold a shared library under several names, where a folder would have links.
fn is_twin(found: &Found) -> bool {
    let is_beside = |original: &PathBuf| original.parent() == found.path.parent();
    found.same_as.as_ref().is_some_and(is_beside)
        && Name::of_path(found.path.file_name().unwrap_or_default()).contains(".so")
}

impl<'a> Verifier<'a> {
    fn new(checks: &'a Checks) -> Result<Self> {
        let context = &checks.context;
        let gate = Gate {
            gpus: gpus::parse(&checks.runs_on)?,
            driver: checks
                .cuda_driver
                .as_deref()
                .map(gpus::parse_driver)
                .transpose()?,
            ignored_kernels: checks
                .ignored_kernels
                .iter()
                .map(|pattern| WildMatch::new(pattern))
                .collect(),
        };
        let open = |paths: &[PathBuf]| {
            let counts =
                |found: &Found| found.named || (found.is_binary() && found.same_as.is_none());
            let files = tree::files(context, paths).filter(counts);
            files
                .map(|found| found.open(context).and_then(Survey::with_side_files))
                .collect::<Result<Vec<_>>>()
        };
        let (against, with, mut findings) =
            (open(&checks.against)?, open(&checks.with)?, Vec::new());
        for survey in against
            .iter()
            .chain(&with)
            .flat_map(Survey::with_side_libraries)
        {
            findings.extend(
                survey
                    .parts
                    .iter()
                    .map(integrity::faults)
                    .collect::<Result<Vec<_>>>()?
                    .concat(),
            );
            findings.extend(integrity::no_binary(survey));
        }
        let manifest = checks
            .manifest
            .as_deref()
            .map(|path| Manifest::read(context, path))
            .transpose()?;
        Ok(Self {
            checks,
            against,
            with,
            manifest,
            gate,
            input_findings: findings.into(),
        })
    }

    /// Shows the findings of each file below `paths`, and returns those that concern all of them together.
    pub fn walk(
        &self,
        paths: &[PathBuf],
        mut show: impl FnMut(&Found, Result<Vec<Finding>>) -> Result<()>,
    ) -> Result<Vec<Finding>> {
        let (context, wholes) = (
            &self.checks.context,
            Vec::from_iter(paths.iter().map(Whole::new)),
        );
        let excluded = &self.checks.excluded;
        let files = tree::files(context, paths);
        let files = files.filter(|found| {
            excluded.is_empty() || !wholes[found.argument].excludes(excluded, found)
        });
        let can_share = |found: &Found| excluded.is_empty() && is_twin(found);
        let work = |found: &Found| {
            if can_share(found) {
                Ok(Outcome::default())
            } else {
                self.verify(found, &wholes[found.argument])
            }
        };
        let (mut judged, mut has_targets, mut is_concluded) = (HashSet::new(), false, false);
        let mut of_originals: HashMap<PathBuf, Vec<Finding>> = HashMap::new();
        tree::each_file(context, files, work, |found, outcome| {
            let findings = outcome.map(
                |Outcome {
                     mut findings,
                     judged: gpus,
                     was_held_to_targets,
                 }| {
                    judged.extend(gpus);
                    has_targets |= was_held_to_targets;
                    if let Some(original) = found.same_as.as_ref().filter(|_| can_share(found)) {
                        findings = of_originals.get(original).cloned().unwrap_or_default();
                        let own = findings
                            .iter_mut()
                            .filter(|finding| finding.input.as_ref() == Some(original));
                        own.for_each(|finding| finding.input = Some(found.path.clone()));
                    } else if !findings.is_empty() && !found.named {
                        of_originals.insert(found.path.clone(), findings.clone());
                    }
                    findings
                },
            );
            is_concluded = found.named && paths.len() == 1;
            let overall = if is_concluded {
                self.conclude(&judged, true, &found.path)
            } else {
                Vec::new()
            };
            show(
                found,
                findings.map(|findings| sorted([findings, overall].concat())),
            )
        })?;
        Ok(paths
            .first()
            .filter(|_| !is_concluded)
            .map_or(Vec::new(), |path| self.conclude(&judged, has_targets, path)))
    }

    fn conclude(
        &self,
        judged: &HashSet<Gpu>,
        has_targets: bool,
        path: &std::path::Path,
    ) -> Vec<Finding> {
        let gpus = self
            .gate
            .gpus
            .iter()
            .filter(|gpu| !judged.contains(gpu))
            .map(runs_on::nothing_for);
        let targets = self.checks.required_targets.iter().filter(|_| !has_targets);
        let targets = targets.map(|pattern| targets::absent(&[], &pattern.as_str().into()));
        gpus.chain(targets)
            .map(|finding| Finding {
                input: Some(path.into()),
                ..finding
            })
            .collect()
    }

    fn verify(&self, found: &Found, whole: &Whole) -> Result<Outcome> {
        let survey = match found
            .open(&self.checks.context)
            .and_then(Survey::with_side_files)
        {
            Ok(survey) if !found.named && survey.inventory.is_no_binary() => {
                return Ok(Outcome::default());
            }
            Ok(survey) => survey,
            Err(fault) => {
                let findings = vec![codes::of_fault(&fault)?];
                return Ok(Outcome {
                    findings,
                    judged: self.gate.gpus.clone(),
                    was_held_to_targets: true,
                });
            }
        };
        let mut findings = self.check_with(&survey, &[])?;
        let can_be_supplied =
            |finding: &Finding| finding.is_any(&[codes::KERNEL_MISSING, codes::ENTRY_MISSING]);
        if !found.named && survey.linked().is_some() && findings.iter().any(can_be_supplied) {
            // A supplier that cannot be read has a finding of its own.
            findings = self.check_with(&survey, &whole.suppliers(&survey).unwrap_or_default())?;
        }
        findings.extend(
            self.input_findings
                .lock()
                .map(|mut once| std::mem::take(&mut *once))
                .unwrap_or_default(),
        );
        let mut outcome = Outcome {
            findings,
            ..Outcome::default()
        };
        let has_offload =
            |part: &crate::survey::Part| !part.code.is_empty() || part.wanted().next().is_some();
        if found.named
            || survey
                .with_side_libraries()
                .flat_map(|survey| &survey.parts)
                .any(has_offload)
        {
            let patterns = &self.checks.required_targets;
            outcome.findings.extend(
                patterns
                    .iter()
                    .flat_map(|pattern| targets::check(&survey, pattern)),
            );
            outcome.was_held_to_targets = true;
        }
        for survey in survey.with_side_libraries() {
            let answers = self.gate.check(&survey.inventory).or_else(|fault| {
                let unknown = codes::GPU_UNKNOWN.says(codes::of_fault(&fault)?.message);
                Ok::<_, fatbundle_format::Error>(
                    self.gate
                        .gpus
                        .iter()
                        .map(|gpu| (gpu, vec![unknown.clone()]))
                        .collect(),
                )
            })?;
            for (gpu, findings) in answers {
                outcome.judged.push(gpu.clone());
                outcome.findings.extend(findings);
            }
        }
        outcome
            .findings
            .iter_mut()
            .for_each(|finding| _ = finding.input.get_or_insert_with(|| survey.path().into()));
        Ok(outcome)
    }

    /// The checks that need no other file of the walk.
    pub fn check(&self, survey: &Survey) -> Result<Vec<Finding>> {
        self.check_with(survey, &[]).map(sorted)
    }

    fn check_with(&self, survey: &Survey, suppliers: &[Survey]) -> Result<Vec<Finding>> {
        let mut findings = survey
            .with_side_libraries()
            .map(integrity::check)
            .collect::<Result<Vec<_>>>()?
            .concat();
        findings.extend(integrity::no_binary(survey));
        if let Some(manifest) = &self.manifest {
            findings.extend(integrity::compare_digests(survey, manifest)?);
        }
        let with = &Vec::from_iter(self.with.iter().chain(suppliers));
        let scope = Scope {
            survey,
            with,
            strict: self.checks.strict,
            finished: self.checks.finished,
            gpus: &self.gate.gpus,
            explained: &[],
        };
        let explained = match survey.linked() {
            Some(part) => against::check(&scope, part, &self.against)?,
            None => against::check_library(survey, &self.against),
        };
        findings.extend(explained.clone());
        let scope = Scope {
            explained: &explained,
            ..scope
        };
        findings.extend(program::emptied_modules(survey));
        for runtime in RUNTIMES {
            findings.extend(
                runtime
                    .check_file(&scope)
                    .or_else(|fault| codes::of_fault(&fault).map(|one| vec![one]))?,
            );
        }
        match survey.linked() {
            Some(part) => findings.extend(program::entries(&scope, part)),
            None => findings.extend(library::check(&scope)),
        }
        findings.retain(|finding| {
            !finding.is_any(&[codes::KERNEL_NOT_IN_IMAGE])
                || !finding.symbols.iter().all(|name| self.gate.ignores(name))
        });
        for finding in &mut findings {
            finding.input.get_or_insert_with(|| survey.path().into());
            if self.checks.finished && finding.is_any(&[codes::REGISTRATION_UNREACHABLE]) {
                finding.severity = Severity::Error;
            }
        }
        Ok(findings)
    }
}
