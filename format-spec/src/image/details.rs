//! What reading an image yields.

use serde::{Serialize, Serializer};

use crate::Name;
use crate::gpu::Gpu;

/// The form of a device image, told by its content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A SPIR-V module.
    Spirv,
    /// LLVM bitcode, which still needs a device link.
    LlvmBitcode,
    /// Intel GPU code in the zebin form.
    Zebin,
    /// Intel GPU code in the form before zebin.
    IntelGpuLegacy,
    /// An archive with code for several Intel GPUs.
    IntelGpuArchive,
    /// Code for Intel's CPU device or FPGA emulator.
    CpuAot,
    /// An AMD GPU code object.
    AmdCodeObject,
    /// NVIDIA machine code.
    Cubin,
    /// NVIDIA's assembly text.
    Ptx,
    /// NVIDIA's intermediate code for link-time optimisation, which is not decoded.
    CudaLto,
    /// A CUDA fatbin inside another container.
    CudaFatbin,
    /// A clang bundle inside another container.
    ClangBundle,
    /// An offload binary inside another container.
    OffloadBinary,
    /// An object, shared object or program for the Xeon Phi coprocessor.
    K1om,
    /// A container of Intel's virtual GPU instruction set.
    Visa,
    /// Any other ELF file.
    Elf,
    /// Bytes that are not decoded.
    #[default]
    Opaque,
    /// DPC++'s file of kernels for a program to load, inside another container.
    SyclBin,
    /// NVIDIA's portable code for tile kernels, which is not decoded.
    TileIr,
    /// Apple's library of functions for Metal.
    MetalLibrary,
}

impl Kind {
    fn name_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Spirv => ("spirv", "spv"),
            Self::LlvmBitcode => ("llvm-bitcode", "bc"),
            Self::Zebin => ("zebin", "zebin"),
            Self::IntelGpuLegacy => ("intel-gpu-legacy", "gen"),
            Self::IntelGpuArchive => ("intel-gpu-archive", "ar"),
            Self::CpuAot => ("cpu-aot", "aot"),
            Self::AmdCodeObject => ("amd-code-object", "hsaco"),
            Self::Cubin => ("cubin", "cubin"),
            Self::Ptx => ("ptx", "ptx"),
            Self::CudaLto => ("cuda-lto", "ltoir"),
            Self::CudaFatbin => ("cuda-fatbin", "fatbin"),
            Self::ClangBundle => ("clang-bundle", "bundle"),
            Self::OffloadBinary => ("offload-binary", "offload"),
            Self::K1om => ("k1om", "k1om"),
            Self::Visa => ("visa", "isa"),
            Self::Elf => ("elf", "elf"),
            Self::SyclBin => ("syclbin", "syclbin"),
            Self::TileIr => ("tile-ir", "tilebc"),
            Self::MetalLibrary => ("metal-library", "metallib"),
            Self::Opaque => ("opaque", "bin"),
        }
    }

    /// Returns the name used in listings, such as `spirv`.
    pub fn name(self) -> &'static str {
        self.name_and_extension().0
    }

    /// Returns the extension of a file that holds such an image, without the dot.
    pub fn extension(self) -> &'static str {
        self.name_and_extension().1
    }

    /// Tells whether one of Intel's compilers made it ahead of time.
    pub fn is_intel_aot(self) -> bool {
        matches!(
            self,
            Self::Zebin | Self::IntelGpuLegacy | Self::IntelGpuArchive | Self::CpuAot
        )
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A function in an image that the host can start.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name as stored.
    pub name: Name,
    /// The bytes of its code, as far as the format tells.
    pub size: u64,
}

impl Kernel {
    /// Returns a kernel with so many bytes of code, which is 0 where that is not known.
    pub(crate) fn new(name: Name, size: u64) -> Self {
        Self { name, size }
    }
}

/// What parsing an image tells about it.
#[derive(Clone, Debug, Default)]
pub struct Details {
    /// Its form.
    pub kind: Kind,
    /// Its kernels, and those of the images nested in it.
    pub kernels: Vec<Kernel>,
    /// Those of its kernels whose code is a trap, as `thin --used` leaves them.
    pub hollow_kernels: Vec<Name>,
    /// The global symbols that it defines.
    pub exports: Vec<Name>,
    /// The global symbols that it needs.
    pub imports: Vec<Name>,
    /// The symbols that it uses only if something defines them.
    pub weak_imports: Vec<Name>,
    /// The architecture as a triple spells it, where the image states one.
    pub arch: Option<String>,
    /// The processors that the image, or the images nested in it, were compiled for.
    pub devices: Vec<String>,
    /// The GPU that its own header names.
    pub gpu: Option<Gpu>,
    /// The ABI version in its ELF header. For AMD, that is the version of the code object less two.
    pub abi_version: u8,
    /// The variables that the host can ask for.
    pub variables: Vec<Name>,
    /// The device libraries that a MIC image needs.
    pub libraries: Vec<Name>,
    /// A section without which its runtime does not load it, and which it lacks.
    pub stripped_section: Option<&'static str>,
}

impl Details {
    /// Returns the names of its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &Name> {
        self.kernels.iter().map(|kernel| &kernel.name)
    }

    /// Adds what an image that is nested in this one offers.
    pub(crate) fn absorb(&mut self, nested: Details) {
        self.kernels.extend(nested.kernels);
        self.hollow_kernels.extend(nested.hollow_kernels);
        self.variables.extend(nested.variables);
        self.exports.extend(nested.exports);
        self.devices.extend(nested.devices);
        self.stripped_section = self.stripped_section.or(nested.stripped_section);
    }
}
