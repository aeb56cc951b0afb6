//! SYCL's device link, through the user's compiler, for each set of members whose device code hangs together.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::text::demangle;
use fatbundle_unbundler::verify::{Code, Part, Survey};
use fatbundle_unbundler::{Inventory, Unit, parallel};

use super::Repair;
use super::compiler::{self, Compiler};
use super::workpiece::{components, names};

pub(super) fn unlinked<'a>(part: &'a Part, model: &'a str) -> impl Iterator<Item = &'a Code> {
    part.code.iter().filter(move |code| code.target.model == model && code.needs_device_link())
}

/// The members with unlinked code for `model`, joined where one calls another on the device.
pub(super) fn groups(members: &[(&Part, &Unit)], model: &str) -> Vec<Vec<usize>> {
    let mut definers: HashMap<&Name, usize> = HashMap::new();
    for (position, (part, _)) in members.iter().enumerate().rev() {
        definers.extend(unlinked(part, model).flat_map(Code::exports).map(|name| (name, position)));
    }
    let definers = &definers;
    let calls = members.iter().enumerate().flat_map(|(caller, (part, _))| {
        unlinked(part, model).flat_map(Code::imports).filter_map(move |name| Some((caller, *definers.get(name)?)))
    });
    components(members.len(), calls)
        .into_iter()
        .filter(|group| unlinked(members[group[0]].0, model).next().is_some())
        .collect()
}

/// Up to 2022, `-fsycl-link` leaves out kernel names, properties and AOT code. A relocatable link has them all.
fn needs_relocatable_link(part: &Part) -> bool {
    part.host.imports.iter().any(|name| name.starts_with(b"_ZN2cl4sycl"))
}

fn sycl_flags(compiler: &Compiler, code: &[&Code], is_elf: bool, relocatable: bool) -> Vec<String> {
    let targets: BTreeSet<String> = code.iter().map(|code| code.target.triple()).collect();
    let is_default = targets.iter().all(|target| target == "spir64-unknown-unknown");
    let targets = format!("-fsycl-targets={}", Vec::from_iter(targets).join(","));
    let flags = [
        ("-fsycl", true),
        ("-fsycl-link", !relocatable),
        ("-r", relocatable),
        ("-nostdlib", relocatable),
        ("-fPIC", is_elf),
        (
            "--target=x86_64-pc-windows-msvc",
            !is_elf
                && !fatbundle_unbundler::system::WINDOWS
                && !compiler.has_flag("--target")
                && !compiler.has_flag("-target"),
        ),
        (
            "--offload-new-driver",
            code.iter().any(|code| code.format == Format::OffloadBinary) && !compiler.has_flag("--offload-new-driver"),
        ),
        (&targets, !is_default && !compiler.has_flag("-fsycl-targets")),
    ];
    flags.into_iter().filter(|(_, wanted)| *wanted).map(|(flag, _)| flag.into()).collect()
}

/// The finished images of each group; none in a dry run.
pub(super) fn sycl(
    options: &Repair,
    members: &[(&Part, &Unit)],
    groups: &[Vec<usize>],
    step: &mut dyn FnMut(String),
) -> Result<Vec<Vec<Image>>> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let compiler = Compiler::choose(options.compiler.as_deref(), compiler::find_sycl)?;
    let mut links = Vec::new();
    for group in groups {
        let code: Vec<&Code> = group.iter().flat_map(|&member| unlinked(members[member].0, "sycl")).collect();
        let is_elf = members[group[0]].1.object()?.is_some_and(|object| object.is_elf());
        let relocatable = is_elf && group.iter().any(|&member| needs_relocatable_link(members[member].0));
        let flags = sycl_flags(&compiler, &code, is_elf, relocatable);
        step(format!(
            "link the device code of {} with `{}`, and register it",
            names(group.iter().map(|&member| members[member].0)),
            compiler.describe(&flags)
        ));
        links.push((group, code, flags, if is_elf { "o" } else { "obj" }));
    }
    let results = parallel::map(if options.dry_run { &[] } else { &links[..] }, |(group, code, flags, extension)| {
        let objects: Vec<&Region> = group.iter().map(|&member| &members[member].1.data).collect();
        let images = compiler.link(flags, &objects, extension).and_then(|linked| finished_images(code, &linked));
        images.map_err(|error| error.in_member(members[group[0]].0.member.as_ref()))
    });
    results.into_iter().collect()
}

/// A device link succeeds even where it drops kernels or leaves calls unresolved.
fn finished_images(before: &[&Code], linked: &Region) -> Result<Vec<Image>> {
    let after = Survey::of(Inventory::of("the compiler's output".as_ref(), linked.clone())?);
    after.parts.iter().flat_map(|part| &part.faults).next().map_or(Ok(()), |fault| Err(fault.clone()))?;
    let finished = || after.code().filter(|code| code.image.record().is_some());
    let registered = after.registered();
    let dropped: BTreeSet<&Name> =
        before.iter().flat_map(|code| code.kernels()).filter(|name| !registered.contains(name)).collect();
    if !dropped.is_empty() {
        let cause = format!(
            "the compiler's device link left out these kernels: {}",
            Name::list(dropped.into_iter().map(demangle))
        );
        return Err(Error::refused(cause).hint("use the compiler and the -fsycl-targets that built the library"));
    }
    // The device's own functions, which stay unresolved, all have reserved names.
    let called: HashSet<&Name> = before
        .iter()
        .flat_map(|code| code.imports())
        .filter(|name| !name.contains("__") && !name.starts_with(b"llvm"))
        .collect();
    let supplied: HashSet<&Name> = finished().flat_map(Code::exports).collect();
    let unresolved: BTreeSet<&Name> =
        finished().flat_map(Code::imports).filter(|name| called.contains(name) && !supplied.contains(name)).collect();
    if !unresolved.is_empty() {
        let cause = format!(
            "its kernels call device functions that no member defines: {}",
            Name::list(unresolved.into_iter().map(demangle))
        );
        return Err(Error::refused(cause)
            .hint("add the objects that define them to the library, or link the program with the vendor's driver"));
    }
    Ok(finished().map(|code| code.image.clone()).collect())
}
