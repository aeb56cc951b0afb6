//! One module for each programming model's runtime, with all of its rules. A new one is a line in `RUNTIMES`.

pub mod choice;
pub mod cuda;
mod gfx;
pub mod hip;
pub mod mic;
pub mod openmp;
mod recipe;
pub mod registrations;
mod rules;
pub mod sycl;

use fatbundle_format::host::Object;
use fatbundle_format::requests;
use fatbundle_format::target::Model;

pub use self::recipe::{Recipe, foreign_triple};
pub use self::rules::{Runtime, Scope, repair_command};
use crate::Inventory;
use crate::survey::Part;

pub const RUNTIMES: &[&dyn Runtime] = &[
    &sycl::Sycl,
    &openmp::OpenMp,
    &cuda::Cuda,
    &hip::Hip,
    &mic::Mic,
    &gfx::Gfx,
];

/// For an image whose id names no model, only the common rules hold.
struct Unnamed;

impl Runtime for Unnamed {
    fn model(&self) -> Model {
        Model::None
    }
}

pub fn of(model: Model) -> &'static dyn Runtime {
    RUNTIMES
        .iter()
        .copied()
        .find(|runtime| runtime.model() == model)
        .unwrap_or(&Unnamed)
}

/// Adds the device code that lies beside the file, as containers without a section.
pub fn with_side_files(mut inventory: Inventory) -> Inventory {
    RUNTIMES
        .iter()
        .for_each(|runtime| runtime.attach_side_files(&mut inventory));
    inventory
}

/// Whether its host code has kernels or variables to register, and so must go into the same link as its device code.
pub fn awaits_link(part: &Part) -> bool {
    let has_entries = |object: Object| {
        requests::entry_tables(&object).any(|table| object.sections[table].size > 0)
    };
    part.host.imports.iter().any(hip::finish::is_link_symbol)
        || cuda::finish::links::awaited(part).next().is_some()
        || part.node.object().ok().flatten().is_some_and(has_entries)
}
