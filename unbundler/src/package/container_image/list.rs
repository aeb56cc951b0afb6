//! Lists the files of saved container images, and checks the digests of their layers.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Result};

use super::catalog::{Catalog, ContainerImage};
use super::documents::{self, DOCUMENT_BYTES, MANIFEST, OCI_LAYOUT};
use super::layer::{Layer, LayerDigests};
use super::measure::{self, StackedLayer};
use super::overlay;
use crate::Context;
use crate::io::file_names::FileNames;
use crate::package::codec::Codec;
use crate::package::faults::is_local;
use crate::package::format::PackageFormat;
use crate::package::listing::{Listing, normal};
use crate::package::packed_file::{Class, Storage};
use crate::package::reading::Reading;

/// The file of one layer, which several images may share.
struct ListedLayer<'a> {
    name: &'a Path,
    /// The stream in which its files have their places.
    stream: u64,
    files: Listing,
    /// This is `None` where it could not be read to its end.
    digests: Option<LayerDigests>,
}

/// Returns whether an archive that has the `saved` files holds container images.
pub fn is_saved_in(context: &Context, saved: &Listing) -> bool {
    if saved.get(OCI_LAYOUT).is_some() {
        return true;
    }
    let Some(manifest) = saved.get(MANIFEST).filter(|it| it.size <= DOCUMENT_BYTES) else {
        return false;
    };
    let data = manifest.unpack(context);
    let text = data.and_then(|data| data.read_all());
    text.is_ok_and(|text| documents::is_image_manifest(&text))
}

/// Returns the files of the images that consist of the `saved` files.
///
/// Where there are several images, each gets a folder.
pub fn list(reading: &Reading, saved: &Listing) -> Result<Listing> {
    let catalog = Catalog::read(&reading.context, saved)?;
    let images = distinct_images(&catalog);
    let layers = list_layers(reading, saved, &images)?;

    let mut all = Listing::new(PackageFormat::ContainerImage);
    all.faults = [saved.faults.clone(), catalog.faults.clone()].concat();
    for layer in &layers {
        all.faults.extend(layer.files.faults.iter().cloned());
    }
    all.faults.extend(strays(saved, &catalog));

    for (image, folder) in images.iter().zip(folder_names(&images)) {
        let mut files = Listing::default();
        let mut stack = Vec::new();
        for (number, layer) in (1..).zip(&image.layers) {
            let listed = layers
                .iter()
                .find(|it| Some(it.name) == layer.file.as_deref());
            let Some(listed) = listed else {
                all.faults.push(layer.why_absent());
                continue;
            };
            if let Some(digests) = &listed.digests {
                all.keep_damage(layer.check(digests))?;
            }
            overlay::apply(&mut files, placed_in(&listed.files, stack.len()));
            stack.push(StackedLayer {
                number,
                layer,
                stored: saved.get(listed.name).map_or(0, |file| file.size),
                stream: listed.stream,
                files: &listed.files,
            });
        }
        all.images.push(measure::image(&folder, &stack, &files));
        restore_places(&mut files, &stack);
        add_in_folder(&mut all, files, &folder);
    }

    // Images that share a layer share its faults.
    let mut told = HashSet::new();
    all.faults.retain(|fault| told.insert(fault.description()));
    Ok(all)
}

/// Returns the `files` of a layer with its `position` as their stream, as a layer may occur twice.
fn placed_in(files: &Listing, position: usize) -> Listing {
    let mut files = files.clone();
    for place in files
        .entries
        .values_mut()
        .filter_map(|it| it.place.as_mut())
    {
        place.stream = position as u64;
    }
    files
}

/// Undoes [`placed_in`] for the `files` that the layers of `stack` leave.
fn restore_places(files: &mut Listing, stack: &[StackedLayer]) {
    for place in files
        .entries
        .values_mut()
        .filter_map(|it| it.place.as_mut())
    {
        place.stream = stack[place.stream as usize].stream;
    }
}

/// Returns the images that have files, and of those with the same layers the first.
fn distinct_images(catalog: &Catalog) -> Vec<&ContainerImage> {
    let mut seen = HashSet::new();
    let mut images = Vec::new();
    for image in &catalog.images {
        let files: Vec<_> = image.layers.iter().map(|layer| &layer.file).collect();
        if !image.is_attachment && seen.insert(files) {
            images.push(image);
        }
    }
    images
}

/// Lists each layer once. The places of its files have its position as their stream.
fn list_layers<'a>(
    reading: &Reading,
    saved: &Listing,
    images: &[&'a ContainerImage],
) -> Result<Vec<ListedLayer<'a>>> {
    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for layer in images.iter().flat_map(|image| &image.layers) {
        if layer.file.is_some() && seen.insert(&layer.file) {
            distinct.push((distinct.len() as u64, layer));
        }
    }

    let listed = reading.context.map_in_turn(&distinct, |&(stream, layer)| {
        let mut listed = ListedLayer {
            name: layer.file.as_deref().unwrap_or(Path::new("")),
            stream,
            files: Listing::default(),
            digests: None,
        };
        match list_layer(reading, saved, layer, stream, &mut listed) {
            Err(fault) if is_local(&fault) => listed.files.faults.push(fault),
            other => other?,
        }
        Ok(listed)
    });
    listed.into_iter().collect()
}

fn list_layer(
    reading: &Reading,
    saved: &Listing,
    layer: &Layer,
    stream: u64,
    listed: &mut ListedLayer,
) -> Result<()> {
    let _span = tracing::info_span!("list layer", name = ?listed.name).entered();
    let Some(file) = saved.get(listed.name) else {
        return Err(layer.why_absent());
    };
    let data = file
        .unpack(&reading.context)
        .map_err(|it| layer.locate(it))?;
    let head = Codec::of_file(&data)?.head(&data);
    if !Layer::starts_with(&head.map_err(|it| layer.locate(it))?) {
        return Err(layer.no_tar_file(&data)?);
    }

    let digests = layer.list(reading, &data, stream, &mut listed.files);
    listed.digests = Some(digests.map_err(|it| layer.locate(it))?);
    Ok(())
}

/// Returns a fault for each binary that lies beside the images, and so is not read.
///
/// Blobs that no image uses any more are no such files.
fn strays(saved: &Listing, catalog: &Catalog) -> Vec<Error> {
    let layers = catalog.images.iter().flat_map(|image| &image.layers);
    let used: HashSet<&PathBuf> = layers.filter_map(|layer| layer.file.as_ref()).collect();

    let mut faults = Vec::new();
    for (name, file) in &saved.entries {
        if file.class == Class::Plain || name.starts_with("blobs") || used.contains(name) {
            continue;
        }
        let cause = format!(
            "{} lies beside the image, and is not read",
            Name::of_path(name)
        );
        faults.push(Error::unsupported(cause).hint("move it elsewhere"));
    }
    faults
}

/// Returns the folder of each image, which is named by what tells it from the others.
fn folder_names(images: &[&ContainerImage]) -> Vec<PathBuf> {
    if images.len() == 1 {
        return vec![PathBuf::new()];
    }
    let tags: BTreeSet<_> = images.iter().map(|image| &image.tag).collect();
    let platforms: BTreeSet<_> = images.iter().map(|image| &image.platform).collect();

    let mut names = FileNames::default();
    let mut folders = Vec::new();
    for image in images {
        let mut parts = Vec::new();
        if tags.len() > 1 {
            // A tag may start with a registry.
            parts.extend(image.tag.as_deref().and_then(|tag| tag.rsplit('/').next()));
        }
        if platforms.len() > 1 {
            parts.extend(image.platform.as_deref());
        }
        if parts.is_empty() {
            parts.push("image");
        }
        let name = parts.join("-").replace('/', "-");
        folders.push(names.unique(&name.into()).into());
    }
    folders
}

/// Adds the `files` of one image below `folder`, which its absolute links then start from.
fn add_in_folder(all: &mut Listing, files: Listing, folder: &Path) {
    for (name, mut file) in files.entries {
        if let Storage::Link(target) = &mut file.storage
            && let Ok(below_root) = target.strip_prefix("/")
        {
            *target = Path::new("/").join(folder).join(below_root);
        }
        let name = normal(&Name::of_path(folder.join(name)));
        all.entries.insert(name, file);
    }
}
