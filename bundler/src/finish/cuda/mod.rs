//! The device link of relocatable CUDA code.

pub mod assembly;

use std::collections::BTreeSet;

use fatbundle_format::container::Format;
use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::host::Object;
use fatbundle_format::{Kind, Result};
use fatbundle_unbundler::model::{Entry, Unit};

use super::recipe::{
    COMPILER_VARIABLE, Recipe, UnlinkedModule, elf_object, foreign_triple, is_given,
};

/// NVIDIA's compiler.
pub const COMPILER: &str = "nvcc";
/// The environment variable that names it.
pub const VARIABLE: &str = "CUDACXX";
/// The section that holds the id of a relocatable module.
pub const ID_SECTION: &str = "__nv_module_id";
/// The names of the library `cudadevrt`.
pub const DEVICE_RUNTIME_FILES: [&str; 2] = ["libcudadevrt.a", "cudadevrt.lib"];

/// The options by which a user chooses the GPUs.
const GPU_OPTIONS: [&str; 4] = ["-arch", "--gpu-architecture", "-gencode", "--generate-code"];

pub(super) fn recipe(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let mut entries = members.iter().flat_map(|unit| unit.unlinked(Model::Cuda));
    if entries.all(|entry| entry.format() == Format::CUDA_FATBIN) {
        return by_nvcc(members, given);
    }

    let mut recipe = Recipe::new(COMPILER_VARIABLE, &["clang"]);
    recipe.add(&["--offload-link"]);
    recipe.link_by_clang(&elf_object(members[0])?, given)?;
    Ok(recipe)
}

fn by_nvcc(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let modules = modules(members);
    let mut recipe = Recipe::new(VARIABLE, &[COMPILER]);
    recipe.add(&["-dlink"]);
    if modules.iter().any(needs_lto) && !is_given(given, &["-dlto"]) {
        recipe.add(&["-dlto"]);
    }

    if !is_given(given, &GPU_OPTIONS) {
        for gpu in recipe.shared_gpus(gpus_built_for(&modules), &modules, serves)? {
            let virtual_gpu = gpu.to_string().replace("sm_", "compute_");
            let flag = format!("-gencode=arch={virtual_gpu},code={gpu}");
            recipe.flags.push(flag);
        }
    }

    if let Some(object) = members[0].object()?.filter(Object::is_elf) {
        recipe.add(&["-Xcompiler=-fPIC"]);
        if let Some(host_compiler) = host_compiler(&object)
            && !is_given(given, &["-ccbin", "--compiler-bindir"])
        {
            recipe.flags.push(format!("-ccbin={host_compiler}"));
        }
    }
    Ok(recipe)
}

fn host_compiler(object: &Object) -> Option<String> {
    match std::env::var("CUDAHOSTCXX") {
        Ok(name) if !name.is_empty() => Some(name),
        _ => foreign_triple(object).map(|triple| format!("{triple}-g++")),
    }
}

/// Returns the relocatable modules of `members`.
pub fn modules<'a>(members: &[&'a Unit]) -> Vec<UnlinkedModule<'a>> {
    let mut modules = Vec::new();
    for &unit in members {
        let all: Vec<Entry> = unit.unlinked(Model::Cuda).collect();
        for entries in all.chunk_by(|a, b| a.container_position() == b.container_position()) {
            let entries = entries.to_vec();
            modules.push(UnlinkedModule { unit, entries });
        }
    }
    modules
}

fn kind_of(entry: Entry) -> Kind {
    EntryHeader::of(entry.image()).map_or(Kind::Opaque, |header| header.kind())
}

fn needs_lto(module: &UnlinkedModule) -> bool {
    let kinds: Vec<Kind> = module.entries.iter().copied().map(kind_of).collect();
    kinds.contains(&Kind::CudaLto) && !kinds.contains(&Kind::Cubin)
}

/// PTX beside machine code is there for later GPUs, and the driver links it when it meets one.
fn gpus_built_for(modules: &[UnlinkedModule]) -> BTreeSet<Gpu> {
    let mut gpus = BTreeSet::new();
    for module in modules {
        let has_only_ptx = module.entries.iter().all(|&it| kind_of(it) == Kind::Ptx);
        for &entry in &module.entries {
            if has_only_ptx || kind_of(entry) != Kind::Ptx {
                gpus.extend(entry.target().gpu.clone());
            }
        }
    }
    gpus
}

/// Returns whether a device link for `gpu` can use `entry`.
///
/// It compiles PTX and LTO IR, and adapts a cubin within a generation.
pub fn serves(entry: Entry, gpu: &Gpu) -> bool {
    let (Some(Gpu::Nvidia(own)), Gpu::Nvidia(wanted)) = (&entry.target().gpu, gpu) else {
        return false;
    };
    let is_no_newer = own.version <= wanted.version;
    let is_same_generation = own.version / 10 == wanted.version / 10;
    match own.suffix {
        Some('a') => own == wanted,
        Some(_) => is_no_newer && is_same_generation && wanted.suffix.is_some(),
        None if kind_of(entry) == Kind::Cubin => is_no_newer && is_same_generation,
        None => is_no_newer,
    }
}
