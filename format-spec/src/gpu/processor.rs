//! The processor that a target id or an image names.

use std::fmt;

use super::intel;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gpu {
    Nvidia(Nvidia),
    Amd(Amd),
    Intel(&'static intel::Device),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nvidia {
    /// The compute capability times ten.
    pub version: u32,
    /// `a` for code that is tied to one version, `f` to one family.
    pub suffix: Option<char>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amd {
    /// Such as `gfx90a`.
    pub processor: String,
    /// `None` where the feature is not stated.
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl Gpu {
    pub fn of_id(processor: &str, features: &[&str]) -> Option<Self> {
        if let Some(number) = ["sm_", "compute_", "lto_"]
            .iter()
            .find_map(|prefix| processor.strip_prefix(prefix))
        {
            let suffix = number
                .chars()
                .last()
                .filter(|letter| ['a', 'f'].contains(letter));
            let version = number[..number.len() - usize::from(suffix.is_some())]
                .parse()
                .ok()?;
            return Some(Self::Nvidia(Nvidia { version, suffix }));
        }
        let state = |name| {
            features
                .iter()
                .find_map(|feature| feature.strip_prefix(name))
                .map(|sign| sign == "+")
        };
        let amd = Amd {
            processor: processor.into(),
            sramecc: state("sramecc"),
            xnack: state("xnack"),
        };
        processor
            .starts_with("gfx")
            .then_some(Self::Amd(amd))
            .or_else(|| intel::device(processor).map(Self::Intel))
    }

    /// Returns whether both GPUs have one maker.
    pub fn has_maker_of(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// The GPU that code for `sm_90a` is for.
    pub fn without_suffix(&self) -> Self {
        if let Self::Nvidia(code) = self {
            Self::Nvidia(Nvidia {
                suffix: None,
                ..*code
            })
        } else {
            self.clone()
        }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvidia(Nvidia { version, suffix }) => {
                write!(f, "sm_{version}{}", String::from_iter(suffix))
            }
            Self::Intel(device) => f.write_str(device.names[0]),
            Self::Amd(Amd {
                processor,
                sramecc,
                xnack,
            }) => {
                let feature = |name, on: bool| format!(":{name}{}", if on { '+' } else { '-' });
                let features = [
                    sramecc.map(|on| feature("sramecc", on)),
                    xnack.map(|on| feature("xnack", on)),
                ];
                write!(
                    f,
                    "{processor}{}",
                    String::from_iter(features.into_iter().flatten())
                )
            }
        }
    }
}
