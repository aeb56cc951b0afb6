//! A file that can be opened, wherever it lies.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, FilePath, Region, Result};

use crate::Context;
use crate::io::{input, paths};
use crate::package::container_image::documents::{
    DOCUMENT_BYTES, MANIFEST, OCI_LAYOUT, is_image_manifest,
};
use crate::package::{Package, PackedFile};

/// The packages that the user's arguments have led into, so that none is listed twice.
pub(super) type OpenPackages = HashMap<FilePath, Arc<Package>>;

/// A file on disk or in an open package. It need not exist.
#[derive(Clone)]
pub struct FileRef {
    /// The way to it.
    pub path: FilePath,
    holder: Holder,
}

#[derive(Clone)]
enum Holder {
    Disk,
    Package(Arc<Package>),
    /// The bytes of a pipe, which cannot be opened a second time, or of a file yet to be written.
    Saved(Region),
}

impl FileRef {
    /// Returns the file at `path` on disk.
    pub fn on_disk(path: &Path) -> Self {
        Self {
            path: path.into(),
            holder: Holder::Disk,
        }
    }

    /// Returns a file that is yet to be written to `path`, and will hold `data`.
    pub fn planned(path: &Path, data: Region) -> Self {
        Self {
            path: path.into(),
            holder: Holder::Saved(data),
        }
    }

    /// Returns the file `name` of `package`.
    pub fn in_package(package: &Arc<Package>, name: &Path) -> Self {
        Self {
            path: package.path.inside(name),
            holder: Holder::Package(package.clone()),
        }
    }

    /// Returns the file that `package` is.
    pub fn of_package(package: &Package) -> Self {
        match &package.outer {
            Some(outer) => Self::in_package(outer, package.path.name()),
            None => Self::on_disk(package.path.name()),
        }
    }

    /// Returns the unpacked `layer` of a container image, which goes by the path of that image.
    pub fn of_layer(layer: &Package) -> Self {
        Self {
            path: layer.path.clone(),
            holder: Holder::Saved(layer.data.clone()),
        }
    }

    /// Returns the file that a user's argument names.
    ///
    /// `x.whl!lib/a.so` is a file in a package, unless a real file has that name. `-` is standard
    /// input.
    pub fn named(context: &Context, typed: &Path) -> Result<Self> {
        Self::named_among(context, typed, &mut OpenPackages::new())
    }

    pub(super) fn named_among(
        context: &Context,
        typed: &Path,
        open_packages: &mut OpenPackages,
    ) -> Result<Self> {
        let mut file = Self::on_disk(typed);
        if input::is_pipe(typed) {
            file.holder = Holder::Saved(context.pipe(typed, || input::open(context, typed))?);
            return Ok(file);
        }

        while !file.exists()
            && let Some((outer, name)) = file.split_at_package(context)
        {
            if !open_packages.contains_key(&outer.path) {
                let package = outer
                    .open_package(context)?
                    .ok_or_else(|| Error::refused("this is no package").in_file(&outer.path))?;
                open_packages.insert(outer.path.clone(), package);
            }
            file = Self::in_package(&open_packages[&outer.path], &name);
        }
        Ok(file)
    }

    /// Reads its name as `PACKAGE!NAME`, where that package is a file or the folder of an image.
    fn split_at_package(&self, context: &Context) -> Option<(Self, PathBuf)> {
        paths::package_splits(self.path.name())
            .map(|(outer, name)| (self.with_name(&outer), name))
            .find(|(outer, _)| outer.is_file() || outer.is_container_image_folder(context))
    }

    fn exists(&self) -> bool {
        match &self.holder {
            Holder::Disk => self.path.name().symlink_metadata().is_ok(),
            _ => self.is_file(),
        }
    }

    /// Returns whether it leads to a regular file.
    pub fn is_file(&self) -> bool {
        match &self.holder {
            Holder::Disk => self.path.name().is_file(),
            Holder::Package(_) => self.packed().is_some(),
            Holder::Saved(_) => true,
        }
    }

    /// Returns whether it leads to a folder.
    pub fn is_folder(&self) -> bool {
        match &self.holder {
            Holder::Disk => self.path.name().is_dir(),
            Holder::Package(package) => {
                !self.is_file() && package.below(self.path.name()).next().is_some()
            }
            Holder::Saved(_) => false,
        }
    }

    /// Returns the innermost package that it lies in.
    pub fn package(&self) -> Option<&Arc<Package>> {
        match &self.holder {
            Holder::Package(package) => Some(package),
            _ => None,
        }
    }

    /// Returns what its package says about it.
    pub fn packed(&self) -> Option<&PackedFile> {
        let (_, file) = self.package()?.find(self.path.name())?;
        Some(file)
    }

    /// Returns its bytes. Those of a packed file take temporary space while the region lives.
    pub fn data(&self, context: &Context) -> Result<Region> {
        match &self.holder {
            Holder::Disk => input::open(context, self.path.name()),
            Holder::Package(package) => package.file(self.path.name()),
            Holder::Saved(data) => Ok(data.clone()),
        }
    }

    /// Lists it as a package. Returns `None` where it is none.
    pub fn open_package(&self, context: &Context) -> Result<Option<Arc<Package>>> {
        let saved = self.open_as_saved(context)?;
        saved.map(Package::with_layers_applied).transpose()
    }

    /// Works as [`Self::open_package`] does, but gives the blobs of a container image.
    pub fn open_as_saved(&self, context: &Context) -> Result<Option<Package>> {
        if self.is_container_image_folder(context) {
            return Package::of_container_image_folder(context, &self.path, self.package())
                .map(Some);
        }
        Package::open_as_saved(context, &self.path, self.data(context)?, self.package())
    }

    /// Returns whether it is a folder in which container images are saved.
    pub fn is_container_image_folder(&self, context: &Context) -> bool {
        if !self.is_folder() {
            return false;
        }
        if self.with_name(&self.path.name().join(OCI_LAYOUT)).is_file() {
            return true;
        }
        let manifest = self.with_name(&self.path.name().join(MANIFEST));
        if !manifest.is_file() {
            return false;
        }
        let text = manifest
            .data(context)
            .and_then(|it| it.head(DOCUMENT_BYTES));
        text.is_ok_and(|text| is_image_manifest(&text))
    }

    /// Returns another file on the same disk, or in the same package.
    pub fn with_name(&self, name: &Path) -> Self {
        match &self.holder {
            Holder::Package(package) => Self::in_package(package, name),
            _ => Self::on_disk(name),
        }
    }

    /// Returns it under a name without `..`, as far as the folders on the way are there.
    pub fn resolved(&self) -> Self {
        let name = self.path.name();
        if let Some(package) = self.package() {
            return self.with_name(&package.listing.follow(name).unwrap_or(name.into()));
        }
        if !name.iter().any(|part| part == "..") {
            return self.clone();
        }
        match paths::folder_of(name).canonicalize() {
            Ok(folder) => self.with_name(&folder.join(self.path.file_name())),
            Err(_) => self.clone(),
        }
    }

    /// Returns what lies right in this folder, sorted. One that cannot be listed holds nothing.
    pub fn children(&self) -> Vec<Self> {
        let folder = self.path.name();
        let mut names = BTreeSet::new();
        if let Some(package) = self.package() {
            let depth = self.resolved().path.name().iter().count();
            let below = package
                .below(folder)
                .filter_map(|(name, _)| name.iter().nth(depth));
            names.extend(below.map(OsStr::to_owned));
        } else if let Ok(entries) = Path::new(".").join(folder).read_dir() {
            names.extend(entries.flatten().map(|entry| entry.file_name()));
        }
        names
            .iter()
            .map(|name| self.with_name(&folder.join(name)))
            .collect()
    }

    /// Returns `name` as seen from the folder of the real file, to which this one may be a link.
    pub fn beside(&self, name: &Path) -> Self {
        let own = self.path.name();
        let Some(package) = self.package() else {
            return Self::on_disk(&paths::real_folder_of(own).join(name));
        };
        let real = package.find(own).map_or(own, |(real, _)| real);
        Self::in_package(package, &real.parent().unwrap_or(real).join(name))
    }
}
