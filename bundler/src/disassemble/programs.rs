//! The vendors' disassemblers.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::Command;

use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::process::{self, Ended};

use crate::program::Program;

/// A vendor's disassembler, with the places where it is usually installed.
pub(super) struct VendorDisassembler {
    name: &'static str,
    /// The names of the programs that may do where it is not installed.
    substitutes: &'static [&'static str],
    /// Where it comes from, for those who lack it.
    source: &'static str,
    /// The variables that name its toolkit's folder.
    toolkit_variables: &'static [&'static str],
    usual_toolkit: &'static str,
    /// The way from the toolkit's folder to its programs.
    programs: &'static str,
    /// The releases of it that Debian and Ubuntu install with their number after the name.
    releases: Option<RangeInclusive<u32>>,
}

/// It reads cubins.
pub(super) const NVDISASM: VendorDisassembler = VendorDisassembler {
    name: "nvdisasm",
    substitutes: &[],
    source: "NVIDIA's CUDA toolkit, or the conda package cuda-nvdisasm",
    toolkit_variables: &["CUDA_HOME", "CUDA_PATH"],
    usual_toolkit: "/usr/local/cuda",
    programs: "bin",
    releases: None,
};

/// It reads AMD's code objects, and code for CPUs.
pub(super) const LLVM_OBJDUMP: VendorDisassembler = VendorDisassembler {
    name: "llvm-objdump",
    substitutes: &[],
    source: "ROCm, or an LLVM that knows this GPU",
    toolkit_variables: &["ROCM_PATH", "HIP_PATH"],
    usual_toolkit: "/opt/rocm",
    programs: "llvm/bin",
    releases: Some(11..=39),
};

/// It reads the code for Intel's GPUs.
pub(super) const OCLOC: VendorDisassembler = VendorDisassembler {
    name: "ocloc",
    substitutes: &[],
    source: "a recent release of Intel's compute runtime, with the library libiga64",
    toolkit_variables: &["ONEAPI_ROOT"],
    usual_toolkit: "/opt/intel/oneapi",
    programs: "ocloc/latest/bin",
    releases: None,
};

/// It reads the code for the Xeon Phi coprocessor. GNU's own does too up to release 2.38, except for
/// the vector instructions.
pub(super) const K1OM_OBJDUMP: VendorDisassembler = VendorDisassembler {
    name: "x86_64-k1om-linux-objdump",
    substitutes: &["k1om-mpss-linux-objdump", "objdump"],
    source: "Intel's MPSS, or GNU binutils 2.38 or older",
    toolkit_variables: &[],
    usual_toolkit: "/usr/linux-k1om-4.7",
    programs: "bin",
    releases: None,
};

impl VendorDisassembler {
    /// Returns the names and paths under which it may be installed, the likeliest first.
    fn names(&self) -> Vec<String> {
        let variables = self.toolkit_variables.iter();
        let mut toolkits: Vec<PathBuf> = variables
            .filter_map(std::env::var_os)
            .map(PathBuf::from)
            .collect();
        toolkits.push(self.usual_toolkit.into());

        let mut names = vec![self.name.to_owned()];
        for toolkit in toolkits {
            if toolkit.is_absolute() {
                let path = toolkit.join(self.programs).join(self.name);
                names.push(path.to_string_lossy().into_owned());
            }
        }
        if let Some(releases) = self.releases.clone() {
            names.extend(releases.rev().map(|it| format!("{}-{it}", self.name)));
        }
        names.extend(self.substitutes.iter().map(|&name| name.into()));
        names
    }

    /// Tries each one that is installed, until `code_in` finds the code in what it has printed.
    ///
    /// A release that is older than the GPU may fail, where a later one does not.
    pub fn run(
        &self,
        context: &Context,
        arguments: &[&OsStr],
        code_in: impl Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let mut first_failure = None;
        for name in self.names() {
            let Some(program) = Program::on_path(&[name]) else {
                continue;
            };
            let complaint = match process::run(context, Command::new(&program.path).args(arguments))
            {
                Ok(ended) => match code_in(&ended.output) {
                    Some(code) if ended.status.success() => return Ok(code),
                    _ => first_line(&ended),
                },
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => error.to_string(),
            };

            let mut failure = format!("{program} did not disassemble this image");
            if !complaint.is_empty() {
                failure += &format!(" ({complaint})");
            }
            first_failure.get_or_insert(failure);
        }

        let name = self.name;
        let cause = first_failure
            .unwrap_or_else(|| format!("this machine code needs {name}, which is not on the PATH"));
        Err(Error::unsupported(cause).hint(format!("install {}", self.source)))
    }
}

/// Returns the first line that a program wrote, to standard error or else to standard output.
fn first_line(ended: &Ended) -> String {
    let mut text = ended.messages.trim_ascii();
    if text.is_empty() {
        text = ended.output.trim_ascii();
    }
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    Name::from(line).to_string()
}
