//! What a comparison yields.

use std::cmp::{Ordering, Reverse};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::kernels::Figures;
use fatbundle_format::{Error, FilePath, Image, Name};
use serde::Serialize;

use crate::model::Unread;
use crate::{Answer, ModuleCounts};

/// Something in the earlier release, and its counterpart in the later one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OldAndNew<T> {
    /// What the earlier release has.
    pub old: T,
    /// What the later release has.
    pub new: T,
}

impl<T> OldAndNew<T> {
    /// Returns what `convert` makes of each side.
    pub fn map<'a, U>(&'a self, mut convert: impl FnMut(&'a T) -> U) -> OldAndNew<U> {
        OldAndNew {
            old: convert(&self.old),
            new: convert(&self.new),
        }
    }

    /// Works as [`Self::map`] does, with a conversion that may fail.
    pub fn try_map<'a, U, E>(
        &'a self,
        mut convert: impl FnMut(&'a T) -> Result<U, E>,
    ) -> Result<OldAndNew<U>, E> {
        Ok(OldAndNew {
            old: convert(&self.old)?,
            new: convert(&self.new)?,
        })
    }

    /// Returns the old side, and then the new one.
    pub fn both(&self) -> [&T; 2] {
        [&self.old, &self.new]
    }
}

impl OldAndNew<u64> {
    /// Returns by how much the figure has grown.
    pub fn growth(self) -> i128 {
        i128::from(self.new) - i128::from(self.old)
    }
}

/// How something differs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// Only the earlier release has it.
    Removed,
    /// Only the later release has it.
    Added,
    /// Both have it.
    Changed,
}

impl Change {
    /// Returns how something that is known to differ has changed, by which sides have it.
    pub(super) fn of<T>(sides: &OldAndNew<Option<T>>) -> Self {
        if sides.old.is_none() {
            Self::Added
        } else if sides.new.is_none() {
            Self::Removed
        } else {
            Self::Changed
        }
    }

    /// Returns `added`, `removed` or `changed`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
        }
    }
}

/// What differs between two files, folders or packages.
#[derive(Default)]
pub struct Comparison {
    /// Whether it is of two single files.
    pub is_of_files: bool,
    /// The files that differ, the ones that grew most first.
    pub files: Vec<FileChange>,
    /// The targets that differ, over all files. Only for two single files do they list kernels.
    pub targets: Vec<TargetChange>,
    /// The GPUs that fare differently. There are none where only some of the code is compared.
    pub gpus: Vec<GpuChange>,
    /// The parts that were not read, and so were compared only by their bytes.
    pub unread: Vec<Unread>,
    /// Why some files could not be compared.
    pub errors: Vec<Error>,
}

impl Comparison {
    /// Returns whether all was read, and nothing differs.
    pub fn is_same(&self) -> bool {
        self.files.is_empty() && self.errors.is_empty() && self.unread.is_empty()
    }
}

/// A file that differs in its device code, or in a part that may be device code.
pub struct FileChange {
    /// Its path.
    pub path: OldAndNew<Option<FilePath>>,
    /// Its size.
    pub size: OldAndNew<u64>,
    /// Whether the file itself is new, gone or changed.
    pub change: Change,
    /// Its targets that differ.
    pub targets: Vec<TargetChange>,
    /// Whether the parts that were not read differ in their bytes.
    pub unread_differs: bool,
}

impl FileChange {
    /// Returns its path in the later release, or else in the earlier one.
    pub fn latest_path(&self) -> FilePath {
        let path = self.path.new.as_ref().or(self.path.old.as_ref());
        path.cloned().unwrap_or_default()
    }
}

/// A target whose images differ.
#[derive(Clone)]
pub struct TargetChange {
    /// Its id.
    pub target: Name,
    /// Whether it is new, gone or changed.
    pub change: Change,
    /// The stored bytes of its images.
    pub size: OldAndNew<u64>,
    /// Its kernels that differ.
    pub kernels: Vec<KernelChange>,
    /// Whether an image that differs is in a form whose kernels are not read. This is looked into
    /// only where kernels are compared by their code.
    pub has_undecoded_change: bool,
}

/// A kernel that differs.
#[derive(Clone)]
pub struct KernelChange {
    /// Its name as stored.
    pub name: Name,
    /// Whether it is new, gone or changed.
    pub change: Change,
    /// This is `None` where only images were compared, so that a kernel changes with its image.
    pub code: Option<Box<CodeChange>>,
}

/// How a kernel's own code and figures differ.
#[derive(Clone)]
pub struct CodeChange {
    /// The shortest name of what it runs on.
    pub device: String,
    /// The kernel in each release.
    pub builds: OldAndNew<Option<KernelBuild>>,
    /// Whether its code could be told from the rest of its image.
    pub is_certain: bool,
}

/// A kernel as one release has it.
#[derive(Clone)]
pub struct KernelBuild {
    /// Its name as stored. That of a kernel in an unnamed namespace differs from build to build.
    pub name: Name,
    /// What it costs.
    pub figures: Figures,
    /// The image that holds it. This is kept only where kernels were asked for by name.
    pub image: Option<Box<Image>>,
}

impl CodeChange {
    /// Returns the kernel's figures in each release that has it.
    pub fn figures(&self) -> OldAndNew<Option<Figures>> {
        self.builds.map(|build| Some(build.as_ref()?.figures))
    }
}

impl KernelChange {
    /// Returns by how much its size, its registers and its stack changed, for sorting.
    pub fn weight(&self) -> [u64; 3] {
        let figures = self.code.as_deref().map(CodeChange::figures);
        let OldAndNew { old, new } = figures.unwrap_or_default().map(|it| it.unwrap_or_default());
        [
            distance(old.size, new.size),
            distance(old.registers, new.registers),
            distance(old.stack, new.stack),
        ]
    }
}

fn distance(old: Option<u64>, new: Option<u64>) -> u64 {
    old.unwrap_or(0).abs_diff(new.unwrap_or(0))
}

/// A GPU that fares differently.
pub struct GpuChange {
    /// The GPU.
    pub gpu: Gpu,
    /// How many modules fare in each way.
    pub modules: OldAndNew<ModuleCounts>,
}

impl GpuChange {
    /// Returns the answer before and after.
    pub fn answers(&self) -> OldAndNew<Answer> {
        self.modules.map(ModuleCounts::answer)
    }

    /// Returns `Added` where the GPU has gained code that it lacked, and `Removed` for the reverse.
    pub fn change(&self) -> Change {
        let OldAndNew {
            old: Some(old),
            new: Some(new),
        } = self.modules.map(rank)
        else {
            return Change::Changed;
        };
        match old.cmp(&new) {
            Ordering::Less => Change::Added,
            Ordering::Equal => Change::Changed,
            Ordering::Greater => Change::Removed,
        }
    }

    /// Returns whether the GPU fares differently at all.
    pub(super) fn is_a_change(&self) -> bool {
        let answers = self.answers();
        answers.old != answers.new || self.change() != Change::Changed
    }
}

/// A GPU fares better where any module runs, and then where fewer lack code for it.
fn rank(modules: &ModuleCounts) -> Option<(bool, Reverse<usize>)> {
    match modules.answer() {
        Answer::Unknown => None,
        Answer::No => Some((false, Reverse(0))),
        _ => Some((true, Reverse(modules.no))),
    }
}
