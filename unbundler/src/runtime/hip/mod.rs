//! AMD's HIP runtime.

mod checks;
pub mod gpus;
pub mod symbols;

use fatbundle_format::Result;
use fatbundle_format::gpu::{Gpu, Model};

use super::{Definers, Runtime, Scope, registrations};
use crate::Finding;
use crate::link::Link;
use crate::model::{Entry, Module, Unit};

/// The rules of HIP.
pub struct Hip;

impl Runtime for Hip {
    fn model(&self) -> Model {
        Model::Hip
    }

    fn may_be_emptied(&self) -> bool {
        true
    }

    fn awaits_link(&self, unit: &Unit) -> bool {
        symbols::awaited(unit).next().is_some()
    }

    fn how_to_add(&self, _: Module, gpu: &Gpu) -> String {
        format!("compile with `--offload-arch={gpu}` (CMake: add it to HIP_ARCHITECTURES)")
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        let mut findings = registrations::check(scope, Model::Hip, |_| false)?;
        findings.extend(checks::file(scope.inventory));
        Ok(findings)
    }

    /// This is said only of a member without kernels. The others are judged by their kernels.
    fn is_device_linked(&self, unit: &Unit, definers: &Definers) -> bool {
        unit.offered().next().is_none()
            && self.awaits_link(unit)
            && symbols::awaited(unit).all(|name| definers.of(name).is_some())
    }

    fn can_be_finished(&self) -> bool {
        true
    }

    fn driver(&self, _: Entry) -> &'static str {
        "clang --hip-link -fgpu-rdc"
    }

    fn does_device_link(&self, link: &Link, _: Entry) -> bool {
        let options = ["-offload-link", "-hip-link", "-fgpu-rdc"];
        link.is_compiler() && (link.tool == "hipcc" || link.has(&options, &[]))
    }
}
