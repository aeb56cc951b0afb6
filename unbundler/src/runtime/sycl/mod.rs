//! The SYCL runtime of DPC++.

pub mod anchors;
mod checks;
pub mod driver;
pub mod gpus;
mod kernel_libraries;
mod literals;
pub mod symbol_table;

use std::collections::BTreeSet;

use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::host::Object;
use fatbundle_format::{Name, Result};

pub(crate) use self::kernel_libraries::side_files;
pub use self::kernel_libraries::{KERNEL_LIBRARY_ENDINGS, kernel_libraries};
pub use self::literals::{constant_data, runtime_version};
use super::{Runtime, Scope};
use crate::Finding;
use crate::link::{Link, Linked};
use crate::model::{Entry, Module, Unit};

/// The major version of the first `libsycl` that can have compressed images.
const FIRST_WITH_ZSTD: u32 = 8;

/// The rules of SYCL.
pub struct Sycl;

impl Runtime for Sycl {
    fn model(&self) -> Model {
        Model::Sycl
    }

    fn launches(&self, object: &Object, unit: &Unit) -> Result<BTreeSet<Name>> {
        literals::launches(object, unit)
    }

    fn pools_kernels(&self, _: Module) -> bool {
        true
    }

    fn how_to_add(&self, _: Module, gpu: &Gpu) -> String {
        let targets = match gpu {
            Gpu::Nvidia(_) => format!("nvidia_gpu_{gpu}"),
            Gpu::Amd(gpu) => format!("amd_gpu_{}", gpu.processor),
            Gpu::Intel(_) => format!("intel_gpu_{gpu},spir64"),
        };
        format!("compile and link with `-fsycl-targets={targets}`")
    }

    fn too_old_for_zstd(&self, unit: &Unit) -> Option<String> {
        let mut libraries = unit.host().libraries.iter();
        let old = libraries.find(|it| matches!(runtime_version(it), Some(1..FIRST_WITH_ZSTD)));
        old.map(Name::to_string)
    }

    fn check_image(&self, entry: Entry) -> Option<Finding> {
        checks::image(entry)
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        let Some(linked) = scope.inventory.linked() else {
            return Ok(checks::library(scope.inventory));
        };
        let mut findings = kernel_libraries::check(scope);
        findings.extend(checks::program(scope, linked));
        Ok(findings)
    }

    fn can_be_finished(&self) -> bool {
        true
    }

    fn driver(&self, entry: Entry) -> &'static str {
        if driver::is_new(entry) {
            return "icpx -fsycl --offload-new-driver";
        }
        "icpx -fsycl"
    }

    fn does_device_link(&self, link: &Link, entry: Entry) -> bool {
        driver::is_on(link) && (driver::is_new(entry) || !link.is_upstream_clang())
    }

    fn lacks_only_an_option(&self, link: &Link) -> bool {
        link.is_compiler() && !link.is_upstream_clang()
    }

    fn check_device_link(&self, item: &Linked, entry: Entry) -> Option<Finding> {
        driver::check_device_link(item, entry)
    }

    fn check_link_input(&self, item: &Linked, all: &[Linked]) -> Vec<Finding> {
        if !driver::is_on(item.link)
            && let Some(lack) = item.lacks_runtime(all, "__sycl_register_lib", "sycl")
        {
            return vec![lack.fix("add -lsycl, or on Windows the runtime's .lib")];
        }
        Vec::new()
    }
}
