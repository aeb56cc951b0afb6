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

/// With this variable, AMD's runtime takes every GPU for another one.
const AMD_OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The GPUs and the driver that packages are judged for.
pub struct Machine {
    /// The GPUs, each once.
    pub gpus: Vec<Gpu>,
    /// The CUDA driver, if it is known.
    pub cuda_driver: Option<CudaDriver>,
}

impl Machine {
    /// Returns the machine that the user has described, or else this one.
    pub(super) fn new(context: &Context, gpus: &[String], driver: Option<&str>) -> Result<Self> {
        let mut machine = Self {
            gpus: GpuList::parse(context, gpus)?.gpus,
            cuda_driver: driver.map(CudaDriver::parse).transpose()?,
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

        let pretended = env::var(AMD_OVERRIDE).ok();
        let pretended = pretended.as_deref().and_then(of_dotted_version);
        for gpu in found {
            let gpu = match (&gpu, &pretended) {
                (Gpu::Amd(_), Some(pretended)) => pretended.clone(),
                _ => gpu,
            };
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
