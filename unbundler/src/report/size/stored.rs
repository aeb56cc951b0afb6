//! The bytes that images and containers take in their file.

use std::collections::{HashMap, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::{Location, Result};

use crate::{Entry, Inventory};

/// As much of `bytes` as `part` is of `whole`.
pub fn in_proportion(bytes: u64, part: u64, whole: u64) -> u64 {
    (u128::from(bytes) * u128::from(part) / u128::from(whole.max(part).max(1))) as u64
}

/// The images of one compressed bundle share its bytes in proportion to their sizes.
pub fn stored_sizes(entries: &[Entry]) -> Vec<u64> {
    let (mut sums, mut places) = (HashMap::new(), HashSet::new());
    let size = |&Entry {
                    image,
                    container,
                    place: (unit, position, _),
                    ..
                }: &Entry| {
        let sum = || {
            container
                .images
                .iter()
                .fold(0, |sum, image| image.data.len().saturating_add(sum))
        };
        match (&container.stored, container.options.compression) {
            // Two records may describe the same bytes.
            _ if image.record().is_some() && !places.insert((unit, image.as_stored().start())) => 0,
            (Some(stored), Some(_)) => in_proportion(
                stored.len(),
                image.data.len(),
                *sums.entry((unit, position)).or_insert_with(sum),
            ),
            _ if image.is_compressed() => image.stored.as_ref().map_or(0, |stored| stored.len()),
            _ => image.data.len(),
        }
    };
    entries.iter().map(size).collect()
}

/// What the images at `places` take of the entries' `stored` bytes.
pub fn stored_at(places: &[Location], entries: &[Entry], stored: &[u64]) -> Result<u64> {
    let (places, mut total): (HashSet<&Location>, _) = (places.iter().collect(), 0);
    for (entry, &stored) in entries.iter().zip(stored) {
        let leaves = entry.leaves()?;
        let sizes = leaves
            .iter()
            .map(|leaf| (places.contains(&leaf.location), leaf.image.data.len()));
        let (part, whole) = sizes.fold((0, 0), |(part, whole), (is_meant, len)| {
            (part + u64::from(is_meant) * len, whole + len)
        });
        total += in_proportion(stored, part, whole);
    }
    Ok(total)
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
