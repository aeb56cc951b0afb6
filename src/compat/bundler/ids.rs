//! The bundler's rules for target ids: which are valid, which conflict, and which code suits which
//! target.

use std::collections::{HashMap, HashSet};

use fatbundle_format::gpu::{Model, Parts, Target};
use fatbundle_format::{Error, Name, Result};

const MODELS: [Model; 5] = [
    Model::Host,
    Model::OpenMp,
    Model::Hip,
    Model::Sycl,
    Model::Fpga,
];

/// The name of every architecture that LLVM knows starts with one of these words.
const ARCHITECTURES: &str = "aarch64 amd64 amdgcn amdgpu arc arm avr bpf csky dxil fpga hexagon \
                             i386 i486 i586 i686 k1om lanai loongarch m68k mips msp430 native_cpu \
                             nvptx powerpc ppc r600 riscv s390x sparc spir systemz thumb ve wasm \
                             x86_64 xcore xtensa";

/// Refuses an id that is not valid, that is given twice, or that conflicts with another.
pub fn check(ids: &[Name]) -> Result<()> {
    let mut seen = HashSet::new();
    for id in ids {
        if !is_valid(id) {
            return Err(Error::refused(format!("`{id}` is no valid target"))
                .hint("give the model and the triple, as in hip-amdgcn-amd-amdhsa--gfx90a"));
        }
        if !seen.insert(Parts::of_name(id)) {
            return Err(Error::refused(format!("the target {id} is given twice")));
        }
    }
    refuse_conflicts(ids)
}

fn is_valid(id: &Name) -> bool {
    let parts = Parts::of_name(id);
    let has_model = Model::of_prefix(parts.prefix).is_some_and(|model| MODELS.contains(&model));
    let has_architecture = ARCHITECTURES
        .split(' ')
        .any(|known| parts.arch.starts_with(known));
    let is_printable = id.to_string().as_bytes() == id.as_bytes();
    has_model && has_architecture && is_printable
}

/// Refuses ids for one processor of which some state a feature and others do not.
pub fn refuse_conflicts<'a>(ids: impl IntoIterator<Item = &'a Name>) -> Result<()> {
    let mut first_by_processor = HashMap::new();
    for id in ids {
        let parts = Parts::of_name(id);
        let processor = (parts.prefix, parts.triple(), parts.processor);
        let first: &Name = first_by_processor.entry(processor).or_insert(id);
        if stated_features(first) != stated_features(id) {
            let cause = format!("the targets {first} and {id} conflict");
            return Err(Error::refused(cause).hint("state the same features in both"));
        }
    }
    Ok(())
}

/// Returns the names of the features that `id` turns on or off.
fn stated_features(id: &Name) -> Vec<String> {
    Parts::of_name(id)
        .features
        .iter()
        .map(|feature| feature.trim_end_matches(['+', '-']).into())
        .collect()
}

/// Returns whether both ids name one target, however they are spelt.
pub fn is_same(first: &Name, second: &Name) -> bool {
    Parts::of_name(first) == Parts::of_name(second)
}

/// Returns whether `id` is that of a host.
pub fn is_host(id: &Name) -> bool {
    id.starts_with(b"host-")
}

/// Returns whether `code` serves the `wanted` target. Code that does not state a feature runs with
/// it on or off.
pub fn suits(code: &Target, wanted: &Target, hip_is_openmp: bool) -> bool {
    let are_interchangeable = hip_is_openmp && is_hip_or_openmp(code) && is_hip_or_openmp(wanted);
    if code.model != wanted.model && !are_interchangeable {
        return false;
    }

    let is_host = code.model == Model::Host;
    let code = code.parts();
    let wanted = wanted.parts();
    let has_features = code
        .features
        .iter()
        .all(|feature| wanted.features.contains(feature));
    code.arch == wanted.arch
        && vendor(&code, is_host) == vendor(&wanted, is_host)
        && code.os == wanted.os
        && code.environment == wanted.environment
        && code.processor == wanted.processor
        && has_features
}

fn is_hip_or_openmp(target: &Target) -> bool {
    matches!(target.model, Model::Hip | Model::OpenMp)
}

/// For a host, `pc` and `unknown` are one vendor to everything but a comparison of text.
fn vendor<'a>(parts: &'a Parts, is_host: bool) -> &'a str {
    if is_host && parts.vendor == "pc" {
        ""
    } else {
        parts.vendor
    }
}
