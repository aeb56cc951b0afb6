//! NVIDIA's CUDA runtime.

pub mod finish;
pub mod gpus;

use fatbundle_format::Result;
use fatbundle_format::container::{Container, Format, cuda};
use fatbundle_format::target::Model;

use super::{Recipe, Runtime};
use crate::link::{Driver, Link};
use crate::survey::{Code, Part};

pub struct Cuda;

impl Runtime for Cuda {
    fn model(&self) -> Model {
        Model::Cuda
    }

    /// Relocatable code is loaded too, but only for a later device link to find.
    fn is_ready(&self, container: &Container) -> bool {
        container.loaded && container.section.as_ref().is_none_or(|name| *name != cuda::RELOCATABLE_SECTION)
    }

    fn recipe(&self, members: &[&Part], given: &[String]) -> Option<Result<Recipe>> {
        finish::recipe(members, given)
    }

    fn driver(&self, code: &Code) -> &'static str {
        if code.format == Format::CUDA_FATBIN { "nvcc" } else { "clang --offload-link" }
    }

    fn does_device_link(&self, link: &Link, code: &Code) -> bool {
        (link.driver == Driver::Nvcc && code.format == Format::CUDA_FATBIN)
            || (link.is_compiler() && link.has(&["-offload-link", "-fgpu-rdc"], &[]))
    }
}
