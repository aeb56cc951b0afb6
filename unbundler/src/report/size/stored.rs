//! The bytes that images and containers take in their file.

use std::collections::{HashMap, HashSet};

use fatbundle_format::container::{Container, Format};
use fatbundle_format::{Region, Result};

use crate::{Entry, Inventory};

/// As much of `bytes` as `part` is of `whole`.
pub fn in_proportion(bytes: u64, part: u64, whole: u64) -> u64 {
    (u128::from(bytes) * u128::from(part) / u128::from(whole.max(part).max(1))) as u64
}

/// Returns how many bytes each image takes in its file.
///
/// The images of one compressed bundle share its bytes in proportion to their sizes.
pub fn stored_sizes(entries: &[Entry]) -> Vec<u64> {
    let mut bundle_sizes = HashMap::new();
    let mut described = HashSet::new();
    let mut sizes = Vec::new();
    for entry in entries {
        let image = entry.image();
        let container = entry.container;
        // Two of SYCL's records may describe the same bytes.
        let place = (&entry.unit.location, image.as_stored().start());
        let size = if image.record().is_some() && !described.insert(place) {
            0
        } else if let Some(stored) = &container.stored
            && container.options.compression.is_some()
        {
            let whole = bundle_sizes
                .entry(entry.container_location())
                .or_insert_with(|| size_of_images(container));
            in_proportion(stored.len(), image.data.len(), *whole)
        } else if image.is_compressed() {
            image.stored.as_ref().map_or(0, Region::len)
        } else {
            image.data.len()
        };
        sizes.push(size);
    }
    sizes
}

fn size_of_images(container: &Container) -> u64 {
    let sizes = container.images.iter().map(|image| image.data.len());
    sizes.fold(0, u64::saturating_add)
}

/// The bytes that the containers take, without the host's own entries.
pub fn container_bytes(inventory: &Inventory) -> Result<u64> {
    let mut total = 0;
    for unit in inventory
        .units()
        .iter()
        .filter(|unit| !unit.containers.is_empty())
    {
        let (object, mut sections) = (unit.object()?, HashSet::new());
        total += if object.is_none() { unit.data.len() } else { 0 };
        for container in &unit.containers {
            let section = object
                .as_ref()
                .zip(container.origin.as_ref())
                .map(|(object, (index, _))| (*index, &object.sections[*index]));
            total += match section {
                // These lie among the host's own data.
                _ if object.is_some()
                    && (container.hidden
                        || [Format::MIC_IMAGE, Format::UNDECODED].contains(&container.format)) =>
                {
                    container.stored.as_ref().map_or(0, |stored| stored.len())
                }
                Some((_, section))
                    if section.name == ".rodata"
                        || section.name == ".rdata"
                        || section.name.is_empty() =>
                {
                    0
                }
                Some((index, section)) if sections.insert(index) => section.size,
                _ => 0,
            };
            let hosts = container
                .images
                .iter()
                .filter(|image| image.is_host() && !image.is_compressed());
            total = total.saturating_sub(hosts.map(|image| image.data.len()).sum());
        }
    }
    Ok(total)
}
