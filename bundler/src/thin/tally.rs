//! Sums up what the files of one input have shown.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use fatbundle_format::gpu::{Gpu, Label};
use fatbundle_format::{FilePath, Location, Name, Result};
use fatbundle_unbundler::finding::{Rule, codes};
use fatbundle_unbundler::stores::Store;

use super::facts::{Facts, Left, Removal};
use super::scope::Scope;
use super::{Saving, Service, Thin, ThinReport, stores};
use crate::edit::ContainerImageName;

/// So many files are named in a summary.
const MOST_NAMED: usize = 3;

/// The sum of the facts so far.
pub(super) struct Tally<'a> {
    options: &'a Thin,
    addressed: HashSet<Gpu>,
    /// The files that lie in no container image, and then those that each image shows.
    scopes: Vec<Scope>,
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
            scopes: vec![Scope::default()],
            stores: Vec::new(),
            emptied: Vec::new(),
            for_other_gpus: Vec::new(),
            with_links: Vec::new(),
            report: ThinReport::default(),
        }
    }

    /// Takes the facts of the next file, which lies in no container image.
    pub(super) fn add(&mut self, facts: Facts) {
        self.scopes[0].add(&facts);
        self.add_to_report(facts);
    }

    /// Takes the facts of the next file, which lies in a layer. These `images` show it.
    pub(super) fn add_of_layer(&mut self, mut facts: Facts, images: &[Arc<ContainerImageName>]) {
        for image in images {
            self.scope_of(image).add(&facts);
        }

        // No program loads a hidden file, so it does not matter what runs of that.
        if images.is_empty() {
            facts.emptied = None;
            facts.left = None;
            facts.needs.clear();
            facts
                .warnings
                .retain(|it| it.code != codes::CHECK_THE_INPUT.code);
        }
        self.add_to_report(facts);
    }

    fn scope_of(&mut self, image: &Arc<ContainerImageName>) -> &mut Scope {
        let known = self.scopes.iter().rposition(|scope| {
            scope
                .image
                .as_ref()
                .is_some_and(|own| Arc::ptr_eq(own, image))
        });
        let position = known.unwrap_or_else(|| {
            self.scopes.push(Scope::of(image));
            self.scopes.len() - 1
        });
        &mut self.scopes[position]
    }

    fn add_to_report(&mut self, facts: Facts) {
        self.addressed.extend(facts.addressed);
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

    /// Fails where nothing in `input`, or in one of its container images, runs on any of the GPUs.
    pub(super) fn conclude(mut self, input: &FilePath) -> Result<ThinReport> {
        let named = &self.options.gpus.gpus;

        // The input as a whole is served where one of its images is.
        if self
            .scopes
            .iter()
            .any(|it| it.service == Service::NamedGpus)
        {
            self.scopes[0].service = Service::NamedGpus;
        }
        for scope in &self.scopes {
            scope.require_served(self.options, input)?;
            scope.require_none_half_served(self.options, input, &mut self.report.warnings)?;
        }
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

    fn conclude_store(&mut self, loss: &StoreLoss) -> Result<()> {
        let store = &loss.store;
        let mut warnings = Vec::new();
        for scope in &self.scopes {
            if !scope.losing_stores.contains(&store.path) {
                continue;
            }
            let staying = scope.staying_in_stores.get(&store.path);
            let staying = staying.cloned().unwrap_or_default();
            if !loss.by_name.is_empty() {
                stores::guard(self.options, store, &loss.by_name, &staying, &mut warnings)?;
            } else if loss.files == store.files.len() && staying.is_empty() {
                let gpus = Name::list(&self.options.gpus.gpus);
                let message =
                    format!("this store has nothing for {gpus}, so none of its files stays");
                let warning = codes::CHECK_THE_INPUT.says(message);
                warnings.push(warning.at(&Location::of(&store.path)));
            }
        }

        // Several layers or images may have the same to say about a store.
        for warning in warnings {
            if !self.report.warnings.contains(&warning) {
                self.report.warnings.push(warning);
            }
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
