//! Target ids, and what they mean.

use std::fmt;

use super::{Arch, Gpu, Model, Parts, amd};
use crate::Name;

/// A target id, and what it means.
#[derive(Clone, Debug)]
pub struct Target {
    /// The id as it is stored.
    pub id: Name,
    /// The programming model that it names.
    pub model: Model,
    /// The instruction set that it names.
    pub arch: Arch,
    /// The GPU that it names.
    pub gpu: Option<Gpu>,
}

fn gpu_of(parts: &Parts) -> Option<Gpu> {
    if let Some(device) = parts.arch.strip_prefix("intel_gpu_") {
        return Gpu::of_id(device, &parts.features);
    }
    if !parts.processor.is_empty() {
        return Gpu::of_id(parts.processor, &parts.features);
    }
    let implied = amd::target_of_arch(parts.arch)?;
    Some(Gpu::amd(&implied, &parts.features))
}

fn model_of(id: &Name, parts: &Parts) -> Model {
    if *id == Model::Mic.name() {
        Model::Mic
    } else if *id == Model::Gfx.name() {
        Model::Gfx
    } else {
        Model::of_prefix(parts.prefix).unwrap_or(Model::None)
    }
}

impl Target {
    /// Returns the target with this id.
    pub fn new(id: impl Into<Name>) -> Self {
        let id = id.into();
        let parts = Parts::of_name(&id);
        let gpu = gpu_of(&parts);
        let mut model = model_of(&id, &parts);
        let mut arch = Arch::of(parts.arch);

        // An id may be a processor alone, as those in a CUDA fatbin are.
        if parts.arch.is_empty() {
            match gpu {
                Some(Gpu::Nvidia(_)) => {
                    model = Model::Cuda;
                    arch = Arch::Nvptx;
                }
                Some(Gpu::Intel(_)) => arch = Arch::IntelGpu,
                Some(Gpu::Amd(_)) | None => {}
            }
        }
        Self {
            id,
            model,
            arch,
            gpu,
        }
    }

    /// Returns the target of `model` for `triple`, of which the first field is enough.
    pub fn of(model: Model, triple: &[u8]) -> Self {
        Self::new([model.name().as_bytes(), b"-", triple].concat())
    }

    /// Returns the fields of its id.
    pub fn parts(&self) -> Parts<'_> {
        Parts::of_name(&self.id)
    }

    /// Returns whether it is that of a Metal library.
    pub fn is_for_metal(&self) -> bool {
        self.id.starts_with(b"air64")
    }

    /// Returns the shortest name that says what the code runs on: the device, or else the
    /// architecture.
    pub fn short(&self) -> String {
        let parts = self.parts();
        if parts.processor.is_empty() {
            parts.arch.into()
        } else {
            parts.device()
        }
    }

    /// Returns its model, triple and device. An image takes the place of one that has the same.
    pub fn slot(&self) -> (Model, String, String) {
        let parts = self.parts();
        (self.model, parts.triple(), parts.device())
    }

    /// Returns every name by which a user may select this target.
    pub fn spellings(&self) -> Vec<String> {
        let parts = self.parts();
        let mut names = vec![
            self.id.text().into(),
            parts.arch.into(),
            parts.processor.into(),
            parts.device(),
        ];
        match &self.gpu {
            Some(Gpu::Intel(device)) => {
                for name in device.names() {
                    names.push(name.to_string());
                    names.push(format!("intel_gpu_{name}"));
                }
                names.push("spir64_gen".into());
            }
            Some(Gpu::Amd(gpu)) if parts.processor.is_empty() => names.push(gpu.to_string()),
            _ => {}
        }

        if !parts.prefix.is_empty() {
            names.extend(whole_ids(parts.prefix, &parts));
            names.extend(whole_ids(self.model.name(), &parts));
            names.push(parts.triple());
            names.push(format!("{}-{}", parts.prefix, parts.arch));
        }
        names.retain(|name| !name.is_empty());
        names
    }
}

/// Returns the id under `prefix`, with and without the dashes of its empty fields.
fn whole_ids(prefix: &str, parts: &Parts) -> Vec<String> {
    let triple = parts.triple();
    let device = parts.device();
    let mut ids = vec![format!("{prefix}-{triple}-{device}")];
    if parts.environment.is_empty() {
        ids.push(format!("{prefix}-{triple}--{device}"));
    }
    for id in ids.clone() {
        ids.push(id.trim_end_matches('-').into());
    }
    ids
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intel_gpu_is_found_wherever_the_id_names_it() {
        for id in [
            "sycl-spir64_gen-unknown-unknown-pvc",
            "sycl-spir64_gen-unknown-unknown--pvc",
            "sycl-intel_gpu_pvc",
            "intel_gpu_12_60_7",
        ] {
            let target = Target::new(id);
            assert_eq!(target.arch, Arch::IntelGpu, "{id}");
            assert_eq!(target.gpu.unwrap().to_string(), "pvc", "{id}");
        }
    }

    #[test]
    fn a_subarchitecture_implies_the_processor_that_clang_23_takes() {
        for (arch, processor) in [
            ("amdgpu9.0a", "gfx90a"),
            ("amdgpu11.00", "gfx1100"),
            ("amdgpu9.4", "gfx9-4-generic"),
            ("amdgpu11", "gfx11-generic"),
        ] {
            let target = Target::new(format!("hip-{arch}-amd-amdhsa"));
            assert_eq!(target.arch, Arch::Amdgcn);
            assert_eq!(target.gpu.unwrap().to_string(), processor);
        }
        let stated = Target::new("hip-amdgpu11-amd-amdhsa--gfx1151");
        assert_eq!(stated.gpu.unwrap().to_string(), "gfx1151");
    }
}
