//! The GPUs of this machine.

use std::process::{Command, Stdio};

use fatbundle_format::target::{Gpu, intel};
use fatbundle_format::{Error, Result};

fn output(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .output();
    output
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default()
}

/// Asks the tools that come with each vendor's driver.
pub(super) fn gpus() -> Result<Vec<Gpu>> {
    let nvidia = output(
        "nvidia-smi",
        &["--query-gpu=compute_cap", "--format=csv,noheader"],
    );
    let mut gpus: Vec<Gpu> = nvidia
        .lines()
        .filter_map(|line| Gpu::of_id(&format!("sm_{}", line.trim().replace('.', "")), &[]))
        .collect();
    let amd = output("rocm_agent_enumerator", &[]) + &output("amdgpu-arch", &[]);
    // `gfx000` is the processor itself.
    gpus.extend(
        amd.split_whitespace()
            .filter(|name| *name != "gfx000")
            .filter_map(|name| Gpu::of_id(name, &[])),
    );
    let sycl = output("sycl-ls", &["--verbose"]);
    gpus.extend(
        sycl.split_whitespace()
            .filter(|word| word.starts_with("intel_gpu_"))
            .filter_map(intel::device)
            .map(Gpu::Intel),
    );
    let cause = "`native` means this machine's GPUs, but nvidia-smi, rocm_agent_enumerator, amdgpu-arch and sycl-ls show none";
    if gpus.is_empty() {
        Err(Error::refused(cause).hint("name the GPU"))
    } else {
        Ok(gpus)
    }
}
