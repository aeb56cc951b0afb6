//! What `--used` has done, and what it had to leave whole.

use std::collections::BTreeMap;

use fatbundle_unbundler::model::Leaf;

/// Why some code cannot be made to fail loudly, and so stays whole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WhyNotHollowed {
    /// A driver compiles it.
    Ptx,
    /// It is LTO IR, or in a form that is not decoded.
    LinkerInput,
    /// It is machine code that a linker may still take.
    Relocatable,
    /// It is not NVIDIA's, or its instruction set is not known.
    OtherGpus,
    /// It lies in a place where it cannot be changed.
    Fixed,
}

impl WhyNotHollowed {
    /// Returns what such code is, in a few words.
    pub fn description(self) -> &'static str {
        match self {
            Self::Ptx => "PTX",
            Self::LinkerInput => "LTO IR",
            Self::Relocatable => "relocatable code",
            Self::OtherGpus => "code for other makers or for GPUs before Volta",
            Self::Fixed => "code that cannot be changed where it lies",
        }
    }
}

/// What `--used` has done to some files.
#[derive(Default)]
pub struct Hollowing {
    /// How many kernels are hollow. One counts once for each image.
    pub hollow: usize,
    /// How many kernels of the same images keep their code.
    pub kept: usize,
    /// The stored bytes of those images before.
    pub before: u64,
    /// Their stored bytes afterwards.
    pub after: u64,
    /// The stored bytes of the images that stay whole.
    pub whole: BTreeMap<WhyNotHollowed, u64>,
}

impl Hollowing {
    /// Adds what has happened to other images.
    pub fn add(&mut self, other: Self) {
        self.hollow += other.hollow;
        self.kept += other.kept;
        self.before += other.before;
        self.after += other.after;
        for (reason, bytes) in other.whole {
            *self.whole.entry(reason).or_default() += bytes;
        }
    }

    /// Returns the summary for one leaf that stays whole.
    pub(super) fn whole(leaf: &Leaf, reason: WhyNotHollowed) -> Self {
        Self {
            whole: [(reason, leaf.stored_size())].into(),
            ..Self::default()
        }
    }
}
