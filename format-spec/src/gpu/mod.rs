//! What device code is for: its programming model, its instruction set and its GPU.

pub mod amd;
mod arch;
mod id;
pub mod intel;
mod label;
mod model;
pub mod nvidia;
mod parts;
mod processor;

pub use self::arch::Arch;
pub use self::id::Target;
pub use self::label::Label;
pub use self::model::Model;
pub use self::parts::{Parts, is_processor};
pub use self::processor::{Amd, Gpu, Nvidia};
