//! A baseline: the findings that a project has looked at, and accepts.

mod names;
mod stored;

use std::collections::BTreeMap;
use std::path::Path;

use fatbundle_format::{Name, Result};

use self::stored::{Accepted, Place};
use super::{FileReport, Verdict};
use crate::finding::codes;
use crate::io::text_file;
use crate::wording::count;
use crate::{Context, Finding, Severity};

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
        let accepted = stored::parse(&text).map_err(|error| error.in_file(path))?;
        Ok(Self { accepted })
    }

    /// Returns the text of its file.
    pub fn to_text(&self) -> Result<String> {
        stored::to_text(&self.accepted)
    }

    /// Accepts what fails in `verdict`, and nothing else.
    ///
    /// What it says about GPUs other than the `checked` ones stays, as that was not looked at.
    pub fn update(&mut self, verdict: &Verdict, checked: &[String]) {
        self.accepted.retain(|place, _| !place.was_checked(checked));
        for file in verdict.files() {
            for (place, found) in failing_in(verdict, file) {
                self.accepted.entry(place).or_default().widen_to(found);
            }
        }
    }

    /// Turns the findings that it accepts into notes, and adds a note on what it need not accept
    /// any more. `checked` are the GPUs that the verdict is about.
    pub fn apply(&self, verdict: &mut Verdict, checked: &[String]) {
        let mut needed: BTreeMap<Place, Accepted> = BTreeMap::new();
        let failing: Vec<_> = verdict.files().map(|it| failing_in(verdict, it)).collect();
        let strict = verdict.strict;

        let files = verdict.subjects.iter_mut().flat_map(|it| &mut it.files);
        for (file, failing) in files.zip(failing) {
            let name = file.name_in_tree.clone();
            for finding in &mut file.findings {
                if finding.severity.fails(strict) {
                    self.accept(finding, &name, &failing);
                }
            }
            file.findings.sort_by_key(|finding| finding.severity);
            for (place, found) in failing {
                needed.entry(place).or_default().widen_to(found);
            }
        }

        if let Some(unused) = self.unused(&needed, checked)
            && let Some(subject) = verdict.subjects.first_mut()
        {
            subject.report_on_itself().add([unused]);
        }
    }

    /// Accepts `finding`, or else leaves it with the kernels and GPUs that are new.
    fn accept(&self, finding: &mut Finding, file: &Path, failing: &BTreeMap<Place, Accepted>) {
        let mut is_known = false;
        let mut excess = Accepted::default();
        let mut new_gpus = Vec::new();
        for place in Place::all_of(file, finding) {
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

    fn unused(&self, needed: &BTreeMap<Place, Accepted>, checked: &[String]) -> Option<Finding> {
        let mut entries = Vec::new();
        for (place, accepted) in &self.accepted {
            if !place.was_checked(checked) {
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

/// Sums up the findings that keep `file` from passing.
fn failing_in(verdict: &Verdict, file: &FileReport) -> BTreeMap<Place, Accepted> {
    let mut failing: BTreeMap<Place, Accepted> = BTreeMap::new();
    for finding in file.findings.iter().filter(|it| verdict.fails(it)) {
        let found = Accepted::of(finding);
        for place in Place::all_of(&file.name_in_tree, finding) {
            failing.entry(place).or_default().add(&found);
        }
    }
    failing
}
