//! What the numbers and keys of an entry mean, and how they relate to a target id.

use crate::container::attributes::OffloadEntry;
use crate::gpu::{Model, Target};
use crate::image::Kind;
use crate::{Error, Name, Result};

const OFK_NONE: u16 = 0;
const OFK_OPENMP: u16 = 1;
const OFK_CUDA: u16 = 2;
const OFK_HIP_BEFORE_LLVM_21: u16 = 3;
const OFK_HIP: u16 = 4;
const OFK_SYCL: u16 = 8;
/// Intel's fork used this number before LLVM 21 gave it to HIP.
const OFK_SYCL_BEFORE_LLVM_21: u16 = 4;

const IMG_NONE: u16 = 0;
const IMG_OBJECT: u16 = 1;
const IMG_BITCODE: u16 = 2;
const IMG_CUBIN: u16 = 3;
const IMG_FATBINARY: u16 = 4;
const IMG_PTX: u16 = 5;

/// The file extensions of the image kinds, by number.
pub const IMAGE_EXTENSIONS: [&str; 7] = ["", "o", "bc", "cubin", "fatbin", "s", "spv"];

/// In a bundle's target id, the triple has this many fields before the processor.
const TRIPLE_FIELDS: usize = 4;

/// Returns the number that LLVM 21 and later give a programming model, if they know it.
pub fn offload_kind(model: Model) -> Option<u16> {
    match model {
        Model::None => Some(OFK_NONE),
        Model::OpenMp => Some(OFK_OPENMP),
        Model::Cuda => Some(OFK_CUDA),
        Model::Hip => Some(OFK_HIP),
        Model::Sycl => Some(OFK_SYCL),
        _ => None,
    }
}

/// Returns the programming model that LLVM means by a number.
pub fn model_of(offload_kind: u16) -> Model {
    match offload_kind {
        OFK_OPENMP => Model::OpenMp,
        OFK_CUDA => Model::Cuda,
        OFK_HIP | OFK_HIP_BEFORE_LLVM_21 => Model::Hip,
        OFK_SYCL => Model::Sycl,
        _ => Model::None,
    }
}

/// Returns the number that LLVM gives a form of image.
pub fn image_kind(kind: Kind) -> u16 {
    match kind {
        Kind::Elf | Kind::AmdCodeObject | Kind::Zebin => IMG_OBJECT,
        Kind::LlvmBitcode => IMG_BITCODE,
        Kind::Cubin => IMG_CUBIN,
        Kind::CudaFatbin => IMG_FATBINARY,
        Kind::Ptx => IMG_PTX,
        _ => IMG_NONE,
    }
}

/// Returns the triple in a target id as the user spelled it, since the linker wrapper compares triples as text.
fn spelled_triple(target: &Target) -> String {
    let parts = target.parts();
    let id = target.id.text();
    let after_model = &id[parts.prefix.len() + 1..];
    let before_features = after_model.split(':').next().unwrap_or_default();
    let with_processor = before_features.trim_end_matches('-');
    let triple = with_processor
        .strip_suffix(parts.processor)
        .unwrap_or(with_processor);
    triple.trim_end_matches('-').to_owned()
}

impl OffloadEntry {
    /// Returns the entry that describes an image of this kind for `target`.
    pub fn for_target(target: &Target, kind: Kind) -> Result<Self> {
        let parts = target.parts();
        let is_whole = !parts.prefix.is_empty() && !parts.arch.is_empty();
        let offload_kind = match offload_kind(target.model) {
            Some(offload_kind) if is_whole => offload_kind,
            _ => {
                let cause = format!("{} is no target for an offload binary", target.id);
                let hint = "give the model, the triple and the processor, as in openmp-amdgcn-amd-amdhsa--gfx90a";
                return Err(Error::refused(cause).hint(hint));
            }
        };

        let device = if parts.processor.is_empty() && target.model == Model::Sycl {
            "generic".into()
        } else {
            parts.device()
        };
        Ok(Self {
            image_kind: image_kind(kind),
            offload_kind,
            flags: 0,
            strings: vec![
                ("arch".into(), device.into()),
                ("triple".into(), spelled_triple(target).into()),
            ],
        })
    }

    /// Returns the value of the first key with this name.
    pub fn get(&self, key: &str) -> Option<&Name> {
        let (_, value) = self.strings.iter().find(|(stored, _)| *stored == key)?;
        Some(value)
    }

    /// Returns the programming model of the entry's image.
    pub fn model(&self) -> Model {
        let is_spir = self
            .get("triple")
            .is_some_and(|triple| triple.starts_with(b"spir64") || triple.starts_with(b"spir-"));
        if self.offload_kind == OFK_SYCL_BEFORE_LLVM_21 && is_spir {
            Model::Sycl
        } else {
            model_of(self.offload_kind)
        }
    }

    /// Returns the entry's target id, spelled as a bundle would spell it.
    pub fn target(&self) -> Name {
        let triple = self.get("triple").cloned().unwrap_or_default();
        let mut id = [self.model().name().as_bytes(), b"-", &triple].concat();

        if let Some(device) = self.get("arch")
            && !device.is_empty()
            && *device != "generic"
        {
            let fields = triple.split(|&byte| byte == b'-').count();
            let empty_fields = TRIPLE_FIELDS.saturating_sub(fields);
            id.extend(b"-".repeat(empty_fields + 1));
            id.extend_from_slice(device);
        }
        id.into()
    }
}
