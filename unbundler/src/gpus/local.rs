//! The GPUs of this machine.

use std::process::Command;

use fatbundle_format::gpu::{Gpu, intel};
use fatbundle_format::{Error, Result};

use crate::Context;
use crate::io::process;

/// What AMD's tools call the host's own processor.
const AMD_HOST: &str = "gfx000";

/// Returns what `program` prints, which is nothing where it is not installed.
fn output(context: &Context, program: &str, arguments: &[&str]) -> String {
    let ended = process::run(context, Command::new(program).args(arguments));
    let output = ended.map(|ended| ended.output).unwrap_or_default();
    String::from_utf8_lossy(&output).into_owned()
}

/// Asks the tools that come with each maker's driver.
pub(super) fn gpus(context: &Context) -> Result<Vec<Gpu>> {
    let mut gpus = Vec::new();
    let query = ["--query-gpu=compute_cap", "--format=csv,noheader"];
    for line in output(context, "nvidia-smi", &query).lines() {
        let name = format!("sm_{}", line.trim().replace('.', ""));
        gpus.extend(Gpu::of_id(&name, &[]));
    }
    for program in ["rocm_agent_enumerator", "amdgpu-arch"] {
        for name in output(context, program, &[]).split_whitespace() {
            if name != AMD_HOST {
                gpus.extend(Gpu::of_id(name, &[]));
            }
        }
    }
    for word in output(context, "sycl-ls", &["--verbose"]).split_whitespace() {
        if word.starts_with("intel_gpu_") {
            gpus.extend(intel::device(word).map(Gpu::Intel));
        }
    }

    context.check()?;
    if gpus.is_empty() {
        let cause = "`native` means this machine's GPUs, but nvidia-smi, rocm_agent_enumerator, \
                     amdgpu-arch and sycl-ls show none";
        return Err(Error::refused(cause).hint("name the GPU"));
    }
    Ok(gpus)
}
