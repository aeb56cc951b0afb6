//! Which image Intel's runtime and driver give a GPU.

use fatbundle_format::gpu::intel::{self, Device};
use fatbundle_format::gpu::{Arch, Gpu};
use fatbundle_format::image::processor;
use fatbundle_format::{Kind, Name, Region, Result, archive, stream};

use crate::model::Leaf;
use crate::runtime::hip::gpus::is_amd_spirv;
use crate::runtime::{Choice, GpuRules, Load, Loadable, Role};

/// A property's bytes start with their own length.
const PROPERTY_HEADER_BYTES: usize = 8;

/// The rules for one of Intel's GPUs.
pub struct IntelGpu(pub &'static Device);

/// Which GPUs the runtime offers an ahead-of-time image to.
#[derive(PartialEq)]
enum OfferedTo {
    /// Its id or its properties name one device. That is `None` where no table knows it.
    One(Option<&'static Device>),
    /// It names none, so the driver decides.
    All,
}

fn offered_to(leaf: &Leaf) -> OfferedTo {
    if let Some(Gpu::Intel(device)) = leaf.gpu {
        return OfferedTo::One(Some(device));
    }
    let Some(record) = leaf.image.record() else {
        return OfferedTo::All;
    };
    for property in record.property_sets.iter().flat_map(|set| &set.properties) {
        let value = property
            .bytes
            .get(PROPERTY_HEADER_BYTES..)
            .unwrap_or_default();
        if property.name == "compile_target" && value.starts_with(b"intel_gpu_") {
            let name = String::from_utf8_lossy(value);
            return OfferedTo::One(intel::device(name.trim_end_matches('\0')));
        }
    }
    OfferedTo::All
}

impl IntelGpu {
    /// Returns what the driver makes of an image that names no device.
    fn by_driver<'a>(&self, leaf: &'a Leaf) -> Result<Choice<'a>> {
        let data = stream::seekable(&leaf.image.data)?;
        let devices = match leaf.image.kind()? {
            Kind::IntelGpuArchive => return self.from_archive(leaf, &data),
            Kind::Zebin | Kind::IntelGpuLegacy => processor::intel_devices(&data)?,
            _ => Vec::new(),
        };

        if devices.contains(&self.0) {
            Ok(Choice::Native(leaf))
        } else if devices.is_empty() {
            Ok(Choice::Unknown)
        } else {
            Ok(Choice::Nothing)
        }
    }

    fn from_archive<'a>(&self, leaf: &'a Leaf, data: &Region) -> Result<Choice<'a>> {
        let members = archive::decode(data)?.members;
        if members.iter().any(|member| self.takes(&member.name)) {
            Ok(Choice::Native(leaf))
        } else if members.iter().any(|member| member.name == "generic_ir") {
            Ok(Choice::Jit(leaf))
        } else {
            Ok(Choice::Nothing)
        }
    }

    /// A member is named after its pointer size and its device, which a stepping may follow.
    fn takes(&self, member: &Name) -> bool {
        let member = member.text();
        let Some(name) = member.strip_prefix("64.") else {
            return false;
        };
        let without_stepping = name.split('.').next().unwrap_or(name);
        intel::device(name).or_else(|| intel::device(without_stepping)) == Some(self.0)
    }
}

impl GpuRules for IntelGpu {
    fn gpu(&self) -> Gpu {
        Gpu::Intel(self.0)
    }

    fn symptom(&self) -> &'static str {
        "\"No kernel named … was found\", or an error about an invalid binary"
    }

    fn is_for_maker(&self, leaf: &Leaf) -> bool {
        leaf.arch == Arch::IntelGpu || self.is_portable(leaf)
    }

    /// Level Zero takes the first `spir64_gen` image that it is offered, so one for another GPU
    /// hides the SPIR-V.
    fn choose<'a>(&self, leaves: &[&'a Leaf], _: Role) -> Choice<'a> {
        for leaf in leaves.iter().filter(|leaf| leaf.arch == Arch::IntelGpu) {
            match offered_to(leaf) {
                OfferedTo::All => return self.by_driver(leaf).unwrap_or(Choice::Unknown),
                OfferedTo::One(device) if device == Some(self.0) => return Choice::Native(leaf),
                OfferedTo::One(_) => {}
            }
        }
        match leaves.iter().find(|leaf| self.is_portable(leaf)) {
            Some(spirv) => Choice::Jit(spirv),
            None => Choice::Nothing,
        }
    }

    /// Without the image that hides the SPIR-V, the answer would change, so all stay.
    fn also_needs<'a>(&self, module: &Loadable<'a>, load: &Load<'a>) -> Vec<&'a Leaf> {
        let mut needed = module.leaves.clone();
        needed.retain(|leaf| load.leaves.is_empty() && self.is_for_maker(leaf));
        needed
    }

    fn is_portable(&self, leaf: &Leaf) -> bool {
        leaf.arch == Arch::Spirv && !is_amd_spirv(leaf)
    }
}
