//! Compares two files, folders or packages as wholes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, ErrorKind, Name, Result};

use super::change::{Change, Comparison, FileChange, GpuChange, OldAndNew, TargetChange};
use super::options::Compare;
use super::{pairing, targets};
use crate::files::{Found, Links, Walk};
use crate::gpus::{self, Coverage, GpuVerdict};
use crate::io::paths::steps_below;
use crate::model::SideFile;
use crate::report::size::stored_sizes;
use crate::{Context, Entry, Inventory, digest};

impl Compare {
    /// Compares the releases at these paths.
    ///
    /// A selection that matches nothing in either is an error of the kind [`ErrorKind::NoMatch`].
    pub fn run(&self, context: &Context, paths: OldAndNew<&Path>) -> Result<Comparison> {
        let files = paths.map(|path| binaries(context, path));
        // Beside an argument that cannot be opened, all of the other would count as lost or new.
        for found in [&files.old, &files.new].into_iter().flatten() {
            if found.is_named()
                && let Some(fault) = &found.fault
            {
                return Err(fault.clone());
            }
        }
        let mut comparer = ReleaseComparer::new(context, self);

        if is_one_file(&files.old) && is_one_file(&files.new) {
            comparer.result.is_of_files = true;
            comparer.add(files.map(|files| files.first()))?;
            return comparer.conclude();
        }

        let old_names = names_below(paths.old, &files.old);
        let new_names = names_below(paths.new, &files.new);
        for positions in pairing::pairs(&old_names, &new_names) {
            let added = comparer.add(OldAndNew {
                old: positions.old.map(|at| &files.old[at]),
                new: positions.new.map(|at| &files.new[at]),
            });
            context.check()?;
            comparer.result.errors.extend(added.err());
        }
        comparer.conclude()
    }
}

fn binaries(context: &Context, path: &Path) -> Vec<Found> {
    let walk = Walk::new(context, &[path.into()], Links::Follow);
    walk.filter(|it| it.is_named() || it.is_binary()).collect()
}

fn is_one_file(files: &[Found]) -> bool {
    matches!(files, [only] if only.is_named())
}

/// Returns the way to each file from the user's argument `root`. A package counts as a folder.
fn names_below(root: &Path, files: &[Found]) -> Vec<PathBuf> {
    let mut names = Vec::new();
    for found in files {
        let mut steps = steps_below(root, found.path());
        if found.is_named() {
            steps = found.path().steps();
        }
        names.push(steps.into_iter().flat_map(Path::iter).collect());
    }
    names
}

/// The sums over the files of one release.
struct ReleaseSums {
    /// For each known GPU, how it fares.
    verdicts: Vec<GpuVerdict>,
    /// The GPUs that are worth showing for it.
    usual_gpus: HashSet<Gpu>,
    stored_by_target: BTreeMap<Name, u64>,
}

impl ReleaseSums {
    fn new(known: &[Gpu]) -> Self {
        Self {
            verdicts: vec![GpuVerdict::default(); known.len()],
            usual_gpus: HashSet::new(),
            stored_by_target: BTreeMap::new(),
        }
    }

    fn add(&mut self, inventory: &Inventory, known: &[Gpu]) -> Result<()> {
        let entries: Vec<Entry> = inventory.entries().collect();
        for (entry, stored) in entries.iter().zip(stored_sizes(&entries)) {
            let target = entry.target().id.clone();
            *self.stored_by_target.entry(target).or_default() += stored;
        }
        if known.is_empty() {
            return Ok(());
        }

        let coverage = Coverage::of(inventory)?;
        self.usual_gpus.extend(coverage.usual_gpus());
        let verdicts = inventory.context.map(known, |gpu| coverage.verdict(gpu));
        for (sum, verdict) in self.verdicts.iter_mut().zip(verdicts) {
            sum.add(&verdict.unwrap_or_default());
        }
        Ok(())
    }
}

/// The state of a comparison, while its files come in pair by pair.
struct ReleaseComparer<'a> {
    context: &'a Context,
    options: &'a Compare,
    /// The GPUs that are judged. There are none where only some of the code is compared.
    known_gpus: Vec<Gpu>,
    sums: OldAndNew<ReleaseSums>,
    has_match: bool,
    result: Comparison,
}

impl<'a> ReleaseComparer<'a> {
    fn new(context: &'a Context, options: &'a Compare) -> Self {
        let mut known_gpus = Vec::new();
        if options.is_of_everything() {
            known_gpus = gpus::usual(|_| true);
        }
        Self {
            context,
            options,
            sums: OldAndNew {
                old: ReleaseSums::new(&known_gpus),
                new: ReleaseSums::new(&known_gpus),
            },
            known_gpus,
            has_match: false,
            result: Comparison::default(),
        }
    }

    /// In a folder, the side files are compared in their own right.
    fn open(&self, found: Option<&Found>) -> Result<Option<Inventory>> {
        let Some(found) = found else {
            return Ok(None);
        };
        let inventory = found.open(self.context)?;
        inventory.require_whole()?;
        if found.is_named() {
            inventory.require_known()?;
        }
        Ok(Some(inventory))
    }

    fn add(&mut self, files: OldAndNew<Option<&Found>>) -> Result<()> {
        let inventories = files.try_map(|&found| self.open(found))?;
        let entries = inventories.map(|it| it.iter().flat_map(Inventory::entries).collect());
        let changes = targets::compare(self.context, self.options, &entries)?;
        let unread = inventories.try_map(|it| digests_of_unread(it.as_ref()))?;
        self.has_match |= changes.has_match;

        if let Some(inventory) = unless_copy(files.old, &inventories.old) {
            self.result.unread.extend(inventory.unread());
            self.sums.old.add(inventory, &self.known_gpus)?;
        }
        if let Some(inventory) = unless_copy(files.new, &inventories.new) {
            self.result.unread.extend(inventory.unread());
            self.sums.new.add(inventory, &self.known_gpus)?;
        }

        let unread_differs = unread.old != unread.new;
        if unread_differs || !changes.targets.is_empty() {
            self.result.files.push(FileChange {
                path: files.map(|found| found.map(|it| it.path().clone())),
                size: files.map(|found| found.map_or(0, |it| it.size)),
                change: Change::of(&files),
                targets: changes.targets,
                unread_differs,
            });
        }
        Ok(())
    }

    fn conclude(mut self) -> Result<Comparison> {
        if !self.has_match && !self.options.is_of_everything() && self.result.is_same() {
            let cause = "no device code of either side matches";
            let hint = "`fatbundle kernels` shows the targets and kernels";
            return Err(Error::new(ErrorKind::NoMatch, cause).hint(hint));
        }

        let files = &mut self.result.files;
        files.sort_by_key(|file| Reverse(file.size.growth()));
        self.result.targets = self.sum_of_targets();

        for (position, gpu) in self.known_gpus.into_iter().enumerate() {
            let is_usual = self.sums.map(|sums| sums.usual_gpus.contains(&gpu));
            let modules = self.sums.map(|sums| sums.verdicts[position].modules);
            let change = GpuChange { gpu, modules };
            if (is_usual.old || is_usual.new) && change.is_a_change() {
                self.result.gpus.push(change);
            }
        }
        Ok(self.result)
    }

    fn sum_of_targets(&self) -> Vec<TargetChange> {
        let changed = self.result.files.iter().flat_map(|file| &file.targets);
        if self.result.is_of_files {
            return changed.cloned().collect();
        }

        let ids: BTreeSet<&Name> = changed.map(|change| &change.target).collect();
        let mut targets = Vec::new();
        for id in ids {
            let stored = self.sums.map(|sums| sums.stored_by_target.get(id).copied());
            targets.push(TargetChange {
                target: id.clone(),
                change: Change::of(&stored),
                size: stored.map(|stored| stored.unwrap_or(0)),
                kernels: Vec::new(),
                has_undecoded_change: false,
            });
        }
        targets.sort_by_key(|target| Reverse(target.size.growth()));
        targets
    }
}

/// A copy of a file adds nothing to the sums of its release.
fn unless_copy<'i>(
    found: Option<&Found>,
    inventory: &'i Option<Inventory>,
) -> Option<&'i Inventory> {
    if found?.same_as.is_some() {
        return None;
    }
    inventory.as_ref()
}

/// Returns a digest of each unit of a file and its side files that has a part which was not read.
fn digests_of_unread(inventory: Option<&Inventory>) -> Result<BTreeSet<u128>> {
    let mut digests = BTreeSet::new();
    let Some(inventory) = inventory else {
        return Ok(digests);
    };

    let side_files = inventory.side_files.iter().filter_map(SideFile::inventory);
    for file in [inventory].into_iter().chain(side_files) {
        for unit in file.units() {
            if !unit.unread.is_empty() {
                digests.insert(digest::fingerprint(&unit.data)?);
            }
        }
    }
    Ok(digests)
}
