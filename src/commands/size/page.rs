//! Writes the treemap.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fatbundle_bundler::output::{self, Inputs};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::paths::folder_of;
use fatbundle_unbundler::report::size::{PAGE_MARK, Treemap};
use fatbundle_unbundler::wording::bytes;

use super::measurements::Measurements;
use crate::process::CONTEXT;

/// Fails where `page` is a file, but no treemap.
///
/// In `size --html dist/*.whl`, the first wheel is taken for the page's name.
pub fn require_place(page: &Path) -> Result<()> {
    if output::holds_something_else(&CONTEXT, page, PAGE_MARK)? {
        let refusal = Error::refused("the page would replace this file, which is no treemap");
        let hint = "name a new file right after --html";
        return Err(refusal.hint(hint).in_file(page));
    }
    Ok(())
}

/// Writes the treemap of all that was measured below `paths` to `page`.
pub fn write(page: &Path, paths: &[PathBuf], all: &Measurements) -> Result<()> {
    let title = Name::list(paths.iter().map(Name::of_path));
    let text = treemap(all).into_html(&title);
    output::write(&CONTEXT, &inputs(paths, all), page, text.into_bytes())
}

fn treemap(all: &Measurements) -> Treemap {
    let mut treemap = Treemap::default();
    for error in all.errors() {
        treemap.add_unread(error.to_string());
    }
    for part in all.files.iter().flat_map(|file| &file.unread) {
        treemap.add_unread(part.to_string());
    }

    for file in all.counted() {
        treemap.add_file(&file.path, &file.breakdown);
        for (target, size) in file.breakdown.targets_without_kernels() {
            treemap.add_unread(format!(
                "{}: the kernels in {} of images for {target} are not known",
                file.path,
                bytes(size)
            ));
        }
    }
    for file in &all.other_files {
        treemap.add_other_file(&file.path, file.size, file.remainder);
    }
    treemap
}

/// The page names files and kernels, so it is for those who may read every one of them.
fn inputs(paths: &[PathBuf], all: &Measurements) -> Inputs {
    let mut inputs = Inputs::default();
    for path in paths {
        inputs.add_named(path);
    }
    for file in &all.files {
        inputs.add_below(&paths[file.found.argument], file.found.path());
        for side_file in &file.side_files {
            inputs.add(&side_file.path);
        }
    }

    // Of a file without device code, the page has only what its folder shows.
    let mut folders = HashSet::new();
    for file in &all.other_files {
        let folder = folder_of(file.path.steps()[0]);
        if !folders.insert(folder) {
            continue;
        }
        for root in paths.iter().filter(|root| folder.starts_with(root)) {
            inputs.add_below(root, &folder.into());
        }
    }
    inputs
}
