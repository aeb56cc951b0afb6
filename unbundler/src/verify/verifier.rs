//! Walks through what the user named, and judges each path by itself.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Name, Result};

use super::contents::Contents;
use super::file::{Checked, FileChecker};
use super::{Checks, FileReport, Subject, Verdict, link};
use crate::Finding;
use crate::files::{self, Exclusions, Found, Links, Walk};
use crate::package::sniff;

/// Where a folder or an archive has the packages that are published each by itself.
const PUBLISHING_FOLDERS: [&str; 3] = ["", "dist", "wheelhouse"];

impl Checks {
    /// Returns the findings for a file, folder or package, the gravest first.
    ///
    /// Damage is a finding. A file that cannot be read is an error.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Vec<Finding>> {
        let verdict = self.judge(&[path.as_ref().into()])?;
        let mut findings = Vec::new();
        for file in verdict.files() {
            if let Some(error) = &file.error {
                return Err(error.clone());
            }
            findings.extend(file.findings.iter().cloned());
        }
        findings.sort_by_key(|finding| finding.severity);
        Ok(findings)
    }

    /// Judges each of `paths` by itself.
    pub fn judge(&self, paths: &[PathBuf]) -> Result<Verdict> {
        let mut checker = FileChecker::new(self)?;
        let contents = Contents::new(&self.context);
        let exclusions = Exclusions::new(&self.excluded)?;
        let _pipes = self.context.keep_pipes();
        if !self.used.is_empty() {
            checker.read_workload(Walk::new(&self.context, paths, Links::Follow))?;
        }
        let walk = Walk::new(&self.context, paths, Links::Follow).excluding(&exclusions);

        // With exclusions, a copy's original may not have been checked.
        let copies_share_findings = exclusions.is_empty();
        let mut tallies: Vec<Tally> = paths.iter().map(|path| Tally::new(path)).collect();
        files::for_each_file(
            &self.context,
            walk,
            |found| {
                if copies_share_findings
                    && is_copy_of_library(found)
                    && contents.is_listed_as_its_original(found)
                {
                    return Ok(None);
                }
                checker.check_found(found, &contents).map(Some)
            },
            |found, checked| {
                self.context.check()?;
                tallies[found.argument].add(found, checked);
                Ok(())
            },
        )?;

        let mut subjects = Vec::new();
        for tally in tallies {
            subjects.push(tally.conclude(&checker));
        }
        // What is wrong with the inputs that all subjects share is said once.
        let shared = checker.findings_of_inputs().to_vec();
        if !shared.is_empty()
            && let Some(first) = subjects.first_mut()
        {
            first.report_on_itself().add(shared);
        }
        Ok(Verdict {
            subjects,
            strict: self.strict,
        })
    }

    /// Predicts which inputs of a link command will lose their device code.
    ///
    /// The command is read, and not run.
    pub fn judge_link(&self, command: &[OsString]) -> Verdict {
        let program = FilePath::from(command.first().map_or(Path::new(""), Path::new));
        let mut report = FileReport::on(&program);
        match link::check(&self.context, command) {
            Ok(mut findings) => {
                findings.sort_by_key(|finding| finding.severity);
                report.findings = findings;
            }
            Err(error) => report.error = Some(error),
        }

        let subject = Subject {
            path: program,
            files: vec![report],
            file_count: 0,
        };
        Verdict {
            subjects: vec![subject],
            strict: self.strict,
        }
    }
}

/// Returns whether `found` is a copy of an earlier shared library in the same folder.
///
/// Packages hold a shared library under several names, where a folder would have links.
fn is_copy_of_library(found: &Found) -> bool {
    let Some(original) = &found.same_as else {
        return false;
    };
    original.name().parent() == found.path().name().parent()
        && Name::of_path(found.path().file_name()).contains(".so")
}

/// What the files of one subject, or of one published package in it, have shown so far.
///
/// A file without code for a GPU is no fault. That no file has any is known only at the end.
#[derive(Default)]
struct Evidence {
    /// The GPUs for whose maker some file has code.
    judged: HashSet<Gpu>,
    /// Whether some file was checked for the required targets.
    was_held_to_targets: bool,
    /// The GPUs for which some file has no code, but can compile kernels while it runs.
    compiles_for: HashSet<Gpu>,
}

/// Collects the reports on one subject, which is one path that the user named.
struct Tally {
    subject: Subject,
    /// The evidence of the subject comes first. Then comes that of each package in it that is
    /// published by itself.
    evidence: Vec<(FilePath, Evidence)>,
    /// The position of each binary's report.
    binaries: HashMap<FilePath, usize>,
    /// The reports on the stores that are at fault as a whole.
    stores: Vec<FileReport>,
}

impl Tally {
    fn new(path: &Path) -> Self {
        Self {
            subject: Subject {
                path: path.into(),
                files: Vec::new(),
                file_count: 0,
            },
            evidence: vec![(path.into(), Evidence::default())],
            binaries: HashMap::new(),
            stores: Vec::new(),
        }
    }

    /// Adds the report on one file.
    ///
    /// `checked` is `None` for a copy of a library, which gets the findings of its original.
    fn add(&mut self, found: &Found, checked: Result<Option<Checked>>) {
        let mut report = FileReport::on(found.path());
        report.same_as = found.same_as.clone();
        if let Some(tree) = &found.tree {
            self.subject.file_count += 1;
            if tree.path != *found.path() {
                report.name_in_tree = found.path().below(&tree.path).unwrap_or_default();
            }
        } else {
            self.subject.path = found.path().clone();
            self.evidence[0].0 = found.path().clone();
        }

        match checked {
            Ok(Some(mut checked)) => {
                self.take_store_findings(found, &mut checked.findings);
                self.note_evidence(found, &checked);
                report.add(checked.findings);
            }
            Ok(None) => self.copy_from_original(&mut report),
            Err(error) => report.error = Some(error),
        }
        if found.is_binary() {
            let position = self.subject.files.len();
            self.binaries.insert(report.path.clone(), position);
        }
        self.subject.files.push(report);
    }

    /// Each file of a store finds the same gap in it, which is told once.
    fn take_store_findings(&mut self, found: &Found, findings: &mut Vec<Finding>) {
        let (Some(membership), Some(tree)) = (&found.store, &found.tree) else {
            return;
        };
        let path = &membership.store.path;
        for finding in findings.extract_if(.., |it| it.location.file == *path) {
            let known = self.stores.iter().rposition(|report| report.path == *path);
            let position = known.unwrap_or_else(|| {
                let mut report = FileReport::on(path);
                report.name_in_tree = path.below(&tree.path).unwrap_or_default();
                self.stores.push(report);
                self.stores.len() - 1
            });
            if !self.stores[position].findings.contains(&finding) {
                self.stores[position].add([finding]);
            }
        }
    }

    fn copy_from_original(&self, report: &mut FileReport) {
        let position = report.same_as.as_ref().and_then(|it| self.binaries.get(it));
        let Some(original) = position.map(|&at| &self.subject.files[at]) else {
            return;
        };
        report.error = original.error.clone();
        report.findings = original.findings.clone();
        for finding in &mut report.findings {
            if finding.location.file == original.path {
                finding.location.file = report.path.clone();
            }
        }
    }

    fn note_evidence(&mut self, found: &Found, checked: &Checked) {
        let mut positions = vec![0];
        if let Some(package) = published_package(found.path(), &self.subject.path) {
            // The files of one package follow one another.
            if self.evidence.last().is_none_or(|(path, _)| path != package) {
                self.evidence.push((package.clone(), Evidence::default()));
            }
            positions.push(self.evidence.len() - 1);
        }

        for position in positions {
            let evidence = &mut self.evidence[position].1;
            evidence.judged.extend(checked.judged.iter().cloned());
            evidence
                .compiles_for
                .extend(checked.compiles_for.iter().cloned());
            evidence.was_held_to_targets |= checked.was_held_to_targets;
        }
    }

    /// Adds the findings about what none of the files has.
    fn conclude(mut self, checker: &FileChecker) -> Subject {
        self.subject.files.append(&mut self.stores);
        // A file that could not be opened may have what the others lack.
        if self.subject.files.iter().any(|file| file.error.is_some()) {
            return self.subject;
        }
        for (path, evidence) in &self.evidence {
            let mut findings = checker.nothing_for(&evidence.judged, &evidence.compiles_for);
            if !evidence.was_held_to_targets {
                findings.extend(checker.no_targets());
            }
            if !findings.is_empty() {
                self.subject.report_on(path).add(findings);
            }
        }
        if self.subject.files.is_empty() {
            self.subject.report_on_itself().add([checker.no_files()]);
        }
        self.subject
    }
}

/// Returns the package that `file` lies in, if that is published by itself.
///
/// Such a one lies right in the `subject`, which is a folder or an archive, or in its `dist`.
fn published_package<'a>(file: &'a FilePath, subject: &FilePath) -> Option<&'a FilePath> {
    let mut package = file.package()?;
    while let Some(outer) = package.package()
        && outer != subject
    {
        package = outer;
    }

    // The parts of a package, such as the archives in one of conda's, are no packages of their own.
    let is_wheel_or_conda = package
        .name()
        .extension()
        .is_some_and(|end| end == "whl" || end == "conda");
    if package.package().is_some() && (!is_wheel_or_conda || is_wheel(subject)) {
        return None;
    }
    let way = package.below(subject)?;
    let folder = way.parent()?;
    let is_published = PUBLISHING_FOLDERS.iter().any(|it| folder == Path::new(it));
    (is_published && sniff::is_named_like_package(package.name())).then_some(package)
}

fn is_wheel(file: &FilePath) -> bool {
    file.name().extension().is_some_and(|end| end == "whl")
}
