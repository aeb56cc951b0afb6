//! A baseline: the findings that a project has looked at, and accepts.

mod comments;
mod names;
mod place;
mod stored;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use fatbundle_format::{Name, Result};

use self::place::{FileName, Place, wheel_of};
use self::stored::Accepted;
use super::{FileReport, Verdict};
use crate::finding::{Rule, codes};
use crate::io::text_file;
use crate::wording::count;
use crate::{Context, Finding, Severity};

/// The findings that show a broken build, and that no baseline accepts.
const NEVER_ACCEPTED: [Rule; 2] = [codes::DAMAGED, codes::RECORD_MISMATCH];

/// The findings that a project has looked at, and accepts.
///
/// A finding is known by its file, code and GPU, and by how many instances of each kernel it names.
/// Versions and hashes in names do not count, so a baseline survives rebuilds and new releases.
#[derive(Default)]
pub struct Baseline {
    accepted: BTreeMap<Place, Accepted>,
}

impl Baseline {
    /// Reads the baseline in the file at `path`.
    pub fn read(context: &Context, path: &Path) -> Result<Self> {
        let text = text_file::read(context, path)?;
        let accepted = stored::parse(context, &text).map_err(|error| error.in_file(path))?;
        Ok(Self { accepted })
    }

    /// Returns the text of its file.
    pub fn to_text(&self) -> Result<String> {
        stored::to_text(&self.accepted)
    }

    /// Accepts what fails in `verdict`, and nothing else.
    ///
    /// What it says about other wheels, or about GPUs other than the `checked` ones, stays.
    pub fn update(&mut self, verdict: &Verdict, checked: &[String]) {
        let scope = Scope::of(verdict, checked);
        let old = std::mem::take(&mut self.accepted);
        let mut new: BTreeMap<Place, Accepted> = BTreeMap::new();
        for (file, name) in verdict.files().zip(names_in(verdict)) {
            for (place, found) in self.failing_in(file, &name, verdict.strict) {
                new.entry(place).or_default().widen_to(found);
            }
        }

        for (place, accepted) in old {
            if !scope.includes(&place) {
                self.accepted.insert(place, accepted);
            } else if let Some((_, heir)) = new.iter_mut().find(|(it, _)| place.covers(it)) {
                heir.comments.extend(accepted.comments);
            }
        }
        self.accepted.extend(new);
    }

    /// Turns the findings that it accepts into notes, and adds a note on what it need not accept
    /// any more. `checked` are the GPUs that the verdict is about.
    pub fn apply(&self, verdict: &mut Verdict, checked: &[String]) {
        let scope = Scope::of(verdict, checked);
        let names = names_in(verdict);
        let strict = verdict.strict;

        let mut needed: BTreeMap<Place, Accepted> = BTreeMap::new();
        let files = verdict.subjects.iter_mut().flat_map(|it| &mut it.files);
        for (file, name) in files.zip(names) {
            let failing = self.failing_in(file, &name, strict);
            for finding in &mut file.findings {
                if is_open(finding, strict) {
                    self.accept(finding, &name, &failing);
                }
            }
            file.findings.sort_by_key(|finding| finding.severity);
            for (place, found) in failing {
                needed.entry(place).or_default().widen_to(found);
            }
        }

        if let Some(unused) = self.unused(&needed, &scope)
            && let Some(subject) = verdict.subjects.first_mut()
        {
            subject.report_on_itself().add([unused]);
        }
    }

    /// Returns the places of a finding in `file`, each as the entry that is about it has it.
    fn places_of(&self, file: &FileName, finding: &Finding) -> Vec<Place> {
        let mut places = Place::all_of(file, finding);
        for place in &mut places {
            if !self.accepted.contains_key(place)
                && let Some(entry) = self.accepted.keys().find(|entry| entry.covers(place))
            {
                *place = entry.clone();
            }
        }
        places
    }

    /// Sums up the findings that keep `file` from passing, and that may be accepted.
    fn failing_in(
        &self,
        file: &FileReport,
        name: &FileName,
        strict: bool,
    ) -> BTreeMap<Place, Accepted> {
        let mut failing: BTreeMap<Place, Accepted> = BTreeMap::new();
        for finding in file.findings.iter().filter(|it| is_open(it, strict)) {
            let found = Accepted::of(finding);
            for place in self.places_of(name, finding) {
                failing.entry(place).or_default().add(&found);
            }
        }
        failing
    }

    /// Accepts `finding`, or else leaves it with the kernels and GPUs that are new.
    fn accept(&self, finding: &mut Finding, file: &FileName, failing: &BTreeMap<Place, Accepted>) {
        let mut is_known = false;
        let mut excess = Accepted::default();
        let mut new_gpus = Vec::new();
        for place in self.places_of(file, finding) {
            let accepted = self.accepted.get(&place);
            is_known |= accepted.is_some();
            let beyond = failing[&place].beyond(accepted);
            if !beyond.is_empty() {
                new_gpus.extend(place.gpu);
                excess.widen_to(beyond);
            }
        }

        let mut new_symbols = finding.symbols.clone();
        new_symbols.retain(|name| excess.kernels.contains_key(&names::lasting(name)));
        let has_new_unnamed = excess.unnamed > 0 && Accepted::of(finding).unnamed > 0;
        if new_symbols.is_empty() && !has_new_unnamed {
            finding.severity = Severity::Note;
            finding.is_accepted = true;
            finding.fix = None;
        } else if is_known {
            finding.symbols = new_symbols;
            finding
                .gpus
                .retain(|gpu| new_gpus.contains(&gpu.to_string()));
            finding.message += "; this is more than the baseline accepts";
        }
    }

    fn unused(&self, needed: &BTreeMap<Place, Accepted>, scope: &Scope) -> Option<Finding> {
        let mut entries = Vec::new();
        for (place, accepted) in &self.accepted {
            if !scope.includes(place) {
                continue;
            }
            let needed = needed.get(place);
            let unused = accepted.beyond(needed);
            if needed.is_none() {
                entries.push(Name::from(place.to_string()));
            } else if !unused.kernels.is_empty() {
                let kernels = Name::list(unused.kernels.keys());
                entries.push(Name::from(format!("{place}: {kernels}")));
            }
        }

        entries.first()?;
        let message = format!(
            "the baseline accepts {} that no longer occur: {}",
            count(entries.len(), "finding"),
            Name::list(&entries)
        );
        let finding = codes::BASELINE_UNUSED.says(message).symbols(&entries);
        Some(finding.fix("run again with --update-baseline"))
    }
}

/// What one run has looked at.
struct Scope<'a> {
    gpus: &'a [String],
    wheels: HashSet<String>,
}

impl<'a> Scope<'a> {
    fn of(verdict: &Verdict, gpus: &'a [String]) -> Self {
        let wheels = verdict.files().filter_map(|file| wheel_of(&file.path));
        Self {
            gpus,
            wheels: wheels.collect(),
        }
    }

    /// Returns whether the run would have met a finding at `place`.
    fn includes(&self, place: &Place) -> bool {
        let package = place.file.package.as_ref();
        place.gpu.as_ref().is_none_or(|gpu| self.gpus.contains(gpu))
            && package.is_none_or(|package| self.wheels.contains(package))
    }
}

fn names_in(verdict: &Verdict) -> Vec<FileName> {
    verdict.subjects.iter().flat_map(FileName::all_in).collect()
}

/// Returns whether `finding` fails, and is of a kind that may be accepted.
fn is_open(finding: &Finding, strict: bool) -> bool {
    finding.severity.fails(strict) && !finding.is_any(&NEVER_ACCEPTED)
}
