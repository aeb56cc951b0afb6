//! One file of a walk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, Region, Result};

use crate::io::input;
use crate::package::{Class, Entry, Package};
use crate::{Context, Inventory};

/// A file that a user named, or that was found in a folder or package that they named.
#[derive(Clone)]
pub struct Found {
    /// `x.whl!lib/a.so` for a file in a package.
    pub path: PathBuf,
    pub named: bool,
    /// Why a folder could not be listed. What is wrong with a file or a package, [`Self::open`] tells.
    pub error: Option<Error>,
    /// The position of the path that it was found under.
    pub argument: usize,
    /// Its bytes on disk, or once it is unpacked.
    pub size: u64,
    /// Its bytes in its package, unless it shares a compressed stream with other files.
    pub packed: Option<u64>,
    /// The earlier binary of the same folder or package that it is a copy of, or a hard link to.
    pub same_as: Option<PathBuf>,
    /// The symbolic links of its folder or package that lead to it.
    pub links: Vec<PathBuf>,
    pub(super) class: Class,
    /// With its name in there.
    pub(super) package: Option<(Arc<Package>, PathBuf)>,
    /// For what cannot be opened a second time, as a pipe, or at all.
    pub(super) data: Option<Result<Region>>,
}

impl Found {
    pub(super) fn new(path: PathBuf, argument: usize) -> Self {
        let (error, packed, same_as, links, package, data) = Default::default();
        Self {
            path,
            named: false,
            error,
            argument,
            size: 0,
            packed,
            same_as,
            links,
            class: Class::Binary,
            package,
            data,
        }
    }

    pub(super) fn in_package(
        package: &Arc<Package>,
        name: &Path,
        entry: &Entry,
        argument: usize,
    ) -> Self {
        let (size, packed, class) = (entry.size, entry.packed, entry.class);
        Self {
            size,
            packed,
            class,
            package: Some((package.clone(), name.into())),
            ..Self::new(package.path_of(name), argument)
        }
    }

    pub(super) fn failed(self, fault: Error) -> Self {
        Self {
            class: Class::Binary,
            data: Some(Err(fault.in_file(&self.path))),
            ..self
        }
    }

    /// The innermost package that it lies in. Damage to a package as a whole is a `Found` with that package's path.
    pub fn package(&self) -> Option<&Arc<Package>> {
        self.package.as_ref().map(|(package, _)| package)
    }

    /// Its name in that package.
    pub fn name_in_package(&self) -> Option<&Path> {
        self.package.as_ref().map(|(_, name)| name.as_path())
    }

    /// Whether it may hold device code. Opening any other file reads nothing.
    pub fn is_binary(&self) -> bool {
        self.class != Class::Plain
    }

    pub fn data(&self, context: &Context) -> Result<Region> {
        match (&self.data, &self.package) {
            (Some(data), _) => data.clone(),
            (None, Some((package, name))) => package.file(name),
            (None, None) => input::open(context, &self.path),
        }
    }

    /// A file of a package takes temporary space for as long as the inventory, or any part of it, lives.
    pub fn open(&self, context: &Context) -> Result<Inventory> {
        let data = self.data(context)?;
        if self.is_binary() {
            Inventory::of(context, &self.path, data)
        } else {
            Ok(Inventory::without_code(context, &self.path, data))
        }
    }
}
