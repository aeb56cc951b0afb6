//! Tells of the symbolic links behind which an edit of a folder changes nothing.

use std::path::Path;

use fatbundle_format::Name;
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::files::folder::FolderEntry;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::package::sniff;

/// Returns a warning that names the links to binaries outside the result.
///
/// In a copy of the folder at `root`, an absolute link still leads to the original.
pub(super) fn leading_out(
    root: &Path,
    entries: &[FolderEntry],
    is_copied: bool,
) -> Option<Finding> {
    let real_root = root.canonicalize().ok()?;
    let mut names = Vec::new();
    for entry in entries.iter().filter(|entry| entry.metadata.is_symlink()) {
        let link = &entry.path;
        if sniff::is_named_like_binary(link)
            && let Ok(target) = link.canonicalize()
            && let Ok(text) = link.read_link()
            && (!target.starts_with(&real_root) || (is_copied && text.is_absolute()))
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
