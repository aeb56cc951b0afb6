//! Measures one file.

use std::cmp::Reverse;
use std::collections::HashMap;

use fatbundle_format::{Name, Result};

use super::amount::{Amount, NamedAmount};
use super::breakdown::{Breakdown, KernelTiles, LargeKernel};
use super::contents::{ImageContents, KernelBytes};
use super::rows::{Grouping, Remainder, SizeRow};
use super::stored::{container_bytes, stored_sizes};
use crate::kernels::names;
use crate::{Entry, Inventory, digest, wording};

/// A breakdown names so many of the largest kernels.
const LARGEST_KERNELS: usize = 20;

/// What to work out about a file, besides the usual figures.
#[derive(Clone, Copy, Default)]
pub struct Measure {
    /// The rows among which all bytes are to be divided.
    pub grouping: Option<Grouping>,
    /// Whether the result is for the page, which needs each kernel's bytes for each target.
    pub for_page: bool,
}

impl Measure {
    /// Measures the file itself, and none of its side files.
    pub fn file(self, inventory: &Inventory) -> Result<Breakdown> {
        let _span = tracing::info_span!("measure", path = %inventory.path()).entered();
        let entries = inventory.own_entries();
        let amounts = amounts_of(&entries);
        let contents = ImageContents::read(&inventory.context, &entries, &amounts)?;

        let mut breakdown = outline(inventory, &entries, &amounts)?;
        add_contents(&mut breakdown, &contents);

        let mut demangled = Vec::new();
        if self.for_page || self.grouping.is_some_and(Grouping::is_by_name_of_kernel) {
            let names: Vec<&Name> = contents.kernels.keys().collect();
            demangled = inventory.context.map(&names, |it| wording::demangle(it));
        }
        if let Some(grouping) = self.grouping {
            let divider = Divider {
                inventory,
                breakdown: &breakdown,
                contents: &contents,
                demangled: &demangled,
            };
            breakdown.rows = Some(SizeRow::merged(divider.rows(grouping)));
        }
        if self.for_page {
            breakdown.tiles = tiles(&breakdown, &contents, demangled);
        }
        Ok(breakdown)
    }
}

fn amounts_of(entries: &[Entry]) -> Vec<Amount> {
    let mut amounts = Vec::new();
    for (entry, stored) in entries.iter().zip(stored_sizes(entries)) {
        amounts.push(Amount {
            stored,
            decompressed: entry.image().data.len(),
            count: 1,
        });
    }
    amounts
}

/// Returns the figures that take no look into an image.
fn outline(inventory: &Inventory, entries: &[Entry], amounts: &[Amount]) -> Result<Breakdown> {
    let size = size_with_members(inventory);
    let mut device = Amount::sum(amounts.iter().copied());
    device.stored = device.stored.min(size);
    let containers = container_bytes(inventory)?.clamp(device.stored, size);
    let host = size - containers;

    let mut by_target = Vec::new();
    let mut by_member = Vec::new();
    for (entry, &amount) in entries.iter().zip(amounts) {
        by_target.push((&entry.target().id, amount));
        if let Some(member) = entry.unit.location.selector() {
            by_member.push((member, amount));
        }
    }

    let unread = inventory.units().into_iter().flat_map(|unit| &unit.unread);
    Ok(Breakdown {
        size,
        host,
        unread_host: host.min(unread.filter_map(|part| part.size).sum()),
        device,
        padding: containers - device.stored,
        targets: NamedAmount::summed(by_target),
        members: NamedAmount::summed(by_member.iter().map(|(name, amount)| (name, *amount))),
        ..Breakdown::default()
    })
}

/// The members of a thin archive lie in files of their own, which count too.
fn size_with_members(inventory: &Inventory) -> u64 {
    let mut size = inventory.root.data.len();
    if inventory.archive().is_some_and(|style| style.thin) {
        for member in &inventory.root.members {
            size += member.data.len();
        }
    }
    size
}

fn add_contents(breakdown: &mut Breakdown, contents: &ImageContents) {
    breakdown.debug = contents.debug.stored;
    breakdown.duplicates = contents.duplicates;
    breakdown.faults = contents.faults.clone();
    for target in &breakdown.targets {
        let amount = contents.without_kernels.get(&target.name);
        let stored = amount.map_or(0, |amount| amount.stored);
        breakdown.without_kernels.push(stored);
    }

    for kernel in contents.kernels.values() {
        if kernel.repeated.count > 0 {
            breakdown.repeated_kernels += 1;
            breakdown.repeated_bytes += kernel.repeated.stored;
        }
    }

    let mut kernels: Vec<(&Name, &KernelBytes)> = contents.kernels.iter().collect();
    kernels.sort_by_key(|(_, kernel)| Reverse(kernel.code));
    for (name, kernel) in kernels.into_iter().take(LARGEST_KERNELS) {
        breakdown.largest_kernels.push(LargeKernel {
            name: name.clone(),
            images: kernel.images,
            size: kernel.code,
        });
    }
}

fn tiles(
    breakdown: &Breakdown,
    contents: &ImageContents,
    demangled: Vec<String>,
) -> Vec<KernelTiles> {
    let mut positions: HashMap<&Name, usize> = HashMap::new();
    for (position, target) in breakdown.targets.iter().enumerate() {
        positions.insert(&target.name, position);
    }

    let mut tiles = Vec::new();
    for (kernel, demangled) in contents.kernels.values().zip(demangled) {
        let own = kernel.own.iter();
        let by_target = own.map(|(target, amount)| (positions[target], amount.stored));
        tiles.push(KernelTiles {
            demangled,
            by_target: by_target.collect(),
        });
    }
    tiles
}

/// Divides the bytes of one file among rows.
struct Divider<'a> {
    inventory: &'a Inventory,
    breakdown: &'a Breakdown,
    contents: &'a ImageContents<'a>,
    /// The name of each kernel in `contents`, if the rows need them.
    demangled: &'a [String],
}

impl Divider<'_> {
    fn rows(&self, grouping: Grouping) -> Vec<SizeRow> {
        match grouping {
            Grouping::Member if self.inventory.is_archive() => self.by_member(),
            Grouping::File | Grouping::Member => {
                let name = self.inventory.path().to_name();
                let amount = with_host(self.breakdown.size, self.breakdown.device);
                vec![SizeRow::new(name, amount)]
            }
            Grouping::Target => {
                let targets = self.breakdown.targets.iter();
                let rows = targets.map(|it| SizeRow::new(it.name.clone(), it.amount));
                self.with_remainders(rows.collect(), Amount::default())
            }
            Grouping::Section => {
                let sections = self.contents.sections.iter();
                let rows = sections.map(|(name, amount)| SizeRow::new(name.clone(), *amount));
                self.with_remainders(rows.collect(), self.contents.without_sections)
            }
            Grouping::Kernel | Grouping::Template => {
                let unread = Amount::sum(self.contents.without_kernels.values().copied());
                self.with_remainders(self.by_kernel(grouping), unread)
            }
        }
    }

    fn by_member(&self) -> Vec<SizeRow> {
        let mut images: HashMap<&Name, Amount> = HashMap::new();
        for member in &self.breakdown.members {
            images.insert(&member.name, member.amount);
        }

        let mut rows = Vec::new();
        let mut rest = self.breakdown.size;
        for member in &self.inventory.root.members {
            let name = member.location.selector().unwrap_or_default();
            let own_images = images.get(&name).copied().unwrap_or_default();
            rows.push(SizeRow::new(name, with_host(member.data.len(), own_images)));
            rest = rest.saturating_sub(member.data.len());
        }
        rows.push(Remainder::Archive.row(Amount::plain(rest)));
        rows
    }

    fn by_kernel(&self, grouping: Grouping) -> Vec<SizeRow> {
        let mut rows = Vec::new();
        for (kernel, name) in self.contents.kernels.values().zip(self.demangled) {
            let mut row = SizeRow::new(name.as_str(), Amount::sum(kernel.own.values().copied()));
            row.repeated = kernel.repeated.stored;
            if grouping == Grouping::Template {
                row.name = names::template(name).into();
                row.instances.insert(digest::hash(name));
            }
            rows.push(row);
        }
        rows
    }

    /// Adds rows for all other bytes to those for parts of the images. `unread` are whole images.
    fn with_remainders(&self, mut rows: Vec<SizeRow>, unread: Amount) -> Vec<SizeRow> {
        rows.push(Remainder::NotRead.row(unread));
        let placed = Amount::sum(rows.iter().map(|row| row.amount));
        let file = self.breakdown;
        let not_placed = Amount {
            stored: file.device.stored.saturating_sub(placed.stored),
            decompressed: file.device.decompressed.saturating_sub(placed.decompressed),
            count: 0,
        };

        rows.push(Remainder::NotPlaced.row(not_placed));
        rows.push(Remainder::Host.row(Amount::plain(file.host - file.unread_host)));
        rows.push(Remainder::NotRead.row(Amount::plain(file.unread_host)));
        rows.push(Remainder::Padding.row(Amount::plain(file.padding)));
        rows
    }
}

/// Returns the bytes of a file or member of this `size`, which holds these `images`.
fn with_host(size: u64, images: Amount) -> Amount {
    Amount {
        stored: size,
        decompressed: size.saturating_sub(images.stored) + images.decompressed,
        count: images.count,
    }
}
