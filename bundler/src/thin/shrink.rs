//! `--strip-debug` and `--recompress`: the same images in fewer bytes.

use std::collections::HashSet;

use fatbundle_format::container::cuda::{self, EntryHeader};
use fatbundle_format::container::{Attributes, Compression, Container, Format, sycl};
use fatbundle_format::gpu::Model;
use fatbundle_format::gpu::nvidia::Release;
use fatbundle_format::host::elf_debug;
use fatbundle_format::{Error, Image, Kind, Location, Region, Result, stream};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::{Leaf, examine};
use fatbundle_unbundler::runtime::RUNTIMES;
use fatbundle_unbundler::{Entry, Finding, Inventory};

use super::Thin;
use super::choice::can_be_dropped;
use super::facts::Facts;
use super::used::HollowImages;
use crate::edit::{Change, Changes};

/// The level for an entry that was in zstd before it lost its debug sections.
const STRIPPED_LEVEL: i32 = 12;

/// Says with which level of zstd each image of a file is stored.
struct Levels<'a> {
    wanted: Option<i32>,
    /// The units whose runtime for this programming model cannot load zstd.
    barred: HashSet<(&'a Location, Model)>,
}

/// A leaf in its smaller form.
struct Shrunk {
    location: Location,
    image: Image,
    /// What it needs to run, where the old form did not.
    need: Option<String>,
}

/// Adds the changes that shrink the leaves for which `stays` holds.
///
/// A leaf that has `hollow` kernels starts from its new image.
pub(super) fn add(
    options: &Thin,
    inventory: &Inventory,
    stays: &(dyn Fn(&Leaf) -> bool + Sync),
    hollow: &HollowImages,
    changes: &mut Changes,
    facts: &mut Facts,
) -> Result<()> {
    let levels = Levels::new(options, inventory, &mut facts.warnings);
    let mut entries = inventory.own_entries();
    entries.retain(|&entry| {
        can_be_dropped(entry)
            && !is_unlabelled(entry)
            && entry.leaves().unwrap_or_default().iter().any(stays)
    });

    let by_entry = examine::each(&inventory.context, &entries, |entry| {
        let mut shrunk = Vec::new();
        for leaf in entry.leaves()?.iter().filter(|leaf| stays(leaf)) {
            let image = hollow.get(&leaf.location).unwrap_or(&leaf.image);
            shrunk.extend(shrink(leaf, image, options.strip_debug, levels.of(entry))?);
        }
        Ok(shrunk)
    });
    for of_entry in by_entry {
        for shrunk in of_entry? {
            facts.needs.extend(shrunk.need);
            changes.at(&shrunk.location, Change::Store(shrunk.image));
        }
    }

    // HIP compresses a bundle as a whole.
    entries.dedup_by_key(|entry| entry.container_location());
    for first in entries {
        if let Some(level) = levels.of(first)
            && is_plain_hip_bundle(first.container)
        {
            let size = first.container.stored.as_ref().map_or(0, Region::len);
            let mut compression = Compression::new(None, size);
            compression.level = level;
            changes.at(&first.container_location(), Change::Compress(compression));
            facts
                .needs
                .insert("ROCm 6.3 or later, for the compressed HIP bundles".into());
        }
    }
    Ok(())
}

impl<'a> Levels<'a> {
    fn new(options: &Thin, inventory: &'a Inventory, warnings: &mut Vec<Finding>) -> Self {
        let mut levels = Self {
            wanted: options.recompress,
            barred: HashSet::new(),
        };
        if levels.wanted.is_none() {
            return levels;
        }
        for unit in inventory.units() {
            for runtime in RUNTIMES {
                let model = runtime.model();
                if unit.entries().any(|entry| entry.is(model))
                    && let Some(old) = runtime.too_old_for_zstd(unit)
                {
                    let warning = too_old(&old, options.permissions.force);
                    if !warnings.contains(&warning) {
                        warnings.push(warning);
                    }
                    if !options.permissions.force {
                        levels.barred.insert((&unit.location, model));
                    }
                }
            }
        }
        levels
    }

    fn of(&self, entry: Entry) -> Option<i32> {
        let is_barred = self
            .barred
            .contains(&(&entry.unit.location, entry.target().model));
        // An object does not tell which SYCL runtime will be given it.
        let is_unknown = entry.image().record().is_some() && !entry.unit.is_linked();
        if is_barred || is_unknown {
            return None;
        }
        self.wanted
    }
}

/// Returns whether only the library's own code knows the form of the image. A fatbin says it itself.
fn is_unlabelled(entry: Entry) -> bool {
    entry.container.hidden && entry.format() != Format::CUDA_FATBIN
}

fn too_old(runtime: &str, force: bool) -> Finding {
    let message = format!("it uses {runtime}, which loads no compressed images");
    if force {
        return codes::FORCED.says(message);
    }
    codes::LEFT_AS_IT_IS.says(format!("{message}, so it is not recompressed"))
}

fn is_plain_hip_bundle(container: &Container) -> bool {
    container.format == Format::BUNDLE
        && container.options.compression.is_none()
        && container
            .device_images()
            .all(|it| it.target.model == Model::Hip)
}

/// Shrinks `image`, which is what `leaf` is to hold.
fn shrink(
    leaf: &Leaf,
    image: &Image,
    strip_debug: bool,
    level: Option<i32>,
) -> Result<Option<Shrunk>> {
    let mut smaller = None;
    if strip_debug {
        smaller = without_debug(image)?;
    }
    if let Some(level) = level
        && let Some(image) = recompressed(smaller.as_ref().unwrap_or(image), level)?
    {
        smaller = Some(image);
    }
    Ok(smaller.map(|image| Shrunk {
        location: leaf.location.clone(),
        need: new_need(&leaf.image, &image),
        image,
    }))
}

fn new_need(old: &Image, new: &Image) -> Option<String> {
    if is_cuda_in_zstd(new) && !is_cuda_in_zstd(old) {
        let release = Release::WITH_ZSTD;
        return Some(format!(
            "a driver for CUDA {release} or later, for the images in zstd"
        ));
    }
    if is_compressed_sycl(new) && !is_compressed_sycl(old) {
        let need = "the SYCL runtime of oneAPI 2025.1 or later, for the compressed images";
        return Some(need.into());
    }
    None
}

fn is_cuda_in_zstd(image: &Image) -> bool {
    EntryHeader::of(image).is_some_and(|header| header.is_zstd())
}

fn is_compressed_sycl(image: &Image) -> bool {
    image
        .record()
        .is_some_and(|record| record.format == sycl::COMPRESSED)
}

fn without_debug(image: &Image) -> Result<Option<Image>> {
    if !matches!(
        image.kind()?,
        Kind::Cubin | Kind::AmdCodeObject | Kind::Zebin | Kind::Elf
    ) {
        return Ok(None);
    }
    let Some(data) = elf_debug::strip(&stream::seekable(&image.data)?)? else {
        return Ok(None);
    };
    let mut new = image.clone();
    new.data = data;
    new.stored = None;
    match EntryHeader::of(image) {
        Some(header) => cuda::stored_with(&new, header.method(), STRIPPED_LEVEL).map(Some),
        None => Ok(Some(new)),
    }
}

/// Returns `None` where that saves nothing, so that a second run changes nothing.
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
    Ok(Some(new).filter(|new| new.stored_size() < image.stored_size()))
}
