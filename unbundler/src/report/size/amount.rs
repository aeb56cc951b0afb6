//! Some bytes, as stored and decompressed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fatbundle_format::Name;

/// The bytes of some images, or of parts of them.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    /// The bytes in the file. What is compressed together shares its bytes in proportion.
    pub stored: u64,
    /// The bytes once decompressed.
    pub decompressed: u64,
    /// How many images or parts they are.
    pub count: usize,
}

/// The images of one target or member.
#[derive(Clone)]
pub struct NamedAmount {
    /// The target or member.
    pub name: Name,
    /// Its images.
    pub amount: Amount,
}

impl Amount {
    /// Returns bytes that are not compressed, and are no image.
    pub fn plain(size: u64) -> Self {
        Self {
            stored: size,
            decompressed: size,
            count: 0,
        }
    }

    /// Adds `other` to it.
    pub fn add(&mut self, other: Self) {
        self.stored += other.stored;
        self.decompressed += other.decompressed;
        self.count += other.count;
    }

    /// Returns the sum of `amounts`.
    pub fn sum(amounts: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        for amount in amounts {
            sum.add(amount);
        }
        sum
    }

    /// Returns as much of it as `part` is of `whole`.
    pub(super) fn share(self, part: u64, whole: u64) -> Self {
        Self {
            stored: in_proportion(self.stored, part, whole),
            decompressed: in_proportion(self.decompressed, part, whole),
            count: self.count,
        }
    }
}

impl NamedAmount {
    /// Sums the amounts of the same name. The largest come first.
    pub(super) fn summed<'a>(amounts: impl IntoIterator<Item = (&'a Name, Amount)>) -> Vec<Self> {
        let mut by_name: BTreeMap<&Name, Amount> = BTreeMap::new();
        for (name, amount) in amounts {
            by_name.entry(name).or_default().add(amount);
        }

        let mut sums = Vec::new();
        for (name, amount) in by_name {
            let name = name.clone();
            sums.push(Self { name, amount });
        }
        sums.sort_by_key(|sum| Reverse(sum.amount.stored));
        sums
    }
}

/// Returns as much of `bytes` as `part` is of `whole`.
pub(super) fn in_proportion(bytes: u64, part: u64, whole: u64) -> u64 {
    let whole = whole.max(part).max(1);
    (u128::from(bytes) * u128::from(part) / u128::from(whole)) as u64
}
