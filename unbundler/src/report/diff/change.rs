//! What a comparison yields.

use fatbundle_format::Name;
use fatbundle_format::kernels::Figures;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

impl Change {
    pub(super) fn between<T: PartialEq>(old: Option<T>, new: Option<T>) -> Option<Self> {
        match (old, new) {
            (old, new) if old == new => None,
            (None, _) => Some(Self::Added),
            (_, None) => Some(Self::Removed),
            _ => Some(Self::Changed),
        }
    }
}

#[derive(Clone)]
pub struct TargetChange {
    pub target: Name,
    pub change: Change,
    /// The stored bytes before and after.
    pub sizes: [u64; 2],
    pub kernels: Vec<KernelChange>,
}

#[derive(Clone)]
pub struct KernelChange {
    pub name: Name,
    pub change: Change,
    /// `None` where only images were compared, so that a kernel has changed when its image has.
    pub own: Option<OwnChange>,
}

#[derive(Clone)]
pub struct OwnChange {
    pub device: String,
    /// Before and after.
    pub figures: [Option<Figures>; 2],
    /// Whether its code could be told from the rest of its image.
    pub is_certain: bool,
}

impl KernelChange {
    /// By how much its size, its registers and its stack changed.
    pub fn weight(&self) -> [u64; 3] {
        let sides = self
            .own
            .as_ref()
            .map(|own| own.figures.map(Option::unwrap_or_default))
            .unwrap_or_default();
        let [old, new] = sides.map(|figures| [figures.size, figures.registers, figures.stack]);
        std::array::from_fn(|at| old[at].unwrap_or(0).abs_diff(new[at].unwrap_or(0)))
    }
}
