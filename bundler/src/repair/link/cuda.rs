//! What goes into `nvcc -dlink`, and what is taken from it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fatbundle_format::archive::Member as ArchiveMember;
use fatbundle_format::container::cuda::RELOCATABLE_SECTION;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Section;
use fatbundle_format::host::splice::Patches;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::cuda::links;
use fatbundle_unbundler::{Context, Inventory};

use super::graph::Group;
use super::library::Library;
use super::private_copies::PrivateNames;
use super::route::{Route, Supply};
use crate::finish::cuda::{DEVICE_RUNTIME_FILES, ID_SECTION, modules, serves};
use crate::program::Program;
use crate::repair::compiler::read_output;
use crate::repair::units;

/// What a CUDA device link needs besides its object.
#[derive(Default)]
pub(super) struct Extras {
    /// The objects that it has borrowed. It registers nothing until each of them has called it.
    pub private_copies: Vec<ArchiveMember>,
    /// Whether it needs `cudadevrt`, of which no copy could be made.
    pub lacks_device_runtime: bool,
}

/// Fails where a member waits for a device link, and has lost the code for that.
pub(super) fn require_relocatable_code(libraries: &[Library]) -> Result<()> {
    for (position, library) in libraries.iter().enumerate() {
        let supply = Supply::of(libraries, position);
        for unit in library.file.units() {
            if supply.is_lacking(Route::Nvcc, unit) && unit.unlinked(Model::Cuda).next().is_none() {
                let refusal = Error::refused("its relocatable device code was removed");
                let hint = "name the original object with --from, or compile the file again";
                return Err(refusal.hint(hint).within(&unit.location));
            }
        }
    }
    Ok(())
}

/// Returns the objects that stand for `unit` in the link: one for each of its modules.
///
/// Of the modules that `ld -r` has merged, nvlink takes the first and drops the others without a word.
pub(super) fn inputs(unit: &Unit) -> Result<Vec<Region>> {
    let mut fatbins: Vec<&Container> = unit.containers.iter().collect();
    fatbins.retain(|it| {
        it.section
            .as_ref()
            .is_some_and(|it| *it == RELOCATABLE_SECTION)
    });
    if fatbins.len() < 2 {
        return Ok(vec![unit.data.clone()]);
    }

    let object = units::object(unit)?;
    let code_section = object.find_section(RELOCATABLE_SECTION).unwrap_or(0);
    let id_section = object.find_section(ID_SECTION).unwrap_or(0);
    let text = object.section_data(id_section).read_all()?;
    let mut ids: Vec<&[u8]> = text.split(|&byte| byte == 0).collect();
    ids.retain(|id| !id.is_empty());
    if ids.len() != fatbins.len() {
        let refusal = Error::refused("its merged modules cannot be told apart");
        return Err(refusal.hint("repair the objects from before the merge"));
    }

    let mut objects = Vec::new();
    for (fatbin, id) in fatbins.into_iter().zip(ids) {
        let mut patches = Patches::default();
        let code = fatbin.stored.clone().unwrap_or_default();
        fill(&object.sections[code_section], code, &mut patches);
        fill(
            &object.sections[id_section],
            id.to_vec().into(),
            &mut patches,
        );
        objects.push(patches.apply(&object.data));
    }
    Ok(objects)
}

/// Makes `section` hold `data`, and then zeros.
fn fill(section: &Section, data: Region, patches: &mut Patches) {
    let rest = section.size.saturating_sub(data.len());
    patches.zero(section.offset + data.len(), rest);
    patches.put(section.offset, data);
}

/// Returns the object of finished code, from what `compiler` has `linked` for `group`.
pub(super) fn object(
    context: &Context,
    group: &Group,
    compiler: &Program,
    linked: Region,
    extras: &mut Extras,
) -> Result<Region> {
    let output = read_output(context, linked)?;
    let link = &output.root;
    require_complete(group, link)?;

    let mut unclaimed: HashSet<&[u8]> = links::served(link).collect();
    let mut borrowed: Vec<&Unit> = group.borrowed.iter().map(|member| member.unit).collect();
    borrowed.retain(|unit| has_one_of(unit, &unclaimed));
    for id in group.units().into_iter().flat_map(links::awaited) {
        unclaimed.remove(id);
    }

    // The compiler adds `cudadevrt` by itself.
    let mut device_runtime = None;
    if unclaimed.iter().any(|id| links::is_device_runtime(id)) {
        device_runtime = open_device_runtime(context, compiler, &unclaimed);
        extras.lacks_device_runtime = device_runtime.is_none();
    }
    if let Some(library) = &device_runtime {
        let members = library.units().into_iter();
        borrowed.extend(members.filter(|unit| has_one_of(unit, &unclaimed)));
    }

    let own: Vec<&Unit> = group.members.iter().map(|member| member.unit).collect();
    let names = PrivateNames::new(&own, &borrowed)?;
    for unit in borrowed {
        extras.private_copies.push(names.copy_of(unit)?);
    }
    names.applied_to(link)
}

fn has_one_of(unit: &Unit, ids: &HashSet<&[u8]>) -> bool {
    links::awaited(unit).any(|id| ids.contains(id))
}

/// nvlink only warns of a module that has no code for an architecture.
fn require_complete(group: &Group, link: &Unit) -> Result<()> {
    if !link.has(Format::CUDA_FATBIN) {
        let refusal = Error::refused("the compiler's output is no CUDA device link");
        return Err(refusal.hint("name nvcc with --compiler"));
    }
    let made_for = units::object(link)?.triple();
    let needed_for = units::object(group.members[0].unit)?.triple();
    if made_for != needed_for {
        let cause = format!(
            "the compiler made its device link for {made_for}, but the library is for {needed_for}"
        );
        let hint = "name the host compiler, as in --compiler 'nvcc -ccbin aarch64-linux-gnu-g++'";
        return Err(Error::refused(cause).hint(hint));
    }

    let served: HashSet<&[u8]> = links::served(link).collect();
    let members: Vec<&Unit> = group.members.iter().map(|member| member.unit).collect();
    for module in modules(&members) {
        let mut gpus = link.entries().filter_map(|it| it.target().gpu.as_ref());
        let cause = match gpus.find(|gpu| !module.entries.iter().any(|&it| serves(it, gpu))) {
            Some(gpu) => {
                format!("it has no code for {gpu}, so the device link for that lacks its kernels")
            }
            None if links::awaited(module.unit).all(|id| served.contains(id)) => continue,
            None => "the compiler's device link left it out".into(),
        };
        let refusal = Error::refused(cause).hint("leave -arch and -gencode out of --compiler");
        return Err(refusal.within(&module.unit.location));
    }
    Ok(())
}

/// Returns the `cudadevrt` of `compiler`, which has a module with one of `ids`.
fn open_device_runtime(
    context: &Context,
    compiler: &Program,
    ids: &HashSet<&[u8]>,
) -> Option<Inventory> {
    for folder in library_folders(compiler) {
        for file in DEVICE_RUNTIME_FILES {
            if let Ok(library) = Inventory::open_in(context, folder.join(file))
                && library.units().iter().any(|unit| has_one_of(unit, ids))
            {
                return Some(library);
            }
        }
    }
    None
}

/// Returns the folders in which `compiler` may look for libraries.
fn library_folders(compiler: &Program) -> Vec<PathBuf> {
    let named = compiler.flags.iter().filter_map(|it| it.strip_prefix("-L"));
    let mut folders: Vec<PathBuf> = named.map(PathBuf::from).collect();

    let programs = compiler.real_folder().unwrap_or_default();
    let toolkit = programs.parent().unwrap_or(Path::new("/"));
    let of_debian = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    for usual in ["lib64", "lib", "lib/x64", &of_debian] {
        folders.push(toolkit.join(usual));
    }
    if let Ok(targets) = toolkit.join("targets").read_dir() {
        let targets = targets.filter_map(Result::ok);
        folders.extend(targets.map(|target| target.path().join("lib")));
    }
    folders
}
