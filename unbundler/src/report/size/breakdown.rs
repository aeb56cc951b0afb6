//! The sizes of one file, or their sum over several.

use fatbundle_format::{Error, Name};

use super::amount::{Amount, NamedAmount};
use super::rows::SizeRow;

/// Where the bytes of one file go, or those of several together.
///
/// `host`, `device` and `padding` add up to `size`, and so do the `rows`.
#[derive(Default)]
pub struct Breakdown {
    /// All bytes.
    pub size: u64,
    /// The bytes outside the containers.
    pub host: u64,
    /// Those of `host` that may be device code, and were not read.
    pub unread_host: u64,
    /// The images.
    pub device: Amount,
    /// The containers' headers and alignment.
    pub padding: u64,
    /// The debug sections inside the images, as stored.
    pub debug: u64,
    /// The images with the same bytes as an earlier one of their file.
    pub duplicates: Amount,
    /// How many kernels a file holds more than once for a target.
    pub repeated_kernels: usize,
    /// The stored bytes of their further copies.
    pub repeated_bytes: u64,
    /// The images by target, the largest first.
    pub targets: Vec<NamedAmount>,
    /// The images by archive member, the largest first. A sum has none.
    pub members: Vec<NamedAmount>,
    /// The kernels with the most code. A sum has none.
    pub largest_kernels: Vec<LargeKernel>,
    /// The rows of the grouping that was asked for.
    pub rows: Option<Vec<SizeRow>>,
    /// Why the inside of some images is not known. A sum has none.
    pub faults: Vec<Error>,
    /// The stored bytes of the images whose kernels are not known, by position among `targets`.
    pub(super) without_kernels: Vec<u64>,
    /// Every kernel, if the page is to be drawn.
    pub(super) tiles: Vec<KernelTiles>,
}

/// A kernel with much code.
pub struct LargeKernel {
    /// Its name as stored.
    pub name: Name,
    /// How many images hold it.
    pub images: usize,
    /// Its decompressed code in all of them.
    pub size: u64,
}

/// What the page needs to know about one kernel.
pub(super) struct KernelTiles {
    /// Its name as its author wrote it.
    pub demangled: String,
    /// The position of each of its targets in the breakdown, with its stored bytes for that.
    pub by_target: Vec<(usize, u64)>,
}

impl Breakdown {
    /// Returns the targets that have images whose kernels are not known, with their stored bytes.
    pub fn targets_without_kernels(&self) -> impl Iterator<Item = (&Name, u64)> {
        let sizes = self.targets.iter().zip(&self.without_kernels);
        let sizes = sizes.map(|(target, &size)| (&target.name, size));
        sizes.filter(|(_, size)| *size > 0)
    }

    /// Returns the sum of `files`. It has rows if any of them has.
    pub fn sum(files: &[&Self]) -> Self {
        let mut sum = Self::default();
        for file in files {
            sum.size += file.size;
            sum.host += file.host;
            sum.unread_host += file.unread_host;
            sum.device.add(file.device);
            sum.padding += file.padding;
            sum.debug += file.debug;
            sum.duplicates.add(file.duplicates);
            sum.repeated_kernels += file.repeated_kernels;
            sum.repeated_bytes += file.repeated_bytes;
            if let Some(rows) = &file.rows {
                sum.rows.get_or_insert_default().extend_from_slice(rows);
            }
        }

        let targets = files.iter().flat_map(|file| &file.targets);
        sum.targets = NamedAmount::summed(targets.map(|it| (&it.name, it.amount)));
        sum.rows = sum.rows.map(SizeRow::merged);
        sum
    }
}
