//! A file that is replaced keeps its space for as long as it has another name.

use std::collections::HashMap;
use std::path::Path;

use fatbundle_unbundler::io::system::{self, Identity};

/// A file of which some names are replaced.
struct Replaced {
    size: u64,
    other_names: u64,
}

/// Returns the bytes that stay on the disk once all of these `paths` are replaced or removed.
///
/// uv and conda install files as hard links to their caches.
pub fn kept_by_links<'a>(paths: impl IntoIterator<Item = &'a Path>) -> u64 {
    let mut files: HashMap<Identity, Replaced> = HashMap::new();
    for path in paths {
        let Ok(metadata) = path.symlink_metadata() else {
            continue;
        };
        let file = files.entry(system::identity(path, &metadata));
        let file = file.or_insert(Replaced {
            size: metadata.len(),
            other_names: system::link_count(&metadata),
        });
        file.other_names = file.other_names.saturating_sub(1);
    }

    let kept = files.values().filter(|file| file.other_names > 0);
    kept.map(|file| file.size).sum()
}
