//! Where the bytes of a file go.

use std::collections::{BTreeMap, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::{Name, Result};
use serde::Serialize;

use crate::io::text;
use crate::tree::examine;
use crate::{Entry, Inventory};

const LARGEST_KERNELS: usize = 20;

/// `host`, `device` and `padding` add up to `size`.
#[derive(Default, Serialize)]
pub struct Sizes {
    pub size: u64,
    pub host: u64,
    /// The images as stored.
    pub device: u64,
    /// The containers' headers and alignment.
    pub padding: u64,
    pub decompressed: u64,
    pub duplicates: Share,
    pub targets: Vec<Share>,
    pub members: Vec<Share>,
    pub kernels: Vec<KernelShare>,
}

#[derive(Clone, Default, Serialize)]
pub struct Share {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub images: usize,
    pub stored: u64,
    pub decompressed: u64,
}

#[derive(Serialize)]
pub struct KernelShare {
    pub name: String,
    pub demangled: String,
    /// The images that hold it, and its decompressed code in all of them.
    pub images: usize,
    pub size: u64,
}

impl Share {
    fn add(&mut self, stored: u64, decompressed: u64) {
        (self.images, self.stored, self.decompressed) =
            (self.images + 1, self.stored + stored, self.decompressed + decompressed);
    }
}

/// The images of one compressed bundle share its bytes in proportion to their sizes.
fn stored_size(entry: &Entry) -> u64 {
    let (image, container) = (entry.image, entry.container);
    match (&container.stored, container.options.compression) {
        (Some(stored), Some(_)) => {
            let all: u128 = container.images.iter().map(|image| u128::from(image.data.len())).sum();
            (u128::from(stored.len()) * u128::from(image.data.len()) / all.max(1)) as u64
        }
        _ if image.is_compressed() => image.stored.as_ref().map_or(0, |stored| stored.len()),
        _ => image.data.len(),
    }
}

/// The bytes that the containers take, without the host's own entries.
fn container_bytes(inventory: &Inventory) -> Result<u64> {
    let mut total = 0;
    for unit in inventory.units().iter().filter(|unit| !unit.containers.is_empty()) {
        let (object, mut sections) = (unit.object()?, HashSet::new());
        total += if object.is_none() { unit.data.len() } else { 0 };
        for container in &unit.containers {
            let section = object
                .as_ref()
                .zip(container.origin.as_ref())
                .map(|(object, (index, _))| (*index, &object.sections[*index]));
            total += match section {
                // These lie among the host's own data.
                _ if object.is_some() && [Format::MIC_IMAGE, Format::UNDECODED].contains(&container.format) => {
                    container.stored.as_ref().map_or(0, |stored| stored.len())
                }
                Some((_, section))
                    if section.name == ".rodata" || section.name == ".rdata" || section.name.is_empty() =>
                {
                    0
                }
                Some((index, section)) if sections.insert(index) => section.size,
                _ => 0,
            };
            let hosts = container.images.iter().filter(|image| image.is_host() && !image.is_compressed());
            total = total.saturating_sub(hosts.map(|image| image.data.len()).sum());
        }
    }
    Ok(total)
}

pub fn measure(inventory: &Inventory) -> Result<Sizes> {
    let entries: Vec<Entry> = inventory.entries().collect();
    let is_thin = inventory.archive().is_some_and(|style| style.thin);
    let size = inventory.root.data.len()
        + inventory.root.members.iter().filter(|_| is_thin).map(|unit| unit.data.len()).sum::<u64>();
    let mut sizes = Sizes { size, ..Sizes::default() };
    let (mut targets, mut members) = (BTreeMap::<Name, Share>::new(), BTreeMap::<Name, Share>::new());
    let (mut kernels, mut digests, mut places) =
        (BTreeMap::<Name, (usize, u64)>::new(), HashSet::new(), HashSet::new());
    for (entry, facts) in entries
        .iter()
        .zip(examine::each(&inventory.context, &entries, |entry| examine::digest_and_details(entry.image)))
    {
        let (digest, details) = facts?;
        // Two records may describe the same bytes.
        let is_counted =
            entry.image.record().is_some() && !places.insert((entry.place.0, entry.image.as_stored().start()));
        let (stored, decompressed) = (if is_counted { 0 } else { stored_size(entry) }, entry.image.data.len());
        (sizes.device, sizes.decompressed) = (sizes.device + stored, sizes.decompressed + decompressed);
        targets.entry(entry.image.target().clone()).or_default().add(stored, decompressed);
        entry
            .unit
            .location
            .selector()
            .into_iter()
            .for_each(|member| members.entry(member).or_default().add(stored, decompressed));
        if !digests.insert(digest) {
            sizes.duplicates.add(stored, decompressed);
        }
        for kernel in details.map(|details| details.kernels).unwrap_or_default() {
            let (images, size) = kernels.entry(kernel.name).or_default();
            (*images, *size) = (*images + 1, size.saturating_add(kernel.size));
        }
    }
    sizes.device = sizes.device.min(size);
    sizes.padding = container_bytes(inventory)?.min(size).saturating_sub(sizes.device);
    sizes.host = size - sizes.device - sizes.padding;
    let largest_first = |shares: BTreeMap<Name, Share>| {
        let mut shares: Vec<Share> =
            shares.into_iter().map(|(name, share)| Share { name: name.text().into(), ..share }).collect();
        shares.sort_by_key(|share| std::cmp::Reverse(share.stored));
        shares
    };
    (sizes.targets, sizes.members) = (largest_first(targets), largest_first(members));
    let mut kernels: Vec<_> = kernels.into_iter().collect();
    kernels.sort_by_key(|(_, (_, size))| std::cmp::Reverse(*size));
    let share = |(name, (images, size)): (Name, _)| KernelShare {
        name: name.text().into(),
        demangled: text::demangle(&name),
        images,
        size,
    };
    sizes.kernels = kernels.into_iter().take(LARGEST_KERNELS).map(share).collect();
    Ok(sizes)
}
