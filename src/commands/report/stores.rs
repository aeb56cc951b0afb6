//! A kernel store as one thing, in place of its many files.

use std::collections::BTreeSet;

use fatbundle_format::gpu::Label;
use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::stores::{Membership, Part};
use fatbundle_unbundler::wording::{bytes, count};
use serde::Serialize;

use super::json_path;

/// The sums of the stores that a walk has met.
#[derive(Default)]
pub struct StoreSums {
    /// One for each store, in the order of the walk.
    pub rows: Vec<StoreSum>,
}

/// The sum of one store's files.
pub struct StoreSum {
    /// The store's folder.
    pub path: FilePath,
    /// How many files it has.
    pub files: usize,
    /// Their bytes.
    pub size: u64,
    /// The GPUs and families that it has code for.
    labels: BTreeSet<Label>,
}

/// A store in JSON.
#[derive(Serialize)]
pub struct StoreJson {
    path: String,
    files: usize,
    size: u64,
    targets: Vec<String>,
}

impl StoreSums {
    /// Adds a file of `size` bytes to its store.
    pub fn add(&mut self, membership: &Membership, size: u64) {
        let path = &membership.store.path;
        let known = self.rows.iter().rposition(|row| row.path == *path);
        let position = known.unwrap_or_else(|| {
            self.rows.push(StoreSum {
                path: path.clone(),
                files: 0,
                size: 0,
                labels: BTreeSet::new(),
            });
            self.rows.len() - 1
        });

        let row = &mut self.rows[position];
        row.files += 1;
        row.size += size;
        if membership.file().part != Part::Data {
            row.labels.insert(membership.file().label.clone());
        }
    }

    /// Returns them for JSON.
    pub fn json(&self) -> Vec<StoreJson> {
        let mut stores = Vec::new();
        for row in &self.rows {
            stores.push(StoreJson {
                path: json_path(&row.path),
                files: row.files,
                size: row.size,
                targets: row.labels.iter().map(Label::to_string).collect(),
            });
        }
        stores
    }
}

impl StoreSum {
    /// Returns words such as `a store of 12 files, 3.0 MiB, with code for gfx90a`.
    pub fn description(&self) -> String {
        let size = format!("{}, {}", count(self.files, "file"), bytes(self.size));
        if self.labels.is_empty() {
            return format!("a store of {size}, without code");
        }
        let labels = Name::list(&self.labels);
        format!("a store of {size}, with code for {labels}")
    }
}
