//! What is inside a device image: its kind, its kernels and its symbols. Containers inside images are for `inspect`.

pub mod bitcode;
mod details;
mod elf;
pub(crate) mod intel_gpu;
pub mod k1om;
pub mod processor;
pub mod ptx;
pub mod spirv;
mod visa;

pub use self::details::{Details, Kernel, Kind};
pub(crate) use self::elf::device_kind;
use crate::host::Object;
use crate::{Region, Result, archive, limits};

/// `head` is the first 512 bytes.
pub(crate) fn kind(data: &Region, head: &[u8]) -> Kind {
    match head {
        head if spirv::is_spirv(head) => Kind::Spirv,
        head if bitcode::is_bitcode(head) => Kind::LlvmBitcode,
        head if head.starts_with(b"\x7fELF") => elf::kind(data, head),
        head if head.starts_with(archive::MAGIC) && intel_gpu::is_device_archive(head) => {
            Kind::IntelGpuArchive
        }
        head if head.starts_with(visa::MAGIC) => Kind::Visa,
        head if ptx::is_ptx(head) => Kind::Ptx,
        _ => Kind::Opaque,
    }
}

pub(crate) fn parse(kind: Kind, data: &Region) -> Result<Details> {
    match kind {
        Kind::Spirv => spirv::inspect(data),
        Kind::LlvmBitcode => bitcode::inspect(data),
        Kind::Ptx => Ok(Details {
            gpu: processor::of_ptx(data)?.0,
            variables: processor::ptx_variables(data)?,
            ..ptx::inspect(data)?
        }),
        Kind::Visa => visa::inspect(data),
        _ => elf::inspect(kind, &elf::parse(data)?),
    }
}

/// The kernels of the vISA containers anywhere in a GFX section, whose own layout is unknown.
pub(crate) fn visa_within(data: &Region) -> Result<Details> {
    let (mut details, mut candidates) = (Details::default(), 0..4096);
    data.search(visa::MAGIC, |offset| {
        details.absorb(
            candidates
                .next()
                .and_then(|_| visa::inspect(&data.skip(offset)).ok())
                .unwrap_or_default(),
        );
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
