//! NVIDIA's CUDA runtime.

mod device_link;
pub mod finish;
pub mod gpus;

use fatbundle_format::container::{Container, Format, cuda};
use fatbundle_format::target::Model;
use fatbundle_format::{Kind, Result};

use super::{Recipe, Runtime, Scope, registrations};
use crate::Finding;
use crate::link::{Driver, Link, Linked};
use crate::survey::{Code, Definers, Part};
use crate::tree::Module;

pub struct Cuda;

impl Runtime for Cuda {
    fn model(&self) -> Model {
        Model::Cuda
    }

    /// Relocatable code is loaded too, but only for a later device link to find.
    fn is_ready(&self, container: &Container) -> bool {
        container.loaded
            && container
                .section
                .as_ref()
                .is_none_or(|name| *name != cuda::RELOCATABLE_SECTION)
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        let parts = Vec::from_iter(&scope.survey.parts);
        let mut findings = Vec::from_iter(scope.survey.linked().and_then(device_link::missing));
        findings.extend(device_link::stale(&parts)?);
        findings.extend(registrations::check_all(scope, Model::Cuda)?);
        Ok(findings)
    }

    fn is_device_linked(&self, part: &Part, definers: &Definers) -> bool {
        device_link::is_done(part, definers)
    }

    fn check_link(&self, linked: &[Linked]) -> Result<Vec<Finding>> {
        device_link::stale(&Vec::from_iter(
            linked
                .iter()
                .map(|item| item.part)
                .filter(|part| !part.node.is_linked()),
        ))
    }

    fn recipe(&self, members: &[&Part], given: &[String]) -> Option<Result<Recipe>> {
        finish::recipe(members, given)
    }

    fn driver(&self, code: &Code) -> &'static str {
        if code.format == Format::CUDA_FATBIN {
            "nvcc"
        } else {
            "clang --offload-link"
        }
    }

    fn does_device_link(&self, link: &Link, code: &Code) -> bool {
        (link.driver == Driver::Nvcc && code.format == Format::CUDA_FATBIN)
            || (link.is_compiler() && link.has(&["-offload-link", "-fgpu-rdc"], &[]))
    }
}

/// Where code is built as PTX alone, nvcc's device link is empty, and the driver links when the program starts.
pub fn is_left_to_the_driver(part: &Part, module: &Module) -> bool {
    let mut sources = part
        .code
        .iter()
        .filter(|code| code.is(Model::Cuda) && !code.ready)
        .peekable();
    module.wrappers.iter().any(|wrapper| wrapper.is_device_link)
        && (sources.peek().is_none() || sources.any(|code| code.kind() == Some(Kind::Ptx)))
}
