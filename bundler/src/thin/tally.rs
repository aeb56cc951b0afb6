//! Sums up what the files of one input have shown.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use fatbundle_format::gpu::{Gpu, Label};
use fatbundle_format::{Error, FilePath, Location, Name, Result};
use fatbundle_unbundler::finding::{Rule, codes};
use fatbundle_unbundler::stores::Store;

use super::facts::{Facts, Left, Removal};
use super::{Saving, Service, Thin, ThinReport, stores};

/// So many files are named in a summary.
const MOST_NAMED: usize = 3;

/// The sum of the facts so far.
pub(super) struct Tally<'a> {
    options: &'a Thin,
    addressed: HashSet<Gpu>,
    service: Service,
    starting: BTreeSet<Gpu>,
    losing: BTreeSet<Gpu>,
    stores: Vec<StoreLoss>,
    emptied: Vec<FilePath>,
    for_other_gpus: Vec<FilePath>,
    with_links: Vec<FilePath>,
    report: ThinReport,
}

/// What one store loses.
struct StoreLoss {
    store: Arc<Store>,
    files: usize,
    bytes: u64,
    /// The labels of the files that go because of `--keep` or `--drop`.
    by_name: BTreeSet<Label>,
}

impl<'a> Tally<'a> {
    /// Starts with no file.
    pub(super) fn new(options: &'a Thin) -> Self {
        Self {
            options,
            addressed: HashSet::new(),
            service: Service::default(),
            starting: BTreeSet::new(),
            losing: BTreeSet::new(),
            stores: Vec::new(),
            emptied: Vec::new(),
            for_other_gpus: Vec::new(),
            with_links: Vec::new(),
            report: ThinReport::default(),
        }
    }

    /// Takes the facts of the next file.
    pub(super) fn add(&mut self, facts: Facts) {
        self.service = self.service.max(facts.service());
        self.addressed.extend(facts.addressed);
        self.starting.extend(facts.starting);
        self.losing.extend(facts.losing);
        if facts.saving.is_some() {
            self.emptied.extend(facts.emptied);
        }
        self.report.files.extend(facts.saving);
        self.report.needs.extend(facts.needs);
        self.report.hollowing.add(facts.hollowing);
        self.report.warnings.extend(facts.warnings);

        if let Some(removal) = facts.removal {
            self.add_removal(removal);
        }
        match facts.left {
            Some(Left::ForOtherGpus(path)) => self.for_other_gpus.push(path),
            Some(Left::HasLinks(path)) => self.with_links.push(path),
            None => {}
        }
    }

    fn add_removal(&mut self, removal: Removal) {
        let known = self
            .stores
            .iter()
            .rposition(|it| Arc::ptr_eq(&it.store, &removal.store));
        let position = known.unwrap_or_else(|| {
            self.stores.push(StoreLoss {
                store: removal.store,
                files: 0,
                bytes: 0,
                by_name: BTreeSet::new(),
            });
            self.stores.len() - 1
        });
        let loss = &mut self.stores[position];
        loss.files += 1;
        loss.bytes += removal.size;
        loss.by_name.extend(removal.label_by_name);
    }

    /// Fails where nothing in `input` runs on any of the GPUs, as one of them is likely mistyped.
    pub(super) fn conclude(mut self, input: &FilePath) -> Result<ThinReport> {
        let named = &self.options.gpus.gpus;
        if self.service == Service::OtherGpus && !self.options.permissions.force {
            let cause = format!("none of its device code runs on {}", Name::list(named));
            let refusal = Error::refused(cause).hint("check the GPU's name, or give --force");
            return Err(refusal.in_file(input));
        }

        self.require_none_half_served(input)?;
        for loss in std::mem::take(&mut self.stores) {
            self.conclude_store(&loss)?;
        }
        self.sum_up_files(input);

        let others: Vec<&Gpu> = named
            .iter()
            .filter(|it| !self.addressed.contains(it))
            .collect();
        if !others.is_empty() {
            let gpus = Name::list(others);
            let message = format!("nothing was dropped for {gpus}: no code is for that maker");
            self.warn(codes::LEFT_AS_IT_IS, input, message);
        }
        self.report.total.path = input.clone();
        Ok(self.report)
    }

    /// Refuses, unless forced, where a GPU can run what one file keeps, and loses code in another.
    fn require_none_half_served(&mut self, input: &FilePath) -> Result<()> {
        let half_served = &self.starting & &self.losing;
        if half_served.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} could run some files, but would lose the code of others",
            Name::list(half_served)
        );
        let loss = codes::FORCED.says(message).at(&Location::of(input));
        let warnings = &mut self.report.warnings;
        self.options
            .permissions
            .allow(loss, "name the GPUs with --for", warnings)
    }

    fn conclude_store(&mut self, loss: &StoreLoss) -> Result<()> {
        let store = &loss.store;
        if !loss.by_name.is_empty() {
            stores::guard(
                self.options,
                store,
                &loss.by_name,
                &mut self.report.warnings,
            )?;
        } else if loss.files == store.files.len() {
            let gpus = Name::list(&self.options.gpus.gpus);
            let message = format!("this store has nothing for {gpus}, so none of its files stays");
            self.warn(codes::CHECK_THE_INPUT, &store.path, message);
        }

        let before: u64 = store.files.iter().map(|file| file.size).sum();
        self.report.files.push(Saving {
            path: store.path.clone(),
            before,
            after: before.saturating_sub(loss.bytes),
            removed_files: loss.files,
        });
        Ok(())
    }

    /// Adds one warning for all files that have fared alike.
    fn sum_up_files(&mut self, input: &FilePath) {
        let gpus = Name::list(&self.options.gpus.gpus);
        if let Some(files) = some_of(&self.emptied, input) {
            let message = format!("no device code runs on {gpus}, so it was dropped, in {files}");
            self.warn(codes::CHECK_THE_INPUT, input, message);
        }
        if let Some(files) = some_of(&self.for_other_gpus, input) {
            let message =
                format!("no device code runs on {gpus}, but it stays as it is, in {files}");
            self.warn(codes::LEFT_AS_IT_IS, input, message);
        }
        if let Some(files) = some_of(&self.with_links, input) {
            let message =
                format!("another GPU may load it through a link, so a store keeps {files}");
            self.warn(codes::LEFT_AS_IT_IS, input, message);
        }
    }

    fn warn(&mut self, rule: Rule, path: &FilePath, message: String) {
        self.report
            .warnings
            .push(rule.says(message).at(&Location::of(path)));
    }
}

/// Returns words such as `a.so, b.so, c.so and 4 more`, for files that lie below `input`.
fn some_of(files: &[FilePath], input: &FilePath) -> Option<String> {
    let mut names = Vec::new();
    for file in files.iter().take(MOST_NAMED) {
        let below = file
            .below(input)
            .filter(|path| !path.as_os_str().is_empty());
        names.push(Name::of_path(below.unwrap_or(file.file_name().into())).to_string());
    }
    match files.len() {
        0 => None,
        number if number > MOST_NAMED => Some(format!(
            "{} and {} more",
            names.join(", "),
            number - MOST_NAMED
        )),
        _ => Some(names.join(", ")),
    }
}
