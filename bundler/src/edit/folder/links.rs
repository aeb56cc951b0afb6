//! The symbolic links that lead out of a folder that is edited.

use std::path::{Component, Path, PathBuf};

use fatbundle_format::Name;
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::files::folder::FolderEntry;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::package::sniff;

/// Returns a warning that names the links to binaries and folders outside the result.
///
/// From a `copy` of the folder at `root`, a link may still lead to the original.
pub(super) fn leading_out(
    root: &Path,
    entries: &[FolderEntry],
    copy: Option<&Path>,
) -> Option<Finding> {
    let real_root = root.canonicalize().ok()?;
    let mut names = Vec::new();
    for entry in entries.iter().filter(|entry| entry.metadata.is_symlink()) {
        let link = &entry.path;
        if (sniff::is_named_like_binary(link) || link.is_dir())
            && let Ok(target) = link.canonicalize()
            && (!target.starts_with(&real_root)
                || copy.is_some_and(|copy| leaves_copy(link, &real_root, copy)))
        {
            names.push(Name::of_path(link.strip_prefix(root).unwrap_or(link)));
        }
    }
    if names.is_empty() {
        return None;
    }

    let message = format!(
        "these links lead out of the result, and stay as they are, as do their files: {}",
        Name::list(names)
    );
    Some(codes::LEFT_AS_IT_IS.says(message).in_file(&root.into()))
}

/// Returns whether `link`, which ends below `real_root`, ends outside a copy of that at `output`.
fn leaves_copy(link: &Path, real_root: &Path, output: &Path) -> bool {
    if link.read_link().is_ok_and(|text| text.is_absolute()) {
        return true;
    }
    let (Some(way), Some(real_output)) = (way_from_above(real_root, link), real_place(output))
    else {
        return false;
    };
    let target = paths::folder_of(&real_output).join(way);
    !target.starts_with(&real_output)
}

/// Returns the loss where links of `root` would not lead to their files from a copy at `output`.
pub(super) fn broken_by_copy(
    root: &Path,
    entries: &[FolderEntry],
    output: &Path,
) -> Option<Finding> {
    let real_root = root.canonicalize().ok()?;
    let real_output = real_place(output)?;
    let mut names = Vec::new();
    for entry in entries.iter().filter(|entry| entry.metadata.is_symlink()) {
        let link = &entry.path;
        if link.exists()
            && let Some(way) = way_from_above(&real_root, link)
            && !leads_to_same_file(link, &way, &real_root, &real_output)
        {
            names.push(Name::of_path(link.strip_prefix(root).unwrap_or(link)));
        }
    }
    if names.is_empty() {
        return None;
    }

    let message = format!(
        "these relative links lead out of the folder, and would not find their files from {}: {}",
        Name::of_path(output),
        Name::list(names)
    );
    Some(codes::FORCED.says(message).in_file(&root.into()))
}

/// Returns the real path of a folder that need not exist yet.
fn real_place(folder: &Path) -> Option<PathBuf> {
    if folder.exists() {
        return folder.canonicalize().ok();
    }
    let parent = paths::folder_of(folder).canonicalize().ok()?;
    Some(parent.join(folder.file_name()?))
}

/// Returns the rest of a relative link's way once it has climbed out of `real_root`, if it does.
fn way_from_above(real_root: &Path, link: &Path) -> Option<PathBuf> {
    let text = link.read_link().ok()?;
    let mut place = paths::folder_of(link).canonicalize().ok()?;
    let mut steps = text.components();
    while let Some(step) = steps.next() {
        if step == Component::ParentDir && place == real_root {
            return Some(steps.as_path().into());
        }
        place = place.join(step).canonicalize().ok()?;
        // The link is absolute, or goes through another one, which is judged by itself.
        if !place.starts_with(real_root) {
            return None;
        }
    }
    None
}

/// Returns whether `way`, taken from above the copy, leads to the file of `link` or to its copy.
fn leads_to_same_file(link: &Path, way: &Path, real_root: &Path, real_output: &Path) -> bool {
    let target = paths::folder_of(real_output).join(way);
    match target.strip_prefix(real_output) {
        Ok(inside) => paths::same_file(link, &real_root.join(inside)),
        Err(_) => paths::same_file(link, &target),
    }
}
