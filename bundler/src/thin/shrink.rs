//! `--strip-debug` and `--recompress`: the same images in fewer bytes.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::cuda::{self, EntryHeader};
use fatbundle_format::container::{Attributes, Compression, Container, Format, sycl};
use fatbundle_format::host::elf_debug;
use fatbundle_format::stream::{self, Method};
use fatbundle_format::target::Model;
use fatbundle_format::target::nvidia::Release;
use fatbundle_format::{Error, Image, Kind, Location, Result};
use fatbundle_unbundler::runtime::sycl::runtime_version;
use fatbundle_unbundler::tree::{Leaf, Node, examine};
use fatbundle_unbundler::{Entry, Inventory};

use super::options::Thin;
use crate::edit::{Change, Changes};

/// The major version of the first `libsycl` that can have compressed images.
const SYCL_WITH_ZSTD: u32 = 8;
/// For an entry that was in zstd before it lost its debug sections.
const STRIPPED_LEVEL: i32 = 12;

/// Adds changes for the `entries`, less the leaves that are `dropped`. Gives what the result then needs to run.
pub(super) fn shrink(
    options: &Thin,
    inventory: &Inventory,
    entries: &[Entry],
    dropped: &HashSet<Location>,
    changes: &mut Changes,
) -> Result<BTreeSet<String>> {
    let mut needs = BTreeSet::new();
    let sycl_compresses = inventory.units().iter().map(|unit| takes_compressed_sycl(unit)).collect::<Result<Vec<_>>>()?;
    let work = |entry: &Entry| {
        let level = options.recompress.filter(|_| entry.image.record().is_none() || sycl_compresses[entry.place.0]);
        let leaves = entry.leaves()?.into_iter().filter(|leaf| !dropped.contains(&leaf.location));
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
    for (level, run) in options.recompress.into_iter().cycle().zip(entries.chunk_by(is_same_container)) {
        let (container, location) = (run[0].container, run[0].unit.location.at(&[run[0].place.1]));
        let is_plain = container.format == Format::BUNDLE && container.options.compression.is_none();
        if is_plain && container.device_images().all(|image| image.target.model == Model::Hip)
        {
            needs.insert("ROCm 6.2 or later, for the compressed HIP bundles".into());
            changes.at(&location, Change::Compress(compression(container, level)));
        }
    }
    Ok(needs)
}

fn is_same_container(a: &Entry, b: &Entry) -> bool {
    (a.place.0, a.place.1) == (b.place.0, b.place.1)
}

fn compression(container: &Container, level: i32) -> Compression {
    Compression { level, ..Compression::new(None, container.stored.as_ref().map_or(0, |stored| stored.len())) }
}

/// Only a linked file tells which runtime it uses.
fn takes_compressed_sycl(unit: &Node) -> Result<bool> {
    let registers = unit.containers.iter().any(|container| container.format == Format::SYCL_REGISTRATION);
    let Some(object) = (registers && unit.is_linked()).then(|| unit.object()).transpose()?.flatten() else {
        return Ok(false);
    };
    Ok(object.libraries()?.iter().filter_map(runtime_version).any(|version| version >= SYCL_WITH_ZSTD))
}

fn requirement(old: &Image, new: &Image) -> Option<String> {
    let is_zstd = |image: &Image| EntryHeader::of(image).is_some_and(|entry| entry.method() == Some(Method::Zstd));
    if is_zstd(new) && !is_zstd(old) {
        return Some(format!("a driver for CUDA {} or later, for the images in zstd", Release::WITH_ZSTD));
    }
    (is_compressed_sycl(new) && !is_compressed_sycl(old))
        .then(|| "the SYCL runtime of oneAPI 2025.1 or later, for the compressed images".into())
}

fn is_compressed_sycl(image: &Image) -> bool {
    image.record().is_some_and(|record| record.format == sycl::COMPRESSED)
}

fn smaller(image: &Image, strip_debug: bool, level: Option<i32>) -> Result<Option<Image>> {
    let stripped = if strip_debug { without_debug(image)? } else { None };
    let recompressed = level.map(|level| recompressed(stripped.as_ref().unwrap_or(image), level)).transpose()?;
    Ok(recompressed.flatten().or(stripped))
}

fn without_debug(image: &Image) -> Result<Option<Image>> {
    if ![Kind::Cubin, Kind::AmdCodeObject, Kind::Zebin, Kind::Elf].contains(&image.kind()?) {
        return Ok(None);
    }
    let Some(data) = elf_debug::strip(&stream::seekable(&image.data)?)? else { return Ok(None) };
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
