//! Writes the treemap.

use std::path::{Path, PathBuf};

use fatbundle_bundler::output::{self, Inputs};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::report::size::{self, PAGE_MARK};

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
    let counted = all.counted();
    let files: Vec<_> = counted.iter().map(|it| (&it.path, &it.breakdown)).collect();
    let text = size::page(&title, &files);
    output::write(&CONTEXT, &inputs(paths, all), page, text.into_bytes())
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
    inputs
}
