//! Drops targets from a file, or swaps one of its images.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use fatbundle_format::container::{self, Attributes, Container, Format, offload, sycl_object};
use fatbundle_format::host::edit::require_relocatable;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Result};
use fatbundle_unbundler::output::{self, Content};
use fatbundle_unbundler::text::{count, demangle};
use fatbundle_unbundler::{Entry, Inventory, Selection, Unit, examine, input, rewrite, target_matches};

use crate::{Warnings, library, wrap};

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
fn swap(container: &mut Container, position: usize, new: &Image) -> Result<()> {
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
fn rewritten(unit: &Unit, containers: &[Container], registration_changed: bool) -> Result<Content> {
    let Some(object) = unit.object()?.filter(|_| registration_changed) else {
        return rewrite::rewrite(unit, containers);
    };
    let is_pure = object.is_x86_64() && containers.iter().all(|container| container.format == Format::SyclRegistration);
    let anchors = sycl_object::anchors_if_pure(&object)?
        .filter(|_| is_pure)
        .ok_or_else(container::registered_images_are_fixed)?;
    let images: Vec<Image> = containers.iter().flat_map(|container| container.images.clone()).collect();
    if images.is_empty() {
        return Err(Error::refused("this registration object would be left without an image")
            .hint("keep one of its targets, or delete the member"));
    }
    Ok(wrap::object(&images, Platform::of(&object), None, &anchors)?.into())
}

fn open_unlinked(path: &Path) -> Result<Inventory> {
    let inventory = Inventory::open_whole(path)?;
    inventory.unknown_format().map_or(Ok(()), Err)?;
    if let Some(object) =
        inventory.units.first().filter(|_| inventory.archive.is_none()).map(Unit::object).transpose()?.flatten()
    {
        require_relocatable(&object).map_err(|error| error.in_file(path))?;
    }
    Ok(inventory)
}

pub struct Thin {
    pub keep: Vec<String>,
    pub drop: Vec<String>,
    pub force: bool,
}

impl Thin {
    pub fn write(&self, path: &Path, output: &Path) -> Result<Warnings> {
        let (inventory, mut warnings) = (open_unlinked(path)?, Warnings::new());
        let matches =
            |patterns: &[String], entry: &Entry| patterns.iter().any(|pattern| target_matches(pattern, entry.image));
        // A mistyped --keep would otherwise drop what it was meant to keep.
        for pattern in self.keep.iter().chain(&self.drop) {
            if !inventory.entries().any(|entry| target_matches(pattern, entry.image)) {
                return Err(Selection::default().nothing_matches(&inventory).context(Name::from(pattern.as_str())));
            }
        }
        let (dropped, kept): (Vec<Entry>, Vec<Entry>) = inventory
            .entries()
            .partition(|entry| matches(&self.drop, entry) || (!self.keep.is_empty() && !matches(&self.keep, entry)));
        if let Some(loss) = last_images(&dropped, &kept)? {
            if !self.force {
                return Err(Error::refused(loss).hint("keep a target that has them, or give --force").in_file(path));
            }
            warnings.push(loss);
        }
        let mut changed = BTreeMap::new();
        for entries in dropped.chunk_by(|a, b| a.place.0 == b.place.0) {
            let (unit, places) =
                (entries[0].unit, entries.iter().map(|entry| (entry.place.1, entry.place.2)).collect::<HashSet<_>>());
            let mut containers = unit.containers.clone();
            let content = remove(&mut containers, |_, place, _| places.contains(&place)).and_then(|()| {
                rewritten(unit, &containers, entries.iter().any(|entry| entry.image.record().is_some()))
            });
            changed.insert(entries[0].place.0, content.map_err(|error| error.in_file(path).in_member(unit.name()))?);
        }
        output::write(output, library::with_units(&inventory, changed, &mut warnings)?).map(|()| warnings)
    }
}

/// Says what would be left without any code. Each member is linked by itself, so only its own images count.
fn last_images(dropped: &[Entry], kept: &[Entry]) -> Result<Option<String>> {
    let names = |entries: &[Entry]| {
        let kernels = examine::each(entries, |entry| entry.image.kernels()).into_iter().collect::<Result<Vec<_>>>()?;
        let pairs = entries
            .iter()
            .zip(kernels)
            .flat_map(|(entry, kernels)| kernels.into_iter().map(|name| (entry.place.0, name)));
        Ok::<BTreeSet<_>, Error>(pairs.collect())
    };
    let touched: HashSet<usize> = dropped.iter().map(|entry| entry.place.0).collect();
    let kept: Vec<Entry> = kept.iter().filter(|entry| touched.contains(&entry.place.0)).copied().collect();
    let (before, after) = (names(dropped)?, names(&kept)?);
    let lost: BTreeSet<&Name> = before.difference(&after).map(|(_, name)| name).collect();
    if !lost.is_empty() {
        return Ok(Some(format!(
            "this drops the last image of {}: {}",
            count(lost.len(), "kernel"),
            Name::list(lost.into_iter().map(demangle))
        )));
    }
    let still_fat: HashSet<usize> = kept.iter().map(|entry| entry.place.0).collect();
    let emptied = dropped.iter().find(|entry| !still_fat.contains(&entry.place.0));
    Ok(emptied.map(|entry| {
        format!("this drops the last image of {}", entry.member().map_or("the file".into(), Name::to_string))
    }))
}

/// `selection` must leave one image, which `file` takes the place of.
pub fn replace(path: &Path, selection: &Selection, file: &Path, output: &Path) -> Result<Warnings> {
    let (inventory, mut warnings) = (open_unlinked(path)?, Warnings::new());
    if input::same_file(file, output) {
        return Err(Error::refused("the output would replace the new image")
            .hint("choose another output")
            .in_file(file));
    }
    let entry = match selection.apply(&inventory)?[..] {
        [one] => one,
        [] => return Err(Error::new(ErrorKind::NoMatch, "the file holds no device code").in_file(path)),
        ref several => {
            let describe = |entry: &Entry| {
                format!(
                    "index {} ({}{})",
                    entry.index,
                    entry.unit.selector.as_ref().map_or(String::new(), |name| format!("{name}, ")),
                    entry.image.target
                )
            };
            let cause = format!("several images match: {}", Name::list(several.iter().map(describe)));
            return Err(Error::refused(cause).hint("choose one with --member or --index").in_file(path));
        }
    };
    let new = Image::new(entry.image.target.clone(), input::open(file)?);
    let kernels: HashSet<Name> = new.kernels()?.into_iter().collect();
    let lost: Vec<Name> =
        entry.image.kernels().unwrap_or_default().into_iter().filter(|name| !kernels.contains(name)).collect();
    if !lost.is_empty() {
        warnings.push(format!(
            "the new image lacks {} of the old one: {}",
            count(lost.len(), "kernel"),
            Name::list(lost.iter().map(demangle))
        ));
    }
    let mut containers = entry.unit.containers.clone();
    let content = swap(&mut containers[entry.place.1], entry.place.2, &new)
        .and_then(|()| rewritten(entry.unit, &containers, entry.image.record().is_some()));
    let content = content.map_err(|error| error.in_file(path).in_member(entry.member()))?;
    output::write(output, library::with_units(&inventory, [(entry.place.0, content)].into(), &mut warnings)?)
        .map(|()| warnings)
}
