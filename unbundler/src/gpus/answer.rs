//! The answer for one GPU.

use serde::Serialize;

use crate::runtime::DriverNeed;

/// Whether device code runs on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    /// Every module has machine code that the GPU runs.
    Native,
    /// Every module runs, some only once the driver has compiled PTX or SPIR-V.
    Jit,
    /// Some modules have nothing for it.
    Partial,
    /// None runs.
    No,
    /// Something that could decide it was not read.
    Unknown,
}

impl Answer {
    /// Returns `native`, `jit`, `partial`, `no` or `unknown`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Jit => "jit",
            Self::Partial => "partial",
            Self::No => "no",
            Self::Unknown => "unknown",
        }
    }
}

/// How many modules fare in each way. One with no kernel and no variable does not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ModuleCounts {
    /// Those with machine code for the GPU.
    pub native: usize,
    /// Those with code that the driver must compile.
    pub jit: usize,
    /// Those with nothing for it.
    pub no: usize,
    /// Those that were not read far enough to tell.
    pub unknown: usize,
}

impl ModuleCounts {
    /// Returns how many run.
    pub fn served(&self) -> usize {
        self.native + self.jit
    }

    /// Returns how many there are.
    pub fn total(&self) -> usize {
        self.served() + self.no + self.unknown
    }

    /// Returns the answer that these modules give together.
    pub fn answer(&self) -> Answer {
        if self.no > 0 && self.served() > 0 {
            Answer::Partial
        } else if self.unknown > 0 {
            Answer::Unknown
        } else if self.served() == 0 {
            Answer::No
        } else if self.jit == 0 {
            Answer::Native
        } else {
            Answer::Jit
        }
    }

    /// Adds the modules of another file.
    pub fn add(&mut self, other: Self) {
        self.native += other.native;
        self.jit += other.jit;
        self.no += other.no;
        self.unknown += other.unknown;
    }
}

/// How a file fares on one GPU.
#[derive(Clone, Default)]
pub struct GpuVerdict {
    /// How many modules fare in each way.
    pub modules: ModuleCounts,
    /// The bytes that the driver must compile.
    pub jit_bytes: u64,
    /// The least CUDA driver for the GPU and the images that it gets.
    pub driver: Option<DriverNeed>,
    /// How many modules give a Tegra its desktop relative's machine code, or the reverse.
    pub unpromised: usize,
    /// The positions of the modules that the driver must compile.
    pub compiled: Vec<usize>,
    /// The positions of the modules that have nothing for the GPU, with no sign that this is meant.
    pub gaps: Vec<usize>,
    /// The positions of those that were built only for other GPUs' own features, such as `sm_90a`.
    pub for_others: Vec<usize>,
    /// Whether `thin` has noted that the file is not whole on this GPU.
    pub is_thinned_away: bool,
    /// Whether `thin` has noted that some of the kernels for this GPU are hollow.
    pub is_hollowed: bool,
}

impl GpuVerdict {
    /// Returns the answer in one word.
    pub fn answer(&self) -> Answer {
        match self.modules.answer() {
            Answer::Native | Answer::Jit if self.is_hollowed => Answer::Partial,
            answer => answer,
        }
    }

    /// Returns the positions of all modules that have nothing for the GPU.
    pub fn unserved(&self) -> Vec<usize> {
        [&self.gaps[..], &self.for_others].concat()
    }

    /// Returns whether the GPU gets every module that is not surely meant for others.
    pub fn is_whole(&self) -> bool {
        self.gaps.is_empty() && !self.is_thinned_away && self.modules.served() > 0
    }

    /// Adds the figures of another file. The positions of modules mean nothing in a sum.
    pub fn add(&mut self, other: &Self) {
        self.modules.add(other.modules);
        self.jit_bytes += other.jit_bytes;
        self.driver = self.driver.max(other.driver);
        self.unpromised += other.unpromised;
        self.is_hollowed |= other.is_hollowed;
    }
}
