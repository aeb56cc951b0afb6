//! The rows of `size --by`, among which all bytes are divided so that each is in exactly one.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use fatbundle_format::Name;

use super::amount::Amount;

/// What the rows are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    /// Each target id has a row.
    Target,
    /// Each file has a row.
    File,
    /// Each archive member has a row, and so has each file that is no archive.
    Member,
    /// Each kind of section in the images has a row.
    Section,
    /// Each kernel has a row.
    Kernel,
    /// The instances of a template share a row.
    Template,
}

impl Grouping {
    /// All groupings.
    pub const ALL: [Self; 6] = [
        Self::Target,
        Self::File,
        Self::Member,
        Self::Section,
        Self::Kernel,
        Self::Template,
    ];

    /// Returns the word that `--by` takes for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Target => "target",
            Self::File => "file",
            Self::Member => "member",
            Self::Section => "section",
            Self::Kernel => "kernel",
            Self::Template => "template",
        }
    }

    /// Returns whether its rows have the names of kernels.
    pub fn is_by_name_of_kernel(self) -> bool {
        matches!(self, Self::Kernel | Self::Template)
    }
}

/// Bytes that belong to none of the things that the rows are named after.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remainder {
    /// All that lies outside the containers.
    Host,
    /// The containers' headers and alignment.
    Padding,
    /// An archive's headers and symbol index.
    Archive,
    /// What may be device code, and is damaged or in a form that is not decoded.
    NotRead,
    /// The bytes of the images that serve no single kernel, or lie in no section.
    NotPlaced,
    /// The files of a folder or package that have no device code.
    WithoutDeviceCode,
    /// The files that equal an earlier one.
    Copies,
}

impl Remainder {
    /// Those that the treemap can have.
    pub(super) const ON_PAGE: [Self; 6] = [
        Self::Host,
        Self::Padding,
        Self::NotPlaced,
        Self::NotRead,
        Self::WithoutDeviceCode,
        Self::Copies,
    ];

    /// Returns what its row stands for, as a sentence for the reader of a page.
    pub(super) fn meaning(self) -> &'static str {
        match self {
            Self::Host => "The code and data for the CPU: all that lies outside the containers.",
            Self::Padding => "The containers' own headers, and the gaps that align their images.",
            Self::Archive => "An archive's own headers, and its index of symbols.",
            Self::NotRead => "What may be device code, and is damaged or not decoded.",
            Self::NotPlaced => {
                "Device code that serves no single kernel: shared functions, data, tables and \
                 debug sections."
            }
            Self::WithoutDeviceCode => "Whole files in which there is no device code.",
            Self::Copies => "Whole files that equal another one, which counts in their place.",
        }
    }

    /// Returns the name of its row.
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "[host]",
            Self::Padding => "[container headers and padding]",
            Self::Archive => "[archive headers and index]",
            Self::NotRead => "[not read]",
            Self::NotPlaced => "[not placed]",
            Self::WithoutDeviceCode => "[files without device code]",
            Self::Copies => "[copies of files]",
        }
    }

    /// Returns its row.
    pub fn row(self, amount: Amount) -> SizeRow {
        SizeRow::new(self.name(), Amount { count: 0, ..amount })
    }
}

/// One row of `size --by`.
#[derive(Clone, Default)]
pub struct SizeRow {
    /// What it stands for.
    pub name: Name,
    /// Its bytes. It counts images; for a kernel, those that hold it; for a template, its instances.
    pub amount: Amount,
    /// The stored bytes of kernels that their file already holds for the same target.
    pub repeated: u64,
    /// For a template, a hash of each instance's name, so that two files' instances count once.
    pub(super) instances: HashSet<u64>,
}

impl SizeRow {
    /// Returns a row without repeated kernels.
    pub fn new(name: impl Into<Name>, amount: Amount) -> Self {
        Self {
            name: name.into(),
            amount,
            ..Self::default()
        }
    }

    /// Sums the rows of the same name, and drops the empty ones. The largest come first.
    pub fn merged(rows: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut by_name: HashMap<Name, Self> = HashMap::new();
        for row in rows {
            let sum = by_name.entry(row.name).or_default();
            sum.amount.add(row.amount);
            sum.repeated += row.repeated;
            sum.instances.extend(row.instances);
            if !sum.instances.is_empty() {
                sum.amount.count = sum.instances.len();
            }
        }

        let mut sums = Vec::new();
        for (name, sum) in by_name {
            if !sum.is_empty() {
                sums.push(Self { name, ..sum });
            }
        }
        sums.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
        sums
    }

    fn is_empty(&self) -> bool {
        self.amount.stored == 0 && self.amount.decompressed == 0 && self.amount.count == 0
    }

    fn order(&self) -> (Reverse<u64>, &Name) {
        (Reverse(self.amount.stored), &self.name)
    }
}
