//! The GPUs and the driver that packages are judged for.

use std::env;
use std::fs;
use std::path::Path;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, Result};

use super::environment::{is_environment, paths_in};
use crate::Context;
use crate::gpus::{CudaDriver, DriverTools, GpuList};

/// Linux has a folder here for each processor that AMD's driver serves.
const AMD_NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// One of these stands before the release of CUDA in what `nvidia-smi` prints.
const CUDA_LABELS: [&str; 2] = ["CUDA UMD Version:", "CUDA Version:"];

/// The GPUs and the driver that packages are judged for.
pub struct Machine {
    /// The GPUs, each once.
    pub gpus: Vec<Gpu>,
    /// The CUDA driver, if it is known.
    pub cuda_driver: Option<CudaDriver>,
    /// The GPUs as the user has named them, if those are not this machine's.
    pub named: Vec<String>,
    /// The GPUs that AMD's runtime is told to take for another.
    pub overrides: Vec<Override>,
}

/// A GPU that `HSA_OVERRIDE_GFX_VERSION` passes off as another.
pub struct Override {
    /// The GPU that is there.
    pub real: Gpu,
    /// The one whose code it is given.
    pub pretended: Gpu,
}

impl Override {
    /// The name of the variable.
    pub const VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

    /// Returns whether both have one major version. Otherwise their instructions differ.
    pub fn is_within_family(&self) -> bool {
        major_version(&self.real) == major_version(&self.pretended)
    }
}

/// Returns `gfx10` for `gfx1030`, and `gfx9` for `gfx90a`.
fn major_version(gpu: &Gpu) -> Option<&str> {
    let Gpu::Amd(gpu) = gpu else {
        return None;
    };
    gpu.processor.get(..gpu.processor.len().checked_sub(2)?)
}

impl Machine {
    /// Returns the machine that the user has described, or else this one.
    pub(super) fn new(context: &Context, gpus: &[String], driver: Option<&str>) -> Result<Self> {
        let mut machine = Self {
            gpus: GpuList::parse(context, gpus)?.gpus,
            cuda_driver: driver.map(CudaDriver::parse).transpose()?,
            named: gpus.to_vec(),
            overrides: Vec::new(),
        };
        if !machine.gpus.is_empty() {
            return Ok(machine);
        }

        // Packages bring such tools too, and nothing of an environment may run.
        let mut folders = paths_in("PATH");
        folders.retain(|folder| !folder.ancestors().any(is_environment));
        let search_path = env::join_paths(folders).unwrap_or_default();
        let tools = DriverTools {
            context,
            search_path: Some(&search_path),
        };

        machine.add_own_gpus(&tools)?;
        let has_nvidia = machine.gpus.iter().any(|it| matches!(it, Gpu::Nvidia(_)));
        if has_nvidia && machine.cuda_driver.is_none() {
            machine.cuda_driver = cuda_driver(&tools);
        }
        Ok(machine)
    }

    fn add_own_gpus(&mut self, tools: &DriverTools) -> Result<()> {
        let mut found = tools.gpus()?;
        if !found.iter().any(|gpu| matches!(gpu, Gpu::Amd(_))) {
            found.extend(amd_gpus_in(Path::new(AMD_NODES)));
        }

        let pretended = env::var(Override::VARIABLE).ok();
        let pretended = pretended.as_deref().and_then(of_dotted_version);
        for mut gpu in found {
            if let (Gpu::Amd(_), Some(pretended)) = (&gpu, &pretended)
                && gpu != *pretended
            {
                let real = std::mem::replace(&mut gpu, pretended.clone());
                if !self.overrides.iter().any(|known| known.real == real) {
                    let pretended = pretended.clone();
                    self.overrides.push(Override { real, pretended });
                }
            }
            if !self.gpus.contains(&gpu) {
                self.gpus.push(gpu);
            }
        }

        if self.gpus.is_empty() {
            let cause = "no GPU was found: none is there, or its driver does not run";
            return Err(Error::refused(cause).hint("name the GPU, as in --gpu 'RTX 4090'"));
        }
        Ok(())
    }
}

/// The header of `nvidia-smi` has the release that CUDA's own library supports. With NVIDIA's
/// package for forward compatibility, that is newer than the driver's number says.
fn cuda_driver(tools: &DriverTools) -> Option<CudaDriver> {
    let header = tools.output("nvidia-smi", &[]);
    let (_, rest) = CUDA_LABELS.iter().find_map(|it| header.split_once(it))?;
    CudaDriver::parse(rest.split_whitespace().next()?).ok()
}

/// Each node states its version as two decimal digits for each part. A CPU states 0.
fn amd_gpus_in(nodes: &Path) -> Vec<Gpu> {
    let Ok(nodes) = nodes.read_dir() else {
        return Vec::new();
    };
    let mut gpus = Vec::new();
    for node in nodes.flatten() {
        let properties = fs::read_to_string(node.path().join("properties")).unwrap_or_default();
        for line in properties.lines() {
            if let Some(digits) = line.strip_prefix("gfx_target_version ")
                && let Ok(version @ 1..) = digits.trim().parse::<u32>()
            {
                gpus.push(amd_gpu(
                    version / 10_000,
                    version / 100 % 100,
                    version % 100,
                ));
            }
        }
    }
    gpus.sort();
    gpus
}

/// Returns `gfx1030` for `10.3.0`.
fn of_dotted_version(text: &str) -> Option<Gpu> {
    let parts = text.trim().split('.').map(|part| part.parse().ok());
    match parts.collect::<Option<Vec<u32>>>()?[..] {
        [major, minor, stepping] => Some(amd_gpu(major, minor, stepping)),
        _ => None,
    }
}

fn amd_gpu(major: u32, minor: u32, stepping: u32) -> Gpu {
    Gpu::amd(&format!("gfx{major}{minor:x}{stepping:x}"), &[])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amds_driver_names_its_gpus_by_their_versions() {
        let nodes = tempfile::tempdir().unwrap();
        for version in ["0", "90010", "110001"] {
            let node = nodes.path().join(version);
            fs::create_dir(&node).unwrap();
            let properties = format!("simd_count 4\ngfx_target_version {version}\nvendor_id 1\n");
            fs::write(node.join("properties"), properties).unwrap();
        }

        let names: Vec<String> = amd_gpus_in(nodes.path())
            .iter()
            .map(Gpu::to_string)
            .collect();
        assert_eq!(names, ["gfx1101", "gfx90a"]);
    }
}
