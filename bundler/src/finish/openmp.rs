//! The device link of OpenMP objects.

use std::collections::BTreeSet;

use fatbundle_format::container::Format;
use fatbundle_format::gpu::{Arch, Model};
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::model::{Entry, Unit};

use super::recipe::{COMPILER_VARIABLE, Recipe, elf_object, is_given};
use crate::program::Program;

/// The compiler's relocatable link embeds the device code, and registers it.
pub(super) fn recipe(
    members: &[&Unit],
    given: &[String],
    compiler: Option<&Program>,
) -> Result<Recipe> {
    let entries = members.iter().flat_map(|unit| unit.unlinked(Model::OpenMp));
    let entries: Vec<Entry> = entries.collect();
    let is_intels = entries.iter().any(|&entry| is_of_intels_compiler(entry));
    let object = elf_object(members[0])?;

    let mut recipe = Recipe::new(COMPILER_VARIABLE, &["clang", "amdclang", "icx"]);
    if is_intels {
        recipe.add(&["-fiopenmp", "-nostdlib"]);
        recipe.link_by_clang(&object, given)?;
        recipe.compilers = vec!["icx".into(), "icpx".into(), "ifx".into()];
    } else {
        recipe.add(&["-fopenmp"]);
        recipe.link_by_clang(&object, given)?;
        add_cpu_libraries(&mut recipe, &entries, compiler);
    }

    if !is_given(given, &["-fopenmp-targets", "--offload-arch"]) {
        add_targets(&mut recipe, &entries, is_intels);
    }
    Ok(recipe)
}

fn is_of_intels_compiler(entry: Entry) -> bool {
    entry.format() == Format::BUNDLE_SECTION && entry.target().arch.is_spir()
}

fn add_targets(recipe: &mut Recipe, entries: &[Entry], is_intels: bool) {
    let mut devices = BTreeSet::new();
    let mut triples = BTreeSet::new();
    for entry in entries {
        let parts = entry.target().parts();
        if !parts.processor.is_empty() {
            devices.insert(format!("--offload-arch={}", parts.device()));
        } else if is_intels {
            triples.insert(parts.arch.to_owned());
        } else {
            triples.insert(parts.triple());
        }
    }

    recipe.flags.extend(devices);
    if !triples.is_empty() {
        let list = Vec::from_iter(triples).join(",");
        recipe.flags.push(format!("-fopenmp-targets={list}"));
    }
}

/// The image for a CPU is a shared library. A program's link hands its own libraries on to that,
/// and a relocatable link has none.
fn add_cpu_libraries(recipe: &mut Recipe, entries: &[Entry], compiler: Option<&Program>) {
    let mut flags = BTreeSet::new();
    for entry in entries {
        let target = entry.target();
        if target.arch.is_spir() || matches!(target.arch, Arch::Nvptx | Arch::Amdgcn) {
            continue;
        }
        let option = format!("-Xoffload-linker-{}", target.parts().triple());
        for library in libraries_for(entry.imports()) {
            flags.insert((option.clone(), library));
        }
    }

    let needs_openmp = flags.iter().any(|&(_, library)| library == "-lomp");
    if needs_openmp && let Some(folder) = compiler.and_then(Program::real_folder) {
        let libraries = folder.with_file_name("lib");
        recipe.flags.push(format!("-L{}", libraries.display()));
    }
    for (option, library) in flags {
        recipe.add(&[&option, library]);
    }
}

/// Returns the libraries, besides the C library, that define some of `imports`.
fn libraries_for(imports: &[Name]) -> Vec<&'static str> {
    let mut libraries = Vec::new();
    if !imports.is_empty() {
        libraries.push("-lm");
    }
    if has_any(imports, &["__kmpc_", "omp_", "kmp_"]) {
        libraries.push("-lomp");
    }
    if has_any(imports, &["__atomic_"]) {
        libraries.push("-latomic");
    }
    // The names of LLVM's C++ library lie in the namespace `std::__1`.
    if imports.iter().any(|name| name.contains("St3__1")) {
        libraries.push("-lc++");
    } else if has_any(imports, &CXX_LIBRARY_PREFIXES) {
        libraries.push("-lstdc++");
    }
    libraries
}

/// These start the names of the namespace `std`, of `new` and `delete`, and of C++'s own runtime.
const CXX_LIBRARY_PREFIXES: [&str; 9] = [
    "_ZS",
    "_ZNS",
    "_ZNKS",
    "_ZT",
    "_Zn",
    "_Zd",
    "_ZN9__gnu",
    "__cxa_",
    "__gxx_",
];

fn has_any(names: &[Name], prefixes: &[&str]) -> bool {
    names.iter().any(|name| name.starts_with_any(prefixes))
}
