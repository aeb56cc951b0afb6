//! The folders on the way to the files of an added layer.
//!
//! Without entries of their own, Docker would give them other rights.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::{Name, Region, Result};
use fatbundle_unbundler::package::Listing;
use fatbundle_unbundler::package::container_image::overlay::{self, OPAQUE, Resolver};
use fatbundle_unbundler::package::tar::TarEntry;

use super::layer::EditedLayer;
use crate::edit::package::tar::Headers;

/// Adds the folders above `entries`, each as the `layers` leave it.
pub(super) fn add(entries: &mut BTreeMap<PathBuf, Region>, layers: &[&EditedLayer]) -> Result<()> {
    let mut wanted = HashSet::new();
    for name in entries.keys() {
        wanted.extend(name.ancestors().skip(1).map(Path::to_owned));
    }

    let mut folders = BTreeMap::new();
    let mut links = Listing::default();
    for layer in layers {
        let files = layer.summary.listing(0)?;
        overlay::apply(&mut links, files.clone());
        links.entries.retain(|_, file| file.is_link());
        forget_deleted(&mut folders, &files, &links, &wanted);

        let mut resolver = Resolver::default();
        let mut reader = layer.summary.folders();
        while let Some(entry) = reader.next_entry()? {
            let real_name = resolver.real_name(&links, &entry.name);
            if wanted.contains(&real_name) {
                let blocks = headers_at(&entry, &real_name);
                folders.insert(real_name, blocks);
            }
        }
    }
    entries.extend(folders);
    Ok(())
}

/// Takes out of `folders` those that the whiteouts, files and links of `layer` delete.
fn forget_deleted(
    folders: &mut BTreeMap<PathBuf, Region>,
    layer: &Listing,
    links: &Listing,
    wanted: &HashSet<PathBuf>,
) {
    let mut resolver = Resolver::default();
    for name in layer.entries.keys() {
        let name = resolver.real_name(links, name);
        let is_opaque = name.ends_with(OPAQUE);
        let deleted = overlay::hidden_by(&name).unwrap_or(name);
        if wanted.contains(&deleted) {
            folders.retain(|it, _| !it.starts_with(&deleted) || (is_opaque && *it == deleted));
        }
    }
}

fn headers_at(folder: &TarEntry, real_name: &Path) -> Region {
    if folder.name == real_name {
        return folder.blocks.clone().into();
    }
    let name = Name::of_path(real_name);
    Headers::of(folder).named(&name).encode().into()
}
