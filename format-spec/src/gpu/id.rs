//! Target ids, in all the spellings that the bundlers store.

use std::fmt;

use super::{Gpu, Model, intel};
use crate::Name;

/// A target id, and what it means.
#[derive(Clone, Debug)]
pub struct Target {
    /// As stored.
    pub id: Name,
    pub model: Model,
    pub arch: Arch,
    pub gpu: Option<Gpu>,
}

/// The instruction set, as far as any rule tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    Spirv,
    IntelGpu,
    IntelCpu,
    IntelFpga,
    Nvptx,
    Amdgcn,
    X86_64,
    Aarch64,
    K1om,
    Other,
}

impl Arch {
    /// By a triple's first field.
    pub fn of(field: &str) -> Self {
        match field {
            _ if field == "spir64_gen" || field.starts_with("intel_gpu_") => Self::IntelGpu,
            "spir64_x86_64" => Self::IntelCpu,
            "spir64_fpga" => Self::IntelFpga,
            _ if field.starts_with("spir") => Self::Spirv,
            _ if field.starts_with("nvptx") => Self::Nvptx,
            "amdgcn" | "amdgpu" => Self::Amdgcn,
            "x86_64" => Self::X86_64,
            "aarch64" => Self::Aarch64,
            "k1om" | "mic" => Self::K1om,
            _ => Self::Other,
        }
    }

    /// SPIR-V itself, or what Intel's compilers make of it ahead of time.
    pub fn is_spir(self) -> bool {
        matches!(
            self,
            Self::Spirv | Self::IntelGpu | Self::IntelCpu | Self::IntelFpga
        )
    }
}

impl Target {
    pub fn new(id: impl Into<Name>) -> Self {
        let id = id.into();
        let parts = Parts::of_name(&id);
        let processor = parts
            .arch
            .strip_prefix("intel_gpu_")
            .unwrap_or(parts.processor);
        let gpu = (!processor.is_empty())
            .then(|| Gpu::of_id(processor, &parts.features))
            .flatten();
        let arch = if parts.arch.is_empty() && matches!(gpu, Some(Gpu::Intel(_))) {
            Arch::IntelGpu
        } else {
            Arch::of(parts.arch)
        };
        let is_in_fatbin = parts.arch.is_empty() && matches!(gpu, Some(Gpu::Nvidia(_)));
        let whole = [Model::Mic, Model::Gfx]
            .into_iter()
            .find(|model| id == model.name());
        let model = Model::of_prefix(parts.prefix)
            .or(whole)
            .unwrap_or(Model::None);
        let (model, arch) = if is_in_fatbin {
            (Model::Cuda, Arch::Nvptx)
        } else {
            (model, arch)
        };
        Self {
            id,
            model,
            arch,
            gpu,
        }
    }

    /// `rest` is a triple, or its first field.
    pub fn of(model: Model, rest: &[u8]) -> Self {
        Self::new([model.name().as_bytes(), b"-", rest].concat())
    }

    pub fn parts(&self) -> Parts<'_> {
        Parts::of_name(&self.id)
    }

    /// The shortest name that says what the code runs on: the device, else the architecture.
    pub fn short(&self) -> String {
        let parts = self.parts();
        if parts.processor.is_empty() {
            parts.arch.into()
        } else {
            parts.device()
        }
    }

    /// An image takes the place of one whose slot is equal.
    pub fn slot(&self) -> (Model, String, String) {
        let parts = self.parts();
        (self.model, parts.triple(), parts.device())
    }

    /// Every name by which a user may select this target.
    pub fn spellings(&self) -> Vec<String> {
        let parts = self.parts();
        let (triple, device) = (parts.triple(), parts.device());
        let mut names = vec![
            self.id.text().into(),
            parts.arch.into(),
            parts.processor.into(),
            device.clone(),
        ];
        if let Some(Gpu::Intel(device)) = self.gpu {
            names.extend(
                device
                    .names
                    .iter()
                    .flat_map(|name| [name.to_string(), format!("intel_gpu_{name}")]),
            );
            names.push("spir64_gen".into());
        }
        if !parts.prefix.is_empty() {
            let empty_environment = if parts.environment.is_empty() {
                "-"
            } else {
                ""
            };
            for model in [parts.prefix, self.model.name()] {
                let ids =
                    [empty_environment, ""].map(|dash| format!("{model}-{triple}{dash}-{device}"));
                names.extend(
                    ids.iter()
                        .map(|id| id.trim_end_matches('-').to_owned())
                        .chain(ids.clone()),
                );
            }
            names.extend([triple, format!("{}-{}", parts.prefix, parts.arch)]);
        }
        names.retain(|name| !name.is_empty());
        names
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

/// The fields of an id. Two spellings of one target compare equal; absent and `unknown` fields are empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parts<'a> {
    pub prefix: &'a str,
    pub arch: &'a str,
    pub vendor: &'a str,
    pub os: &'a str,
    pub environment: &'a str,
    /// Such as `gfx90a`.
    pub processor: &'a str,
    /// Such as `xnack+`, sorted.
    pub features: Vec<&'a str>,
}

pub fn is_processor(field: &str) -> bool {
    let numbered = |prefix| {
        field
            .strip_prefix(prefix)
            .is_some_and(|n: &str| n.starts_with(|c: char| c.is_ascii_digit()))
    };
    numbered("gfx")
        || numbered("sm_")
        || numbered("compute_")
        || numbered("lto_")
        || field == "amdgcnspirv"
}

impl<'a> Parts<'a> {
    pub fn of_name(id: &'a Name) -> Self {
        Self::of(id.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
    }

    pub fn of(id: &'a str) -> Self {
        let split = |text: &'a str| text.split_once('-').unwrap_or((text, ""));
        let mut sections = id.split(':');
        let whole = sections.next().unwrap_or_default();
        let (prefix, mut rest) = Some(split(whole))
            .filter(|(first, _)| Model::of_prefix(first).is_some())
            .unwrap_or(("", whole));
        let mut triple = [""; 4];
        for (place, field) in triple.iter_mut().enumerate() {
            match split(rest) {
                (next, _) if is_processor(next) => break,
                (next, _) if place == 3 && !next.is_empty() && intel::device(next).is_some() => {
                    break;
                }
                ("unknown" | "sycldevice", tail) => rest = tail,
                (next, tail) => (*field, rest) = (next, tail),
            }
        }
        // LLVM 22 appends a dash to a three-field id, also behind a feature's own sign.
        let feature = |text: &'a str| {
            text.strip_suffix('-')
                .filter(|rest| rest.ends_with(['+', '-']))
                .unwrap_or(text)
        };
        let mut features: Vec<&str> = sections.map(feature).collect();
        features.sort_unstable();
        let processor = if prefix == Model::Host.name() {
            ""
        } else {
            rest.trim_matches('-')
        };
        let [arch, vendor, os, environment] = triple;
        Self {
            prefix,
            arch,
            vendor,
            os,
            environment,
            processor,
            features,
        }
    }

    /// Three fields, or four where there is an environment.
    pub fn triple(&self) -> String {
        let fields = [self.arch, self.vendor, self.os]
            .map(|field| if field.is_empty() { "unknown" } else { field });
        let triple = fields.join("-");
        if self.environment.is_empty() {
            triple
        } else {
            format!("{triple}-{}", self.environment)
        }
    }

    /// The processor with its features, such as `gfx90a:xnack+`.
    pub fn device(&self) -> String {
        [&[self.processor], &self.features[..]].concat().join(":")
    }
}

#[cfg(test)]
mod tests {
    use super::Parts;

    #[test]
    fn every_bundlers_spelling_is_one_target() {
        for ids in [
            [
                "hip-amdgcn-amd-amdhsa--gfx90a",
                "hip-amdgcn-amd-amdhsa-gfx90a",
                "hip-amdgcn-amd-amdhsa-unknown-gfx90a",
            ],
            [
                "openmp-nvptx64-nvidia-cuda--sm_70",
                "openmp-nvptx64-nvidia-cuda-sm_70-",
                "openmp-nvptx64-nvidia-cuda-sm_70",
            ],
            [
                "sycl-spir64",
                "sycl-spir64----",
                "sycl-spir64-unknown-unknown-sycldevice",
            ],
            [
                "host-x86_64-pc-linux-gnu",
                "host-x86_64-pc-linux-gnu-",
                "host-x86_64-pc-linux-gnu-host-x86_64-pc-linux-gnu-",
            ],
        ] {
            assert!(
                ids.iter().all(|id| Parts::of(id) == Parts::of(ids[0])),
                "{ids:?}"
            );
        }
    }

    #[test]
    fn an_intel_gpu_is_found_wherever_the_id_names_it() {
        for id in [
            "sycl-spir64_gen-unknown-unknown-pvc",
            "sycl-spir64_gen-unknown-unknown--pvc",
            "sycl-intel_gpu_pvc",
            "intel_gpu_12_60_7",
        ] {
            let target = super::Target::new(id);
            assert_eq!(
                (target.arch, target.gpu.unwrap().to_string()),
                (super::Arch::IntelGpu, "pvc".into()),
                "{id}"
            );
        }
    }

    #[test]
    fn dashes_inside_a_processor_or_feature_stay() {
        assert_eq!(
            Parts::of("hip-amdgcn-amd-amdhsa--gfx9-4-generic:xnack-").device(),
            "gfx9-4-generic:xnack-"
        );
        assert_eq!(
            Parts::of("hip-amdgcn-amd-amdhsa-gfx90a:xnack--").device(),
            "gfx90a:xnack-"
        );
    }
}
