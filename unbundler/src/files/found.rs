//! What a walk yields.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use fatbundle_format::{Error, FilePath, Region, Result};

use super::FileRef;
use super::arguments::Arguments;
use super::exclusions::Exclusions;
use crate::Context;
use crate::package::{Class, Package, PackedFile};
use crate::stores::{Membership, Store};

/// A file that a user named, or that lies in a folder or package that they named.
#[derive(Clone)]
pub struct Found {
    /// The file itself.
    pub file: FileRef,
    /// The innermost folder or package that it was found in. A file that was named has none.
    pub tree: Option<Arc<Tree>>,
    /// The position of the path that it was found under, among the user's arguments.
    pub argument: usize,
    /// What its first bytes say.
    pub class: Class,
    /// Its bytes on disk, or once it is unpacked.
    pub size: u64,
    /// Its bytes in its package, unless it shares a compressed stream with other files.
    pub packed: Option<u64>,
    /// The earlier binary of the same tree that it is a copy of, or a hard link to.
    pub same_as: Option<FilePath>,
    /// The earlier name of the same file, where it is a hard link.
    pub hard_link_to: Option<FilePath>,
    /// The symbolic links of its tree that lead to it.
    pub links: Vec<FilePath>,
    /// The blobs of the container image that it is, where the walk does not enter those.
    pub container_image: Option<Arc<Package>>,
    /// Its place in a store, going by its name. [`crate::Inventory::in_store`] goes by its content too.
    pub store: Option<Membership>,
    /// Why it cannot be read. Damage to a package as a whole has that package as its file.
    pub fault: Option<Error>,
    /// What the walk that has yielded it covers.
    pub(super) arguments: Option<Arc<Arguments>>,
}

/// One folder or package. The packages inside it are trees of their own.
pub struct Tree {
    /// The folder or package.
    pub path: FilePath,
    /// The package, where the tree is one or lies in one.
    pub package: Option<Arc<Package>>,
    /// Its binaries, under each of their names.
    pub libraries: Vec<Library>,
    /// Its kernel stores.
    pub stores: Vec<Arc<Store>>,
    /// Its symbolic links to folders, by the folder that they lead to.
    pub(super) folder_links: HashMap<FilePath, Vec<FilePath>>,
}

/// A name under which a loader would find a binary.
pub struct Library {
    /// The binary's own path, or that of a link to it.
    pub name: FilePath,
    /// The binary.
    pub file: FileRef,
}

impl Tree {
    /// Returns the package that it is as a whole.
    pub fn whole_package(&self) -> Option<&Arc<Package>> {
        self.package
            .as_ref()
            .filter(|package| package.path == self.path)
    }
}

impl Found {
    pub(super) fn new(file: FileRef, argument: usize) -> Self {
        Self {
            file,
            tree: None,
            argument,
            class: Class::Binary,
            size: 0,
            packed: None,
            same_as: None,
            hard_link_to: None,
            links: Vec::new(),
            container_image: None,
            store: None,
            fault: None,
            arguments: None,
        }
    }

    /// Gives it the sizes and the class that its package has found.
    pub(super) fn described_by(mut self, packed: &PackedFile) -> Self {
        self.size = packed.size;
        self.packed = packed.packed;
        self.class = packed.class;
        self
    }

    /// A file that cannot be read counts as a binary, as it may be one.
    pub(super) fn failed(mut self, fault: Error) -> Self {
        self.class = Class::Binary;
        self.fault = Some(fault.in_file(self.path()));
        self
    }

    /// Returns the way to it.
    pub fn path(&self) -> &FilePath {
        &self.file.path
    }

    /// Returns whether an edit must spare it, as it is excluded by its own path or through a link.
    ///
    /// It was found under the user's argument `given`.
    pub fn is_spared_by(&self, exclusions: &Exclusions, given: &Path) -> bool {
        if exclusions.is_empty() {
            return false;
        }
        let paths = self.all_paths();
        paths.iter().any(|path| exclusions.contains(given, path))
    }

    /// Returns its path, and those that lead to it through the symbolic links of its tree.
    fn all_paths(&self) -> Vec<FilePath> {
        let mut paths = vec![self.path().clone()];
        paths.extend(self.links.iter().cloned());
        let Some(tree) = self.tree.as_ref().filter(|it| !it.folder_links.is_empty()) else {
            return paths;
        };
        for path in paths.clone() {
            for folder in path.name().ancestors().skip(1) {
                let below = path.name().strip_prefix(folder).unwrap_or(path.name());
                let links = tree.folder_links.get(&path.with_name(folder));
                for link in links.map(Vec::as_slice).unwrap_or_default() {
                    paths.push(link.with_name(link.name().join(below)));
                }
            }
        }
        paths
    }

    /// Returns whether the user named this very file.
    pub fn is_named(&self) -> bool {
        self.tree.is_none()
    }

    /// Returns whether the walk that has yielded it comes to `other` too.
    pub fn is_walked_with(&self, other: &FileRef) -> bool {
        let arguments = self.arguments.as_ref();
        arguments.is_some_and(|it| it.cover(&other.path))
    }

    /// Returns whether it may hold device code.
    pub fn is_binary(&self) -> bool {
        self.class != Class::Plain
    }

    /// Returns its bytes.
    pub fn data(&self, context: &Context) -> Result<Region> {
        match &self.fault {
            Some(fault) => Err(fault.clone()),
            None => self.file.data(context),
        }
    }
}
