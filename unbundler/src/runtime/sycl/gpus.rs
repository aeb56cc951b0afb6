//! Which image Intel's runtime and driver give a GPU.

use fatbundle_format::image::processor;
use fatbundle_format::target::intel::{self, Device};
use fatbundle_format::target::{Arch, Gpu};
use fatbundle_format::{Kind, Name, Result, archive, stream};

use crate::runtime::choice::{Candidate, Choice};

pub const SYMPTOM: &str = "\"No kernel named … was found\", or an error about an invalid binary";

pub fn flag(gpu: &Device) -> String {
    format!(
        "compile and link with `-fsycl-targets=intel_gpu_{},spir64`",
        gpu.names[0]
    )
}

/// The one device that the runtime lets it serve, where its id or its properties name one.
fn named_device(candidate: &Candidate) -> Option<Option<&'static Device>> {
    let properties = candidate
        .image
        .record()
        .into_iter()
        .flat_map(|record| &record.property_sets)
        .flat_map(|set| &set.properties);
    let value = properties
        .filter(|property| property.name == "compile_target")
        .find_map(|property| property.bytes.get(8..));
    let named = value
        .map(Name::from)
        .filter(|name| name.starts_with(b"intel_gpu_"));
    let by_id = if let Some(Gpu::Intel(device)) = candidate.gpu {
        Some(Some(device))
    } else {
        None
    };
    by_id.or(named.map(|name| intel::device(name.text().trim_end_matches('\0'))))
}

fn by_driver(candidate: &Candidate, position: usize, gpu: &'static Device) -> Result<Choice> {
    let data = stream::seekable(&candidate.image.data)?;
    let devices = match candidate.image.kind()? {
        Kind::IntelGpuArchive => {
            let members = archive::decode(&data)?.members;
            let is_for_it = |name: &Name| {
                name.text().strip_prefix("64.").is_some_and(|name| {
                    intel::device(name).or_else(|| intel::device(name.split('.').next()?))
                        == Some(gpu)
                })
            };
            return Ok(match members.iter().any(|member| is_for_it(&member.name)) {
                true => Choice::Native(position),
                false if members.iter().any(|member| member.name == "generic_ir") => {
                    Choice::Jit(position)
                }
                false => Choice::Nothing,
            });
        }
        Kind::Zebin | Kind::IntelGpuLegacy => processor::intel_devices(&data)?,
        _ => Vec::new(),
    };
    Ok(match devices.contains(&gpu) {
        true => Choice::Native(position),
        false if devices.is_empty() => Choice::Unknown,
        false => Choice::Nothing,
    })
}

/// Level Zero takes the first `spir64_gen` image that it is offered, so one for another GPU hides the SPIR-V.
pub fn choose(candidates: &[Candidate], gpu: &'static Device) -> Choice {
    let is_offered = |candidate: &Candidate| {
        candidate.arch == Arch::IntelGpu
            && named_device(candidate).is_none_or(|named| named == Some(gpu))
    };
    let is_spirv =
        |candidate: &Candidate| candidate.arch == Arch::Spirv && !candidate.is_amd_spirv();
    match candidates.iter().position(is_offered) {
        Some(position) if named_device(&candidates[position]).is_some() => Choice::Native(position),
        Some(position) => {
            by_driver(&candidates[position], position, gpu).unwrap_or(Choice::Unknown)
        }
        None => candidates
            .iter()
            .position(is_spirv)
            .map_or(Choice::Nothing, Choice::Jit),
    }
}
