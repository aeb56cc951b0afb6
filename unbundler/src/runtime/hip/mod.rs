//! AMD's HIP runtime.

mod checks;
pub mod gpus;
mod kpack;
pub mod symbols;

use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::{Name, Result};

use super::{Definers, Runtime, Scope, registrations};
use crate::Finding;
use crate::link::Link;
use crate::model::{Entry, Module, Unit};

/// The major version of the first `libamdhip64` that takes compressed bundles.
const FIRST_WITH_ZSTD: u32 = 6;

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

    fn too_old_for_zstd(&self, unit: &Unit) -> Option<String> {
        let mut libraries = unit.host().libraries.iter();
        let old = libraries.find(|it| runtime_version(it).is_some_and(|v| v < FIRST_WITH_ZSTD));
        old.map(Name::to_string)
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        let mut findings = registrations::check(scope, Model::Hip, |_| false)?;
        findings.extend(checks::file(scope.inventory));
        findings.extend(kpack::check(scope)?);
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

fn runtime_version(library: &Name) -> Option<u32> {
    library.text().strip_prefix("libamdhip64.so.")?.parse().ok()
}
