//! From a library that cannot do without its store, such as rocBLAS, to that store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Result};

use super::layouts::{self, LAYOUTS, StoreLayout};
use super::{Store, parts, serving};
use crate::files::{FileRef, Links, Walk};
use crate::{Context, Inventory};

/// The sections in which a library has its strings.
const STRING_SECTIONS: [&str; 2] = [".rodata", ".rdata"];

/// The store that a library loads its kernels from.
pub struct OwnStore {
    /// The name of the library's project.
    pub project: &'static str,
    /// Where the store is, or would be.
    pub path: FilePath,
    /// The store, unless no file of device code is there.
    pub store: Option<Arc<Store>>,
}

impl OwnStore {
    /// Lists the store of `library`, if that is a library which is known to need one.
    pub fn of(library: &Inventory) -> Result<Option<Self>> {
        let name = library.path().file_name();
        let found = LAYOUTS.iter().find_map(|layout| {
            let owner = layout.owner.as_ref().filter(|owner| owner.is_named(name))?;
            Some((layout, owner))
        });
        let Some((layout, owner)) = found else {
            return Ok(None);
        };
        if !library.root.is_linked() {
            return Ok(None);
        }

        let folder = folder_of(&library.file, layout);
        let store = list(&library.context, &folder).or_else(|| moved(&library.context, &folder));
        if store.is_none() && !folder.is_folder() && !has_string(library, owner.sign)? {
            return Ok(None);
        }
        Ok(Some(Self {
            project: layout.name,
            store,
            path: folder.path,
        }))
    }

    /// Returns whether `gpu` is of the maker for whom all such libraries are.
    pub fn concerns(&self, gpu: &Gpu) -> bool {
        matches!(gpu, Gpu::Amd(_))
    }

    /// Returns whether the store is there, and has a file for `gpu`.
    pub fn serves(&self, context: &Context, gpu: &Gpu) -> bool {
        let store = self.store.as_ref();
        store.is_some_and(|store| serving::serves(context, store, gpu))
    }
}

/// Debian puts the library's version into the path, so that several can be installed.
fn folder_of(library: &FileRef, layout: &StoreLayout) -> FileRef {
    let usual = library.beside(&PathBuf::from_iter(layout.folder));
    let Some((first, rest)) = layout.folder.split_first() else {
        return usual;
    };
    if usual.is_folder() {
        return usual;
    }

    let mut versions = library.beside(Path::new(first)).children();
    versions.retain(|child| layouts::is_version(child.path.file_name()));
    let mut folders = versions
        .iter()
        .rev()
        .map(|version| version.with_name(&version.path.name().join(PathBuf::from_iter(rest))));
    folders.find(FileRef::is_folder).unwrap_or(usual)
}

fn has_string(library: &Inventory, text: &str) -> Result<bool> {
    let Some(object) = library.root.object()? else {
        return Ok(false);
    };
    let mut is_found = false;
    for index in STRING_SECTIONS
        .iter()
        .flat_map(|name| object.sections_named(name))
    {
        object.section_data(index).search(text.as_bytes(), |_| {
            is_found = true;
            Ok(())
        })?;
    }
    Ok(is_found)
}

/// Returns a part of the store that `split` has moved from `folder` to a device wheel.
fn moved(context: &Context, folder: &FileRef) -> Option<Arc<Store>> {
    let mut parts = parts::stores_in_other_wheels(context, &folder.resolved()).into_iter();
    parts.find(|part| !part.labels_of_code().is_empty())
}

fn list(context: &Context, folder: &FileRef) -> Option<Arc<Store>> {
    if !folder.is_folder() {
        return None;
    }
    let folder = folder.resolved();
    let walk = Walk::below(context, folder.path.name(), &folder, Links::Follow);
    let tree = walk.pending().next()?.tree.clone()?;
    let mut stores = tree.stores.iter();
    stores
        .find(|store| !store.labels_of_code().is_empty())
        .cloned()
}
