//! An open package: its entries by name, and their bytes on demand.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use fatbundle_format::{Error, ErrorKind, Name, Region, Result, Source, limits};

use super::entry::{Content, Entry};
use super::listing::{Job, Listing, Spent, normal, within};
use super::registry;
use crate::Context;
use crate::io::{paths, system};

/// What it had to unpack to be listed is given back when the last of its files is dropped.
pub struct Package {
    pub path: PathBuf,
    pub data: Region,
    /// The package that it lies in.
    pub outer: Option<Arc<Package>>,
    pub(super) job: Job,
    pub(super) listing: Listing,
    version: Version,
}

/// Changes when the file is replaced.
type Version = Option<(system::Identity, u64, Option<SystemTime>)>;

fn version(path: &Path) -> Version {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    Some((
        system::identity(path, &metadata),
        metadata.len(),
        metadata.modified().ok(),
    ))
}

impl Package {
    /// `None` where `data` is no package.
    pub fn open(context: &Context, path: &Path, data: Region) -> Result<Option<Arc<Self>>> {
        Self::list(context, path, Spent::on(&data), data, None)
    }

    /// The package at `path`, if it is still open.
    pub fn recall(context: &Context, path: &Path) -> Option<Arc<Self>> {
        context
            .recall::<Self>(path)
            .filter(|package| package.version == version(path))
    }

    /// The package that its file `name` is. Both together stay within the limits.
    pub fn open_inner(self: &Arc<Self>, name: &Path) -> Result<Option<Arc<Self>>> {
        Self::list(
            &self.job.context,
            &self.path_of(name),
            self.job.spent.clone(),
            self.file(name)?,
            Some(self),
        )
    }

    fn list(
        context: &Context,
        path: &Path,
        spent: Arc<Spent>,
        data: Region,
        outer: Option<&Arc<Self>>,
    ) -> Result<Option<Arc<Self>>> {
        let list = || {
            let Some(format) = registry::format_of(&data)? else {
                return Ok(None);
            };
            let depth = std::iter::successors(outer, |package| package.outer.as_ref()).count() + 1;
            within(
                "the nesting of packages",
                depth as u64,
                limits::NESTING.into(),
            )?;
            let job = Job {
                context: context.clone(),
                path: path.into(),
                classify: registry::classify,
                spent,
            };
            let (listing, version) = (registry::list(&job, format, &data)?, version(path));
            let package = Arc::new(Self {
                path: path.into(),
                data,
                outer: outer.cloned(),
                job,
                listing,
                version,
            });
            context.remember(path, &package);
            Ok(Some(package))
        };
        list().map_err(|error: Error| error.in_file(path))
    }

    /// Goes down into the packages that `name` leads through, as in `a.whl!lib/a.so`.
    pub fn innermost(self: Arc<Self>, name: PathBuf) -> Result<(Arc<Self>, PathBuf)> {
        let split = paths::splits(&name).find(|(inner, _)| self.find(inner).is_some());
        let Some((inner, rest)) = split.filter(|_| self.find(&name).is_none()) else {
            return Ok((self, name));
        };
        let (context, path) = (&self.job.context, self.path_of(&inner));
        let is_ours = |open: &Arc<Self>| {
            open.outer
                .as_ref()
                .is_some_and(|outer| Arc::ptr_eq(outer, &self))
        };
        let package = match Self::recall(context, &path).filter(is_ours) {
            Some(package) => Some(package),
            None => Self::list(
                context,
                &path,
                Spent::on(&self.data),
                self.file(&inner)?,
                Some(&self),
            )?,
        };
        package
            .ok_or_else(|| Error::refused("this is no package").in_file(&path))?
            .innermost(rest)
    }

    /// Such as "a zip file".
    pub fn format(&self) -> &'static str {
        self.listing.format
    }

    /// Whether it is one compressed file.
    pub fn is_lone(&self) -> bool {
        self.listing.format == super::lone::NAME
    }

    /// Damage that belongs to no one of its files.
    pub fn faults(&self) -> &[Error] {
        &self.listing.faults
    }

    /// Its files and links from `folder` down, in the order of a walk through the unpacked package.
    pub fn below(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        self.listing
            .follow(folder)
            .into_iter()
            .flat_map(|folder| self.listing.below(&folder))
    }

    /// `x.whl!lib/a.so`.
    pub fn path_of(&self, name: &Path) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.extend(["!".as_ref(), name.as_os_str()]);
        path.into()
    }

    /// The regular file that `name` leads to, with its own name.
    pub fn find(&self, name: &Path) -> Option<(&Path, &Entry)> {
        let file = |name: PathBuf| {
            self.listing
                .entries
                .get_key_value(&name)
                .filter(|(_, entry)| !entry.is_link())
        };
        let found = file(normal(&Name::of_path(name))).or_else(|| file(self.listing.follow(name)?));
        found.map(|(name, entry)| (name.as_path(), entry))
    }

    /// It is unpacked when it is first read, and that space is given back when the region is dropped.
    pub fn file(self: &Arc<Self>, name: &Path) -> Result<Region> {
        let path = self.path_of(name);
        let Some((_, entry)) = self.find(name) else {
            return Err(self.missing(name).in_file(&path));
        };
        if let Content::Fault(fault) = &entry.content {
            return Err(fault.clone().in_file(&path));
        }
        Ok(Region::new(
            entry.size,
            Unpacked {
                package: self.clone(),
                path,
                entry: entry.clone(),
                data: OnceLock::new(),
            },
        ))
    }

    fn missing(&self, name: &Path) -> Error {
        let failed = |cause| Error::new(ErrorKind::Io, cause);
        let namesake = self
            .listing
            .entries
            .keys()
            .find(|other| other.file_name() == name.file_name());
        match (self.faults().first(), namesake) {
            _ if self.listing.get(name).is_some() => {
                failed("this link leads to no file of the package")
            }
            _ if self.below(name).next().is_some() => {
                failed("this is a folder").hint("name a file")
            }
            (Some(fault), _) => fault.clone(),
            (_, Some(other)) => failed("the package has no such file")
                .hint(format!("it has {}", Name::of_path(other))),
            _ => failed("the package has no such file")
                .hint("`fatbundle list` shows those with device code"),
        }
    }
}

struct Unpacked {
    package: Arc<Package>,
    path: PathBuf,
    entry: Entry,
    data: OnceLock<Result<Region>>,
}

impl Source for Unpacked {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let data = self
            .data
            .get_or_init(|| self.entry.unpack(&self.package.job.context));
        let read = data
            .as_ref()
            .map_err(Error::clone)
            .and_then(|data| data.read_into(offset, buffer, "the data"));
        read.map_err(|error| error.in_file(&self.path))
    }

    fn locate(&self, offset: u64, error: Error) -> Error {
        error.at(offset).in_file(&self.path)
    }
}
