//! How the device link of each programming model is done, so that any linker keeps the code.

pub mod cuda;
pub mod hip;
mod openmp;
mod recipe;
mod sycl;

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::model::Unit;

pub use self::recipe::{Recipe, foreign_triple};

/// Returns how to do the device link of `members`, with a compiler that has the `given` flags.
pub fn recipe(model: Model, members: &[&Unit], given: &[String]) -> Result<Recipe> {
    match model {
        Model::Cuda => cuda::recipe(members, given),
        Model::Hip => hip::recipe(members, given),
        Model::OpenMp => openmp::recipe(members, given),
        Model::Sycl => sycl::recipe(members, given),
        _ => Err(Error::unsupported("its device link cannot be done here")),
    }
}
