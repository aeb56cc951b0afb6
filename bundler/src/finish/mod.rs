//! How the device link of each programming model is done, so that any linker keeps the code.

pub mod cuda;
pub mod hip;
mod openmp;
mod recipe;
mod sycl;
pub mod ties;

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::model::Unit;

pub use self::recipe::{COMPILER_VARIABLE, Recipe, foreign_triple};
use crate::program::Program;

/// Returns how `compiler` is to do the device link of `members`, of which there is at least one.
///
/// Without a compiler, the recipe serves to find one.
pub fn recipe(model: Model, members: &[&Unit], compiler: Option<&Program>) -> Result<Recipe> {
    let given = compiler.map(|it| it.flags.as_slice()).unwrap_or_default();
    match model {
        Model::Cuda => cuda::recipe(members, given),
        Model::Hip => hip::recipe(members, given),
        Model::OpenMp => openmp::recipe(members, given, compiler),
        Model::Sycl => sycl::recipe(members, given),
        _ => Err(Error::unsupported("its device link cannot be done here")),
    }
}
