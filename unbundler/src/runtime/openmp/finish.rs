//! The device link of OpenMP objects.

use std::collections::BTreeSet;

use fatbundle_format::target::Model;
use fatbundle_format::{Error, Name, Result};

use crate::runtime::Recipe;
use crate::survey::Part;

/// The compiler's relocatable link embeds the device code, and registers it.
pub(super) fn recipe(members: &[&Part], given: &[String]) -> Result<Recipe> {
    let Some(object) = members[0].node.object()?.filter(|object| object.is_elf()) else {
        let cause = "OpenMP members can be finished only in ELF, as COFF has no relocatable link";
        return Err(Error::unsupported(cause).hint("link the program with clang"));
    };
    // A newer or older clang may not read the bitcode, so the version that built the object comes first.
    let comment = Name::from(object.section_data(object.find_section(".comment").unwrap_or(0)).head(4096)?);
    let version = |(_, rest): (_, &str)| String::from_iter(rest.chars().take_while(char::is_ascii_digit));
    let versioned = comment.text().split_once("clang version ").map(version).map(|number| format!("clang-{number}"));
    let compilers = versioned.into_iter().chain(["clang", "amdclang", "icx"].map(String::from)).collect();

    let mut flags = ["-fopenmp", "-fPIC", "-r"].map(String::from).to_vec();
    if !given.iter().any(|flag| flag.starts_with("-fopenmp-targets") || flag.starts_with("--offload-arch")) {
        let targets = members.iter().flat_map(|part| part.unlinked(Model::OpenMp)).map(|code| code.target().parts());
        let (general, specific): (Vec<_>, Vec<_>) = targets.partition(|parts| parts.processor.is_empty());
        let triples = Vec::from_iter(general.iter().map(|parts| parts.triple()).collect::<BTreeSet<_>>());
        let devices: BTreeSet<_> = specific.iter().map(|parts| format!("--offload-arch={}", parts.device())).collect();
        flags.extend(
            devices.into_iter().chain((!triples.is_empty()).then(|| format!("-fopenmp-targets={}", triples.join(",")))),
        );
    }
    Ok(Recipe { compilers, flags })
}
