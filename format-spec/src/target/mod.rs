//! What device code is for: its programming model, its instruction set and its GPU.

pub mod amd;
mod gpu;
mod id;
pub mod intel;
mod model;
pub mod nvidia;

pub use self::gpu::{Amd, Gpu, Nvidia};
pub use self::id::{Arch, Parts, Target, is_processor};
pub use self::model::Model;
