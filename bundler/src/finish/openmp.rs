//! The device link of OpenMP objects.

use std::collections::BTreeSet;

use fatbundle_format::Result;
use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;

use crate::finish::Recipe;
use crate::finish::recipe::{clang_link, elf_object, is_given};
use fatbundle_unbundler::model::Unit;

/// The compiler's relocatable link embeds the device code, and registers it.
pub(super) fn recipe(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let code = || members.iter().flat_map(|unit| unit.unlinked(Model::OpenMp));
    let mut recipe = clang_link(
        &elf_object(members[0])?,
        given,
        &["clang", "amdclang", "icx"],
    )?;
    let is_intels =
        code().any(|code| code.format() == Format::BUNDLE_SECTION && code.target().arch.is_spir());
    if is_intels {
        recipe.compilers = ["icx", "icpx", "ifx"].map(String::from).to_vec();
        recipe.flags.push("-nostdlib".into());
    }
    recipe
        .flags
        .insert(0, if is_intels { "-fiopenmp" } else { "-fopenmp" }.into());
    if !is_given(given, &["-fopenmp-targets", "--offload-arch"]) {
        let (general, specific): (Vec<_>, Vec<_>) = code()
            .map(|code| code.target().parts())
            .partition(|parts| parts.processor.is_empty());
        let names = general.iter().map(|parts| {
            if is_intels {
                parts.arch.into()
            } else {
                parts.triple()
            }
        });
        let triples = Vec::from_iter(names.collect::<BTreeSet<_>>());
        let devices: BTreeSet<_> = specific
            .iter()
            .map(|parts| format!("--offload-arch={}", parts.device()))
            .collect();
        recipe.flags.extend(devices);
        recipe.flags.extend(
            (!triples.is_empty()).then(|| format!("-fopenmp-targets={}", triples.join(","))),
        );
    }
    Ok(recipe)
}
