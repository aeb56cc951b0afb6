//! The device link of relocatable CUDA code.

pub mod assembly;

use std::collections::BTreeSet;

use fatbundle_format::container::Format;
use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::gpu::{Gpu, Model, Nvidia};
use fatbundle_format::{Kind, Result};

use crate::finish::recipe::{clang_link, elf_object, is_given};
use crate::finish::{Recipe, foreign_triple};
use fatbundle_unbundler::model::{Entry, Unit};

pub const COMPILER: &str = "nvcc";
/// The section that holds the id of a relocatable module.
pub const ID_SECTION: &str = "__nv_module_id";
/// The names of the library `cudadevrt`.
pub const DEVICE_RUNTIME_FILES: [&str; 2] = ["libcudadevrt.a", "cudadevrt.lib"];
pub const VARIABLE: &str = "CUDACXX";

pub(super) fn recipe(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let by_clang = members
        .iter()
        .flat_map(|unit| unit.unlinked(Model::Cuda))
        .any(|code| code.format() != Format::CUDA_FATBIN);
    if by_clang {
        by_clangs_new_driver(members, given)
    } else {
        by_nvcc(members, given)
    }
}

fn by_clangs_new_driver(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let mut recipe = clang_link(&elf_object(members[0])?, given, &["clang"])?;
    recipe.flags.insert(0, "--offload-link".into());
    Ok(recipe)
}

fn kind(code: Entry) -> Kind {
    EntryHeader::of(code.image()).map_or(Kind::Opaque, |entry| entry.kind())
}

/// Whether a device link for `gpu` can use `code`. It compiles PTX and LTO IR, and adapts a cubin within a generation.
pub fn supplies(code: Entry, gpu: &Gpu) -> bool {
    let (Some(Gpu::Nvidia(own)), Gpu::Nvidia(Nvidia { version, suffix })) =
        (&code.target().gpu, gpu)
    else {
        return false;
    };
    match (own.suffix, kind(code)) {
        (Some('a'), _) => own.version == *version && *suffix == own.suffix,
        (Some(_), _) => {
            own.version / 10 == version / 10 && own.version <= *version && suffix.is_some()
        }
        (None, Kind::Cubin) => own.version / 10 == version / 10 && own.version <= *version,
        (None, _) => own.version <= *version,
    }
}

/// The relocatable modules of `members`.
pub fn modules<'a>(members: &[&'a Unit]) -> Vec<(&'a Unit, Vec<Entry<'a>>)> {
    let of = |&unit: &&'a Unit| {
        let code = Vec::from_iter(unit.unlinked(Model::Cuda));
        Vec::from_iter(
            code.chunk_by(|a, b| a.container_position() == b.container_position())
                .map(|module| (unit, module.to_vec())),
        )
    };
    members.iter().flat_map(of).collect()
}

fn by_nvcc(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let modules = modules(members);
    let mut recipe = Recipe {
        variables: &[VARIABLE],
        compilers: vec![COMPILER.into()],
        ..Recipe::default()
    };
    recipe.flags.push("-dlink".into());
    let has = |code: &[Entry], wanted| code.iter().any(|&code| kind(code) == wanted);
    if modules
        .iter()
        .any(|(_, code)| has(code, Kind::CudaLto) && !has(code, Kind::Cubin))
        && !is_given(given, &["-dlto"])
    {
        recipe.flags.push("-dlto".into());
    }
    if !is_given(
        given,
        &["-arch", "--gpu-architecture", "-gencode", "--generate-code"],
    ) {
        // PTX beside machine code is there for later GPUs, and the driver links it when it meets one.
        let built = modules.iter().flat_map(|(_, code)| {
            let is_all_text = code.iter().all(|&code| kind(code) == Kind::Ptx);
            code.iter()
                .filter(move |&&code| is_all_text || kind(code) != Kind::Ptx)
        });
        let candidates: BTreeSet<Gpu> =
            built.filter_map(|code| code.target().gpu.clone()).collect();
        for gpu in recipe.shared(candidates, &modules, supplies)? {
            recipe.flags.push(format!(
                "-gencode=arch={},code={gpu}",
                gpu.to_string().replace("sm_", "compute_")
            ));
        }
    }
    if let Some(object) = members[0].object()?.filter(|object| object.is_elf()) {
        recipe.flags.push("-Xcompiler=-fPIC".into());
        let named = std::env::var("CUDAHOSTCXX")
            .ok()
            .filter(|name| !name.is_empty());
        let host = named.or(foreign_triple(&object).map(|triple| format!("{triple}-g++")));
        let host = host.filter(|_| !is_given(given, &["-ccbin", "--compiler-bindir"]));
        recipe
            .flags
            .extend(host.map(|host| format!("-ccbin={host}")));
    }
    Ok(recipe)
}
