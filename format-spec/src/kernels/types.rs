//! A kernel's figures, in the form that all vendors share.

use serde::Serialize;

use super::sections::Section;
use crate::Name;

/// Of a symbol's name, at most so many bytes go into a digest.
pub(super) const LONGEST_HASHED_NAME: usize = 4096;

/// What a kernel costs. A figure that its image does not hold is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Figures {
    /// The bytes of its code. In SPIR-V, the functions that it calls count too.
    pub size: Option<u64>,
    /// The registers of each thread. For AMD, the vector registers.
    pub registers: Option<u64>,
    /// AMD's scalar registers.
    pub scalar_registers: Option<u64>,
    /// The bytes of shared memory (also called local memory, LDS or SLM) that each block is given at compile time.
    pub shared: Option<u64>,
    /// The bytes of stack, or private memory, of each thread.
    pub stack: Option<u64>,
    /// What did not fit into registers: instructions for NVIDIA, registers for AMD, and bytes for Intel.
    pub spills: Option<u64>,
    /// The most threads in a block.
    pub max_threads: Option<u64>,
}

/// Where one argument lies among a kernel's arguments, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Argument {
    /// Its offset. This is `None` where the layout is left to the driver, as in SPIR-V.
    pub offset: Option<u64>,
    /// Its size. This is `None` for a type without a size, such as an image.
    pub size: Option<u64>,
}

impl Argument {
    /// Returns an argument whose place is known.
    pub(super) fn at(offset: u64, size: u64) -> Self {
        Self {
            offset: Some(offset),
            size: Some(size),
        }
    }
}

/// All that an image says about one kernel.
pub struct Kernel {
    /// Its name as stored.
    pub name: Name,
    /// What it costs.
    pub figures: Figures,
    /// Its arguments in order, where the image describes them.
    pub arguments: Option<Vec<Argument>>,
    /// The bytes of the image that serve this kernel alone.
    pub own_bytes: u64,
    /// A hash of its code, without what depends on its place in the image. `None` where that cannot be told apart.
    pub digest: Option<u128>,
    /// Whether its code is a trap, as `thin --used` leaves it.
    pub is_hollow: bool,
}

impl Kernel {
    /// Returns a kernel of which only the size of its code is known, if that.
    pub(super) fn new(name: Name, size: Option<u64>) -> Self {
        let figures = Figures {
            size,
            ..Figures::default()
        };
        Self {
            name,
            figures,
            arguments: None,
            own_bytes: size.unwrap_or(0),
            digest: None,
            is_hollow: false,
        }
    }
}

/// What to work out besides the figures.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    /// Whether each kernel gets its digest.
    pub digests: bool,
    /// Whether the image's bytes are sorted into sections.
    pub sections: bool,
}

/// What reading one image yields.
#[derive(Default)]
pub struct Reading {
    /// Its kernels, in stored order.
    pub kernels: Vec<Kernel>,
    /// What its bytes are for. The sections never overlap, and may leave bytes out.
    pub sections: Vec<Section>,
}

/// Returns the number of threads in a block with these dimensions, if they state any.
pub(super) fn threads(dimensions: impl IntoIterator<Item = u64>) -> Option<u64> {
    let threads = dimensions.into_iter().reduce(u64::saturating_mul)?;
    (threads > 0).then_some(threads)
}
