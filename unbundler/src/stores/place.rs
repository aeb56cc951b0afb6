//! What the path of a file says about its GPU and its store.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use fatbundle_format::gpu::Label;

/// The endings of shared libraries. On Linux, a version may follow.
const LIBRARY_ENDINGS: [&str; 3] = [".so", ".dll", ".pyd"];

/// What the path of a file says.
pub(super) struct Place {
    pub label: Label,
    /// The store's folder, from the top of the tree.
    pub folder: PathBuf,
    /// The path from there on, without the label.
    pub rest: String,
    /// Whether a folder is named for the GPU.
    pub is_in_folder_of_gpu: bool,
}

/// The innermost name that has a GPU gives the label. The store lies above all names for that GPU.
pub(super) fn place_of(path: &Path) -> Option<Place> {
    let names: Vec<_> = path.iter().map(OsStr::to_string_lossy).collect();
    let (label, _) = names.iter().rev().find_map(|name| Label::find(name))?;

    let mut folder = PathBuf::new();
    let mut rest = Vec::new();
    for (name, text) in path.iter().zip(&names) {
        match Label::find(text).filter(|(own, _)| own.overlaps(&label)) {
            Some((_, spelled)) => {
                rest.push([&text[..spelled.start], &text[spelled.end..]].concat())
            }
            None if rest.is_empty() => folder.push(name),
            None => rest.push(text.to_string()),
        }
    }
    Some(Place {
        label,
        folder,
        is_in_folder_of_gpu: rest.len() > 1,
        rest: rest.join("/"),
    })
}

/// Returns whether `name` ends as that of a shared library does.
pub(super) fn is_named_like_library(name: &str) -> bool {
    let name = name
        .trim_end_matches(|it: char| it.is_ascii_digit() || it == '.')
        .to_lowercase();
    LIBRARY_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(path: &str) -> String {
        let place = place_of(Path::new(path)).unwrap();
        format!(
            "{} in {}: {}",
            place.label,
            place.folder.display(),
            place.rest
        )
    }

    #[test]
    fn the_store_lies_above_all_names_for_the_files_gpu() {
        assert_eq!(place("a/library/K_gfx90a.co"), "gfx90a in a/library: K_.co");
        assert_eq!(
            place("a/amd-gfx11xx/flash/k_gfx1100.aks2"),
            "gfx1100 in a: amd-/flash/k_.aks2"
        );
        assert_eq!(place("kernel/sm100/ops.so"), "sm_100 in kernel: /ops.so");
        assert_eq!(
            place("build-sm90/k/a_sm80.cubin"),
            "sm_80 in build-sm90/k: a_.cubin"
        );
        assert!(place_of(Path::new("a/b.cubin")).is_none());
    }
}
