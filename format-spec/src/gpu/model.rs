//! The programming models, and the names that files give them.

/// Decides which runtime's rules apply to an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Model {
    /// The id does not tell, as for a bare image.
    None,
    /// The host's own entry in a bundle.
    Host,
    Sycl,
    OpenMp,
    Cuda,
    Hip,
    Fpga,
    Mic,
    Gfx,
}

impl Model {
    pub const fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Host => "host",
            Self::Sycl => "sycl",
            Self::OpenMp => "openmp",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Fpga => "fpga",
            Self::Mic => "mic",
            Self::Gfx => "gfx",
        }
    }

    /// By the first field of a target id. For MIC and GFX the name is the whole id.
    pub fn of_prefix(prefix: &str) -> Option<Self> {
        let prefixed = [
            Self::None,
            Self::Host,
            Self::Sycl,
            Self::OpenMp,
            Self::Cuda,
            Self::Hip,
            Self::Fpga,
        ];
        prefixed
            .into_iter()
            .find(|model| model.name() == prefix)
            .or(["hipv4", "hcc"].contains(&prefix).then_some(Self::Hip))
    }
}
