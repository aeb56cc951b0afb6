//! How one installed package fares: the sum of its files.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fatbundle_format::Name;
use fatbundle_format::gpu::Gpu;

use super::advice;
use super::file::FileOnGpu;
use super::installed::Owner;
use crate::verify::Outcome;
use crate::wording::count;
use crate::{Answer, ModuleCounts};

/// A file that is built once for each release of a toolkit has one of these before its number.
const TOOLKIT_TAGS: [&str; 3] = ["cuda", "cu", "rocm"];

/// An installed package that has device code for the maker of some GPU of the machine.
pub struct Distribution {
    /// Its name and version.
    pub owner: Owner,
    /// One for each GPU of a maker that it has code for.
    pub gpus: Vec<DistributionOnGpu>,
    /// Whether the pasted error names one of its kernels or files.
    pub is_in_error: bool,
}

/// How one installed package fares on one GPU.
pub struct DistributionOnGpu {
    /// The GPU.
    pub gpu: Gpu,
    /// How the modules of all its files fare.
    pub modules: ModuleCounts,
    /// Its files, those at fault first.
    pub files: Vec<FileOnGpu>,
}

impl Distribution {
    /// Sums up the `files` of one package, for each of the `gpus`.
    pub(super) fn new(owner: Owner, files: &[FileOnGpu], gpus: &[Gpu]) -> Self {
        let mut sums = Vec::new();
        for gpu in gpus {
            let own: Vec<&FileOnGpu> = files.iter().filter(|file| file.gpu == *gpu).collect();
            if !own.is_empty() {
                sums.push(DistributionOnGpu::new(gpu, best_builds(own)));
            }
        }
        Self {
            owner,
            gpus: sums,
            is_in_error: false,
        }
    }

    /// Returns how it fares on the GPU on which it fares worst.
    pub fn outcome(&self) -> Outcome {
        let outcomes = self.gpus.iter().map(DistributionOnGpu::outcome);
        outcomes.max().unwrap_or(Outcome::Passed)
    }

    /// Returns what its user can do, unless there is nothing to say.
    pub fn advice(&self) -> Option<String> {
        let worst = self.outcome();
        let mut sentences = Vec::new();
        for on_gpu in self.gpus.iter().filter(|it| it.outcome() == worst) {
            if let Some(sentence) = on_gpu.advice()
                && !sentences.contains(&sentence)
            {
                sentences.push(sentence);
            }
        }
        sentences.first()?;
        Some(sentences.join("; "))
    }

    /// Returns a key by which the likelier cause of a failure sorts first.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        let mut doubt = 0;
        for on_gpu in &self.gpus {
            doubt = doubt.max(match on_gpu.answer() {
                Answer::Native => 0,
                Answer::Jit => 1,
                Answer::Partial | Answer::Unknown => 2,
                Answer::No => 3,
            });
        }
        // NVIDIA's libraries come along with the package that the user has chosen.
        let is_chosen = !self.owner.name.starts_with(b"nvidia-");
        let is_hollowed = self.gpus.iter().any(DistributionOnGpu::is_hollowed);
        Reverse((
            self.outcome(),
            self.is_in_error,
            is_hollowed,
            doubt,
            is_chosen,
        ))
    }
}

impl DistributionOnGpu {
    fn new(gpu: &Gpu, mut files: Vec<FileOnGpu>) -> Self {
        let mut modules = ModuleCounts::default();
        for file in &files {
            modules.add(file.modules);
        }

        // A package that runs may have an extra library for one GPU, as FlashAttention 3 is.
        if modules.served() > 0 {
            for file in files.iter_mut().filter(|file| file.is_for_others) {
                file.outcome = Outcome::Passed;
                file.finding = None;
            }
        }
        files.sort_by_key(|file| Reverse(file.outcome));
        Self {
            gpu: gpu.clone(),
            modules,
            files,
        }
    }

    /// Returns whether it runs, in one word.
    pub fn answer(&self) -> Answer {
        match self.modules.answer() {
            // All modules may load, and still lack a kernel that is needed.
            Answer::Native | Answer::Jit
                if self.outcome() == Outcome::Failed || self.is_hollowed() =>
            {
                Answer::Partial
            }
            Answer::Native | Answer::Jit if self.outcome() == Outcome::NotFullyChecked => {
                Answer::Unknown
            }
            answer => answer,
        }
    }

    /// Returns whether `thin --used` has made some of its kernels hollow.
    pub fn is_hollowed(&self) -> bool {
        self.files.iter().any(|file| file.is_hollowed)
    }

    /// Returns how its worst file fares.
    pub fn outcome(&self) -> Outcome {
        self.files.first().map_or(Outcome::Passed, |it| it.outcome)
    }

    fn advice(&self) -> Option<String> {
        let worst = self.files.first()?;
        match (self.outcome(), self.answer()) {
            (Outcome::Failed, _) => Some(self.advice_for_fault(worst)),
            (Outcome::NotFullyChecked, _) => Some("try it, as its files do not show".into()),
            _ if self.is_hollowed() => Some(advice::FILL_HOLLOW_KERNELS.into()),
            (_, Answer::Partial) => Some(format!(
                "probably nothing: {} of {} are only for other GPUs",
                self.modules.no,
                count(self.modules.total(), "module")
            )),
            (_, Answer::Jit) => Some("nothing; its first start is slower".into()),
            _ => None,
        }
    }

    /// A package may use a library only for some of its work, as PyTorch does that for linear algebra.
    fn advice_for_fault(&self, worst: &FileOnGpu) -> String {
        let remedy = worst.remedy.clone();
        let remedy = remedy.unwrap_or_else(|| advice::other_release(&self.gpu, &[]));
        let others = &self.files[1..];
        let is_alone = others.iter().all(|file| file.outcome == Outcome::Passed);
        if is_alone && others.iter().any(|file| file.modules.served() > 0) {
            let name = Name::of_path(worst.path.file_name());
            return format!("only what uses {name} fails; for that, {remedy}");
        }
        remedy
    }
}

/// Keeps one of the files that differ only in their toolkit, as `libbitsandbytes_cuda118.so` and
/// `libbitsandbytes_cuda130.so` do. Their package loads one that fits.
fn best_builds(mut files: Vec<&FileOnGpu>) -> Vec<FileOnGpu> {
    files.sort_by_key(|file| (file.outcome, file.modules.no, file.modules.jit));
    let mut best = BTreeMap::new();
    for file in files {
        let path = file.path.to_string();
        let mut words: Vec<&str> = path.split_inclusive(['/', '\\', '.', '-', '_']).collect();
        for word in words.iter_mut().filter(|word| is_toolkit_tag(word)) {
            *word = "*";
        }
        best.entry(words.concat()).or_insert(file);
    }
    best.into_values().cloned().collect()
}

/// `word` has the sign that follows it. A folder such as `nvidia/cu13/` is no such tag, as
/// everything in it is loaded by its own users.
fn is_toolkit_tag(word: &str) -> bool {
    let word = word.trim_end_matches(['.', '-', '_']);
    let tag = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
    tag.len() < word.len() && TOOLKIT_TAGS.contains(&tag)
}
