//! The processor that a target id or an image names.

use std::fmt;

use super::intel;

/// The names of NVIDIA's targets start so: for machine code, for PTX and for LTO IR.
pub(super) const NVIDIA_PREFIXES: [&str; 3] = ["sm_", "compute_", "lto_"];

/// A GPU, or the target that some code was compiled for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gpu {
    /// One of NVIDIA's.
    Nvidia(Nvidia),
    /// One of AMD's.
    Amd(Amd),
    /// One of Intel's.
    Intel(intel::Device),
}

/// One of NVIDIA's GPUs or targets, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nvidia {
    /// The compute capability times ten.
    pub version: u32,
    /// This is `a` for code that is tied to one version, and `f` for code that is tied to a family.
    pub suffix: Option<char>,
}

/// One of AMD's GPUs or targets, such as `gfx90a:xnack+`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amd {
    /// The processor or generic target, such as `gfx90a`.
    pub processor: String,
    /// Whether error correction is on, where that is stated.
    pub sramecc: Option<bool>,
    /// Whether memory accesses are replayed after a page fault, where that is stated.
    pub xnack: Option<bool>,
}

impl Nvidia {
    /// Reads what follows `sm_` in the name of a target, such as `90a`.
    pub fn parse(number: &str) -> Option<Self> {
        let digits = number.strip_suffix(['a', 'f']).unwrap_or(number);
        Some(Self {
            version: digits.parse().ok()?,
            suffix: number[digits.len()..].chars().next(),
        })
    }
}

/// Returns whether the feature `name` is on, if it is among `features`.
fn feature_state(features: &[&str], name: &str) -> Option<bool> {
    let sign = features.iter().find_map(|it| it.strip_prefix(name))?;
    Some(sign == "+")
}

impl Gpu {
    /// Returns NVIDIA's GPU with this compute capability, which is given times ten.
    pub fn nvidia(version: u32) -> Self {
        Self::Nvidia(Nvidia {
            version,
            suffix: None,
        })
    }

    /// Returns AMD's GPU with this processor and these features, such as `xnack+`.
    pub fn amd(processor: &str, features: &[&str]) -> Self {
        Self::Amd(Amd {
            processor: processor.into(),
            sramecc: feature_state(features, "sramecc"),
            xnack: feature_state(features, "xnack"),
        })
    }

    /// Returns the GPU that the processor and the features of a target id name.
    pub fn of_id(processor: &str, features: &[&str]) -> Option<Self> {
        for prefix in NVIDIA_PREFIXES {
            if let Some(number) = processor.strip_prefix(prefix) {
                return Nvidia::parse(number).map(Self::Nvidia);
            }
        }
        if processor.starts_with("gfx") {
            return Some(Self::amd(processor, features));
        }
        intel::device(processor).map(Self::Intel)
    }

    /// Returns whether both GPUs have one maker.
    pub fn has_maker_of(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// Returns the GPU that a target is for: `sm_90` for `sm_90a`.
    pub fn without_suffix(&self) -> Self {
        match self {
            Self::Nvidia(code) => Self::nvidia(code.version),
            Self::Amd(_) | Self::Intel(_) => self.clone(),
        }
    }
}

impl fmt::Display for Nvidia {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.version)?;
        if let Some(suffix) = self.suffix {
            write!(f, "{suffix}")?;
        }
        Ok(())
    }
}

fn write_feature(f: &mut fmt::Formatter<'_>, name: &str, state: Option<bool>) -> fmt::Result {
    match state {
        Some(true) => write!(f, ":{name}+"),
        Some(false) => write!(f, ":{name}-"),
        None => Ok(()),
    }
}

impl fmt::Display for Amd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        write_feature(f, "sramecc", self.sramecc)?;
        write_feature(f, "xnack", self.xnack)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvidia(gpu) => gpu.fmt(f),
            Self::Amd(gpu) => gpu.fmt(f),
            Self::Intel(gpu) => gpu.fmt(f),
        }
    }
}
