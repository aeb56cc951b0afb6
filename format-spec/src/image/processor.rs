//! What an image's own header says about where it runs.

use std::mem::offset_of;

use object::elf;

use crate::gpu::nvidia::PtxVersion;
use crate::gpu::{Amd, Gpu, Nvidia, amd};
use crate::host::Object;
use crate::{Region, Result};

/// From this ABI version on, a cubin has its GPU in the second byte of its flags, and no longer in the first.
const CUDA_ABI_WITH_ATTRIBUTES: u8 = 8;
/// Before that version, this flag says that a cubin is for one GPU alone.
const EF_CUDA_ACCELERATORS_V1: u32 = 0x800;
/// In that version, CUDA 12 says so with this flag.
const EF_CUDA_ACCELERATORS: u32 = 0x8;
/// CUDA 13 says so with this attribute in `.nv.compat`.
const ACCELERATOR_TARGET: [u8; 4] = [2, 9, 1, 0];
/// The ABI version of an AMD code object of version 4.
const ELFABIVERSION_AMDGPU_HSA_V4: u8 = 2;
/// The directives of PTX are sought among so many bytes at its start.
const PTX_HEAD_SIZE: u64 = 4096;

/// Returns the ABI version in the header of an ELF file.
pub(crate) fn abi_version(object: &Object) -> Result<u8> {
    let offset = offset_of!(elf::Ident, abi_version) as u64;
    let [version] = object.data.array(offset, "the ELF header")?;
    Ok(version)
}

/// Returns the GPU of a cubin or an AMD code object. A processor that is not known gives `None` too.
pub(super) fn of_elf(object: &Object) -> Result<Option<Gpu>> {
    let Some(header) = object.elf() else {
        return Ok(None);
    };
    let abi = abi_version(object)?;
    match header.machine {
        elf::EM_CUDA => Ok(Some(Gpu::Nvidia(of_cubin(object, header.flags, abi)?))),
        elf::EM_AMDGPU => Ok(of_code_object(header.flags, abi).map(Gpu::Amd)),
        _ => Ok(None),
    }
}

fn of_cubin(object: &Object, flags: u32, abi: u8) -> Result<Nvidia> {
    let [first_byte, second_byte, ..] = flags.to_le_bytes();
    if abi < CUDA_ABI_WITH_ATTRIBUTES {
        return Ok(Nvidia {
            version: first_byte.into(),
            suffix: (flags & EF_CUDA_ACCELERATORS_V1 != 0).then_some('a'),
        });
    }

    let attributes = object
        .find_section_data(".nv.compat")
        .unwrap_or_default()
        .head(256)?;
    let mut attributes = attributes.chunks(ACCELERATOR_TARGET.len());
    let is_specific = flags & EF_CUDA_ACCELERATORS != 0
        || attributes.any(|attribute| attribute == ACCELERATOR_TARGET);
    Ok(Nvidia {
        version: second_byte.into(),
        suffix: is_specific.then_some('a'),
    })
}

fn of_code_object(flags: u32, abi: u8) -> Option<Amd> {
    let [number, features, ..] = flags.to_le_bytes();
    let mut gpu = Amd {
        processor: amd::target_of_number(number)?.into(),
        xnack: None,
        sramecc: None,
    };
    // Before code object version 4, a bit that is clear may mean "off" or "not supported".
    if abi >= ELFABIVERSION_AMDGPU_HSA_V4 {
        gpu.xnack = feature_state(features);
        gpu.sramecc = feature_state(features >> 2);
    }
    Some(gpu)
}

/// The lowest two bits say that a feature is not supported, may be either way, is off, or is on.
fn feature_state(bits: u8) -> Option<bool> {
    match bits & 0b11 {
        2 => Some(false),
        3 => Some(true),
        _ => None,
    }
}

/// Returns the GPU and the ISA version in the first lines of PTX.
pub fn of_ptx(data: &Region) -> Result<(Option<Gpu>, Option<PtxVersion>)> {
    let head = data.head(PTX_HEAD_SIZE)?;
    let text = String::from_utf8_lossy(&head);
    let target = directive(&text, ".target").map(|name| name.trim_end_matches(','));
    let gpu = target.and_then(|name| Gpu::of_id(name, &[]));
    let version = directive(&text, ".version").and_then(parse_version);
    Ok((gpu, version))
}

/// Returns the first word behind a directive.
fn directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        let operands = line.trim().strip_prefix(name)?;
        operands.split_whitespace().next()
    })
}

fn parse_version(text: &str) -> Option<PtxVersion> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
