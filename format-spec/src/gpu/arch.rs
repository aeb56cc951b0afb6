//! The instruction sets of device code.

/// An instruction set, as far as any rule tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    /// SPIR or SPIR-V, for any device.
    Spirv,
    /// What Intel's compilers make of SPIR-V for a GPU.
    IntelGpu,
    /// What they make of it for a CPU.
    IntelCpu,
    /// What they make of it for an FPGA.
    IntelFpga,
    /// Code for NVIDIA's GPUs, in any form.
    Nvptx,
    /// Code for AMD's GPUs.
    Amdgcn,
    /// Code for an x86-64 processor.
    X86_64,
    /// Code for a 64-bit Arm processor.
    Aarch64,
    /// Code for the Xeon Phi coprocessor.
    K1om,
    /// Any other, or none that is stated.
    Other,
}

impl Arch {
    /// Returns the instruction set that the first field of a triple names.
    pub fn of(field: &str) -> Self {
        match field {
            "spir64_gen" => Self::IntelGpu,
            "spir64_x86_64" => Self::IntelCpu,
            "spir64_fpga" => Self::IntelFpga,
            "amdgcn" => Self::Amdgcn,
            "x86_64" => Self::X86_64,
            "aarch64" => Self::Aarch64,
            "k1om" | "mic" => Self::K1om,
            _ if field.starts_with("intel_gpu_") => Self::IntelGpu,
            _ if field.starts_with("spir") => Self::Spirv,
            _ if field.starts_with("nvptx") => Self::Nvptx,
            // A subarchitecture may follow, as in `amdgpu9.0a`.
            _ if field.starts_with("amdgpu") => Self::Amdgcn,
            _ => Self::Other,
        }
    }

    /// Returns whether it is SPIR-V itself, or what Intel's compilers make of that ahead of time.
    pub fn is_spir(self) -> bool {
        matches!(
            self,
            Self::Spirv | Self::IntelGpu | Self::IntelCpu | Self::IntelFpga
        )
    }
}
