//! Divides a file's bytes among rows, so that each byte is in exactly one.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

/// What the rows are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Target,
    File,
    Member,
    Section,
    Kernel,
    Template,
}

impl By {
    pub const ALL: [Self; 6] = [
        Self::Target,
        Self::File,
        Self::Member,
        Self::Section,
        Self::Kernel,
        Self::Template,
    ];

    pub fn name(self) -> &'static str {
        ["target", "file", "member", "section", "kernel", "template"][self as usize]
    }
}

pub(super) const HOST: &str = "[host]";
pub(super) const PADDING: &str = "[container headers and padding]";
pub(super) const ARCHIVE: &str = "[archive headers and index]";
pub(super) const NOT_READ: &str = "[not read]";
pub(super) const NOT_PLACED: &str = "[not placed]";

#[derive(Clone, Default, Serialize)]
pub struct Row {
    pub name: String,
    /// As stored. What is compressed together shares its bytes in proportion.
    pub size: u64,
    pub decompressed: u64,
    /// The images; for a kernel, those that hold it; for a template, its instances.
    pub count: usize,
    /// The part of `size` that is kernels which their file already holds for the same target.
    pub repeated: u64,
    #[serde(skip)]
    pub(super) instances: HashSet<u64>,
}

impl Row {
    pub(super) fn new(name: impl Into<String>, size: u64, decompressed: u64, count: usize) -> Self {
        Self {
            name: name.into(),
            size,
            decompressed,
            count,
            ..Self::default()
        }
    }

    pub(super) fn plain(name: impl Into<String>, size: u64) -> Self {
        Self::new(name, size, size, 0)
    }

    /// Sums the rows of the same name. The largest come first.
    pub fn merged(rows: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut sums = HashMap::<String, Self>::new();
        for row in rows {
            let sum = sums.entry(row.name).or_default();
            (sum.size, sum.decompressed) =
                (sum.size + row.size, sum.decompressed + row.decompressed);
            sum.repeated += row.repeated;
            sum.instances.extend(row.instances);
            sum.count = if sum.instances.is_empty() {
                sum.count + row.count
            } else {
                sum.instances.len()
            };
        }
        let filled = sums
            .into_iter()
            .filter(|(_, row)| row.size > 0 || row.decompressed > 0 || row.count > 0);
        let mut rows: Vec<Self> = filled.map(|(name, row)| Self { name, ..row }).collect();
        rows.sort_unstable_by(|a, b| (Reverse(a.size), &a.name).cmp(&(Reverse(b.size), &b.name)));
        rows
    }
}
