//! The ways by which a store's file is reached other than by its own name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::host::Object;
use fatbundle_format::{FilePath, Name, Result, archive};

use super::place::{is_named_like_library, place_of};
use crate::files::FileRef;
use crate::package::Listing;
use crate::{Context, Inventory};

/// The folders of a tree that links lead to, each with whether such a link names another GPU.
#[derive(Default)]
pub(super) struct LinkedFolders(HashMap<PathBuf, bool>);

impl LinkedFolders {
    /// Takes the `links` of the tree at `root`, by the folder that they lead to.
    pub(super) fn of(root: &FilePath, links: &HashMap<FilePath, Vec<FilePath>>) -> Self {
        let mut folders = Self::default();
        for (target, links) in links {
            let Some(target) = target.below(root) else {
                continue;
            };
            for link in links.iter().filter_map(|link| link.below(root)) {
                folders.add(&link, target.clone());
            }
        }
        folders
    }

    /// Takes the links of a package, or of the layers that lie on one another in `listing`.
    pub(super) fn in_listing(listing: &Listing) -> Self {
        let mut folders = Self::default();
        for link in listing.links() {
            if let Some(target) = listing.follow(link) {
                folders.add(link, target);
            }
        }
        folders
    }

    fn add(&mut self, link: &Path, target: PathBuf) {
        let own = place_of(&target).map(|place| place.label);
        let names_other_gpu = place_of(link).is_some_and(|place| Some(place.label) != own);
        *self.0.entry(target).or_default() |= names_other_gpu;
    }

    /// Returns whether another GPU may find `file`, of the store in `store_folder`, through a link.
    ///
    /// A link such as `lib64` shows the whole store once more, with each file under its own GPU.
    pub(super) fn offer(&self, file: &Path, store_folder: &Path) -> bool {
        file.ancestors().any(|folder| {
            let is_within_store = !store_folder.starts_with(folder);
            let linked = self.0.get(folder);
            linked.is_some_and(|&names_other_gpu| names_other_gpu || is_within_store)
        })
    }
}

/// Returns whether `file` is a store's, and some binary of its tree cannot be loaded without it.
pub fn is_dependency(file: &Inventory) -> bool {
    let Some(membership) = file.in_store() else {
        return false;
    };
    let Some(name) = name_as_library(file.path().name()) else {
        return false;
    };

    let store = &membership.store;
    let needed = store
        .dependencies
        .get((), || Arc::new(needed_by(&file.context, &store.neighbours)));
    needed.contains(&name)
}

/// Returns the name that [`needed_by`] would have for the file, if it is named like a library.
pub(super) fn name_as_library(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    is_named_like_library(&name).then_some(name)
}

/// Returns the names of the libraries that `binaries` need. They are in lower case, for Windows.
pub(super) fn needed_by(context: &Context, binaries: &[FileRef]) -> HashSet<String> {
    let mut names = HashSet::new();
    for libraries in context.map(binaries, |binary| libraries_of(context, binary)) {
        // A file that cannot be read has an error of its own.
        for library in libraries.unwrap_or_default() {
            names.insert(String::from_utf8_lossy(archive::base_name(&library)).to_lowercase());
        }
    }
    names
}

fn libraries_of(context: &Context, binary: &FileRef) -> Result<Vec<Name>> {
    match Object::parse(&binary.data(context)?)? {
        Some(object) if object.is_linked() => object.libraries(),
        _ => Ok(Vec::new()),
    }
}
