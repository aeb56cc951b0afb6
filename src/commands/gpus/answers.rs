//! What each file says about each GPU, and the sum over all files.

use std::collections::BTreeSet;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Name, Result};
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::gpus::{self, Coverage, GpuVerdict};
use fatbundle_unbundler::stores::Membership;
use fatbundle_unbundler::{Answer, Inventory};

use crate::commands::report::stores::StoreSums;
use crate::commands::report::{self, UnreadRow};

/// What the user wants to know.
pub struct Question {
    /// The GPUs that were named. Without any, the usual ones for the code at hand get a row.
    pub named: Vec<Gpu>,
    /// Whether all kernels that do not run are read. Otherwise one small image gives a sample.
    pub names_all_kernels: bool,
}

/// How one file fares on each GPU that may get a row.
#[derive(Default)]
pub struct FileAnswers {
    /// The GPUs for whose maker it has code, or may have.
    pub gpus: Vec<FileOnGpu>,
    /// The parts that were passed by.
    pub unread: Vec<UnreadRow>,
    /// Its place in a store, if it is a store's.
    store: Option<Membership>,
    /// The targets of its Metal libraries, for whose GPUs the table has no rows.
    metal_targets: BTreeSet<Name>,
    /// The GPUs that get a row for this file's sake.
    worth_a_row: Vec<Gpu>,
}

/// How one file fares on one GPU.
pub struct FileOnGpu {
    /// The GPU.
    pub gpu: Gpu,
    /// The answer, with its figures.
    pub verdict: GpuVerdict,
    /// The kernels that do not run, where others do.
    pub left_out: Vec<Name>,
}

/// How all files together fare on each GPU.
pub struct AllAnswers {
    /// One for each GPU, in the order of the table.
    pub gpus: Vec<AllOnGpu>,
    /// The parts that were passed by.
    pub unread: Vec<UnreadRow>,
    /// The stores among the files.
    pub stores: StoreSums,
    /// The targets of the Metal libraries among the files.
    pub metal_targets: BTreeSet<Name>,
    /// How many files have device code, or could not be read.
    pub files: usize,
}

/// How all files together fare on one GPU.
pub struct AllOnGpu {
    /// The GPU.
    pub gpu: Gpu,
    /// The sum of the files' verdicts.
    pub verdict: GpuVerdict,
    /// The kernels that do not run, in the files in which others do.
    pub left_out: BTreeSet<Name>,
    /// The files that have modules with nothing for it. Those in which nothing runs come first.
    pub lacking: Vec<(FilePath, Answer)>,
    is_worth_a_row: bool,
}

impl Question {
    /// Returns the GPUs that may get a row.
    fn candidates(&self) -> Vec<Gpu> {
        if self.named.is_empty() {
            return gpus::usual(|_| true);
        }
        self.named.clone()
    }

    /// Answers it for one file.
    pub fn ask(&self, found: &Found) -> Result<FileAnswers> {
        let inventory = report::open(found)?;
        let coverage = Coverage::of(&inventory)?;
        let mut answers = FileAnswers {
            gpus: Vec::new(),
            unread: UnreadRow::all(&inventory),
            store: inventory.in_store().cloned(),
            metal_targets: metal_targets(&inventory),
            worth_a_row: self.named.clone(),
        };
        if self.named.is_empty() {
            answers.worth_a_row = coverage.usual_gpus();
        }

        for gpu in self.candidates() {
            let Some(verdict) = coverage.verdict(&gpu) else {
                continue;
            };
            let mut left_out = Vec::new();
            if verdict.answer() == Answer::Partial && answers.worth_a_row.contains(&gpu) {
                left_out = self.kernels_of(&coverage, &verdict.unserved());
            }
            answers.gpus.push(FileOnGpu {
                gpu,
                verdict,
                left_out,
            });
        }
        Ok(answers)
    }

    fn kernels_of(&self, coverage: &Coverage, modules: &[usize]) -> Vec<Name> {
        if self.names_all_kernels {
            return coverage.left_out(modules).names.into_iter().collect();
        }
        coverage.sample(modules)
    }
}

fn metal_targets(inventory: &Inventory) -> BTreeSet<Name> {
    let targets = inventory.entries().map(|entry| entry.target());
    let for_metal = targets.filter(|target| target.is_for_metal());
    for_metal.map(|target| target.id.clone()).collect()
}

impl AllAnswers {
    /// Starts with no file.
    pub fn new(question: &Question) -> Self {
        let mut gpus = Vec::new();
        for gpu in question.candidates() {
            gpus.push(AllOnGpu {
                gpu,
                verdict: GpuVerdict::default(),
                left_out: BTreeSet::new(),
                lacking: Vec::new(),
                is_worth_a_row: !question.named.is_empty(),
            });
        }
        Self {
            gpus,
            unread: Vec::new(),
            stores: StoreSums::default(),
            metal_targets: BTreeSet::new(),
            files: 0,
        }
    }

    /// Adds a file of the walk.
    pub fn add(&mut self, found: &Found, file: &FileAnswers) {
        if let Some(membership) = &file.store {
            self.stores.add(membership, found.size);
        }
        self.metal_targets
            .extend(file.metal_targets.iter().cloned());
        self.unread.extend_from_slice(&file.unread);
        if file.gpus.is_empty() {
            return;
        }
        self.files += 1;
        for sum in &mut self.gpus {
            sum.is_worth_a_row |= file.worth_a_row.contains(&sum.gpu);
            let Some(own) = file.gpus.iter().find(|own| own.gpu == sum.gpu) else {
                continue;
            };
            // A store's file says no only where the whole store has nothing.
            match &file.store {
                Some(membership) if own.verdict.answer() == Answer::No => {
                    sum.add(&membership.store.path, own);
                }
                _ => sum.add(found.path(), own),
            }
        }
    }

    /// Adds a file that could not be read, and so may have code for any GPU.
    pub fn add_unreadable(&mut self) {
        self.files += 1;
        for sum in &mut self.gpus {
            sum.verdict.modules.unknown += 1;
        }
    }

    /// Drops the GPUs that neither the user nor any file has given a reason to show.
    pub fn drop_unusual_gpus(&mut self) {
        self.gpus.retain(|sum| sum.is_worth_a_row);
    }

    /// Returns the GPUs with this answer.
    pub fn with(&self, answer: Answer) -> Vec<&AllOnGpu> {
        let all = self.gpus.iter();
        all.filter(|sum| sum.verdict.answer() == answer).collect()
    }
}

impl AllOnGpu {
    fn add(&mut self, path: &FilePath, file: &FileOnGpu) {
        self.verdict.add(&file.verdict);
        self.left_out.extend(file.left_out.iter().cloned());

        let answer = file.verdict.answer();
        if answer == Answer::No {
            if self.lacking.first().is_none_or(|(last, _)| last != path) {
                self.lacking.insert(0, (path.clone(), answer));
            }
        } else if file.verdict.modules.no > 0 {
            self.lacking.push((path.clone(), answer));
        }
    }
}
