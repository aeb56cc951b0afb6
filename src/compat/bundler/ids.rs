//! The bundler's rules for target ids: which are valid, which conflict, and which code suits which target.

use std::collections::{HashMap, HashSet};

use fatbundle_format::target::{Model, Parts, Target};
use fatbundle_format::{Error, Name, Result};

const MODELS: [Model; 5] = [
    Model::Host,
    Model::OpenMp,
    Model::Hip,
    Model::Sycl,
    Model::Fpga,
];
const ARCHITECTURES: &str = "aarch64 amd64 amdgcn amdgpu arc arm avr bpf csky dxil fpga hexagon i386 i486 i586 i686 \
                             k1om lanai loongarch m68k mips msp430 native_cpu nvptx powerpc ppc r600 riscv s390x \
                             sparc spir systemz thumb ve wasm x86_64 xcore xtensa";

pub fn check(ids: &[Name]) -> Result<()> {
    let mut seen = HashSet::new();
    for id in ids {
        let target = Parts::of_name(id);
        let is_known = ARCHITECTURES
            .split(' ')
            .any(|known| target.arch.starts_with(known));
        if !Model::of_prefix(target.prefix).is_some_and(|model| MODELS.contains(&model))
            || !is_known
            || id.to_string().as_bytes() != id.as_bytes()
        {
            return Err(Error::refused(format!("`{id}` is no valid target"))
                .hint("give the model and the triple, as in hip-amdgcn-amd-amdhsa--gfx90a"));
        }
        if !seen.insert(target) {
            return Err(Error::refused(format!("the target {id} is given twice")));
        }
    }
    refuse_conflicts(ids)
}

/// For one processor, a feature must be stated by all ids or by none.
pub fn refuse_conflicts<'a>(ids: impl IntoIterator<Item = &'a Name>) -> Result<()> {
    let mut first: HashMap<_, (&Name, Vec<String>)> = HashMap::new();
    for id in ids {
        let target = Parts::of_name(id);
        let stated: Vec<String> = target
            .features
            .iter()
            .map(|feature| feature.trim_end_matches(['+', '-']).into())
            .collect();
        let (other, theirs) = first
            .entry((target.prefix, target.triple(), target.processor))
            .or_insert((id, stated.clone()));
        if *theirs != stated {
            return Err(
                Error::refused(format!("the targets {other} and {id} conflict"))
                    .hint("state the same features in both"),
            );
        }
    }
    Ok(())
}

pub fn is_same(a: &Name, b: &Name) -> bool {
    Parts::of_name(a) == Parts::of_name(b)
}

/// Code that does not state a feature runs with it on or off.
pub fn suits(code: &Target, wanted: &Target, hip_is_openmp: bool) -> bool {
    let is_either = |target: &Target| [Model::Hip, Model::OpenMp].contains(&target.model);
    let same_model =
        code.model == wanted.model || (hip_is_openmp && is_either(code) && is_either(wanted));
    // `pc` and `unknown` are one vendor to everything but a comparison of text.
    let is_host = code.model == Model::Host;
    let (code, wanted) = (code.parts(), wanted.parts());
    let vendor = |parts: &Parts| {
        if is_host && parts.vendor == "pc" {
            String::new()
        } else {
            parts.vendor.into()
        }
    };
    let same_triple = code.arch == wanted.arch
        && code.os == wanted.os
        && code.environment == wanted.environment
        && vendor(&code) == vendor(&wanted);
    same_model
        && same_triple
        && code.processor == wanted.processor
        && code
            .features
            .iter()
            .all(|feature| wanted.features.contains(feature))
}
