//! AMD's HIP runtime.

pub mod finish;
pub mod gpus;

use fatbundle_format::Result;
use fatbundle_format::requests::Pointee;
use fatbundle_format::target::Model;

use super::{Recipe, Runtime, Scope};
use crate::Finding;
use crate::finding::codes;
use crate::link::Link;
use crate::survey::{Code, Part};

pub struct Hip;

impl Runtime for Hip {
    fn model(&self) -> Model {
        Model::Hip
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        Ok(scope.survey.parts.iter().filter_map(|part| Some(absent_code(part)?.at(part.location()))).collect())
    }

    fn recipe(&self, members: &[&Part], given: &[String]) -> Option<Result<Recipe>> {
        finish::recipe(members, given)
    }

    fn driver(&self, _: &Code) -> &'static str {
        "clang --hip-link -fgpu-rdc"
    }

    fn does_device_link(&self, link: &Link, _: &Code) -> bool {
        link.is_compiler() && (link.tool == "hipcc" || link.has(&["-offload-link", "-hip-link", "-fgpu-rdc"], &[]))
    }
}

fn absent_code(part: &Part) -> Option<Finding> {
    if part.host.wrappers.iter().any(|wrapper| wrapper.points_at == Pointee::External) {
        let message = "its HIP device code is external: it was moved to side files, which are not checked";
        return Some(codes::DEVICE_CODE_EXTERNAL.says(message));
    }
    let is_stripped = part.node.containers.is_empty() && part.faults.is_empty() && !part.node.is_linked();
    (is_stripped && part.host.imports_any("__hip_fatbin")).then(|| {
        let message = "the host code registers a HIP module whose relocatable device code was removed";
        codes::DEVICE_CODE_REMOVED.says(message).fix("build it again, and leave its bundle sections in place")
    })
}
