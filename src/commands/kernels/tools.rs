//! Finds and runs the vendors' disassemblers.

use fatbundle_unbundler::io::process;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use fatbundle_format::{Error, ErrorKind, Name, Result};

use crate::process::CONTEXT;

pub struct Tool {
    name: &'static str,
    /// Where it comes from, for those who lack it.
    source: &'static str,
    /// The variables that name its toolkit's folder, the usual folder, and the way from there to the programs.
    toolkit: (&'static [&'static str], &'static str, &'static str),
}

pub const NVDISASM: Tool = Tool {
    name: "nvdisasm",
    source: "NVIDIA's CUDA toolkit, or the conda package cuda-nvdisasm",
    toolkit: (&["CUDA_HOME", "CUDA_PATH"], "/usr/local/cuda", "bin"),
};
pub const LLVM_OBJDUMP: Tool = Tool {
    name: "llvm-objdump",
    source: "ROCm, or an LLVM that knows this GPU",
    toolkit: (&["ROCM_PATH", "HIP_PATH"], "/opt/rocm", "llvm/bin"),
};
pub const OCLOC: Tool = Tool {
    name: "ocloc",
    source: "a recent release of Intel's compute runtime, with the library libiga64",
    toolkit: (&["ONEAPI_ROOT"], "/opt/intel/oneapi", "ocloc/latest/bin"),
};

impl Tool {
    /// Debian and Ubuntu install LLVM's programs with the release after the name.
    fn installed(&self) -> impl Iterator<Item = PathBuf> {
        let (variables, usual, below) = self.toolkit;
        let toolkits = variables
            .iter()
            .filter_map(env::var_os)
            .map(PathBuf::from)
            .chain([usual.into()]);
        let in_toolkits = toolkits
            .filter(|folder| folder.is_absolute())
            .map(move |folder| folder.join(below).join(self.name));
        let numbered = (11..40)
            .rev()
            .map(|release| format!("{}-{release}", self.name).into());
        [self.name.into()]
            .into_iter()
            .chain(in_toolkits)
            .chain(numbered)
            .filter_map(|name: PathBuf| which::which(name).ok())
    }

    /// Tries each one that is installed, until `result` finds the code in what it printed or wrote.
    pub fn run(
        &self,
        arguments: &[OsString],
        result: impl Fn(Vec<u8>) -> Option<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let mut failure = None;
        for program in self.installed() {
            CONTEXT.check()?;
            let said = match process::run(&CONTEXT, Command::new(&program).args(arguments)) {
                Ok(output) => {
                    let message = if output.messages.is_empty() {
                        &output.output
                    } else {
                        &output.messages
                    };
                    let said = message
                        .trim_ascii()
                        .split(|&byte| byte == b'\n')
                        .next()
                        .unwrap_or_default()
                        .to_vec();
                    match output
                        .status
                        .success()
                        .then(|| result(output.output))
                        .flatten()
                    {
                        Some(text) => return Ok(text),
                        None => said,
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => error.to_string().into(),
            };
            let said = if said.is_empty() {
                String::new()
            } else {
                format!(" ({})", Name::from(said))
            };
            failure.get_or_insert(format!(
                "{} did not disassemble this image{said}",
                Name::of_path(&program)
            ));
        }
        let cause = failure.unwrap_or(format!(
            "this machine code needs {}, which is not on the PATH",
            self.name
        ));
        Err(Error::unsupported(cause).hint(format!("install {}", self.source)))
    }
}
