//! Which image NVIDIA's driver gives a GPU. The rules are those of the CUDA programming guide on compatibility.

use std::collections::HashSet;

use fatbundle_format::target::{Gpu, Nvidia};
use fatbundle_format::{Kind, Name};
use memchr::memmem;

use crate::runtime::choice::{Candidate, Choice};

pub const SYMPTOM: &str = "\"no kernel image is available for execution on the device\"";

pub fn flag(gpu: &Nvidia) -> String {
    let version = gpu.version;
    format!(
        "compile with `-gencode arch=compute_{version},code=sm_{version}` (CMake: add {version} to CUDA_ARCHITECTURES)"
    )
}

fn code_of(candidate: &Candidate) -> Option<Nvidia> {
    if let Some(Gpu::Nvidia(code)) = candidate.gpu {
        Some(code)
    } else {
        None
    }
}

pub fn suits(code: Nvidia, gpu: &Nvidia, is_compiled_later: bool) -> bool {
    // 10.1 became 11.0, and is no part of the family of 10.0.
    let family = |version: u32| if version == 101 { 11 } else { version / 10 };
    match code.suffix {
        Some('a') => code.version == gpu.version,
        None if is_compiled_later => code.version <= gpu.version,
        _ => family(code.version) == family(gpu.version) && code.version <= gpu.version,
    }
}

/// The newest of these `kinds` that suits.
fn best(
    candidates: &[Candidate],
    gpu: &Nvidia,
    kinds: &[Kind],
    is_compiled_later: bool,
) -> Option<usize> {
    let ranked = candidates
        .iter()
        .enumerate()
        .filter(|(_, candidate)| candidate.kind.is_some_and(|kind| kinds.contains(&kind)));
    let ranked = ranked.filter_map(|(position, candidate)| Some((code_of(candidate)?, position)));
    let rank = |(code, _): &(Nvidia, usize)| {
        (
            code.version,
            code.suffix == Some('a'),
            code.suffix.is_some(),
        )
    };
    ranked
        .filter(|(code, _)| suits(*code, gpu, is_compiled_later))
        .rev()
        .max_by_key(rank)
        .map(|(_, position)| position)
}

pub fn best_ptx(candidates: &[Candidate], gpu: &Nvidia) -> Option<usize> {
    best(candidates, gpu, &[Kind::Ptx], true)
}

/// Whether it needs one of these functions or variables from another module.
pub fn calls_any(candidate: &Candidate, names: &HashSet<Name>) -> bool {
    if candidate.kind != Some(Kind::Ptx) {
        return candidate
            .image
            .inspect()
            .is_ok_and(|details| details.imports.iter().any(|name| names.contains(name)));
    }
    let text = candidate.image.data.read_all().unwrap_or_default();
    let declarations = memmem::find_iter(&text, b".extern")
        .filter_map(|at| text[at..].split(|&byte| byte == b';').next());
    let mut words = declarations
        .flat_map(|text| text.split(|byte| !byte.is_ascii_alphanumeric() && !b"_$".contains(byte)));
    words.any(|word| names.contains(&Name::from(word)))
}

/// Whether something other than the driver might use it for this GPU, such as a linker that the library runs.
pub fn may_feed(candidate: &Candidate, gpu: &Nvidia) -> bool {
    matches!(candidate.kind, Some(Kind::CudaLto | Kind::Opaque))
        && code_of(candidate).is_none_or(|code| suits(code, gpu, true))
}

/// Code that is not yet `linked` is judged by what a device link could make of it.
pub fn choose(candidates: &[Candidate], gpu: &Nvidia, is_linked: bool) -> Choice {
    let by_linker = || {
        best(candidates, gpu, &[Kind::CudaLto], true).or(best(
            candidates,
            gpu,
            &[Kind::LlvmBitcode],
            false,
        ))
    };
    let native =
        best(candidates, gpu, &[Kind::Cubin], false).or_else(|| by_linker().filter(|_| !is_linked));
    let is_unread = |candidate: &Candidate| {
        candidate.is_for_vendor_of(&Gpu::Nvidia(*gpu))
            && (candidate.gpu.is_none()
                || (candidate.kind == Some(Kind::Opaque) && may_feed(candidate, gpu)))
    };
    let otherwise = || {
        if candidates.iter().any(is_unread) {
            Choice::Unknown
        } else {
            Choice::Nothing
        }
    };
    native
        .map(Choice::Native)
        .or_else(|| best_ptx(candidates, gpu).map(Choice::Jit))
        .unwrap_or_else(otherwise)
}
