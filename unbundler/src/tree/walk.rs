//! The files below the paths that a user names: through folders, and through packages to any depth.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, ErrorKind, Result};

use super::{Found, copies};
use crate::Context;
use crate::io::input;
use crate::package::{self, Class, Package, sniff};

/// How many packages are listed at once, at most. Each may take temporary space.
const PACKAGES_AT_ONCE: usize = 8;

/// The regular files, each folder and package sorted. A package is opened only when its turn is near.
pub struct Walk {
    context: Context,
    pending: VecDeque<Found>,
    /// The files of the packages that come next.
    listed: HashMap<(usize, PathBuf), Vec<Found>>,
}

/// Symbolic links inside a folder or package are not followed, but named in [`Found::links`].
pub fn files(context: &Context, paths: &[PathBuf]) -> Walk {
    let paths = Vec::from_iter(paths.iter().enumerate());
    let found = context.map(&paths, |&(argument, path)| below(context, path, argument));
    Walk {
        context: context.clone(),
        pending: found.into_iter().flatten().collect(),
        listed: HashMap::new(),
    }
}

/// All of [`files`] at once.
pub fn walk(paths: &[PathBuf]) -> Vec<Found> {
    files(&Context::default(), paths).collect()
}

/// Works on the files in parallel, and hands over the results in order, a few at a time.
pub fn each_file<T: Send>(
    context: &Context,
    files: impl IntoIterator<Item = Found>,
    work: impl Fn(&Found) -> Result<T> + Sync,
    mut show: impl FnMut(&Found, Result<T>) -> Result<()>,
) -> Result<()> {
    const BATCH_BYTES: u64 = 4 << 30;
    let mut files = files.into_iter().peekable();
    files
        .peek()
        .ok_or_else(|| Error::new(ErrorKind::NoMatch, "the folder holds no regular file"))?;
    let one = |found: &Found| {
        found
            .error
            .clone()
            .map_or_else(|| work(found), Err)
            .map_err(|error| error.in_file(&found.path))
    };
    while files.peek().is_some() {
        let (mut batch, mut weight) = (Vec::new(), 0);
        while let Some(found) = (weight < BATCH_BYTES).then(|| files.next()).flatten() {
            weight += if found.is_binary() {
                found.size.clamp(BATCH_BYTES >> 8, BATCH_BYTES / 16)
            } else {
                BATCH_BYTES >> 14
            };
            batch.push(found);
        }
        // The largest first, so that no core is left alone with it at the end.
        let mut order = Vec::from_iter(0..batch.len());
        order.sort_by_key(|&position| {
            std::cmp::Reverse((batch[position].is_binary(), batch[position].size))
        });
        let mut results =
            context.map_in_turn(&order, |&position| (position, one(&batch[position])));
        results.sort_by_key(|(position, _)| *position);
        batch
            .iter()
            .zip(results)
            .try_for_each(|(found, (_, result))| show(found, result))?;
    }
    Ok(())
}

impl Iterator for Walk {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        let key = |found: &Found| (found.argument, found.path.clone());
        loop {
            let next = self.pending.front()?;
            if next.class != Class::Packed {
                return self.pending.pop_front();
            }
            if !self.listed.contains_key(&key(next)) {
                let room = self
                    .context
                    .threads()
                    .min(PACKAGES_AT_ONCE)
                    .saturating_sub(self.listed.len())
                    .max(1);
                let is_due = |found: &&Found| {
                    found.class == Class::Packed && !self.listed.contains_key(&key(found))
                };
                let due = Vec::from_iter(self.pending.iter().take(64).filter(is_due).take(room));
                let listed = self
                    .context
                    .map(&due, |found| (key(found), unpack(&self.context, found)));
                self.listed.extend(listed);
            }
            let files = self
                .listed
                .remove(&key(&self.pending.pop_front()?))
                .unwrap_or_default();
            files
                .into_iter()
                .rev()
                .for_each(|found| self.pending.push_front(found));
        }
    }
}

fn below(context: &Context, path: &Path, argument: usize) -> Vec<Found> {
    let named = Found {
        named: true,
        ..Found::new(path.into(), argument)
    };
    if path != Path::new("-") && path.is_dir() {
        return in_folder(context, path, argument);
    }
    match input::locate(context, path) {
        Ok(None) => vec![examine(context, named)],
        Ok(Some((package, name))) => match package.find(&name) {
            Some((_, entry)) => {
                vec![Found {
                    named: true,
                    path: path.into(),
                    ..Found::in_package(&package, &name, entry, argument)
                }]
            }
            None if package.below(&name).next().is_some() => {
                in_package(context, &package, &name, argument)
            }
            None => vec![Found {
                data: Some(package.file(&name)),
                ..named
            }],
        },
        Err(fault) => vec![named.failed(fault)],
    }
}

/// Looks at the first bytes of a file on disk.
fn examine(context: &Context, found: Found) -> Found {
    match input::open(context, &found.path).and_then(|data| Ok((data.head(sniff::HEAD)?, data))) {
        Ok((head, data)) => {
            let (size, class) = (data.len(), package::classify(&head, data.len()));
            let is_pipe = found.named && (found.path == Path::new("-") || !found.path.is_file());
            Found {
                size,
                class,
                data: is_pipe.then_some(Ok(data)),
                ..found
            }
        }
        Err(fault) => found.failed(fault),
    }
}

fn in_folder(context: &Context, folder: &Path, argument: usize) -> Vec<Found> {
    let (mut files, mut links) = (Vec::new(), Vec::new());
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                files.push(Found::new(entry.into_path(), argument))
            }
            Ok(entry) => links.extend(entry.file_type().is_symlink().then(|| entry.into_path())),
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                let error = Error::io("read", &error.into()).in_file(&path);
                files.push(Found {
                    named: true,
                    error: Some(error.clone()),
                    ..Found::new(path, argument).failed(error)
                });
            }
        }
    }
    let files = context.map(&files, |found| {
        if found.error.is_some() {
            found.clone()
        } else {
            examine(context, found.clone())
        }
    });
    let root = folder.canonicalize().unwrap_or_default();
    let target =
        |link: &Path| Some(folder.join(link.canonicalize().ok()?.strip_prefix(&root).ok()?));
    related(
        context,
        files,
        links
            .into_iter()
            .filter_map(|link| Some((target(&link)?, link))),
    )
}

fn in_package(
    context: &Context,
    package: &Arc<Package>,
    folder: &Path,
    argument: usize,
) -> Vec<Found> {
    let (links, files): (Vec<_>, Vec<_>) = package
        .below(folder)
        .partition(|(_, entry)| entry.is_link());
    let files = files
        .into_iter()
        .map(|(name, entry)| Found::in_package(package, name, entry, argument))
        .collect();
    let links = links.into_iter().filter_map(|(link, _)| {
        Some((
            package.path_of(package.find(link)?.0),
            package.path_of(link),
        ))
    });
    let mut files = related(context, files, links);
    let whole = Found {
        package: Some((package.clone(), PathBuf::new())),
        ..Found::new(package.path.clone(), argument)
    };
    files.extend(
        package
            .faults()
            .iter()
            .map(|fault| whole.clone().failed(fault.clone())),
    );
    files
}

/// Tells each file its copies and, from pairs of a target and a link, its links.
fn related(
    context: &Context,
    mut files: Vec<Found>,
    links: impl Iterator<Item = (PathBuf, PathBuf)>,
) -> Vec<Found> {
    let mut by_target: HashMap<PathBuf, Vec<PathBuf>> = HashMap::new();
    links.for_each(|(target, link)| by_target.entry(target).or_default().push(link));
    files
        .iter_mut()
        .for_each(|found| found.links = by_target.remove(&found.path).unwrap_or_default());
    copies::mark(context, &mut files);
    files
}

/// The files of the package that `found` is. One without any stands for itself, as a file that is no binary.
fn unpack(context: &Context, found: &Found) -> Vec<Found> {
    let opened = match &found.package {
        Some((outer, name)) => outer.open_inner(name),
        None => found
            .data(context)
            .and_then(|data| Package::open(context, &found.path, data)),
    };
    match opened.map(|package| {
        package.map(|package| in_package(context, &package, Path::new(""), found.argument))
    }) {
        Ok(Some(files)) if !files.is_empty() => files,
        Ok(_) => vec![Found {
            class: Class::Plain,
            ..found.clone()
        }],
        Err(fault) => vec![found.clone().failed(fault)],
    }
}
