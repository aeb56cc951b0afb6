//! Thins one object, library or program.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fatbundle_format::container::Format;
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::gpus::{Answer, Support};
use fatbundle_unbundler::io::output::Content;
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::tree::Leaf;
use fatbundle_unbundler::{Context, Entry, Inventory, Selection};

use super::for_gpus::{self, Answers, ForGpus};
use super::options::{Outcome, Saving, Thin};
use super::{patterns, shrink};
use crate::edit::{Change, Changes};
use crate::{Warnings, linked};

pub(super) struct Job<'a> {
    pub options: &'a Thin,
    pub context: &'a Context,
    outcome: Mutex<Outcome>,
    /// The positions of the GPUs for whose vendors some file has code, each with whether any of that may run there.
    served: Mutex<HashMap<usize, bool>>,
}

impl<'a> Job<'a> {
    pub fn new(options: &'a Thin, context: &'a Context) -> Self {
        Self {
            options,
            context,
            outcome: Mutex::default(),
            served: Mutex::default(),
        }
    }

    pub fn outcome(&self) -> MutexGuard<'_, Outcome> {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn finish(self) -> Outcome {
        let unserved = self
            .unserved()
            .map(|gpus| format!("nothing was dropped for {gpus}: no code is for that vendor"));
        let mut outcome = self
            .outcome
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        outcome.files.sort_by(|a, b| a.name.cmp(&b.name));
        outcome.warnings.sort();
        outcome.warnings.extend(unserved);
        outcome
    }

    fn served(&self) -> MutexGuard<'_, HashMap<usize, bool>> {
        self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails where none of the code that was seen below `path` runs on any of the GPUs.
    pub fn require_right_gpu(&self, path: &Path) -> Result<()> {
        let Some(reason) = self.wrong_gpu(self.served().values().copied()) else {
            return Ok(());
        };
        Err(Error::refused(reason)
            .hint("check the GPU's name, or give --force")
            .in_file(path))
    }

    fn unserved(&self) -> Option<String> {
        let served = self.served();
        let gpus = self
            .options
            .gpus
            .iter()
            .enumerate()
            .filter(|(position, _)| !served.contains_key(position));
        Some(Name::list(gpus.map(|(_, gpu)| gpu)))
            .filter(|_| served.len() < self.options.gpus.len())
    }

    /// For the one file that the user named.
    pub fn named_file(&self, inventory: &Inventory) -> Result<Content> {
        let mut unmatched = self.options.patterns();
        patterns::retain_unmatched(&mut unmatched, inventory)?;
        if let Some(pattern) = unmatched.first() {
            return Err(Selection::default()
                .nothing_matches(inventory)
                .context(Name::from(pattern.as_str())));
        }
        let mut warnings = Warnings::new();
        let plan = self.for_gpus(inventory)?;
        self.require_right_gpu(inventory.path())?;
        let content = match self.thin(inventory, plan, &mut warnings)? {
            Some(content) => content,
            None => Changes::default().apply_to_host(inventory, &mut warnings)?,
        };
        self.outcome().warnings.extend(warnings);
        Ok(content)
    }

    /// For a file of a folder or package. `None` where it stays as it is.
    pub fn found_file(&self, inventory: &Inventory) -> Result<Option<Region>> {
        inventory.problems().next().map_or(Ok(()), Err)?;
        let (name, mut warnings) = (Name::of_path(inventory.path()).to_string(), Warnings::new());
        let plan = self.for_gpus(inventory)?;
        let content = match self.wrong_gpu(plan.may_run().map(|(_, may_run)| may_run)) {
            Some(reason) => {
                warnings.push(format!(
                    "{reason}; it stays as it is, unless --force is given"
                ));
                None
            }
            None => self.thin(inventory, plan, &mut warnings)?,
        };
        let unread = inventory.unread().take(1).filter(|_| content.is_none());
        warnings.extend(
            unread.map(|unread| format!("{}, and stays as it is", unread.reason.description())),
        );
        let data = content
            .map(|content| content.into_region(self.context))
            .transpose()?;
        let mut outcome = self.outcome();
        let named = |warning: String| {
            if warning.starts_with(&name) {
                warning
            } else {
                format!("{name}: {warning}")
            }
        };
        outcome.warnings.extend(warnings.into_iter().map(named));
        let before = inventory.root.data.len();
        outcome.files.extend(data.iter().map(|data| Saving {
            name: name.clone(),
            before,
            after: data.len(),
        }));
        Ok(data)
    }

    fn thin(
        &self,
        inventory: &Inventory,
        plan: ForGpus,
        warnings: &mut Warnings,
    ) -> Result<Option<Content>> {
        let (options, in_file) = (self.options, |error: Error| error.in_file(inventory.path()));
        let left_out = plan
            .may_run()
            .filter(|(_, may_run)| !may_run)
            .map(|(position, _)| &options.gpus[position]);
        warnings.extend(left_out.map(|gpu| format!("none of its device code runs on {gpu}")));
        let ForGpus { answers, unneeded } = plan;
        let (mut changes, mut dropped, mut staying) =
            (Changes::default(), HashSet::new(), Vec::new());
        let (mut by_pattern, mut stuck, mut remaining) = (HashSet::new(), 0, 0);
        for entry in inventory.entries() {
            let leaves = entry.leaves()?;
            remaining += leaves.len();
            let is_named = |leaf: &Leaf| patterns::any_matches(&options.drop, leaf);
            let is_unlisted = |leaf: &Leaf| match options.gpus.is_empty() {
                true => !options.keep.is_empty() && !patterns::any_matches(&options.keep, leaf),
                false => {
                    unneeded.contains(&leaf.location) && !patterns::any_matches(&options.keep, leaf)
                }
            };
            let unwanted: Vec<&Leaf> = leaves
                .iter()
                .filter(|leaf| is_named(leaf) || is_unlisted(leaf))
                .collect();
            let is_asked = unwanted
                .iter()
                .any(|leaf| options.gpus.is_empty() || is_named(leaf));
            // What the user did not name is no reason to refuse the rest.
            if !is_asked && !can_change(&entry) {
                stuck += usize::from(!unwanted.is_empty());
                continue;
            }
            if unwanted.len() == leaves.len() {
                changes.at(&entry.location(), Change::Drop);
            } else {
                unwanted
                    .iter()
                    .for_each(|leaf| changes.at(&leaf.location, Change::Drop));
                staying.push(entry);
            }
            dropped.extend(unwanted.iter().map(|leaf| leaf.location.clone()));
            by_pattern.extend(is_asked.then_some(entry.place.0));
        }
        if stuck > 0 {
            warnings.push(format!(
                "kept {} in a place where none can be dropped",
                count(stuck, "unneeded image")
            ));
        }
        let touched: Vec<Entry> = inventory
            .entries()
            .filter(|entry| by_pattern.contains(&entry.place.0))
            .collect();
        if let Some(loss) = patterns::last_images(inventory, &touched, &dropped)? {
            self.refuse_unless_forced(loss, "keep a target that has them", warnings)
                .map_err(in_file)?;
        }
        let needs = match options.strip_debug || options.recompress.is_some() {
            true => shrink::shrink(
                options,
                inventory,
                &staying,
                &dropped,
                &mut changes,
                warnings,
            )?,
            false => BTreeSet::new(),
        };
        if changes.is_empty() {
            return Ok(None);
        }
        linked::check_signature(&inventory.root, options.force, warnings)?;
        let mut content = changes.apply_to_host(inventory, warnings)?;
        if inventory.root.is_linked() || !answers.is_empty() {
            let data = content.into_region(self.context)?;
            self.check(
                inventory.path(),
                &data,
                remaining - dropped.len(),
                &answers,
                warnings,
            )
            .map_err(in_file)?;
            content = data.into();
        }
        self.outcome().needs.extend(needs);
        Ok(Some(content))
    }

    fn for_gpus(&self, inventory: &Inventory) -> Result<ForGpus> {
        let plan = ForGpus::of(self.options, inventory)
            .map_err(|error| error.in_file(inventory.path()))?;
        plan.may_run()
            .for_each(|(position, may_run)| *self.served().entry(position).or_default() |= may_run);
        Ok(plan)
    }

    /// A mistaken GPU would cost all of the code.
    fn wrong_gpu(&self, may_run: impl Iterator<Item = bool>) -> Option<String> {
        let is_lost = may_run.max() == Some(false);
        (is_lost && !self.options.force).then(|| {
            format!(
                "none of its device code runs on {}",
                Name::list(&self.options.gpus)
            )
        })
    }

    fn refuse_unless_forced(
        &self,
        loss: String,
        hint: &str,
        warnings: &mut Warnings,
    ) -> Result<()> {
        if !self.options.force {
            return Err(Error::refused(loss).hint(format!("{hint}, or give --force")));
        }
        warnings.push(loss);
        Ok(())
    }

    /// Reads the result as any other file.
    fn check(
        &self,
        path: &Path,
        data: &Region,
        meant: usize,
        before: &Answers,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let new = Inventory::of(self.context, path, data.clone())?;
        let leaves = new.entries().map(|entry| Ok(entry.leaves()?.len()));
        let found = leaves.sum::<Result<usize>>()?;
        let fault = new.problems().next().map(|fault| fault.description());
        if let Some(fault) =
            fault.or((meant != found).then(|| format!("it has {found} images instead of {meant}")))
        {
            return Err(Error::unsupported(format!(
                "the result would be broken, so nothing was written: {fault}"
            )));
        }
        if before.iter().all(Option::is_none) {
            return Ok(());
        }
        let after = for_gpus::answers(&Support::of(&new)?, &self.options.gpus);
        let word = |answer: &Option<Answer>| answer.map_or("no code", Answer::name);
        for (gpu, (before, after)) in self
            .options
            .gpus
            .iter()
            .zip(before.iter().zip(&after))
            .filter(|(_, (a, b))| a != b)
        {
            let loss = format!(
                "the answer for {gpu} would change from {} to {}",
                word(before),
                word(after)
            );
            self.refuse_unless_forced(loss, "drop less", warnings)?;
        }
        Ok(())
    }
}

fn can_change(entry: &Entry) -> bool {
    let container = entry.container;
    if entry.unit.is_linked() {
        return linked::can_change(container);
    }
    let is_fixed =
        [Format::UNDECODED, Format::BARE, Format::IMAGE_TABLE].contains(&container.format);
    !(container.hidden
        || is_fixed
        || (container.format == Format::OFFLOAD_BINARY && container.loaded))
}
