//! `--strip-debug` and `--recompress`: the same images in fewer bytes.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use fatbundle_format::container::cuda::{self, EntryHeader};
use fatbundle_format::container::{Attributes, Compression, Container, Format, sycl};
use fatbundle_format::host::elf_debug;
use fatbundle_format::stream::{self, Method};
use fatbundle_format::target::Model;
use fatbundle_format::target::nvidia::Release;
use fatbundle_format::{Error, Image, Kind, Location, Name, Result};
use fatbundle_unbundler::runtime::sycl::runtime_version;
use fatbundle_unbundler::tree::{Leaf, Node, examine};
use fatbundle_unbundler::{Entry, Inventory};

use super::options::Thin;
use crate::Warnings;
use crate::edit::{Change, Changes};

/// The major version of the first `libsycl` that can have compressed images.
const SYCL_WITH_ZSTD: u32 = 8;
/// The same for `libamdhip64`.
const HIP_WITH_ZSTD: u32 = 6;
/// For an entry that was in zstd before it lost its debug sections.
const STRIPPED_LEVEL: i32 = 12;

/// Adds changes for the `entries`, less the leaves that are `dropped`. Gives what the result then needs to run.
pub(super) fn shrink(
    options: &Thin,
    inventory: &Inventory,
    entries: &[Entry],
    dropped: &HashSet<Location>,
    changes: &mut Changes,
    warnings: &mut Warnings,
) -> Result<BTreeSet<String>> {
    let mut needs = BTreeSet::new();
    let too_old = |unit: &&Arc<Node>| {
        if options.recompress.is_some() {
            runtimes_without_zstd(unit)
        } else {
            Ok(Vec::new())
        }
    };
    let too_old = inventory
        .units()
        .iter()
        .map(too_old)
        .collect::<Result<Vec<_>>>()?;
    let sentence = |(_, library): &(Model, Name)| {
        format!("it uses {library}, which loads no compressed images")
    };
    warnings.extend(too_old.iter().flatten().map(sentence));
    let level_for = |entry: &Entry| {
        let is_barred = too_old[entry.place.0]
            .iter()
            .any(|(model, _)| *model == entry.image.target.model);
        // An object does not tell which SYCL runtime will be given it.
        let is_unknown = entry.image.record().is_some() && !entry.unit.is_linked();
        options
            .recompress
            .filter(|_| options.force || !is_barred)
            .filter(|_| !is_unknown)
    };
    let work = |entry: &Entry| {
        let level = level_for(entry);
        let leaves = entry
            .leaves()?
            .into_iter()
            .filter(|leaf| !dropped.contains(&leaf.location));
        let changed = |leaf: Leaf| {
            let new = smaller(&leaf.image, options.strip_debug, level).transpose()?;
            Some(new.map(|new| (requirement(&leaf.image, &new), leaf.location, new)))
        };
        leaves.filter_map(changed).collect::<Result<Vec<_>>>()
    };
    for changed in examine::each(&inventory.context, entries, work) {
        for (requirement, location, image) in changed? {
            needs.extend(requirement);
            changes.at(&location, Change::Store(image));
        }
    }
    for first in entries.chunk_by(is_same_container).map(|run| &run[0]) {
        let (container, location) = (first.container, first.unit.location.at(&[first.place.1]));
        let is_plain =
            container.format == Format::BUNDLE && container.options.compression.is_none();
        let is_hip = container
            .device_images()
            .all(|image| image.target.model == Model::Hip);
        if let Some(level) = level_for(first).filter(|_| is_plain && is_hip) {
            needs.insert("ROCm 6.3 or later, for the compressed HIP bundles".into());
            changes.at(&location, Change::Compress(compression(container, level)));
        }
    }
    Ok(needs)
}

fn is_same_container(a: &Entry, b: &Entry) -> bool {
    (a.place.0, a.place.1) == (b.place.0, b.place.1)
}

fn compression(container: &Container, level: i32) -> Compression {
    Compression {
        level,
        ..Compression::new(
            None,
            container.stored.as_ref().map_or(0, |stored| stored.len()),
        )
    }
}

/// The runtimes that a linked file needs, has images for, and which are known to be too old.
fn runtimes_without_zstd(unit: &Node) -> Result<Vec<(Model, Name)>> {
    let Some(object) = unit
        .is_linked()
        .then(|| unit.object())
        .transpose()?
        .flatten()
    else {
        return Ok(Vec::new());
    };
    let hip_version = |library: &Name| {
        library
            .text()
            .strip_prefix("libamdhip64.so.")?
            .parse::<u32>()
            .ok()
    };
    let too_old = |library: Name| match (runtime_version(&library), hip_version(&library)) {
        (Some(1..SYCL_WITH_ZSTD), _) => Some((Model::Sycl, library)),
        (_, Some(..HIP_WITH_ZSTD)) => Some((Model::Hip, library)),
        _ => None,
    };
    let has_images =
        |(model, _): &(Model, Name)| unit.images().any(|image| image.target.model == *model);
    Ok(object
        .libraries()?
        .into_iter()
        .filter_map(too_old)
        .filter(has_images)
        .collect())
}

fn requirement(old: &Image, new: &Image) -> Option<String> {
    let is_zstd = |image: &Image| {
        EntryHeader::of(image).is_some_and(|entry| entry.method() == Some(Method::Zstd))
    };
    if is_zstd(new) && !is_zstd(old) {
        return Some(format!(
            "a driver for CUDA {} or later, for the images in zstd",
            Release::WITH_ZSTD
        ));
    }
    (is_compressed_sycl(new) && !is_compressed_sycl(old))
        .then(|| "the SYCL runtime of oneAPI 2025.1 or later, for the compressed images".into())
}

fn is_compressed_sycl(image: &Image) -> bool {
    image
        .record()
        .is_some_and(|record| record.format == sycl::COMPRESSED)
}

fn smaller(image: &Image, strip_debug: bool, level: Option<i32>) -> Result<Option<Image>> {
    let stripped = if strip_debug {
        without_debug(image)?
    } else {
        None
    };
    let recompressed = level
        .map(|level| recompressed(stripped.as_ref().unwrap_or(image), level))
        .transpose()?;
    Ok(recompressed.flatten().or(stripped))
}

fn without_debug(image: &Image) -> Result<Option<Image>> {
    if ![Kind::Cubin, Kind::AmdCodeObject, Kind::Zebin, Kind::Elf].contains(&image.kind()?) {
        return Ok(None);
    }
    let Some(data) = elf_debug::strip(&stream::seekable(&image.data)?)? else {
        return Ok(None);
    };
    let mut new = image.clone();
    (new.data, new.stored) = (data, None);
    match EntryHeader::of(image) {
        Some(entry) => cuda::stored_with(&new, entry.method(), STRIPPED_LEVEL).map(Some),
        None => Ok(Some(new)),
    }
}

/// `None` where that saves nothing, so that a second run changes nothing.
fn recompressed(image: &Image, level: i32) -> Result<Option<Image>> {
    let mut new = image.clone();
    match &mut new.attributes {
        Attributes::Cuda { .. } => new = cuda::recompressed(image, level)?,
        Attributes::Sycl(record) => {
            let frame = zstd::bulk::compress(&image.data.to_vec()?, level);
            new.stored = Some(frame.map_err(|error| Error::io("compress", &error))?.into());
            record.format = sycl::COMPRESSED;
        }
        _ => {}
    }
    Ok(Some(new).filter(|new| new.as_stored().len() < image.as_stored().len()))
}
