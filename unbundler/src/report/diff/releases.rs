//! Compares two files, folders or packages as wholes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::target::Gpu;
use fatbundle_format::{Error, Name, Result};

use super::change::{Change, TargetChange};
use super::{pairing, targets};
use crate::gpus::{self, Answer, Support, Verdict};
use crate::report::size::stored_sizes;
use crate::tree::{self, Found, Unread};
use crate::{Context, Inventory, runtime};

#[derive(Default)]
pub struct Comparison {
    /// Whether it is of two single files.
    pub is_of_files: bool,
    /// Those whose device code differs, the ones that grew most first.
    pub files: Vec<FileChange>,
    /// Over all files. Only for two single files do they list kernels.
    pub targets: Vec<TargetChange>,
    pub gpus: Vec<GpuChange>,
    pub unread: Vec<Unread>,
    /// Why some files could not be compared.
    pub errors: Vec<Error>,
}

pub struct FileChange {
    /// Before and after, as are the sizes.
    pub paths: [Option<PathBuf>; 2],
    pub sizes: [u64; 2],
    pub change: Change,
    pub targets: Vec<TargetChange>,
}

pub struct GpuChange {
    pub gpu: Gpu,
    pub answers: [Answer; 2],
}

impl GpuChange {
    /// `Added` or `Removed` where all code runs on it in only one release, or where none runs in one.
    pub fn change(&self) -> Change {
        let rank = |answer| match answer {
            Answer::Native | Answer::Jit => Some(2),
            Answer::Partial => Some(1),
            Answer::No => Some(0),
            _ => None,
        };
        match self.answers.map(rank) {
            [Some(old), Some(new)] if old < new => Change::Added,
            [Some(old), Some(new)] if old > new => Change::Removed,
            _ => Change::Changed,
        }
    }
}

/// The sums over the files of one release.
struct Release {
    verdicts: Vec<Option<Verdict>>,
    gpus: HashSet<Gpu>,
    stored: BTreeMap<Name, u64>,
}

impl Release {
    fn add(&mut self, inventory: &Inventory, known: &[Gpu]) -> Result<()> {
        let (support, entries) = (Support::of(inventory)?, Vec::from_iter(inventory.entries()));
        self.gpus.extend(support.gpus());
        for (sum, verdict) in self
            .verdicts
            .iter_mut()
            .zip(inventory.context.map(known, |gpu| support.verdict(gpu)))
        {
            verdict.inspect(|verdict| sum.get_or_insert_default().add(verdict));
        }
        for (entry, stored) in entries.iter().zip(stored_sizes(&entries)) {
            *self.stored.entry(entry.image.target().clone()).or_default() += stored;
        }
        Ok(())
    }
}

fn open(context: &Context, found: &Found, is_alone: bool) -> Result<Inventory> {
    let inventory = found
        .error
        .clone()
        .map_or_else(|| found.open(context), Err)?;
    inventory.problems().next().map_or(Ok(()), Err)?;
    inventory
        .require_known()
        .or_else(|error| if found.named { Err(error) } else { Ok(()) })?;
    // In a folder, the side files are compared in their own right.
    Ok(if is_alone {
        runtime::with_side_files(inventory)
    } else {
        inventory
    })
}

/// With `by_code`, a kernel has changed only if its own code or figures have.
pub fn compare(context: &Context, paths: [&Path; 2], by_code: bool) -> Result<Comparison> {
    let files = paths.map(|path| {
        Vec::from_iter(
            tree::files(context, &[path.into()]).filter(|found| found.named || found.is_binary()),
        )
    });
    let is_of_files = files
        .iter()
        .all(|files| matches!(&files[..], [only] if only.named));
    let [old, new] = [0, 1].map(|side| {
        let root = paths[side].to_string_lossy();
        let below = |path: &str| {
            path.strip_prefix(&*root)
                .filter(|rest| !rest.is_empty())
                .unwrap_or(path)
                .to_owned()
        };
        let name = |found: &Found| {
            below(&found.path.to_string_lossy())
                .trim_start_matches(['/', '\\', '!'])
                .to_owned()
        };
        Vec::from_iter(files[side].iter().map(name))
    });
    let (known, mut all) = (
        gpus::usual(|_| true),
        Comparison {
            is_of_files,
            ..Comparison::default()
        },
    );
    let mut releases = [0, 1].map(|_| Release {
        verdicts: vec![None; known.len()],
        gpus: HashSet::new(),
        stored: BTreeMap::new(),
    });
    for pair in if is_of_files {
        vec![[Some(0); 2]]
    } else {
        pairing::pairs(&old, &new)
    } {
        let pair = [0, 1].map(|side| pair[side].map(|at| &files[side][at]));
        match all.add(context, pair, by_code, &mut releases, &known) {
            Err(error) if is_of_files => return Err(error),
            result => all.errors.extend(context.check().map(|()| result.err())?),
        }
    }
    all.files
        .sort_by_key(|file| Reverse(i128::from(file.sizes[1]) - i128::from(file.sizes[0])));
    all.targets = all.sum_of_targets(&releases);
    let changes = known.into_iter().enumerate().map(|(at, gpu)| {
        let answers = releases.each_ref().map(|release| {
            release.verdicts[at]
                .as_ref()
                .map_or(Answer::No, Verdict::answer)
        });
        GpuChange { gpu, answers }
    });
    let is_shown = |change: &GpuChange| {
        releases
            .iter()
            .any(|release| release.gpus.contains(&change.gpu))
    };
    all.gpus = changes
        .filter(|change| change.answers[0] != change.answers[1] && is_shown(change))
        .collect();
    Ok(all)
}

impl Comparison {
    fn add(
        &mut self,
        context: &Context,
        pair: [Option<&Found>; 2],
        by_code: bool,
        releases: &mut [Release; 2],
        known: &[Gpu],
    ) -> Result<()> {
        let [old, new] = pair.map(|found| {
            found
                .map(|found| open(context, found, self.is_of_files))
                .transpose()
        });
        let inventories = [old?, new?];
        let entries = inventories
            .each_ref()
            .map(|side| Vec::from_iter(side.iter().flat_map(Inventory::entries)));
        let targets = targets::compare(context, &entries, by_code)?;
        for ((inventory, found), release) in inventories.iter().zip(pair).zip(releases) {
            if let Some(inventory) = inventory
                .as_ref()
                .filter(|_| found.is_some_and(|found| found.same_as.is_none()))
            {
                self.unread.extend(inventory.unread().cloned());
                inventory
                    .entries()
                    .next()
                    .map_or(Ok(()), |_| release.add(inventory, known))?;
            }
        }
        let paths = pair.map(|found| found.map(|found| found.path.clone()));
        let change = Change::between(pair[0].map(|_| 0), pair[1].map(|_| 1));
        if let Some(change) = change.filter(|_| !targets.is_empty()) {
            self.files.push(FileChange {
                paths,
                sizes: pair.map(|found| found.map_or(0, |found| found.size)),
                change,
                targets,
            });
        }
        Ok(())
    }

    fn sum_of_targets(&self, releases: &[Release; 2]) -> Vec<TargetChange> {
        let changed = self.files.iter().flat_map(|file| &file.targets);
        if self.is_of_files {
            return changed.cloned().collect();
        }
        let sum = |target: &Name| {
            let sizes = releases
                .each_ref()
                .map(|release| release.stored.get(target).copied());
            let change = Change::between(sizes[0], sizes[1]).unwrap_or(Change::Changed);
            TargetChange {
                target: target.clone(),
                change,
                sizes: sizes.map(Option::unwrap_or_default),
                kernels: Vec::new(),
            }
        };
        let sums: BTreeMap<&Name, _> = changed
            .map(|change| (&change.target, sum(&change.target)))
            .collect();
        let mut sums = Vec::from_iter(sums.into_values());
        sums.sort_by_key(|sum| Reverse(i128::from(sum.sizes[1]) - i128::from(sum.sizes[0])));
        sums
    }
}
