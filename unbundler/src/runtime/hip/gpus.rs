//! Which image AMD's runtime gives a GPU. The rules are those of `amd_comgr_lookup_code_object`.

use fatbundle_format::target::{Amd, Gpu, Model, Target, amd};

use crate::runtime::choice::{Candidate, Choice};

pub const SYMPTOM: &str = "hipErrorNoBinaryForGpu";

pub fn flag(gpu: &Amd) -> String {
    format!(
        "compile with `--offload-arch={}` (CMake: add it to HIP_ARCHITECTURES)",
        Gpu::Amd(gpu.clone())
    )
}

/// The runtime compares ids as text, and writes an empty environment field.
pub fn is_findable(target: &Target) -> bool {
    target.model != Model::Hip
        || target.gpu.is_none()
        || target.id.contains("-amdgcn-amd-amdhsa--gfx")
}

/// A GPU that is named without its features may have either state of each.
pub fn states(gpu: &Amd) -> impl Iterator<Item = Amd> {
    let either = |state: Option<bool>| [false, true].map(|on| state.or(Some(on)));
    either(gpu.xnack).into_iter().flat_map(move |xnack| {
        either(gpu.sramecc).map(|sramecc| Amd {
            xnack,
            sramecc,
            ..gpu.clone()
        })
    })
}

/// Where `gpu` does not say, XNACK is off, as it is by default, and either state of ECC will do.
pub fn choose(candidates: &[Candidate], gpu: &Amd, is_linked: bool) -> Choice {
    let generic = amd::processor(&gpu.processor).and_then(|row| row.generic);
    let rank = |(position, candidate): (usize, &Candidate)| {
        let Some(Gpu::Amd(code)) = &candidate.gpu else {
            return None;
        };
        let suits = (code.processor == gpu.processor || Some(code.processor.as_str()) == generic)
            && code.xnack.is_none_or(|on| on == gpu.xnack.unwrap_or(false))
            && code
                .sramecc
                .zip(gpu.sramecc)
                .is_none_or(|(stated, present)| stated == present)
            && (!is_linked || is_findable(&candidate.image.target));
        suits.then_some((code.processor != gpu.processor, position))
    };
    let is_unread = |candidate: &Candidate| {
        candidate.gpu.is_none() && candidate.is_for_vendor_of(&Gpu::Amd(gpu.clone()))
    };
    let otherwise = || {
        if candidates.iter().any(is_unread) {
            Choice::Unknown
        } else {
            Choice::Nothing
        }
    };
    let native = candidates
        .iter()
        .enumerate()
        .filter_map(rank)
        .min()
        .map(|(_, position)| Choice::Native(position));
    native
        .or_else(|| {
            candidates
                .iter()
                .position(Candidate::is_amd_spirv)
                .map(Choice::Jit)
        })
        .unwrap_or_else(otherwise)
}
