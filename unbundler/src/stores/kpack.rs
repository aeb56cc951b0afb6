//! From a HIP host whose code was moved to kpack archives, to its code objects in them.

use std::collections::BTreeSet;
use std::path::Path;

use fatbundle_format::container::kpack::{GPU_PLACEHOLDER, Reference};
use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::Label;
use fatbundle_format::requests::Pointee;
use fatbundle_format::{Error, Image, Name, Result};

use crate::companions;
use crate::files::FileRef;
use crate::model::{Inventory, SideFile, SideRole, Unit};

/// A module that a host registers, and whose code is in archives.
pub struct ExternalModule {
    /// The name under which the archives list it.
    pub name: Name,
    /// The address of the host's record for it.
    pub wrapper: u64,
}

/// An archive that the runtime would open.
struct Archive {
    file: FileRef,
    /// The GPU that its name stands for, where the search path has a place for one.
    label: Option<Label>,
}

/// Returns the modules of `host` that are in archives.
pub fn modules(host: &Unit) -> Result<Vec<ExternalModule>> {
    let Some(reference) = reference_of(host)? else {
        return Ok(Vec::new());
    };
    let mut modules = Vec::new();
    for wrapper in host
        .wrappers()
        .iter()
        .filter(|it| it.points_at == Pointee::External)
    {
        modules.push(ExternalModule {
            name: reference.module(wrapper.external_number),
            wrapper: wrapper.address,
        });
    }
    Ok(modules)
}

fn reference_of(host: &Unit) -> Result<Option<Reference>> {
    match host.object()? {
        Some(object) => Reference::read(&object).map_err(|fault| fault.within(&host.location)),
        None => Ok(None),
    }
}

/// Returns the code objects of `host` from all of its archives, as one side file.
pub(crate) fn side_files(host: &Inventory) -> Vec<SideFile> {
    Vec::from_iter(side_file(host))
}

/// Returns `None` for a host that names no archive.
fn side_file(host: &Inventory) -> Option<SideFile> {
    let reference = match reference_of(host.linked()?) {
        Ok(reference) => reference?,
        Err(fault) => return Some(with_contents(host.file.clone(), Some(Err(fault)))),
    };
    let archives = archives(host, &reference);
    let file = match &archives[..] {
        [only] => only.file.clone(),
        _ => host
            .file
            .beside(Path::new(reference.search_paths.first()?))
            .resolved(),
    };
    if archives.is_empty() {
        return Some(with_contents(file, None));
    }

    let contents = gather(host, &archives).map(|images| {
        let container = Container::new(Format::KPACK, images);
        Inventory::of_container(&host.context, &file, container)
    });
    Some(with_contents(file, Some(contents)))
}

fn with_contents(file: FileRef, contents: Option<Result<Inventory>>) -> SideFile {
    SideFile {
        role: SideRole::Kpack,
        file,
        contents,
        owners: vec![Some(0)],
    }
}

/// Returns the archives that are there, in the order of the search paths.
fn archives(host: &Inventory, reference: &Reference) -> Vec<Archive> {
    let mut places = Vec::new();
    for path in &reference.search_paths {
        let file = host.file.beside(Path::new(path)).resolved();
        let moved = companions::in_other_wheels(&host.context, &file);
        places.push(file);
        places.extend(moved);
    }

    let mut archives = Vec::new();
    for file in places {
        let name = file.path.file_name().to_string_lossy().into_owned();
        let Some((start, end)) = name.split_once(GPU_PLACEHOLDER) else {
            archives.push(Archive { file, label: None });
            continue;
        };

        let folder = file.with_name(file.path.name().parent().unwrap_or(Path::new("")));
        for file in folder.children() {
            let name = file.path.file_name().to_string_lossy();
            let gpu = name
                .strip_prefix(start)
                .and_then(|rest| rest.strip_suffix(end));
            if let Some((label, spelled)) = gpu.and_then(Label::find)
                && spelled.start == 0
            {
                archives.push(Archive {
                    file,
                    label: Some(label),
                });
            }
        }
    }

    let mut seen = BTreeSet::new();
    archives.retain(|archive| archive.file.is_file() && seen.insert(archive.file.path.clone()));
    archives
}

/// Returns the host's images, module by module.
fn gather(host: &Inventory, archives: &[Archive]) -> Result<Vec<Image>> {
    let names: BTreeSet<Name> = modules(&host.root)?.into_iter().map(|it| it.name).collect();
    let mut images = Vec::new();
    for archive in archives {
        let inventory = Inventory::open_file(&host.context, &archive.file)?;
        inventory.require_whole()?;
        if !inventory
            .root
            .containers
            .iter()
            .any(|it| it.format == Format::KPACK)
        {
            let cause = format!(
                "{} looks for its code here, but this is no kpack archive",
                host.path()
            );
            return Err(Error::unsupported(cause).in_file(&archive.file.path));
        }
        for image in inventory.root.images() {
            if image
                .kpack_module()
                .is_some_and(|name| names.contains(name))
                && is_found(image, archive)
            {
                images.push(image.clone());
            }
        }
    }
    images.sort_by(|a, b| a.kpack_module().cmp(&b.kpack_module()));
    Ok(images)
}

/// The runtime opens an archive that is named for a GPU only on that GPU.
fn is_found(image: &Image, archive: &Archive) -> bool {
    archive.label.is_none() || archive.label == image.target.gpu.as_ref().and_then(Label::of)
}
