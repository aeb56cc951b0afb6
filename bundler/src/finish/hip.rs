//! The device link of HIP objects that were compiled with `-fgpu-rdc`.

use std::collections::BTreeSet;

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::model::{Entry, Unit};

use super::recipe::{Recipe, UnlinkedModule, elf_object, is_given};

/// The section that holds a finished bundle.
pub const BUNDLE_SECTION: &str = ".hip_fatbin";
/// The environment variable that names the compiler.
pub const VARIABLE: &str = "HIPCXX";

pub(super) fn recipe(members: &[&Unit], given: &[String]) -> Result<Recipe> {
    let mut modules = Vec::new();
    for &unit in members {
        let entries = unit.unlinked(Model::Hip).collect();
        modules.push(UnlinkedModule { unit, entries });
    }
    let entries: Vec<Entry> = modules.iter().flat_map(|it| it.entries.clone()).collect();
    let has_new_driver = has_new_driver(&entries)?;

    let mut recipe = Recipe::new(VARIABLE, &["amdclang++", "clang", "hipcc"]);
    let driver = if has_new_driver {
        "--offload-new-driver"
    } else {
        "--no-offload-new-driver"
    };
    recipe.add(&["--hip-link", "-fgpu-rdc", driver]);
    recipe.add(&["-no-hip-rt", "-nogpulib", "-Qunused-arguments"]);
    match members[0].object()? {
        // COFF has no relocatable link, so its device code goes into this one in ELF objects.
        Some(object) if !object.is_elf() && !has_new_driver => {
            recipe.link_by_clang(&object, given)?;
            recipe.add(&["--target=x86_64-linux-gnu", "-fuse-ld=lld"]);
        }
        _ => recipe.link_by_clang(&elf_object(members[0])?, given)?,
    }

    if !is_given(given, &["--offload-arch"]) {
        let devices = entries.iter().map(|it| it.target().parts().device());
        let devices: BTreeSet<String> = devices.collect();
        for device in recipe.shared_gpus(devices, &modules, |entry, it| serves(entry, it))? {
            recipe.flags.push(format!("--offload-arch={device}"));
        }
    }
    Ok(recipe)
}

fn has_new_driver(entries: &[Entry]) -> Result<bool> {
    let of_new_driver = entries
        .iter()
        .filter(|it| it.format() == Format::OFFLOAD_BINARY);
    match of_new_driver.count() {
        0 => Ok(false),
        count if count == entries.len() => Ok(true),
        _ => {
            let cause = "members that call each other were compiled by clang's old and new driver";
            let hint = "compile them all with --offload-new-driver, or all without";
            Err(Error::refused(cause).hint(hint))
        }
    }
}

/// An image that states no feature serves either setting of it. `device` is as in `gfx90a:xnack+`.
fn serves(entry: Entry, device: &str) -> bool {
    let own = entry.target().parts();
    let fields: Vec<&str> = device.split(':').collect();
    fields[0] == own.processor && own.features.iter().all(|it| fields[1..].contains(it))
}
