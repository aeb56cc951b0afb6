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

fn nvidia_gpus(context: &Context) -> Vec<Gpu> {
    let query = ["--query-gpu=compute_cap", "--format=csv,noheader"];
    let mut gpus = Vec::new();
    for line in output(context, "nvidia-smi", &query).lines() {
        if let Ok(version) = line.trim().replace('.', "").parse() {
            gpus.push(Gpu::nvidia(version));
        }
    }
    gpus
}

fn amd_gpus(context: &Context, program: &str) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for target in output(context, program, &[]).split_whitespace() {
        let fields: Vec<&str> = target.split(':').collect();
        if target.starts_with("gfx") && target != AMD_HOST {
            gpus.push(Gpu::amd(fields[0], &fields[1..]));
        }
    }
    gpus
}

fn intel_gpus(context: &Context) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for word in output(context, "sycl-ls", &["--verbose"]).split_whitespace() {
        if word.starts_with("intel_gpu_")
            && let Some(device) = intel::device(word)
        {
            gpus.push(Gpu::Intel(device));
        }
    }
    gpus
}

/// Returns the GPUs that the tools of each maker's driver show. Fails where they show none.
pub(super) fn gpus(context: &Context) -> Result<Vec<Gpu>> {
    let mut gpus = nvidia_gpus(context);
    gpus.extend(amd_gpus(context, "rocm_agent_enumerator"));
    gpus.extend(amd_gpus(context, "amdgpu-arch"));
    gpus.extend(intel_gpus(context));

    context.check()?;
    if gpus.is_empty() {
        let cause = "`native` means this machine's GPUs, but nvidia-smi, rocm_agent_enumerator, \
                     amdgpu-arch and sycl-ls show none";
        return Err(Error::refused(cause).hint("name the GPU"));
    }
    Ok(gpus)
}
