//! What an image says about each of its kernels, and what its bytes are for. `spec/kernels.md` describes the sources.

mod amd;
mod cubin;
mod intel;
mod k1om;
mod ptx;
mod sections;
mod spirv;
mod types;
mod yaml;

pub use self::amd::{Instructions, amd_instructions};
pub use self::cubin::{names_ahead, symbol_number};
pub use self::k1om::k1om_instructions;
pub use self::sections::Section;
pub use self::types::{Argument, Figures, Kernel, Reading, Wanted};
use crate::container::Image;
use crate::host::Object;
use crate::image::{self, Kind};
use crate::{Region, Result, inspect, stream};

/// Reads an image that holds no other images. Of one that does, it gives names and sizes only.
pub fn read(image: &Image, wanted: Wanted) -> Result<Reading> {
    let data = image.data_to_parse()?;
    match inspect::kind(&data)? {
        Kind::Cubin => read_elf(&data, wanted, cubin::kernels),
        Kind::AmdCodeObject => read_elf(&data, wanted, amd::kernels),
        Kind::Zebin => read_elf(&data, wanted, intel::zebin_kernels),
        Kind::IntelGpuLegacy => read_elf(&data, wanted, intel::legacy_kernels),
        Kind::Ptx => ptx::read(&data, wanted),
        Kind::Spirv => spirv::read(&image.data, wanted),
        kind => names_and_sizes(image, kind, wanted),
    }
}

fn parse_elf(data: &Region) -> Result<Object> {
    image::elf::parse(&stream::seekable(data)?)
}

fn read_elf(
    data: &Region,
    wanted: Wanted,
    read_kernels: fn(&Object, Wanted) -> Result<Vec<Kernel>>,
) -> Result<Reading> {
    let object = parse_elf(data)?;
    let mut reading = Reading {
        kernels: read_kernels(&object, wanted)?,
        sections: Vec::new(),
    };
    if wanted.sections {
        reading.sections = sections::of_elf(&object);
    }
    Ok(reading)
}

fn names_and_sizes(image: &Image, kind: Kind, wanted: Wanted) -> Result<Reading> {
    let mut reading = Reading::default();
    for kernel in image.inspect()?.kernels {
        let size = (kernel.size > 0).then_some(kernel.size);
        reading.kernels.push(Kernel::new(kernel.name, size));
    }

    if wanted.sections {
        reading.sections = match kind {
            Kind::K1om | Kind::CpuAot | Kind::Elf => sections::of_elf(&parse_elf(&image.data)?),
            Kind::Opaque => Vec::new(),
            _ => vec![Section::new(kind.name(), image.data.len())],
        };
    }
    Ok(reading)
}
