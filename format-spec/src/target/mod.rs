//! What device code is for: its programming model, its instruction set and its GPU.

mod gpu;
mod id;
mod model;

pub use self::gpu::{Amd, Gpu, Nvidia};
pub use self::id::{Arch, Parts, Target, is_processor};
pub use self::model::Model;
