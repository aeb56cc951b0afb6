//! The device link of SYCL objects.

use std::collections::BTreeSet;

use fatbundle_format::Result;
use fatbundle_format::gpu::{Gpu, Model};

use crate::finish::Recipe;
use crate::finish::recipe::OWN_VARIABLE;
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::model::{Entry, Unit};
use fatbundle_unbundler::runtime::sycl::driver::is_new;

pub(super) fn recipe(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let is_given = |prefix: &str| given.iter().any(|flag| flag.starts_with(prefix));
    let code = || members.iter().flat_map(|unit| unit.unlinked(Model::Sycl));
    let is_elf = members[0].object()?.is_some_and(|object| object.is_elf());
    // Up to 2022, `-fsycl-link` leaves out kernel names, properties and AOT code. A relocatable link has them all.
    let relocatable = is_elf
        && members
            .iter()
            .any(|unit| unit.host().imports_any("_ZN2cl4sycl"));
    let name = |code: Entry| match &code.target().gpu {
        Some(gpu @ Gpu::Intel(_)) => format!("intel_gpu_{gpu}"),
        _ => code.target().parts().triple(),
    };
    let targets = Vec::from_iter(code().map(name).collect::<BTreeSet<_>>()).join(",");
    let is_cross = !is_elf
        && members[0].is_host()
        && !system::WINDOWS
        && !is_given("--target")
        && !is_given("-target");
    let flags = [
        ("-fsycl", true),
        ("-fsycl-link", !relocatable),
        ("-r", relocatable),
        ("-nostdlib", relocatable),
        ("-fPIC", is_elf),
        ("--target=x86_64-pc-windows-msvc", is_cross),
        (
            "--offload-new-driver",
            code().any(is_new) && !is_given("--offload-new-driver"),
        ),
        (
            &format!("-fsycl-targets={targets}"),
            targets != "spir64-unknown-unknown" && !is_given("-fsycl-targets"),
        ),
    ];
    let flags = flags
        .into_iter()
        .filter(|(_, wanted)| *wanted)
        .map(|(flag, _)| flag.into())
        .collect();
    let compilers = ["icpx", "dpcpp", "icx"].map(String::from).to_vec();
    Ok(Recipe {
        variables: OWN_VARIABLE,
        compilers,
        flags,
        warnings: Vec::new(),
    })
}
