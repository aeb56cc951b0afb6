//! The walk itself, and work on its files in parallel.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, ErrorKind, FilePath, Result};

use super::arguments::Arguments;
use super::file_ref::OpenPackages;
use super::listing::{self, Links, Lister};
use super::{Exclusions, FileRef, Found};
use crate::Context;
use crate::package::container_image::overlay;
use crate::package::{Class, Package};

/// How many packages are listed at once, at most. Each may take temporary space.
const PACKAGES_AT_ONCE: usize = 8;

/// How far the walk looks ahead for packages that it can list at the same time.
const LOOK_AHEAD: usize = 64;

/// The files of one batch weigh this much together.
const BATCH_WEIGHT: u64 = 4 << 30;

/// Yields the regular files below some paths, each folder and package sorted.
///
/// A package is opened only when its turn is near, and its files take its place.
pub struct Walk {
    context: Context,
    arguments: Arc<Arguments>,
    links: Links,
    enters_container_images: bool,
    opens: fn(&Found) -> bool,
    pending: VecDeque<Found>,
    /// The files of the packages that come next.
    listed: HashMap<Key, Vec<Found>>,
}

/// The position of an argument, and a path below it.
type Key = (usize, FilePath);

fn key(found: &Found) -> Key {
    (found.argument, found.path().clone())
}

impl Walk {
    /// Starts a walk through what the user's `paths` name.
    pub fn new(context: &Context, paths: &[PathBuf], links: Links) -> Self {
        let mut open_packages = OpenPackages::new();
        let mut arguments = Vec::new();
        for (argument, path) in paths.iter().enumerate() {
            let file = FileRef::named_among(context, path, &mut open_packages);
            arguments.push((argument, file));
        }
        Self::of_arguments(context, paths, arguments, links)
    }

    /// Starts a walk through `file`, which the user named as `path`.
    pub fn below(context: &Context, path: &Path, file: &FileRef, links: Links) -> Self {
        Self::of_arguments(context, &[path.into()], vec![(0, Ok(file.clone()))], links)
    }

    /// Starts a walk through one `layer` of a container image below what the user named as `path`.
    ///
    /// Its whiteouts are no files.
    pub fn in_layer(context: &Context, path: &Path, layer: &Arc<Package>) -> Self {
        let lister = Lister {
            context,
            argument: 0,
            links: Links::Skip,
        };
        let mut walk = Self::of_arguments(context, &[path.into()], Vec::new(), lister.links);
        walk.pending = lister
            .package(layer, layer.path.clone(), Path::new(""))
            .into();
        walk.pending
            .retain(|found| !overlay::is_whiteout(found.path().name()));
        walk
    }

    fn of_arguments(
        context: &Context,
        paths: &[PathBuf],
        arguments: Vec<(usize, Result<FileRef>)>,
        links: Links,
    ) -> Self {
        let found = context.map(&arguments, |(argument, file)| match file {
            Ok(file) => {
                let lister = Lister {
                    context,
                    argument: *argument,
                    links,
                };
                lister.named(file.clone())
            }
            Err(fault) => {
                let file = FileRef::on_disk(&paths[*argument]);
                vec![Found::new(file, *argument).failed(fault.clone())]
            }
        });
        Self {
            context: context.clone(),
            arguments: Arc::new(Arguments {
                paths: paths.to_vec(),
                exclusions: Exclusions::default(),
            }),
            links,
            enters_container_images: true,
            opens: |_| true,
            pending: found.into_iter().flatten().collect(),
            listed: HashMap::new(),
        }
    }

    /// Passes over these files. An excluded package is not even opened.
    pub fn excluding(mut self, exclusions: &Exclusions) -> Self {
        self.arguments = Arc::new(Arguments {
            paths: self.arguments.paths.clone(),
            exclusions: exclusions.clone(),
        });
        self
    }

    /// Yields each container image as one file, as an edit goes through it layer by layer.
    pub fn with_whole_container_images(mut self) -> Self {
        self.enters_container_images = false;
        self
    }

    /// Returns the files that are still to come, as far as no package must be opened for them.
    pub fn pending(&self) -> impl Iterator<Item = &Found> {
        self.pending.iter()
    }

    /// Passes over each package that `opens` does not choose.
    pub fn opening(mut self, opens: fn(&Found) -> bool) -> Self {
        self.opens = opens;
        self
    }

    fn excludes(&self, found: &Found) -> bool {
        if found.class == Class::Packed && !(self.opens)(found) {
            return true;
        }
        let given = &self.arguments.paths[found.argument];
        let exclusions = &self.arguments.exclusions;
        match self.links {
            // A check loses nothing by reading a file of which only a link is excluded.
            Links::Follow => exclusions.contains(given, found.path()),
            Links::Skip => found.is_spared_by(exclusions, given),
        }
    }

    /// Lists the package that is next, and some that follow it.
    fn list_ahead(&mut self) {
        let at_once = self.context.threads().min(PACKAGES_AT_ONCE);
        let room = at_once.saturating_sub(self.listed.len()).max(1);
        let due: Vec<&Found> = self
            .pending
            .iter()
            .take(LOOK_AHEAD)
            .filter(|found| found.class == Class::Packed && !self.excludes(found))
            .filter(|found| !self.listed.contains_key(&key(found)))
            .take(room)
            .collect();

        let listed = self.context.map(&due, |&found| {
            let files = listing::unpack(
                &self.context,
                found,
                self.links,
                self.enters_container_images,
            )
            .unwrap_or_else(|fault| vec![found.clone().failed(fault)]);
            (key(found), files)
        });
        self.listed.extend(listed);
    }
}

impl Iterator for Walk {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        loop {
            let next = self.pending.front()?;
            if self.excludes(next) {
                self.pending.pop_front();
                continue;
            }
            if next.class != Class::Packed {
                let mut found = self.pending.pop_front()?;
                found.arguments = Some(self.arguments.clone());
                return Some(found);
            }

            let package = key(next);
            if !self.listed.contains_key(&package) {
                self.list_ahead();
            }
            self.pending.pop_front();
            let files = self.listed.remove(&package).unwrap_or_default();
            for found in files.into_iter().rev() {
                self.pending.push_front(found);
            }
        }
    }
}

/// Does `work` on the files in parallel, and hands the results to `take` in order, a few at a time.
pub fn for_each_file<T: Send>(
    context: &Context,
    files: impl IntoIterator<Item = Found>,
    work: impl Fn(&Found) -> Result<T> + Sync,
    take: impl FnMut(&Found, Result<T>) -> Result<()>,
) -> Result<()> {
    for_few_files_at_once(context, usize::MAX, files, work, take)
}

/// Works as [`for_each_file`] does, but on at most so many files at once, as each takes memory.
pub fn for_few_files_at_once<T: Send>(
    context: &Context,
    most_at_once: usize,
    files: impl IntoIterator<Item = Found>,
    work: impl Fn(&Found) -> Result<T> + Sync,
    mut take: impl FnMut(&Found, Result<T>) -> Result<()>,
) -> Result<()> {
    let mut files = files.into_iter();
    let mut batch = next_batch(&mut files);
    if batch.is_empty() {
        return Err(Error::new(
            ErrorKind::NoMatch,
            "the folder holds no regular file",
        ));
    }

    while !batch.is_empty() {
        // The largest come first, so that no core is left alone with one at the end.
        let mut order: Vec<(usize, &Found)> = batch.iter().enumerate().collect();
        order.sort_by_key(|(_, found)| Reverse((found.is_binary(), found.size)));
        let mut results = context.map_few_at_once(most_at_once, &order, |&(position, found)| {
            let result = work(found).map_err(|error| error.in_file(found.path()));
            (position, result)
        });

        results.sort_by_key(|(position, _)| *position);
        for (found, (_, result)) in batch.iter().zip(results) {
            take(found, result)?;
        }
        batch = next_batch(&mut files);
    }
    Ok(())
}

/// Takes 16 to 256 binaries, by their size, or many more other files.
fn next_batch(files: &mut impl Iterator<Item = Found>) -> Vec<Found> {
    let mut batch = Vec::new();
    let mut weight = 0;
    while weight < BATCH_WEIGHT
        && let Some(found) = files.next()
    {
        weight += if found.is_binary() {
            found.size.clamp(BATCH_WEIGHT / 256, BATCH_WEIGHT / 16)
        } else {
            BATCH_WEIGHT / 16_384
        };
        batch.push(found);
    }
    batch
}
