//! The libraries that `repair` writes beside a linked file, to register its kernels.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::container::Container;
use fatbundle_format::{Name, archive};

use crate::io::{input, system};
use crate::{Context, Inventory};

pub const SIDE_LIBRARY_ENDINGS: [&str; 2] = [".kernels.so", ".kernels.dll"];

/// Where the linked `file`, which needs `libraries`, expects them.
pub fn side_libraries_in(context: &Context, file: &Path, libraries: &[Name]) -> Vec<PathBuf> {
    let is_ours = |name: &&Name| {
        SIDE_LIBRARY_ENDINGS
            .iter()
            .any(|ending| name.ends_with(ending.as_bytes()))
    };
    let names = libraries
        .iter()
        .filter(is_ours)
        .map(|name| name.strip_prefix(b"$ORIGIN/").unwrap_or(name));
    let plain = names.filter(|name| archive::base_name(name) == *name);
    plain
        .map(|name| input::beside(context, file, &system::path_from_bytes(name)))
        .collect()
}

pub fn side_libraries(file: &Path, libraries: &[Name]) -> Vec<PathBuf> {
    side_libraries_in(&Context::default(), file, libraries)
}

pub(super) fn attach(inventory: &mut Inventory) {
    let object = inventory
        .root
        .is_linked()
        .then(|| inventory.root.object().ok()?)
        .flatten();
    let libraries = object
        .and_then(|object| object.libraries().ok())
        .unwrap_or_default();
    let context = inventory.context.clone();
    for path in side_libraries_in(&context, inventory.path(), &libraries)
        .iter()
        .filter(|path| input::is_file(&context, path))
    {
        let root = Arc::make_mut(&mut inventory.root);
        let detached = |container: &Container| Container {
            section: None,
            origin: None,
            ..container.clone()
        };
        match Inventory::open_whole(&inventory.context, path) {
            Ok(library) => root
                .containers
                .extend(library.root.containers.iter().map(detached)),
            Err(problem) => root.unread.push(problem.into()),
        }
    }
}
