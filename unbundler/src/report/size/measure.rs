//! The sizes of one file, and their sum over several.

use fatbundle_format::gpu::Gpu;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use fatbundle_format::{Error, Name, Result};
use serde::Serialize;

use super::contents::{Amount, Contents};
use super::rows::{ARCHIVE, By, HOST, NOT_PLACED, NOT_READ, PADDING, Row};
use super::stored::{container_bytes, stored_sizes};
use crate::kernels::names;
use crate::{Entry, Inventory};
use crate::{digest, wording};

const LARGEST_KERNELS: usize = 20;

/// What to work out besides the usual.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    pub by: Option<By>,
    /// Each kernel's bytes in each target, for the page.
    pub tiles: bool,
}

/// `host`, `device` and `padding` add up to `size`, and so do the `rows`.
#[derive(Default, Serialize)]
pub struct Sizes {
    pub size: u64,
    pub host: u64,
    /// The images as stored.
    pub device: u64,
    /// The containers' headers and alignment.
    pub padding: u64,
    pub decompressed: u64,
    /// The debug sections inside the images, as stored.
    pub debug: u64,
    pub duplicates: Share,
    pub repeated: Repeated,
    /// What `thin --for` would save. The caller fills this in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving: Option<u64>,
    /// The GPUs that `saving` is for.
    #[serde(skip)]
    pub saving_for: Vec<Gpu>,
    pub targets: Vec<Share>,
    pub members: Vec<Share>,
    pub kernels: Vec<KernelShare>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<Row>>,
    /// Each kernel's demangled name, and its stored bytes by position among `targets`.
    #[serde(skip)]
    pub(super) tiles: Vec<(String, Vec<(usize, u64)>)>,
    /// Why the inside of some images is not known.
    #[serde(skip)]
    pub unread: Vec<Error>,
}

#[derive(Clone, Default, Serialize)]
pub struct Share {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub images: usize,
    pub stored: u64,
    pub decompressed: u64,
}

/// The kernels that a file holds more than once for a target, and the bytes of their further copies.
#[derive(Default, Serialize)]
pub struct Repeated {
    pub kernels: usize,
    pub stored: u64,
}

#[derive(Clone, Serialize)]
pub struct KernelShare {
    pub name: String,
    pub demangled: String,
    /// The images that hold it, and its decompressed code in all of them.
    pub images: usize,
    pub size: u64,
}

impl Share {
    fn new(name: String, amount: Amount) -> Self {
        Self {
            name,
            images: amount.count,
            stored: amount.stored,
            decompressed: amount.decompressed,
        }
    }

    fn amount(&self) -> Amount {
        Amount {
            stored: self.stored,
            decompressed: self.decompressed,
            count: self.images,
        }
    }

    /// One for each name, the largest first.
    fn summed(amounts: impl Iterator<Item = (String, Amount)>) -> Vec<Self> {
        let mut sums = BTreeMap::<String, Amount>::new();
        amounts.for_each(|(name, amount)| sums.entry(name).or_default().add(amount));
        let mut shares = Vec::from_iter(
            sums.into_iter()
                .map(|(name, amount)| Self::new(name, amount)),
        );
        shares.sort_by_key(|share| Reverse(share.stored));
        shares
    }
}

impl Sizes {
    /// Without members and kernels.
    pub fn total(files: &[&Self], detail: Detail) -> Self {
        let sum = |part: fn(&Self) -> u64| files.iter().map(|file| part(file)).sum();
        let mut duplicates = Amount::default();
        files
            .iter()
            .for_each(|file| duplicates.add(file.duplicates.amount()));
        let targets = files
            .iter()
            .flat_map(|file| &file.targets)
            .map(|share| (share.name.clone(), share.amount()));
        let kernels = files.iter().map(|file| file.repeated.kernels).sum();
        Self {
            size: sum(|file| file.size),
            host: sum(|file| file.host),
            device: sum(|file| file.device),
            padding: sum(|file| file.padding),
            decompressed: sum(|file| file.decompressed),
            debug: sum(|file| file.debug),
            duplicates: Share::new(String::new(), duplicates),
            repeated: Repeated {
                kernels,
                stored: sum(|file| file.repeated.stored),
            },

            targets: Share::summed(targets),
            rows: detail.by.map(|_| {
                Row::merged(
                    files
                        .iter()
                        .flat_map(|file| file.rows.iter().flatten().cloned()),
                )
            }),
            ..Self::default()
        }
    }
}

pub fn measure(inventory: &Inventory, detail: Detail) -> Result<Sizes> {
    let entries: Vec<Entry> = inventory.own_entries();
    let stored = stored_sizes(&entries);
    let contents = Contents::read(&inventory.context, &entries, &stored)?;
    let thin_members = inventory
        .root
        .members
        .iter()
        .filter(|_| inventory.archive().is_some_and(|style| style.thin));
    let size =
        inventory.root.data.len() + thin_members.map(|member| member.data.len()).sum::<u64>();
    let device = stored.iter().sum::<u64>().min(size);
    let padding = container_bytes(inventory)?.min(size).saturating_sub(device);
    let shares = |name: fn(&Entry) -> Option<Name>| {
        Share::summed(entries.iter().zip(&stored).filter_map(|(entry, &stored)| {
            Some((
                name(entry)?.text().into(),
                Amount {
                    stored,
                    decompressed: entry.image().data.len(),
                    count: 1,
                },
            ))
        }))
    };
    let repeated = || {
        contents
            .kernels
            .values()
            .map(|tally| tally.repeated)
            .filter(|amount| amount.count > 0)
    };
    let mut sizes = Sizes {
        size,
        host: size - device - padding,
        device,
        padding,
        decompressed: entries.iter().map(|entry| entry.image().data.len()).sum(),
        debug: contents.debug.stored,
        duplicates: Share::new(String::new(), contents.duplicates),
        repeated: Repeated {
            kernels: repeated().count(),
            stored: repeated().map(|amount| amount.stored).sum(),
        },
        targets: shares(|entry| Some(entry.target().id.clone())),
        members: shares(|entry| entry.unit.location.selector()),
        kernels: largest_kernels(&contents),
        ..Sizes::default()
    };
    let needs_names = detail.tiles || matches!(detail.by, Some(By::Kernel | By::Template));
    let names = Vec::from_iter(contents.kernels.keys().filter(|_| needs_names));
    let demangled = inventory
        .context
        .map(&names, |name| wording::demangle(name));
    sizes.rows = detail
        .by
        .map(|by| Row::merged(rows(inventory, &sizes, &contents, &demangled, by)));
    if detail.tiles {
        let positions: BTreeMap<&str, usize> = sizes
            .targets
            .iter()
            .map(|share| &*share.name)
            .zip(0..)
            .collect();
        let tile = |(&first, own): (&usize, &Amount)| {
            (positions[&*entries[first].target().id.text()], own.stored)
        };
        let tiles = contents
            .kernels
            .values()
            .map(|tally| tally.own.iter().map(tile).collect());
        sizes.tiles = demangled.into_iter().zip(tiles).collect();
    }
    Ok(Sizes {
        unread: contents.unread,
        ..sizes
    })
}

fn largest_kernels(contents: &Contents) -> Vec<KernelShare> {
    let mut kernels = Vec::from_iter(&contents.kernels);
    kernels.sort_by_key(|(_, tally)| Reverse(tally.code));
    let largest = kernels
        .into_iter()
        .take(LARGEST_KERNELS)
        .map(|(name, tally)| KernelShare {
            name: name.text().into(),
            demangled: wording::demangle(name),
            images: tally.images,
            size: tally.code,
        });
    largest.collect()
}

fn rows(
    inventory: &Inventory,
    sizes: &Sizes,
    contents: &Contents,
    demangled: &[String],
    by: By,
) -> Vec<Row> {
    let with_host = |name: String, size: u64, images: Amount| {
        Row::new(
            name,
            size,
            size.saturating_sub(images.stored) + images.decompressed,
            images.count,
        )
    };
    let mut rows: Vec<Row> = match by {
        By::Member if inventory.archive().is_some() => {
            let shares: BTreeMap<&str, &Share> = sizes
                .members
                .iter()
                .map(|share| (&*share.name, share))
                .collect();
            let members = inventory.root.members.iter().map(|member| {
                let name = member
                    .location
                    .selector()
                    .unwrap_or_default()
                    .text()
                    .into_owned();
                let images = shares
                    .get(&*name)
                    .map(|share| share.amount())
                    .unwrap_or_default();
                with_host(name, member.data.len(), images)
            });
            let rest = sizes
                .size
                .saturating_sub(members.clone().map(|row| row.size).sum());
            return members.chain([Row::plain(ARCHIVE, rest)]).collect();
        }
        By::File | By::Member => {
            let images = Amount {
                stored: sizes.device,
                decompressed: sizes.decompressed,
                count: inventory.own_entries().len(),
            };
            return vec![with_host(
                inventory.path().to_name().text().into(),
                sizes.size,
                images,
            )];
        }
        By::Target => sizes
            .targets
            .iter()
            .map(|share| share.amount().row(&share.name))
            .collect(),
        By::Section => contents
            .sections
            .iter()
            .map(|(name, amount)| amount.row(name.text()))
            .collect(),
        By::Kernel | By::Template => Vec::from_iter(contents.kernels.values().zip(demangled).map(
            |(tally, name)| {
                let mut own = Amount::default();
                tally.own.values().for_each(|amount| own.add(*amount));
                let row = match by {
                    By::Kernel => own.row(name),
                    _ => Row {
                        instances: [digest::hash(name)].into(),
                        ..own.row(names::template(name))
                    },
                };
                Row {
                    repeated: tally.repeated.stored,
                    ..row
                }
            },
        )),
    };
    let rest =
        |whole: u64, part: fn(&Row) -> u64| whole.saturating_sub(rows.iter().map(part).sum());
    let (size, decompressed) = (
        rest(sizes.device, |row| row.size),
        rest(sizes.decompressed, |row| row.decompressed),
    );
    let unread = inventory
        .units()
        .into_iter()
        .flat_map(|unit| &unit.unread)
        .filter_map(|unread| unread.size)
        .sum::<u64>()
        .min(sizes.host);
    rows.push(Row::new(NOT_PLACED, size, decompressed, 0));
    let others = [
        (HOST, sizes.host - unread),
        (NOT_READ, unread),
        (PADDING, sizes.padding),
    ];
    rows.extend(others.map(|(name, size)| Row::plain(name, size)));
    rows
}
