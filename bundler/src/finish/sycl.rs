//! The device link of SYCL objects.

use std::collections::BTreeSet;

use fatbundle_format::Result;
use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::model::{Entry, Unit};
use fatbundle_unbundler::runtime::sycl::driver;

use super::recipe::{COMPILER_VARIABLE, Recipe, is_given};

/// The target that plain `-fsycl` means.
const DEFAULT_TARGET: &str = "spir64-unknown-unknown";

pub(super) fn recipe(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let entries = members.iter().flat_map(|unit| unit.unlinked(Model::Sycl));
    let entries: Vec<Entry> = entries.collect();
    let is_elf = members[0].object()?.is_some_and(|object| object.is_elf());
    let is_coff = members[0].is_host() && !is_elf;

    let mut recipe = Recipe::new(COMPILER_VARIABLE, &["icpx", "dpcpp", "icx"]);
    // Up to 2022, `-fsycl-link` leaves out kernel names, properties and AOT code. A relocatable
    // link has them all.
    if is_elf && members.iter().any(|unit| driver::is_of_2022(unit)) {
        recipe.add(&["-fsycl", "-r", "-nostdlib"]);
    } else {
        recipe.add(&["-fsycl", "-fsycl-link"]);
    }
    if is_elf {
        recipe.add(&["-fPIC"]);
    }
    if is_coff && !system::WINDOWS && !is_given(given, &["--target", "-target"]) {
        recipe.add(&["--target=x86_64-pc-windows-msvc"]);
    }
    if entries.iter().copied().any(driver::is_new) && !is_given(given, &["--offload-new-driver"]) {
        recipe.add(&["--offload-new-driver"]);
    }

    let targets: BTreeSet<String> = entries.into_iter().map(target_name).collect();
    let targets = Vec::from_iter(targets).join(",");
    if targets != DEFAULT_TARGET && !is_given(given, &["-fsycl-targets"]) {
        recipe.flags.push(format!("-fsycl-targets={targets}"));
    }
    Ok(recipe)
}

/// Returns the target of `entry` as `-fsycl-targets` spells it.
fn target_name(entry: Entry) -> String {
    match &entry.target().gpu {
        Some(gpu @ Gpu::Intel(_)) => format!("intel_gpu_{gpu}"),
        _ => entry.target().parts().triple(),
    }
}
