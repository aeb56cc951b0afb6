//! What is inside a device image: its kind, its kernels and its symbols.

pub mod bitcode;
mod elf;
mod intel_gpu;
mod ptx;
pub mod spirv;
mod visa;

use serde::{Serialize, Serializer};

pub(crate) use self::elf::device_kind;
use crate::container::{self, bundle, compressed, cuda, offload};
use crate::host::Object;
use crate::target::Target;
use crate::{Name, Region, Result, archive, limits, stream};

/// The form of a device image, told by its content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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
            Self::Opaque => ("opaque", "bin"),
        }
    }

    /// The name used in listings, such as `spirv`.
    pub fn name(self) -> &'static str {
        self.name_and_extension().0
    }

    #[doc(hidden)]
    pub fn extension(self) -> &'static str {
        self.name_and_extension().1
    }

    #[doc(hidden)]
    pub fn is_intel_aot(self) -> bool {
        matches!(self, Self::Zebin | Self::IntelGpuLegacy | Self::IntelGpuArchive | Self::CpuAot)
    }

    #[doc(hidden)]
    pub fn is_container(self) -> bool {
        matches!(self, Self::CudaFatbin | Self::ClangBundle | Self::OffloadBinary)
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: Name,
    /// The bytes of its code, as far as the format tells.
    pub size: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Details {
    pub kind: Kind,
    pub kernels: Vec<Kernel>,
    /// Global symbols that the image defines, and those that it needs.
    pub exports: Vec<Name>,
    pub imports: Vec<Name>,
    /// The architecture as a triple spells it, where the image states one.
    pub arch: Option<String>,
    /// The processors that the image, or the images nested in it, were compiled for.
    pub devices: Vec<String>,
    /// For MIC: the offloaded variables, and the device libraries that the image needs.
    pub variables: Vec<Name>,
    pub libraries: Vec<Name>,
}

impl Details {
    pub fn kernel_names(&self) -> impl Iterator<Item = &Name> {
        self.kernels.iter().map(|kernel| &kernel.name)
    }

    fn absorb(&mut self, nested: Details) {
        self.kernels.extend(nested.kernels);
        self.exports.extend(nested.exports);
        self.devices.extend(nested.devices);
    }
}

/// Reads little more than the first bytes.
pub fn kind(data: &Region) -> Result<Kind> {
    let head = data.head(512)?;
    Ok(match &head {
        head if spirv::is_spirv(head) => Kind::Spirv,
        head if bitcode::is_bitcode(head) => Kind::LlvmBitcode,
        head if head.starts_with(b"\x7fELF") => elf::kind(data, head),
        head if head.starts_with(archive::MAGIC) && intel_gpu::is_device_archive(head) => Kind::IntelGpuArchive,
        head if head.starts_with(cuda::MAGIC) => Kind::CudaFatbin,
        head if head.starts_with(bundle::MAGIC) || compressed::is_compressed(head) => Kind::ClangBundle,
        head if head.starts_with(offload::MAGIC) => Kind::OffloadBinary,
        head if head.starts_with(visa::MAGIC) => Kind::Visa,
        head if ptx::is_ptx(head) => Kind::Ptx,
        _ => Kind::Opaque,
    })
}

/// Parses the whole image, so this also checks its structure.
pub fn inspect(data: &Region) -> Result<Details> {
    inspect_nested(data, 0, &limits::Budget::for_size(data.len().saturating_mul(64)))
}

fn inspect_nested(data: &Region, depth: u32, budget: &limits::Budget) -> Result<Details> {
    limits::check("the nesting of containers", depth.into(), limits::NESTING.into())
        .map_err(|error| data.locate(0, error))?;
    budget.spend(data.len().max(256)).map_err(|error| data.locate(0, error))?;
    let kind = kind(data)?;
    if kind == Kind::Opaque {
        return Ok(Details::default());
    }
    let data = &stream::seekable(data)?;
    let mut details = match kind {
        Kind::Spirv => spirv::inspect(data)?,
        Kind::LlvmBitcode => bitcode::inspect(data)?,
        Kind::Ptx => ptx::inspect(data)?,
        Kind::Visa => visa::inspect(data)?,
        Kind::IntelGpuArchive => {
            let mut details = Details::default();
            for member in archive::decode(data)?.members.iter().filter(|member| !member.name.starts_with(b"pad_")) {
                details.absorb(inspect_nested(&member.data, depth + 1, budget)?);
                details.devices.extend((member.name != "generic_ir").then(|| member.name.to_string()));
            }
            details
        }
        kind if kind.is_container() => {
            let mut details = Details::default();
            for image in container::decode_all(data)?.iter().flat_map(container::Container::device_images) {
                details.absorb(inspect_nested(&image.data, depth + 1, budget)?);
                details.devices.push(Target::of(&image.target).short());
            }
            details
        }
        _ => elf::inspect(kind, &elf::parse(data)?)?,
    };
    details.kind = kind;
    let mut seen = std::collections::HashSet::new();
    details.kernels.retain(|kernel| seen.insert(kernel.name.clone()));
    details.devices.sort();
    details.devices.dedup();
    Ok(details)
}

/// The kernels of the vISA containers anywhere in a GFX section, whose own layout is unknown.
pub fn inspect_gfx(data: &Region) -> Result<Details> {
    let mut details = Details { kind: kind(data)?, ..Details::default() };
    if details.kind == Kind::Visa {
        return inspect(data);
    }
    let mut candidates = 0..4096;
    data.search(visa::MAGIC, |offset| {
        details.absorb(candidates.next().and_then(|_| visa::inspect(&data.skip(offset)).ok()).unwrap_or_default());
        Ok(())
    })?;
    Ok(details)
}

/// Splits images that a relocatable link has joined end to end. `None` where they do not delimit themselves.
pub fn split(data: &Region) -> Result<Option<Vec<Region>>> {
    let (mut parts, mut offset) = (Vec::new(), 0);
    while offset < data.len() {
        let rest = data.skip(offset);
        let head = rest.head(64)?;
        let len = if spirv::is_spirv(&head) {
            spirv::extent(&rest)?
        } else if bitcode::is_bitcode(&head) {
            bitcode::extent(&rest)?
        } else if head.starts_with(b"\x7fELF") {
            Object::parse(&rest)?.map_or(rest.len(), |object| object.extent())
        } else {
            return Ok(None);
        };
        parts.push(rest.slice(0, len, "the image")?);
        limits::check("the number of images", parts.len() as u64, limits::ENTRIES)?;
        offset = data.skip_zeros(offset + len)?;
    }
    Ok(Some(parts))
}
