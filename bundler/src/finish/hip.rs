//! The device link of HIP objects that were compiled with `-fgpu-rdc`.

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Result};

use crate::finish::Recipe;
use crate::finish::recipe::{clang_link, elf_object, is_given};
use fatbundle_unbundler::model::{Entry, Unit};

/// The section that holds a finished bundle.
pub const BUNDLE_SECTION: &str = ".hip_fatbin";

pub(super) fn recipe(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let modules = Vec::from_iter(
        members
            .iter()
            .map(|&unit| (unit, Vec::from_iter(unit.unlinked(Model::Hip)))),
    );
    let code = || modules.iter().flat_map(|(_, code)| code);
    let is_new = code().any(|code| code.format() == Format::OFFLOAD_BINARY);
    if is_new && code().any(|code| code.format() != Format::OFFLOAD_BINARY) {
        return Err(Error::refused(
            "members that call each other were compiled by clang's old and new driver",
        )
        .hint("compile them all with --offload-new-driver, or all without"));
    }
    let names = ["amdclang++", "clang", "hipcc"];
    let mut recipe = match members[0].object()? {
        // Only the device code goes into this link, in ELF objects, as COFF has no relocatable link.
        Some(object) if !object.is_elf() && !is_new => {
            let mut recipe = clang_link(&object, given, &names)?;
            recipe
                .flags
                .extend(["--target=x86_64-linux-gnu", "-fuse-ld=lld"].map(String::from));
            recipe
        }
        _ => clang_link(&elf_object(members[0])?, given, &names)?,
    };
    recipe.variables = &["HIPCXX"];
    let driver = if is_new {
        "--offload-new-driver"
    } else {
        "--no-offload-new-driver"
    };
    let flags = [
        "--hip-link",
        "-fgpu-rdc",
        driver,
        "-no-hip-rt",
        "-nogpulib",
        "-Qunused-arguments",
    ];
    recipe.flags.splice(0..0, flags.map(String::from));
    if !is_given(given, &["--offload-arch"]) {
        // Entry that states no feature serves either setting of it.
        let supplies = |code: Entry, device: &String| {
            let (own, mut wanted) = (code.target().parts(), device.split(':'));
            wanted.next() == Some(own.processor)
                && own
                    .features
                    .iter()
                    .all(|own| wanted.clone().any(|it| it == *own))
        };
        let devices = recipe.shared(
            code().map(|code| code.target().parts().device()).collect(),
            &modules,
            supplies,
        )?;
        recipe.flags.extend(
            devices
                .iter()
                .map(|device| format!("--offload-arch={device}")),
        );
    }
    Ok(recipe)
}
