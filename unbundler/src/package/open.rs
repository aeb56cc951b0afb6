//! An open package: its files by name, and their bytes on demand.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use fatbundle_format::{Error, ErrorKind, FilePath, Name, Region, Result, Source, limits};

use super::faults::require_within;
use super::format::PackageFormat;
use super::listing::Listing;
use super::packed_file::{Class, PackedFile, Place, Storage};
use super::reading::{Allowance, Reading};
use super::unpack::Visit;
use super::{container_image, registry, tar};
use crate::Context;
use crate::records::{Record, RecordKind};

/// A file that holds whole files, such as a wheel.
///
/// What had to be unpacked to list it is given back when the last of its files is dropped.
pub struct Package {
    /// Where it lies.
    pub path: FilePath,
    /// Its own bytes. The folder of a container image has none.
    pub data: Region,
    /// The number of those bytes, or of those in all files of such a folder.
    pub size: u64,
    /// The package that it lies in.
    pub outer: Option<Arc<Package>>,
    /// The context and the limits that it is read under.
    pub reading: Reading,
    /// Its files, and what is wrong with it.
    pub listing: Listing,
    /// The names of each file that has several.
    hard_links: OnceLock<HashMap<Place, Vec<PathBuf>>>,
}

impl Package {
    /// Lists the package in `data`. Returns `None` where that is no package.
    ///
    /// A package and those inside it stay within the limits together.
    pub fn open(
        context: &Context,
        path: &FilePath,
        data: Region,
        outer: Option<&Arc<Self>>,
    ) -> Result<Option<Arc<Self>>> {
        let saved = Self::open_as_saved(context, path, data, outer)?;
        saved.map(Self::with_layers_applied).transpose()
    }

    /// Works as [`Self::open`] does, but gives the blobs of a container image, and reads no layer.
    pub fn open_as_saved(
        context: &Context,
        path: &FilePath,
        data: Region,
        outer: Option<&Arc<Self>>,
    ) -> Result<Option<Self>> {
        let Some(format) = registry::format_of(&data).map_err(|it| it.in_file(path))? else {
            return Ok(None);
        };
        let _span = tracing::info_span!("list package", %path).entered();
        let mut package = Self::unlisted(context, path, data, outer)?;
        let listing = registry::list(&package.reading, format, &package.data);
        package.listing = listing.map_err(|error| error.in_file(path))?;
        Ok(Some(package))
    }

    /// Lists the blobs of the container images in the folder `path`, which may lie in `outer`.
    pub fn of_container_image_folder(
        context: &Context,
        path: &FilePath,
        outer: Option<&Arc<Self>>,
    ) -> Result<Self> {
        let mut package = Self::unlisted(context, path, Region::default(), outer)?;
        package.listing = match outer {
            Some(outer) => container_image::list_in_package(&outer.listing, path.name()),
            None => container_image::list_on_disk(&package.reading, path.name())
                .map_err(|error| error.in_file(path))?,
        };

        package.size = package.listing.entries.values().map(|it| it.size).sum();
        if outer.is_none() {
            package.reading.allowance = Allowance::for_size(package.size);
        }
        Ok(package)
    }

    /// Lists the unpacked layer `data` of the container image at `path`. Fails where it is damaged.
    pub fn of_layer(context: &Context, path: &FilePath, data: Region) -> Result<Arc<Self>> {
        let mut layer = Self::unlisted(context, path, data, None)?;
        tar::list_layer(&layer.reading, &layer.data, &mut layer.listing)?;
        layer.require_whole()?;
        Ok(Arc::new(layer))
    }

    fn unlisted(
        context: &Context,
        path: &FilePath,
        data: Region,
        outer: Option<&Arc<Self>>,
    ) -> Result<Self> {
        let depth = path.steps().len() as u64;
        require_within("the nesting of packages", depth, limits::NESTING.into())
            .map_err(|error| error.in_file(path))?;

        let allowance = match outer {
            Some(outer) => outer.reading.allowance.clone(),
            None => Allowance::for_size(data.len()),
        };
        Ok(Self {
            path: path.clone(),
            size: data.len(),
            data,
            outer: outer.cloned(),
            reading: Reading {
                context: context.clone(),
                path: path.clone(),
                classify: registry::classify,
                allowance,
            },
            listing: Listing::default(),
            hard_links: OnceLock::new(),
        })
    }

    /// Gives a container image the files that its layers leave, in place of its blobs.
    pub fn with_layers_applied(mut self) -> Result<Arc<Self>> {
        if self.format() == PackageFormat::ContainerImage {
            let files = container_image::list(&self.reading, &self.listing);
            self.listing = files.map_err(|error| error.in_file(&self.path))?;
            self.hard_links = OnceLock::new();
        }
        Ok(Arc::new(self))
    }

    /// Fails where it is damaged, or where some file of it cannot be read.
    pub fn require_whole(&self) -> Result<()> {
        for (name, file) in &self.listing.entries {
            if let Storage::Fault(fault) = &file.storage {
                return Err(fault.clone().in_file(self.path.inside(name)));
            }
        }
        match self.faults().first() {
            Some(fault) => Err(fault.clone()),
            None => Ok(()),
        }
    }

    /// Returns what kind of package it is.
    pub fn format(&self) -> PackageFormat {
        self.listing.format
    }

    /// Returns whether it is one compressed file.
    pub fn is_lone(&self) -> bool {
        self.format() == PackageFormat::Lone
    }

    /// Returns whether it is a zip file, such as a wheel.
    pub fn is_zip(&self) -> bool {
        self.format() == PackageFormat::Zip
    }

    /// Returns the damage that belongs to no one of its files.
    pub fn faults(&self) -> &[Error] {
        &self.listing.faults
    }

    /// Returns its files and links from `folder` down, sorted as in a walk through a folder.
    pub fn below(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, &PackedFile)> {
        let real_folder = self.listing.follow(folder);
        real_folder
            .into_iter()
            .flat_map(|folder| self.listing.below(&folder))
    }

    /// Returns the regular file that `name` leads to, with its own name.
    pub fn find(&self, name: &Path) -> Option<(&Path, &PackedFile)> {
        self.listing.find(name)
    }

    /// Returns the name of its own `RECORD`, if it is a wheel.
    ///
    /// That lies in a folder at its top. Deeper ones are those of libraries copied into it.
    pub fn wheel_record(&self) -> Option<&Path> {
        if !self.is_zip() {
            return None;
        }
        let name = self.listing.entries.keys().find(|name| {
            Record::at(name)
                .is_some_and(|it| it.kind == RecordKind::Wheel && it.base == Path::new(""))
        })?;
        Some(name)
    }

    /// Returns all names of `file` if it has several, and else none.
    pub fn hard_links_of(&self, file: &PackedFile) -> &[PathBuf] {
        let all = self.hard_links.get_or_init(|| self.find_hard_links());
        match file.place.and_then(|place| all.get(&place)) {
            Some(names) => names,
            None => &[],
        }
    }

    fn find_hard_links(&self) -> HashMap<Place, Vec<PathBuf>> {
        let mut names: HashMap<Place, Vec<PathBuf>> = HashMap::new();
        for (name, file) in &self.listing.entries {
            if let Some(place) = file.place {
                names.entry(place).or_default().push(name.clone());
            }
        }
        names.retain(|_, names| names.len() > 1);
        names
    }

    /// Returns the bytes of the file that `name` leads to.
    ///
    /// It is unpacked when it is first read, and that space is given back with the region.
    pub fn file(self: &Arc<Self>, name: &Path) -> Result<Region> {
        let path = self.path.inside(name);
        let Some((_, file)) = self.find(name) else {
            return Err(self.why_missing(name).in_file(&path));
        };
        if let Storage::Fault(fault) = &file.storage {
            return Err(fault.clone().in_file(&path));
        }

        let source = Unpacked {
            package: self.clone(),
            path,
            file: file.clone(),
            data: OnceLock::new(),
        };
        Ok(Region::new(file.size, source))
    }

    fn why_missing(&self, name: &Path) -> Error {
        if self.listing.get(name).is_some() {
            return Error::new(ErrorKind::Io, "this link leads to no file of the package");
        }
        if self.below(name).next().is_some() {
            return Error::new(ErrorKind::Io, "this is a folder").hint("name a file");
        }
        if let Some(fault) = self.faults().first() {
            return fault.clone();
        }

        let missing = Error::new(ErrorKind::Io, "the package has no such file");
        let mut names = self.listing.entries.keys();
        match names.find(|other| other.file_name() == name.file_name()) {
            Some(other) => missing.hint(format!("it has {}", Name::of_path(other))),
            None => missing.hint("`fatbundle list` shows those with device code"),
        }
    }
}

/// The bytes of a file in a package.
struct Unpacked {
    package: Arc<Package>,
    path: FilePath,
    file: PackedFile,
    data: OnceLock<Result<Region>>,
}

/// Hands `visit` all bytes of `data`.
///
/// A file of a zip file that nothing has read yet is unpacked in the same pass. It is kept only if
/// it may hold device code.
pub fn read_through(data: &Region, visit: Visit) -> Result<()> {
    match data.source::<Unpacked>() {
        Some(source) if source.awaits_unpacking() && data.len() == source.file.size => {
            let read = source.read_through(visit);
            read.map_err(|error| error.in_file(&source.path))
        }
        _ => data.for_each_chunk(visit),
    }
}

impl Unpacked {
    fn awaits_unpacking(&self) -> bool {
        self.data.get().is_none() && self.file.stored().is_some()
    }

    fn read_through(&self, visit: Visit) -> Result<()> {
        let _span = self.span().entered();
        let context = &self.package.reading.context;
        if self.file.class == Class::Plain {
            return self.file.read_checked(context, visit);
        }
        let data = self.file.unpack_past(context, visit)?;
        self.data.get_or_init(|| Ok(data));
        Ok(())
    }

    fn span(&self) -> tracing::Span {
        tracing::info_span!("unpack", path = %self.path)
    }
}

impl Source for Unpacked {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let data = self.data.get_or_init(|| {
            let _span = self.span().entered();
            self.file.unpack(&self.package.reading.context)
        });
        let read = match data {
            Ok(data) => data.read_into(offset, buffer, "the data"),
            Err(fault) => Err(fault.clone()),
        };
        read.map_err(|error| error.in_file(&self.path))
    }

    fn locate(&self, offset: u64, error: Error) -> Error {
        error.at(offset).in_file(&self.path)
    }
}
