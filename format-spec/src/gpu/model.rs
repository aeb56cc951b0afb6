//! The programming models, and the names that files give them.

/// A programming model. It decides which runtime's rules apply to an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Model {
    /// The id does not tell, as for a bare image.
    None,
    /// The host's own entry in a bundle.
    Host,
    /// SYCL.
    Sycl,
    /// OpenMP offload, and GCC's OpenACC.
    OpenMp,
    /// CUDA.
    Cuda,
    /// HIP.
    Hip,
    /// Intel's code for FPGAs.
    Fpga,
    /// Offload to the Xeon Phi coprocessor.
    Mic,
    /// Offload to Intel Graphics, by Intel's classic compiler.
    Gfx,
}

/// The models whose name starts a target id. For MIC and GFX, the name is the whole id.
const PREFIXES: [Model; 7] = [
    Model::None,
    Model::Host,
    Model::Sycl,
    Model::OpenMp,
    Model::Cuda,
    Model::Hip,
    Model::Fpga,
];

impl Model {
    /// Returns its name in lower case, as target ids spell it.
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

    /// Returns the model that the first field of a target id names.
    pub fn of_prefix(prefix: &str) -> Option<Self> {
        if prefix == "hipv4" || prefix == "hcc" {
            return Some(Self::Hip);
        }
        PREFIXES.into_iter().find(|model| model.name() == prefix)
    }
}
