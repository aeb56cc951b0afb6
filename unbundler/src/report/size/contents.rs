//! What lies in the images of a file, and how many of its stored bytes each thing takes.

use std::collections::{BTreeMap, HashMap, HashSet};

use fatbundle_format::kernels::Wanted;
use fatbundle_format::{Error, ErrorKind, Name, Result};

use super::rows::Row;
use super::stored::in_proportion;
use crate::digest;
use crate::kernels::parts;
use crate::model::{TargetPatterns, examine};
use crate::{Context, Entry};

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub stored: u64,
    pub decompressed: u64,
    pub count: usize,
}

impl Amount {
    pub fn add(&mut self, other: Self) {
        self.stored += other.stored;
        self.decompressed += other.decompressed;
        self.count += other.count;
    }

    pub fn row(self, name: impl Into<String>) -> Row {
        Row::new(name, self.stored, self.decompressed, self.count)
    }
}

/// One kernel, over all images.
#[derive(Default)]
pub struct Tally {
    /// The images that hold it, and its code in all of them, with what it shares with other kernels.
    pub images: usize,
    pub code: u64,
    /// The bytes that serve it alone, by the index of the first image of each target.
    pub own: BTreeMap<usize, Amount>,
    /// Those of its copies that have the same target and size as an earlier one.
    pub repeated: Amount,
}

#[derive(Default)]
pub struct Contents {
    pub kernels: BTreeMap<Name, Tally>,
    pub sections: HashMap<Name, Amount>,
    pub debug: Amount,
    /// Images with the same bytes as an earlier one.
    pub duplicates: Amount,
    pub unread: Vec<Error>,
}

impl Contents {
    pub fn read(context: &Context, entries: &[Entry], stored: &[u64]) -> Result<Self> {
        let read = |entry: Entry| {
            let image = examine::at_hand(entry.image())?;
            let parts = parts::read(
                &image,
                &TargetPatterns::default(),
                Wanted {
                    sections: true,
                    digests: false,
                },
            );
            let brief = |mut part: parts::Part| {
                part.reading
                    .kernels
                    .iter_mut()
                    .for_each(|kernel| kernel.arguments = None);
                (part.device, part.image.data.len(), part.reading)
            };
            Ok((
                digest::fingerprint(&image.data)?,
                parts.map(|parts| Vec::from_iter(parts.into_iter().map(brief))),
            ))
        };
        let (mut all, mut digests) = (Self::default(), HashSet::new());
        let (mut targets, mut copies) = (HashMap::new(), HashSet::new());
        for ((entry, &stored), found) in entries
            .iter()
            .zip(stored)
            .zip(examine::each(context, entries, read))
        {
            let ((digest, parts), len) = (found?, entry.image().data.len());
            if !digests.insert(digest) {
                all.duplicates.add(Amount {
                    stored,
                    decompressed: len,
                    count: 1,
                });
            }
            let parts = match parts {
                Ok(parts) => parts,
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => {
                    all.unread.push(
                        error
                            .context(format_args!("image {}", entry.index))
                            .within(&entry.unit.location),
                    );
                    continue;
                }
            };
            let whole = len.max(parts.iter().map(|(_, len, _)| len).sum());
            let amount = |bytes| Amount {
                stored: in_proportion(stored, bytes, whole),
                decompressed: in_proportion(len, bytes, whole),
                count: 1,
            };
            let (target, mut counted) = (
                *targets.entry(&entry.target().id).or_insert(entry.index),
                HashSet::new(),
            );
            for (device, mut left, reading) in parts {
                for section in reading
                    .sections
                    .into_iter()
                    .filter(|section| section.size > 0)
                {
                    all.debug.add(if section.is_debug {
                        amount(section.size)
                    } else {
                        Amount::default()
                    });
                    all.sections
                        .entry(section.name)
                        .or_default()
                        .add(amount(section.size));
                }
                for kernel in reading.kernels {
                    // Symbols may overlap, or claim any size.
                    let (own, size) =
                        (kernel.own_bytes.min(left), kernel.figures.size.unwrap_or(0));
                    let (name, tally) = (
                        digest::hash(&kernel.name),
                        all.kernels.entry(kernel.name).or_default(),
                    );
                    left -= own;
                    tally.own.entry(target).or_default().add(amount(own));
                    if counted.insert(name) {
                        (tally.images, tally.code) =
                            (tally.images + 1, tally.code.saturating_add(size));
                    }
                    if !copies.insert(digest::hash(&(name, target, &device, size))) {
                        tally.repeated.add(amount(own));
                    }
                }
            }
        }
        Ok(all)
    }
}
