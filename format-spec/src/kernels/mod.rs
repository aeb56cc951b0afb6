//! What an image says about each of its kernels, and what its bytes are for. `spec/kernels.md` describes the sources.

mod amd;
mod cubin;
mod intel;
mod ptx;
mod sections;
mod spirv;
mod types;

pub use self::cubin::{names_ahead, symbol_number};
pub use self::sections::Section;
pub use self::types::{Argument, Figures, Kernel, Reading, Wanted};
use crate::container::Image;
use crate::host::Object;
use crate::image::{self, Kind};
use crate::{Region, Result, inspect, stream};

/// Reads an image that holds no other images. Of one that does, it gives names and sizes only.
pub fn read(image: &Image, wanted: Wanted) -> Result<Reading> {
    let data = image.data_to_parse()?;
    let kind = inspect::kind(&data)?;
    let elf = |read: fn(&Object, Wanted) -> Result<Vec<Kernel>>| {
        let object = parse_elf(&stream::seekable(&data)?)?;
        let sections = if wanted.sections {
            sections::of_elf(&object)?
        } else {
            Vec::new()
        };
        Ok(Reading {
            kernels: read(&object, wanted)?,
            sections,
        })
    };
    match kind {
        Kind::Cubin => elf(cubin::kernels),
        Kind::AmdCodeObject => elf(amd::kernels),
        Kind::Zebin => elf(intel::zebin_kernels),
        Kind::IntelGpuLegacy => elf(intel::legacy_kernels),
        Kind::Ptx => ptx::read(&image.data, wanted),
        Kind::Spirv => spirv::read(&image.data, wanted),
        _ => names_and_sizes(image, kind, wanted),
    }
}

fn parse_elf(data: &Region) -> Result<Object> {
    Object::parse(data)?.ok_or_else(|| data.damaged(0, "the image is no ELF file"))
}

fn names_and_sizes(image: &Image, kind: Kind, wanted: Wanted) -> Result<Reading> {
    let kernel =
        |image::Kernel { name, size }| Kernel::new(name, Some(size).filter(|&size| size > 0));
    let kernels = image.inspect()?.kernels.into_iter().map(kernel).collect();
    let sections = match kind {
        _ if !wanted.sections => Vec::new(),
        Kind::K1om | Kind::CpuAot | Kind::Elf => {
            sections::of_elf(&parse_elf(&stream::seekable(&image.data)?)?)?
        }
        Kind::Opaque => Vec::new(),
        _ => vec![Section::new(kind.name(), image.data.len())],
    };
    Ok(Reading { kernels, sections })
}
