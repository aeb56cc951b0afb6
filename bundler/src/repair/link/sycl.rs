//! What goes into a SYCL device link, and what is taken from it.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::{Attributes, Container, Format};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::wording::demangle;
use fatbundle_unbundler::{Context, Entry};

use super::graph::Group;
use super::stand_ins;
use crate::repair::compiler::read_output;
use crate::repair::images::registered::with_records;
use crate::repair::units::object;

/// These start the names of what a device, its driver or the runtime supplies to a finished image.
const SUPPLIED_PREFIXES: [&str; 20] = [
    "llvm.",
    "llvm_",
    "__spirv_",
    "__builtin_",
    "__devicelib_",
    "__sycl_",
    "__esimd_",
    "__intel_",
    "__imf_",
    "__itt_",
    "__asan_",
    "__msan_",
    "__tsan_",
    "__clc_",
    "__nv_",
    "__nvvm_",
    "__ocml_",
    "__ockl_",
    "__assert",
    "__mux_",
];

/// Returns the objects that stand for `unit` in the link.
///
/// Only the images are taken from the link, so the host's machine does not matter to it.
pub(super) fn inputs(context: &Context, unit: &Unit) -> Result<Vec<Region>> {
    let host = object(unit)?;
    if host.is_x86_64() && unit.containers.iter().all(suits_driver) {
        return Ok(vec![unit.data.clone()]);
    }
    let platform = if host.is_elf() {
        Platform::Linux
    } else {
        Platform::Windows
    };
    stand_ins::of(context, unit, platform, |it| it.target.model == Model::Sycl)
}

/// The driver cannot take apart a section that `ld -r` has made of several.
fn suits_driver(container: &Container) -> bool {
    let is_merged = container.format == Format::BUNDLE_SECTION && container.images.len() > 1;
    !is_merged && !container.is_withheld()
}

/// Returns the finished images in what the compiler has `linked` from `group`.
///
/// A device link succeeds even where it drops kernels or leaves calls unresolved, so both is checked.
pub(super) fn images(context: &Context, group: &Group, linked: Region) -> Result<Vec<Image>> {
    let output = read_output(context, linked)?;
    let finished = with_records(output.own_entries());

    let own_kernels = kernels_of(group.members.iter().map(|member| member.unit));
    let dropped = &own_kernels - &output.registered();
    if !dropped.is_empty() {
        let names = Name::list(dropped.into_iter().map(demangle));
        let cause = format!("the compiler's device link left out these kernels: {names}");
        let hint = "use the compiler and the -fsycl-targets that built the library";
        return Err(Error::refused(cause).hint(hint));
    }
    require_resolved(group, &finished)?;

    // A borrowed kernel is registered by its own library, and this copy would get old unnoticed.
    let borrowed_kernels = &kernels_of(group.borrowed.iter().map(|it| it.unit)) - &own_kernels;
    let images = finished.into_iter().map(|entry| entry.image().clone());
    Ok(images
        .filter_map(|it| without(it, &borrowed_kernels))
        .collect())
}

fn kernels_of<'a>(units: impl Iterator<Item = &'a Unit>) -> BTreeSet<&'a Name> {
    let entries = units.flat_map(|unit| unit.unlinked(Model::Sycl));
    entries.flat_map(Entry::kernels).collect()
}

/// Returns `image` without `kernels` in its record, or `None` where it had only those.
fn without(mut image: Image, kernels: &BTreeSet<&Name>) -> Option<Image> {
    if let Attributes::Sycl(record) = &mut image.attributes
        && !record.entries.is_empty()
    {
        record.entries.retain(|it| !kernels.contains(&it.name));
        if record.entries.is_empty() {
            return None;
        }
    }
    Some(image)
}

fn require_resolved(group: &Group, finished: &[Entry]) -> Result<()> {
    let still_needed: HashSet<&Name> = finished.iter().flat_map(|it| it.imports()).collect();
    let supplied: HashSet<&Name> = finished.iter().flat_map(|it| it.exports()).collect();
    let mut unresolved = undefined_in(group);
    unresolved.retain(|name| still_needed.contains(name) && !supplied.contains(name));
    unresolved.retain(|name| !is_supplied_later(name));
    if unresolved.is_empty() {
        return Ok(());
    }
    Err(undefined_calls(
        unresolved.into_iter().map(demangle).collect(),
    ))
}

/// Those functions lie outside any namespace, so a mangled name has `_Z` and a length before its own.
fn is_supplied_later(symbol: &Name) -> bool {
    let text = symbol.text();
    let mut name = &*text;
    if let Some(mangled) = text.strip_prefix("_Z") {
        name = mangled.trim_start_matches(|letter: char| letter.is_ascii_digit());
    }
    SUPPLIED_PREFIXES.iter().any(|it| name.starts_with(it))
}

/// Returns the device symbols that an object of `group` needs, and none defines.
pub(super) fn undefined_in<'a>(group: &Group<'a>) -> BTreeSet<&'a Name> {
    let all = group.all();
    let defined: HashSet<&Name> = all
        .iter()
        .flat_map(|it| it.symbols.exports.keys())
        .collect();
    let needed = all.iter().flat_map(|member| &member.symbols.imports);
    needed.filter(|name| !defined.contains(name)).collect()
}

/// Returns the refusal for device code that needs these symbols.
pub(super) fn undefined_calls(names: BTreeSet<String>) -> Error {
    let names = Name::list(names);
    let cause = format!("its device code needs symbols that no member defines: {names}");
    let hint = "repair it together with the library that defines them, or name that with --with";
    Error::refused(cause).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_devices_own_names_may_stay_undefined() {
        for name in [
            "__spirv_BuiltInGlobalSize",
            "_Z18__spirv_ocl_printfPU3AS2Kcz",
        ] {
            assert!(is_supplied_later(&name.into()), "{name}");
        }
        for name in [
            "_ZN7physics8__detail8pressureEi",
            "__mine",
            "_Z6__minei",
            "_Z4minePN5__spv3ioE",
            "llvmish",
        ] {
            assert!(!is_supplied_later(&name.into()), "{name}");
        }
    }
}
