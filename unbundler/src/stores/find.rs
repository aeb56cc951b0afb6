//! Groups the files of one folder or package into stores, by their names alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::FilePath;
use fatbundle_format::gpu::Label;

use super::layouts::{LAYOUTS, StoreLayout};
use super::links::LinkedFolders;
use super::place::{Place, is_named_like_library, place_of};
use super::store::{Membership, Part, Store, StoreFile, Twins};
use crate::companions::COMPANION_ENDING;
use crate::files::{FileRef, Found};
use crate::package::Class;

/// What the files of one store have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The store's folder, from the top of the tree.
    folder: PathBuf,
    is_for_amd: bool,
    /// Other code in the same folder cannot stand in for a library's resources.
    is_resource: bool,
    /// For a library, its path without the GPU. Only libraries that are named alike are alternatives.
    library: Option<String>,
}

/// A file that may be a store's.
struct Candidate {
    /// Its position among the files of the tree.
    position: usize,
    label: Label,
    /// Its path in the store, without the label.
    rest: String,
    part: Part,
    is_in_linked_folder: bool,
}

/// Gives each of the `files` of the tree at `root` its place in a store, and returns the stores.
///
/// `folder_links` are the tree's links to folders, by the folder that they lead to.
pub(crate) fn assign(
    root: &FilePath,
    files: &mut [Found],
    folder_links: &HashMap<FilePath, Vec<FilePath>>,
) -> Vec<Arc<Store>> {
    let top = top_of(root, files);
    let linked_folders = LinkedFolders::of(root, folder_links);
    let mut groups: BTreeMap<Key, Vec<Candidate>> = BTreeMap::new();
    for (position, found) in files.iter().enumerate() {
        if found.fault.is_none()
            && let Some(path) = found.path().below(root)
            && let Some(place) = place_of(&path)
            && let Some(part) = part_of(found, &place, &top)
        {
            let is_in_linked_folder = linked_folders.offer(&path, &place.folder);
            let key = Key {
                folder: place.folder,
                is_for_amd: matches!(place.label, Label::Amd(_)),
                is_resource: part == Part::Resource,
                library: (part == Part::Library).then(|| place.rest.clone()),
            };
            let label = place.label;
            groups.entry(key).or_default().push(Candidate {
                position,
                label,
                rest: place.rest,
                part,
                is_in_linked_folder,
            });
        }
    }
    groups.retain(|key, group| key.library.is_none() || group.len() > 1);

    let hard_linked: HashSet<FilePath> = files
        .iter()
        .filter_map(|it| it.hard_link_to.clone())
        .collect();
    let mut stores = Vec::new();
    for (key, group) in groups {
        let members: Vec<StoreFile> = group
            .iter()
            .map(|it| store_file(it, &files[it.position], &hard_linked))
            .collect();
        let store = Arc::new(Store {
            path: folder_in(root, &key.folder, files[group[0].position].path()),
            twins: Twins::of(&members),
            neighbours: neighbours(&members, files),
            files: members,
            owners: owners(&top.join(&key.folder), files),
            answers: Default::default(),
            needed: Default::default(),
            other_parts: Default::default(),
            dependencies: Default::default(),
            smallest: Default::default(),
        });
        for (position, candidate) in group.iter().enumerate() {
            let store = store.clone();
            files[candidate.position].store = Some(Membership { store, position });
        }
        stores.push(store);
    }
    stores
}

/// Returns the path of the tree's top with all of its names, which a layout may need.
fn top_of(root: &FilePath, files: &[Found]) -> PathBuf {
    let is_package = files
        .iter()
        .any(|found| found.path().package() == Some(root));
    match root.on_disk() {
        _ if is_package => PathBuf::new(),
        Some(folder) => folder.canonicalize().unwrap_or(folder.into()),
        None => root.name().into(),
    }
}

/// Returns the path of `folder` in the tree at `root`, which has this `file`.
fn folder_in(root: &FilePath, folder: &Path, file: &FilePath) -> FilePath {
    if folder.as_os_str().is_empty() {
        root.clone()
    } else if file.package() == Some(root) {
        root.inside(folder)
    } else {
        root.with_name(root.name().join(folder))
    }
}

fn part_of(found: &Found, place: &Place, top: &Path) -> Option<Part> {
    let name = found.path().file_name().to_string_lossy();
    if name.ends_with(COMPANION_ENDING) {
        return None;
    }
    let folder = top.join(&place.folder);
    let layout = LAYOUTS.iter().find(|layout| {
        layout.is_at(&folder) && layout.has_as_data(&name, place.is_in_folder_of_gpu)
    });
    let is_known = layout.is_some();

    match found.class {
        Class::Binary if !is_named_like_library(&name) => Some(Part::Code),
        Class::Binary if !is_known => Some(Part::Library),
        Class::Binary if layout.is_some_and(StoreLayout::has_resources) => Some(Part::Resource),
        Class::Packed if is_known => Some(Part::Package),
        _ if is_known => Some(Part::Data),
        _ => None,
    }
}

fn store_file(candidate: &Candidate, found: &Found, hard_linked: &HashSet<FilePath>) -> StoreFile {
    let is_hard_linked = found.hard_link_to.is_some() || hard_linked.contains(found.path());
    StoreFile {
        file: found.file.clone(),
        label: candidate.label.clone(),
        unlabelled: candidate.rest.clone(),
        size: found.size,
        part: candidate.part,
        has_links: is_hard_linked || !found.links.is_empty() || candidate.is_in_linked_folder,
    }
}

/// Returns the binaries among `files`, if one of them may need one of `members` as a library.
fn neighbours(members: &[StoreFile], files: &[Found]) -> Vec<FileRef> {
    let has_library = members.iter().any(|member| {
        let name = member.file.path.file_name().to_string_lossy();
        member.part != Part::Library && is_named_like_library(&name)
    });
    if !has_library {
        return Vec::new();
    }
    let binaries = files.iter().filter(|found| found.class == Class::Binary);
    binaries.map(|found| found.file.clone()).collect()
}

/// Returns the `files` that are named like the library whose store lies in `folder`.
fn owners(folder: &Path, files: &[Found]) -> Vec<FileRef> {
    let layout = LAYOUTS.iter().find(|layout| layout.is_at(folder));
    let Some(owner) = layout.and_then(|layout| layout.owner.as_ref()) else {
        return Vec::new();
    };
    let binaries = files.iter().filter(|found| found.class == Class::Binary);
    let named = binaries.filter(|found| owner.is_named(found.path().file_name()));
    named.map(|found| found.file.clone()).collect()
}
