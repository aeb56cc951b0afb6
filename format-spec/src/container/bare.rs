//! A file that is a device image by itself, with no container around it.

use super::{Container, Format, lto, whole};
use crate::gpu::{Arch, Model};
use crate::host::Object;
use crate::image::{self, Kind, bitcode, metal, own_target};
use crate::{ErrorKind, Region, Result};

impl Format {
    /// The file is itself the image.
    pub const BARE: Self = Self {
        name: "none",
        ..Self::named("bare")
    };
}

/// Returns `data` as a container of one image, if it is device code. Its content tells its target.
pub(super) fn container_for(data: &Region) -> Result<Option<Container>> {
    let kind = image::kind_of(data)?;
    let target: String = match kind {
        Kind::K1om => {
            // Damage to its headers is to show at once.
            Object::parse(data)?;
            Model::Mic.name().into()
        }
        Kind::Visa => Model::Gfx.name().into(),
        Kind::Spirv => own_target::SPIRV.into(),
        Kind::Zebin | Kind::IntelGpuLegacy | Kind::IntelGpuArchive => own_target::ANY_INTEL.into(),
        Kind::CpuAot => "spir64_x86_64".into(),
        Kind::Cubin | Kind::AmdCodeObject => own_target::of_elf(kind, &image::elf::parse(data)?)?,
        Kind::Ptx => own_target::of_ptx(data)?,
        Kind::TileIr => own_target::without_gpu(kind).into(),
        Kind::MetalLibrary => metal::target(data)?,
        Kind::LlvmBitcode => match device_arch(data)? {
            Some(arch) => arch,
            None => return lto::in_bitcode(data),
        },
        _ => return Ok(None),
    };
    Ok(Some(whole::container(Format::BARE, &target, data.clone())))
}

/// Returns the architecture of bitcode, if that is a device's.
///
/// A host's bitcode need not be within our limits, but a device's that is not must not pass for a host's.
fn device_arch(data: &Region) -> Result<Option<String>> {
    match image::parse(Kind::LlvmBitcode, data) {
        Ok(details) => Ok(details.arch.filter(|arch| is_device(arch))),
        Err(fault) if fault.kind() == ErrorKind::Damaged => Err(fault),
        Err(fault) => match bitcode::architecture(data) {
            Ok(Some(arch)) if is_device(&arch) => Err(fault),
            _ => Ok(None),
        },
    }
}

fn is_device(arch: &str) -> bool {
    let arch = Arch::of(arch);
    arch.is_spir() || arch == Arch::Amdgcn || arch == Arch::Nvptx
}
