//! Removes, adds and swaps the images of a unit's containers, for `pack`, `thin` and `replace`.

use std::collections::HashSet;
use std::path::Path;

use fatbundle_format::container::{self, Attributes, Container, Format, offload, sycl_object};
use fatbundle_format::host::edit::require_relocatable;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Kind, Name, Result};
use fatbundle_unbundler::output::Content;
use fatbundle_unbundler::text::{count, demangle};
use fatbundle_unbundler::{Inventory, Unit, rewrite};

use crate::wrap;

/// Takes out the images for which `unwanted` holds; it is given each one's container and place.
pub(crate) fn remove(
    containers: &mut Vec<Container>,
    unwanted: impl Fn(&Container, (usize, usize), &Image) -> bool,
) -> Result<()> {
    for (position, container) in containers.iter_mut().enumerate() {
        let kept = container
            .images
            .iter()
            .enumerate()
            .filter(|(at, image)| image.is_host() || !unwanted(container, (position, *at), image));
        let kept: Vec<Image> = kept.map(|(_, image)| image.clone()).collect();
        if kept.len() == container.images.len() {
            continue;
        }
        match container.format {
            Format::Undecoded | Format::Bare => {
                return Err(Error::refused("this device code is not in a container that it could be taken out of"));
            }
            Format::OffloadBinary if container.loaded => {
                return Err(
                    container::registered_images_are_fixed().hint("thin the objects before they are linked with -r")
                );
            }
            _ => (container.images, container.stored) = (kept, None),
        }
    }
    // The host code points at a loaded bundle or fatbin, so an empty one stays.
    let may_be_empty = |container: &Container| {
        matches!(container.format, Format::CudaFatbin | Format::Bundle | Format::SyclRegistration)
    };
    containers.retain(|container| !container.images.is_empty() || may_be_empty(container));
    Ok(())
}

/// Puts `image` in the place of the one for its target, or else at the end.
pub(crate) fn put(container: &mut Container, image: Image) -> Result<()> {
    let target = image.parsed_target();
    match container.images.iter().position(|old| old.parsed_target().same_slot(&target)) {
        Some(position) => swap(container, position, &image),
        None => {
            container.stored = None;
            container.images.push(image);
            Ok(())
        }
    }
}

/// The id stays as stored, and so does all that the container says about the image, except its kind.
pub(crate) fn swap(container: &mut Container, position: usize, new: &Image) -> Result<()> {
    let image = &mut container.images[position];
    let (old_kind, kind) = (image.kind()?, new.kind()?);
    match &mut image.attributes {
        Attributes::Offload(entry) if kind != old_kind => entry.image_kind = offload::image_kind(kind),
        Attributes::Cuda(_) => {
            return Err(
                Error::refused("an image in a CUDA fatbin cannot be replaced").hint("build the fatbin again with nvcc")
            );
        }
        _ if old_kind == Kind::K1om && kind != Kind::K1om => {
            return Err(Error::refused("a MIC image must be a K1OM file"));
        }
        _ => {}
    }
    if matches!(container.format, Format::Undecoded | Format::Bare) {
        return Err(Error::refused("this device code is not in a container in which it could be replaced"));
    }
    (image.data, image.stored, container.stored) = (new.data.clone(), None, None);
    Ok(())
}

/// A registration object is written anew, as its tables hold the images' sizes.
pub(crate) fn rewritten(unit: &Unit, containers: &[Container], registration_changed: bool) -> Result<Content> {
    let Some(object) = unit.object()?.filter(|_| registration_changed) else {
        return rewrite::rewrite(unit, containers);
    };
    let anchors =
        sycl_object::anchors_if_pure(&object, containers.iter())?.ok_or_else(container::registered_images_are_fixed)?;
    let images: Vec<Image> = containers.iter().flat_map(|container| container.images.clone()).collect();
    if images.is_empty() {
        return Err(Error::refused("this registration object would be left without an image")
            .hint("keep one of its targets, or delete the member"));
    }
    Ok(wrap::object(&images, Platform::of(&object), None, &anchors)?.into())
}

pub(crate) fn open_unlinked(path: &Path) -> Result<Inventory> {
    let inventory = Inventory::open_whole(path)?;
    inventory.unknown_format().map_or(Ok(()), Err)?;
    if inventory.entries().next().is_none() && inventory.companion_path().is_file() {
        let cause = format!("its only device code is the MIC code in {}", Name::of_path(inventory.companion_path()));
        return Err(Error::refused(cause).hint("delete or replace that file").in_file(path));
    }
    if let Some(object) =
        inventory.units.first().filter(|_| inventory.archive.is_none()).map(Unit::object).transpose()?.flatten()
    {
        require_relocatable(&object).map_err(|error| error.in_file(path))?;
    }
    Ok(inventory)
}

/// A warning where `new` lacks kernels of the image whose place it takes.
pub(crate) fn kernels_lost(old: &Image, new: &Image) -> Option<String> {
    let kept: HashSet<Name> = new.kernels().unwrap_or_default().into_iter().collect();
    let lost: Vec<Name> = old.kernels().ok()?.into_iter().filter(|name| !kept.contains(name)).collect();
    (!lost.is_empty()).then(|| {
        format!(
            "the new image lacks {} of the old one: {}",
            count(lost.len(), "kernel"),
            Name::list(lost.iter().map(demangle))
        )
    })
}
