//! What is inside a device image: its kind, its kernels and its symbols. Containers inside images are for `inspect`.

pub mod bitcode;
mod definition;
pub mod definitions;
mod details;
pub(crate) mod elf;
pub mod hollow;
pub mod intel_archive;
pub(crate) mod intel_gpu;
pub mod intel_targets;
pub mod k1om;
pub(crate) mod metal;
pub(crate) mod own_target;
pub mod processor;
pub mod ptx;
pub mod spirv;
pub(crate) mod trap;
mod visa;

use object::elf::ELFMAG;

pub use self::details::{Details, Kernel, Kind};
pub use self::elf::CUDA_DATA_SECTIONS;
pub(crate) use self::elf::device_kind;
pub(crate) use self::visa::within as visa_within;
use crate::bytes::HEAD_SIZE;
use crate::host::Object;
use crate::{Region, Result, limits};

/// So many bytes at the start of an image tell its kind. PTX needs them for its first comments.
pub(crate) const KIND_HEAD_SIZE: u64 = 512;

/// The bytes that NVIDIA's Tile IR starts with.
const TILE_IR_MAGIC: &[u8] = b"\x7fTileIR\0";

/// Returns the form of an image that is no container.
pub(crate) fn kind_of(data: &Region) -> Result<Kind> {
    Ok(kind_with_head(data, &data.head(KIND_HEAD_SIZE)?))
}

/// Does what [`kind_of`] does. `head` is the first [`KIND_HEAD_SIZE`] bytes.
pub(crate) fn kind_with_head(data: &Region, head: &[u8]) -> Kind {
    if spirv::is_spirv(head) {
        Kind::Spirv
    } else if bitcode::is_bitcode(head) {
        Kind::LlvmBitcode
    } else if head.starts_with(&ELFMAG) {
        elf::kind(data, head)
    } else if intel_gpu::is_device_archive(head) {
        Kind::IntelGpuArchive
    } else if head.starts_with(visa::MAGIC) {
        Kind::Visa
    } else if head.starts_with(metal::MAGIC) {
        Kind::MetalLibrary
    } else if head.starts_with(TILE_IR_MAGIC) {
        Kind::TileIr
    } else if ptx::is_ptx(head) {
        Kind::Ptx
    } else {
        Kind::Opaque
    }
}

/// Parses an image of a kind that holds no other images. The result does not state that kind.
pub(crate) fn parse(kind: Kind, data: &Region) -> Result<Details> {
    match kind {
        Kind::Spirv => spirv::inspect(data),
        Kind::LlvmBitcode => bitcode::inspect(data),
        Kind::Ptx => ptx::inspect(data),
        Kind::Visa => visa::inspect(data),
        Kind::MetalLibrary => metal::inspect(data),
        Kind::TileIr => Ok(Details::default()),
        _ => elf::inspect(kind, data),
    }
}

/// Splits images that a relocatable link has joined end to end. Returns `None` where they do not delimit themselves.
pub fn split(data: &Region) -> Result<Option<Vec<Region>>> {
    let mut parts = Vec::new();
    let mut offset = 0;
    while offset < data.len() {
        let rest = data.skip(offset);
        let Some(len) = extent(&rest)? else {
            return Ok(None);
        };
        parts.push(rest.slice(0, len, "the image")?);
        limits::check("the number of images", parts.len() as u64, limits::ENTRIES)?;
        offset = data.skip_zeros(offset + len)?;
    }
    Ok(Some(parts))
}

/// Returns where the image that `data` starts with ends, if its form tells.
fn extent(data: &Region) -> Result<Option<u64>> {
    let head = data.head(HEAD_SIZE)?;
    if spirv::is_spirv(&head) {
        Ok(Some(spirv::extent(data)?))
    } else if bitcode::is_bitcode(&head) {
        Ok(Some(bitcode::extent(data)?))
    } else if head.starts_with(&ELFMAG) {
        Ok(Some(Object::parse_host(data)?.extent()))
    } else {
        Ok(None)
    }
}
