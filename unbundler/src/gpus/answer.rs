//! The answer for one GPU.

use fatbundle_format::Name;
use serde::Serialize;

/// Whether device code runs on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
    /// `native`, `jit`, `partial`, `no` or `unknown`.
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
#[non_exhaustive]
pub struct ModuleCounts {
    /// With machine code for the GPU.
    pub native: usize,
    /// With code that the driver must compile.
    pub jit: usize,
    /// With nothing for it.
    pub no: usize,
    /// Not read far enough to tell.
    pub unknown: usize,
}

#[doc(hidden)]
impl ModuleCounts {
    pub fn answer(&self) -> Answer {
        match *self {
            Self {
                no: 1..,
                native,
                jit,
                ..
            } if native + jit > 0 => Answer::Partial,
            Self { unknown: 1.., .. } => Answer::Unknown,
            Self {
                native: 0, jit: 0, ..
            } => Answer::No,
            Self { jit: 0, .. } => Answer::Native,
            _ => Answer::Jit,
        }
    }

    pub fn add(&mut self, other: Self) {
        (self.native, self.jit) = (self.native + other.native, self.jit + other.jit);
        (self.no, self.unknown) = (self.no + other.no, self.unknown + other.unknown);
    }
}

/// How one file fares on one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuSupport {
    /// Such as `sm_89`, `gfx90a:xnack+` or `pvc`.
    pub gpu: String,
    /// The answer.
    pub answer: Answer,
    /// What it rests on.
    pub modules: ModuleCounts,
    /// The least CUDA release, such as `12.4`, whose driver loads the chosen images.
    pub cuda_driver: Option<String>,
    /// Where the answer is [`Answer::Partial`], the kernels and variables of the modules that do not run.
    pub left_out: Vec<Name>,
}
