//! Compares two files, folders or packages as wholes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, FilePath, Name, Result};

use super::change::{Change, TargetChange};
use super::{pairing, targets};
use crate::files::{Found, Links, Walk};
use crate::gpus::{self, Coverage, GpuVerdict};
use crate::model::Unread;
use crate::report::size::stored_sizes;
use crate::{Answer, Context, Entry, Inventory, ModuleCounts};

/// What differs between two files, folders or packages.
#[derive(Default)]
pub struct Comparison {
    /// Whether it is of two single files.
    pub is_of_files: bool,
    /// The files whose device code differs, the ones that grew most first.
    pub files: Vec<FileChange>,
    /// The targets that differ, over all files. Only for two single files do they list kernels.
    pub targets: Vec<TargetChange>,
    /// The GPUs that fare differently.
    pub gpus: Vec<GpuChange>,
    /// The parts that were not compared.
    pub unread: Vec<Unread>,
    /// Why some files could not be compared.
    pub errors: Vec<Error>,
}

/// A file whose device code differs.
pub struct FileChange {
    /// Its path before and after.
    pub paths: [Option<FilePath>; 2],
    /// Its size before and after.
    pub sizes: [u64; 2],
    /// Whether the file itself is new, gone or changed.
    pub change: Change,
    /// Its targets that differ.
    pub targets: Vec<TargetChange>,
}

/// A GPU that fares differently.
pub struct GpuChange {
    /// The GPU.
    pub gpu: Gpu,
    /// How many modules fare in each way, before and after.
    pub modules: [ModuleCounts; 2],
}

impl GpuChange {
    /// Returns the answer before and after.
    pub fn answers(&self) -> [Answer; 2] {
        self.modules.map(|modules| modules.answer())
    }

    /// Returns `Added` where the GPU has gained code that it lacked, and `Removed` for the reverse.
    pub fn change(&self) -> Change {
        let [old, new] = self.modules;
        let (Some(before), Some(after)) = (rank(old), rank(new)) else {
            return Change::Changed;
        };
        match before.cmp(&after) {
            std::cmp::Ordering::Less => Change::Added,
            std::cmp::Ordering::Equal => Change::Changed,
            std::cmp::Ordering::Greater => Change::Removed,
        }
    }

    fn is_a_change(&self) -> bool {
        let [old, new] = self.answers();
        old != new || self.change() != Change::Changed
    }
}

/// A GPU fares better where any module runs, and then where fewer lack code for it.
fn rank(modules: ModuleCounts) -> Option<(bool, Reverse<usize>)> {
    match modules.answer() {
        Answer::Unknown => None,
        Answer::No => Some((false, Reverse(0))),
        _ => Some((true, Reverse(modules.no))),
    }
}

/// The sums over the files of one release.
struct Release {
    /// For each known GPU, how it fares.
    verdicts: Vec<GpuVerdict>,
    /// The GPUs that are worth showing for it.
    usual_gpus: HashSet<Gpu>,
    stored_by_target: BTreeMap<Name, u64>,
}

impl Release {
    fn new(known: &[Gpu]) -> Self {
        Self {
            verdicts: vec![GpuVerdict::default(); known.len()],
            usual_gpus: HashSet::new(),
            stored_by_target: BTreeMap::new(),
        }
    }

    fn add(&mut self, inventory: &Inventory, known: &[Gpu]) -> Result<()> {
        let coverage = Coverage::of(inventory)?;
        self.usual_gpus.extend(coverage.usual_gpus());
        let verdicts = inventory.context.map(known, |gpu| coverage.verdict(gpu));
        for (sum, verdict) in self.verdicts.iter_mut().zip(verdicts) {
            sum.add(&verdict.unwrap_or_default());
        }

        let entries: Vec<Entry> = inventory.entries().collect();
        for (entry, stored) in entries.iter().zip(stored_sizes(&entries)) {
            let target = entry.target().id.clone();
            *self.stored_by_target.entry(target).or_default() += stored;
        }
        Ok(())
    }
}

/// The state of a comparison, while its files come in pair by pair.
struct Comparer<'a> {
    context: &'a Context,
    by_code: bool,
    known_gpus: Vec<Gpu>,
    releases: [Release; 2],
    result: Comparison,
}

/// Compares the release at the first path with that at the second.
///
/// With `by_code`, a kernel has changed only if its own code or figures have.
pub fn compare(context: &Context, paths: [&Path; 2], by_code: bool) -> Result<Comparison> {
    let old = binaries(context, paths[0]);
    let new = binaries(context, paths[1]);
    let is_of_files = is_one_file(&old) && is_one_file(&new);
    let known_gpus = gpus::usual(|_| true);
    let mut comparer = Comparer {
        context,
        by_code,
        releases: [Release::new(&known_gpus), Release::new(&known_gpus)],
        known_gpus,
        result: Comparison {
            is_of_files,
            ..Comparison::default()
        },
    };

    if is_of_files {
        comparer.add([old.first(), new.first()])?;
        return Ok(comparer.conclude());
    }
    for [before, after] in pairing::pairs(&names(&old, paths[0]), &names(&new, paths[1])) {
        let added = comparer.add([before.map(|at| &old[at]), after.map(|at| &new[at])]);
        context.check()?;
        comparer.result.errors.extend(added.err());
    }
    Ok(comparer.conclude())
}

fn binaries(context: &Context, path: &Path) -> Vec<Found> {
    let walk = Walk::new(context, &[path.into()], Links::Follow);
    walk.filter(|it| it.is_named() || it.is_binary()).collect()
}

fn is_one_file(files: &[Found]) -> bool {
    matches!(files, [only] if only.is_named())
}

/// Returns the way to each file from the user's argument `root`.
fn names(files: &[Found], root: &Path) -> Vec<String> {
    let root = root.to_string_lossy();
    let mut names = Vec::new();
    for found in files {
        let path = found.path().to_name().text().into_owned();
        let below = path.strip_prefix(&*root).filter(|rest| !rest.is_empty());
        names.push(
            below
                .unwrap_or(&path)
                .trim_start_matches(['/', '\\', '!'])
                .into(),
        );
    }
    names
}

impl Comparer<'_> {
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

    fn add(&mut self, pair: [Option<&Found>; 2]) -> Result<()> {
        let inventories = [self.open(pair[0])?, self.open(pair[1])?];
        let entries = inventories.each_ref().map(|inventory| {
            let entries = inventory.iter().flat_map(Inventory::entries);
            entries.collect::<Vec<Entry>>()
        });
        let targets = targets::compare(self.context, &entries, self.by_code)?;

        for side in 0..pair.len() {
            if let Some(inventory) = &inventories[side]
                && pair[side].is_some_and(|found| found.same_as.is_none())
            {
                self.result.unread.extend(inventory.unread());
                self.releases[side].add(inventory, &self.known_gpus)?;
            }
        }

        if !targets.is_empty() {
            self.result.files.push(FileChange {
                paths: pair.map(|found| Some(found?.path().clone())),
                sizes: pair.map(|found| found.map_or(0, |found| found.size)),
                change: match pair {
                    [None, _] => Change::Added,
                    [_, None] => Change::Removed,
                    _ => Change::Changed,
                },
                targets,
            });
        }
        Ok(())
    }

    fn conclude(mut self) -> Comparison {
        self.result
            .files
            .sort_by_key(|file| Reverse(growth(file.sizes)));
        self.result.targets = self.sum_of_targets();

        let [old, new] = &self.releases;
        for (position, gpu) in self.known_gpus.into_iter().enumerate() {
            let is_shown = old.usual_gpus.contains(&gpu) || new.usual_gpus.contains(&gpu);
            let modules = [
                old.verdicts[position].modules,
                new.verdicts[position].modules,
            ];
            let change = GpuChange { gpu, modules };
            if is_shown && change.is_a_change() {
                self.result.gpus.push(change);
            }
        }
        self.result
    }

    fn sum_of_targets(&self) -> Vec<TargetChange> {
        let changed = self.result.files.iter().flat_map(|file| &file.targets);
        if self.result.is_of_files {
            return changed.cloned().collect();
        }

        let mut sums = BTreeMap::new();
        for TargetChange { target, .. } in changed {
            let old = self.releases[0].stored_by_target.get(target).copied();
            let new = self.releases[1].stored_by_target.get(target).copied();
            let sum = TargetChange {
                target: target.clone(),
                change: Change::between(old, new).unwrap_or(Change::Changed),
                sizes: [old.unwrap_or(0), new.unwrap_or(0)],
                kernels: Vec::new(),
            };
            sums.insert(target, sum);
        }
        let mut sums: Vec<TargetChange> = sums.into_values().collect();
        sums.sort_by_key(|sum| Reverse(growth(sum.sizes)));
        sums
    }
}

fn growth([old, new]: [u64; 2]) -> i128 {
    i128::from(new) - i128::from(old)
}
