//! The bytes that images and containers take in their file.

use std::collections::{HashMap, HashSet};

use fatbundle_format::container::{Container, Format};
use fatbundle_format::host::Object;
use fatbundle_format::{Region, Result};

use super::amount::in_proportion;
use crate::model::Unit;
use crate::{Entry, Inventory};

/// A container in a section of such a name shares it with the host's own data.
const SHARED_SECTIONS: [&str; 3] = [".rodata", ".rdata", ""];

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

/// Returns how many bytes the containers take, without the host's own entries in them.
pub(super) fn container_bytes(inventory: &Inventory) -> Result<u64> {
    let mut total: u64 = 0;
    for unit in inventory.units() {
        if unit.containers.is_empty() {
            continue;
        }
        total += match unit.object()? {
            Some(object) => container_bytes_in_host(unit, &object),
            None => unit.data.len(),
        };

        for image in unit.containers.iter().flat_map(|it| &it.images) {
            if image.is_host() && !image.is_compressed() {
                total = total.saturating_sub(image.data.len());
            }
        }
    }
    Ok(total)
}

/// A section that holds only containers counts as a whole, with the padding between them.
fn container_bytes_in_host(unit: &Unit, object: &Object) -> u64 {
    let mut total = 0;
    let mut counted_sections = HashSet::new();
    for container in &unit.containers {
        if lies_among_host_data(container) {
            total += container.stored.as_ref().map_or(0, Region::len);
            continue;
        }
        let Some((index, _)) = container.origin else {
            continue;
        };

        let section = &object.sections[index];
        let is_shared = SHARED_SECTIONS.iter().any(|name| section.name == *name);
        if !is_shared && counted_sections.insert(index) {
            total += section.size;
        }
    }
    total
}

fn lies_among_host_data(container: &Container) -> bool {
    container.hidden || [Format::MIC_IMAGE, Format::UNDECODED].contains(&container.format)
}
