//! What device code is for: its programming model, its instruction set and its GPU.

pub mod amd;
mod id;
pub mod intel;
mod label;
mod model;
pub mod nvidia;
mod processor;

pub use self::id::{Arch, Parts, Target, is_processor};
pub use self::label::Label;
pub use self::model::Model;
pub use self::processor::{Amd, Gpu, Nvidia};
