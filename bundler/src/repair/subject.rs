//! A file under repair.

use std::path::PathBuf;

use fatbundle_format::{Region, Result};
use fatbundle_unbundler::files::Tree;
use fatbundle_unbundler::{Finding, Inventory};

use super::donors::findings::verify;

/// A file under repair, with the files that go beside it.
pub(super) struct Subject {
    /// The file as it was, with its side files.
    pub original: Inventory,
    /// What `verify` says of that, the gravest first.
    pub findings: Vec<Finding>,
    /// The file as it is now. Its side files are the libraries of kernels that it still loads.
    pub current: Inventory,
    /// Where it goes. In a folder or package, it has no output of its own.
    pub output: Option<PathBuf>,
    /// The MIC companion that was rebuilt for it.
    pub new_companion: Option<Region>,
    /// The library of kernels that was written for it.
    pub new_side_library: Option<SideLibrary>,
    /// Whether a step has changed it, or in a dry run would have.
    pub is_changed: bool,
    /// Whether it is to get lost code back as it was, and no device link.
    pub is_only_restored: bool,
}

/// A shared library that registers the SYCL kernels of a linked file beside it.
pub(super) struct SideLibrary {
    /// Where it goes.
    pub path: PathBuf,
    /// Its bytes.
    pub data: Region,
}

impl Subject {
    /// Verifies `file`, which lies in `tree` if in any, and starts its repair.
    pub fn new(file: Inventory, tree: Option<&Tree>, output: Option<PathBuf>) -> Result<Self> {
        let mut current = file.with_side_files();
        // What has been parsed stays with the file that the steps look at.
        let context = &current.context;
        let (findings, original) =
            context.join(|| verify(&current, tree), || unparsed_copy(&current));
        let findings = findings?;
        let mut original = original?;
        if current.linked().is_some() {
            original = original.with_side_files();
        } else {
            original.side_files = std::mem::take(&mut current.side_files);
        }
        Ok(Self {
            original,
            findings,
            current,
            output,
            new_companion: None,
            new_side_library: None,
            is_changed: false,
            is_only_restored: false,
        })
    }

    /// Returns whether the file itself has other bytes than it had.
    pub fn has_new_bytes(&self) -> bool {
        let old = &self.original.root.data;
        let new = &self.current.root.data;
        !new.same_source(old) || new.len() != old.len()
    }
}

/// Returns `file` without its side files, and with only its tables read.
fn unparsed_copy(file: &Inventory) -> Result<Inventory> {
    Inventory::of(&file.context, &file.file, file.root.data.clone())
}
