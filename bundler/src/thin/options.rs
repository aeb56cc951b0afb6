//! What `thin` is asked for, and what it has to tell.

use std::collections::BTreeSet;

use fatbundle_format::Error;
use fatbundle_format::target::Gpu;

use crate::Warnings;

#[derive(Default)]
pub struct Thin {
    /// Keep what these would load.
    pub gpus: Vec<Gpu>,
    pub keep_portable: bool,
    pub keep: Vec<String>,
    pub drop: Vec<String>,
    /// The level of zstd.
    pub recompress: Option<i32>,
    pub strip_debug: bool,
    pub force: bool,
}

impl Thin {
    pub(super) fn patterns(&self) -> Vec<&String> {
        self.keep.iter().chain(&self.drop).collect()
    }
}

/// The size of something, before and after.
#[derive(Default)]
pub struct Saving {
    pub name: String,
    pub before: u64,
    pub after: u64,
}

#[derive(Default)]
pub struct Outcome {
    /// The files of a folder or package that changed.
    pub files: Vec<Saving>,
    /// Of the whole folder, package or file.
    pub total: Saving,
    /// What the result needs to run, where the input did not.
    pub needs: BTreeSet<String>,
    pub warnings: Warnings,
    /// Why files of a folder stay as they were.
    pub failures: Vec<Error>,
}
