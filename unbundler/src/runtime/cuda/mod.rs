//! NVIDIA's CUDA runtime.

mod device_link;
pub mod gpus;
mod linked_code;
pub mod links;
mod machine_code;
mod relink;
pub mod toolkit;

use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::nvidia::Release;
use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::{Kind, Result};

use super::{Definers, Loadable, Runtime, Scope, registrations};
use crate::finding::codes;
use crate::link::{Driver, Link, Linked};
use crate::model::{Entry, Module, Unit};
use crate::{Context, Finding};

/// The rules of CUDA.
pub struct Cuda;

impl Runtime for Cuda {
    fn model(&self) -> Model {
        Model::Cuda
    }

    /// Relocatable code is loaded too, but only for a later device link to find.
    fn is_finished(&self, container: &Container) -> bool {
        container.loaded && !relink::is_relocatable(container)
    }

    /// The driver links relocatable PTX for a GPU that the device link has nothing for.
    fn runs_from_linked_file(&self, module: Module, entry: Entry) -> bool {
        entry.is_finished() || (entry.kind() == Some(Kind::Ptx) && module.has_wrapper())
    }

    fn pools_kernels(&self, module: Module) -> bool {
        let is_in_link = relink::is_relocatable(module.container()) || module.is_device_link();
        module.unit.is_linked() && is_in_link
    }

    fn may_be_emptied(&self) -> bool {
        true
    }

    fn awaits_link(&self, unit: &Unit) -> bool {
        links::awaited(unit).next().is_some()
    }

    fn connect(&self, modules: &mut [Loadable]) {
        relink::connect(modules);
    }

    fn how_to_add(&self, module: Module, gpu: &Gpu) -> String {
        if module.container().format != Format::CUDA_FATBIN {
            return format!("compile with `--offload-arch={gpu}`");
        }
        let number = gpu.to_string().replace("sm_", "");
        format!(
            "compile with `-gencode arch=compute_{number},code=sm_{number}` \
             (CMake: add {number} to CUDA_ARCHITECTURES)"
        )
    }

    fn too_old_for_zstd(&self, unit: &Unit) -> Option<String> {
        let major = toolkit::major_version(unit).filter(|&it| it < Release::WITH_ZSTD.0)?;
        Some(format!("CUDA {major}"))
    }

    fn check_image(&self, entry: Entry) -> Option<Finding> {
        let header = EntryHeader::of(entry.image())?;
        let promises_cubin = header.kind() == Kind::Cubin && header.promises_plain_code();
        // Code for another known processor is sound, and only under a wrong target.
        let details = entry.details()?;
        let is_garbled = matches!(details.kind, Kind::Opaque | Kind::Elf) && details.arch.is_none();
        if !promises_cubin || !is_garbled || entry.image().data.is_empty() {
            return None;
        }
        let message = format!(
            "the image for {} is labelled as a cubin, and is none",
            entry.target()
        );
        Some(
            codes::DAMAGED
                .says(message)
                .fix("rebuild the file or get an intact copy"),
        )
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        if let Some(linked) = scope.inventory.linked() {
            findings.extend(device_link::missing(linked));
        }
        findings.extend(device_link::stale(
            &scope.inventory.context,
            &scope.inventory.units(),
        )?);
        findings.extend(registrations::check(
            scope,
            Model::Cuda,
            is_empty_by_design,
        )?);
        Ok(findings)
    }

    fn is_device_linked(&self, unit: &Unit, definers: &Definers) -> bool {
        device_link::is_done(unit, definers)
    }

    fn can_be_finished(&self) -> bool {
        true
    }

    fn driver(&self, entry: Entry) -> &'static str {
        if entry.format() == Format::CUDA_FATBIN {
            return "nvcc";
        }
        "clang --offload-link"
    }

    fn does_device_link(&self, link: &Link, entry: Entry) -> bool {
        let by_nvcc = link.driver == Driver::Nvcc && entry.format() == Format::CUDA_FATBIN;
        by_nvcc || (link.is_compiler() && link.has(&["-offload-link", "-fgpu-rdc"], &[]))
    }

    fn check_link(&self, context: &Context, all: &[Linked]) -> Result<Vec<Finding>> {
        let mut objects: Vec<&Unit> = all.iter().map(|item| item.unit).collect();
        objects.retain(|unit| !unit.is_linked());
        device_link::stale(context, &objects)
    }
}

/// Where code is built as PTX alone, nvcc's device link is empty, and the driver links when the
/// program starts.
fn is_empty_by_design(module: Module) -> bool {
    let entries = module.unit.entries();
    let mut sources = entries.filter(|it| it.is(Model::Cuda) && !it.is_finished());
    let has_none = sources.clone().next().is_none();
    module.is_device_link() && (has_none || sources.any(|it| it.kind() == Some(Kind::Ptx)))
}
