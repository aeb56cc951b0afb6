//! The GPUs of this machine.

use std::ffi::OsStr;
use std::process::Command;

use fatbundle_format::gpu::{Gpu, intel};
use fatbundle_format::{Error, Result};

use crate::Context;
use crate::io::process;

/// What AMD's tools call the host's own processor.
const AMD_HOST: &str = "gfx000";

/// The programs that come with each maker's driver.
pub(crate) struct DriverTools<'a> {
    /// What they run in.
    pub context: &'a Context,
    /// Where they are looked for, if not on this process's `PATH`.
    pub search_path: Option<&'a OsStr>,
}

impl DriverTools<'_> {
    /// Returns what `program` prints, which is nothing where it is not installed.
    pub fn output(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        if let Some(folders) = self.search_path {
            command.env("PATH", folders);
        }
        let ended = process::run(self.context, command.args(arguments));
        let output = ended.map(|ended| ended.output).unwrap_or_default();
        String::from_utf8_lossy(&output).into_owned()
    }

    fn nvidia_gpus(&self) -> Vec<Gpu> {
        let query = ["--query-gpu=compute_cap", "--format=csv,noheader"];
        let mut gpus = Vec::new();
        for line in self.output("nvidia-smi", &query).lines() {
            if let Ok(version) = line.trim().replace('.', "").parse() {
                gpus.push(Gpu::nvidia(version));
            }
        }
        gpus
    }

    fn amd_gpus(&self, program: &str) -> Vec<Gpu> {
        let mut gpus = Vec::new();
        for target in self.output(program, &[]).split_whitespace() {
            let fields: Vec<&str> = target.split(':').collect();
            if target.starts_with("gfx") && target != AMD_HOST {
                gpus.push(Gpu::amd(fields[0], &fields[1..]));
            }
        }
        gpus
    }

    fn intel_gpus(&self) -> Vec<Gpu> {
        let mut gpus = Vec::new();
        for word in self.output("sycl-ls", &["--verbose"]).split_whitespace() {
            if word.starts_with("intel_gpu_")
                && let Some(device) = intel::device(word)
            {
                gpus.push(Gpu::Intel(device));
            }
        }
        gpus
    }

    /// Returns the GPUs that they show. One may come more than once.
    pub fn gpus(&self) -> Result<Vec<Gpu>> {
        let mut gpus = self.nvidia_gpus();
        gpus.extend(self.amd_gpus("rocm_agent_enumerator"));
        gpus.extend(self.amd_gpus("amdgpu-arch"));
        gpus.extend(self.intel_gpus());
        self.context.check()?;
        Ok(gpus)
    }
}

/// Returns the GPUs that the tools of each maker's driver show. Fails where they show none.
pub(super) fn gpus(context: &Context) -> Result<Vec<Gpu>> {
    let tools = DriverTools {
        context,
        search_path: None,
    };
    let gpus = tools.gpus()?;
    if gpus.is_empty() {
        let cause = "`native` means this machine's GPUs, but nvidia-smi, rocm_agent_enumerator, \
                     amdgpu-arch and sycl-ls show none";
        return Err(Error::refused(cause).hint("name the GPU"));
    }
    Ok(gpus)
}
