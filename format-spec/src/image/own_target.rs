//! The target id of an image that no container names: its own header tells.

use object::elf::FileHeader64;
use object::{LittleEndian, bytes_of};

use super::{Kind, elf, processor};
use crate::fields::padded;
use crate::gpu::Gpu;
use crate::host::Object;
use crate::{Region, Result};

/// The id of NVIDIA's code whose header does not tell its GPU.
const ANY_NVIDIA: &str = "nvptx64";
/// The id of AMD's code whose header does not tell its GPU.
const ANY_AMD: &str = "amdgcn";
/// The id of machine code for Intel's GPUs.
pub(crate) const ANY_INTEL: &str = "spir64_gen";
/// The id of a SPIR-V module.
pub(crate) const SPIRV: &str = "spir64";

/// Returns the id of a cubin or an AMD code object, such as `sm_90a` or `gfx90a:xnack+`.
pub(crate) fn of_elf(kind: Kind, object: &Object) -> Result<String> {
    Ok(match processor::of_elf(object)? {
        Some(gpu) => gpu.to_string(),
        None => without_gpu(kind).into(),
    })
}

/// Does what [`of_elf`] does, from the first 64 bytes alone.
///
/// From CUDA 13 on, those do not tell `sm_100a` from `sm_100`.
pub(crate) fn of_elf_header(kind: Kind, head: &[u8]) -> Result<String> {
    let mut header: FileHeader64<LittleEndian> = padded(head);
    header.e_phoff = Default::default();
    header.e_phnum = Default::default();
    header.e_shoff = Default::default();
    header.e_shnum = Default::default();
    header.e_shstrndx = Default::default();
    of_elf(kind, &elf::parse(&bytes_of(&header).to_vec().into())?)
}

/// Returns the id of PTX, such as `compute_90`.
pub(crate) fn of_ptx(data: &Region) -> Result<String> {
    Ok(match processor::of_ptx(data)? {
        (Some(gpu @ Gpu::Nvidia(_)), _) => gpu.to_string().replace("sm_", "compute_"),
        _ => ANY_NVIDIA.into(),
    })
}

/// Returns the id that names only the maker of an image of this kind.
pub(crate) fn without_gpu(kind: Kind) -> &'static str {
    if kind == Kind::AmdCodeObject {
        ANY_AMD
    } else {
        ANY_NVIDIA
    }
}
