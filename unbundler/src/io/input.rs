//! Input files, read by position: one that shrinks gives an error, where a mapped one would end the process.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use fatbundle_format::{Error, ErrorKind, Region, Result, Source};

use super::paths;
use super::system::{self, Identity};
use crate::Context;
use crate::package::Package;

/// Further files are opened again when needed.
const KEPT_OPEN: usize = 24;
const RECENT: usize = 8;

pub struct InputFile {
    context: Context,
    number: u64,
    path: PathBuf,
    identity: (Identity, u64),
    kept: Option<File>,
}

impl Drop for InputFile {
    fn drop(&mut self) {
        self.context
            .files()
            .kept
            .fetch_sub(self.kept.is_some().into(), Relaxed);
    }
}

fn changed() -> Error {
    Error::new(ErrorKind::Io, "the file changed while it was read")
        .hint("run the command again once it is complete")
}

impl InputFile {
    pub fn with_file<T>(&self, work: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let result = self.context.check().and_then(|()| match &self.kept {
            Some(file) => work(file),
            None => work(&*self.reopen()?),
        });
        result.map_err(|error| error.in_file(&self.path))
    }

    fn reopen(&self) -> Result<Arc<File>> {
        let recent = self
            .context
            .files()
            .recent
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some((_, file)) = recent.iter().find(|(number, _)| *number == self.number) {
            return Ok(file.clone());
        }
        drop(recent);
        let (file, metadata) = open_file(&self.path)?;
        let is_same = (system::identity(&self.path, &metadata), metadata.len()) == self.identity;
        if is_same {
            Ok(self.remember(file))
        } else {
            Err(changed())
        }
    }

    fn remember(&self, file: File) -> Arc<File> {
        let (file, recent) = (Arc::new(file), &self.context.files().recent);
        // The oldest is closed once the lock is free again.
        let _oldest = {
            let mut recent = recent.lock().unwrap_or_else(PoisonError::into_inner);
            recent.push_front((self.number, file.clone()));
            recent.remove(RECENT)
        };
        file
    }
}

impl Source for InputFile {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.with_file(|file| {
            system::read_exact_at(file, buffer, offset).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => changed().at(offset),
                _ => Error::io("read", &error).at(offset),
            })
        })
    }

    fn locate(&self, offset: u64, error: Error) -> Error {
        error.at(offset).in_file(&self.path)
    }
}

fn open_file(path: &Path) -> Result<(File, Metadata)> {
    let opened = File::open(path).and_then(|file| file.metadata().map(|metadata| (file, metadata)));
    opened.map_err(|error| Error::io("open", &error).in_file(path))
}

fn region(context: &Context, path: &Path, file: File, metadata: &Metadata, keep: bool) -> Region {
    let (files, identity) = (
        context.files(),
        (system::identity(path, metadata), metadata.len()),
    );
    let number = files.opened.fetch_add(1, Relaxed);
    let mut input = InputFile {
        context: context.clone(),
        number,
        path: path.into(),
        identity,
        kept: None,
    };
    if keep || files.kept.load(Relaxed) < KEPT_OPEN {
        files.kept.fetch_add(1, Relaxed);
        input.kept = Some(file);
    } else {
        input.remember(file);
    }
    Region::new(metadata.len(), input)
}

/// `x.whl!lib/a.so` is a file in a package. `-` is standard input, which like any pipe is first saved.
pub fn open(context: &Context, path: &Path) -> Result<Region> {
    if path == Path::new("-") {
        return saved(context, path, io::stdin().lock());
    }
    open_with_metadata(context, path)
        .map(|(data, _)| data)
        .or_else(|error| match locate(context, path)? {
            Some((package, name)) => package.file(&name),
            None => Err(error),
        })
}

/// The innermost package that `path` leads into, and the rest of the path. A real file of that name comes first.
pub fn locate(context: &Context, path: &Path) -> Result<Option<(Arc<Package>, PathBuf)>> {
    let is_piped = |outer: &Path| context.recall::<Package>(outer).is_some();
    let split = paths::splits(path).find(|(outer, _)| outer.is_file() || is_piped(outer));
    let Some((outer, name)) = split.filter(|_| path.symlink_metadata().is_err()) else {
        return Ok(None);
    };
    let package = match Package::recall(context, &outer) {
        Some(package) => Some(package),
        None => Package::open(context, &outer, open_with_metadata(context, &outer)?.0)?,
    };
    package
        .ok_or_else(|| Error::refused("this is no package").in_file(&outer))?
        .innermost(name)
        .map(Some)
}

/// Whether `path` leads to a regular file, on disk or in a package.
pub fn is_file(context: &Context, path: &Path) -> bool {
    path.is_file()
        || locate(context, path)
            .ok()
            .flatten()
            .is_some_and(|(package, name)| package.find(&name).is_some())
}

/// `name` as seen from the folder of the file that `path` leads to, on disk or in a package.
pub fn beside(context: &Context, path: &Path, name: &Path) -> PathBuf {
    let Ok(Some((package, inner))) = locate(context, path) else {
        return paths::real_folder_of(path).join(name);
    };
    let real = package.find(&inner).map_or(&*inner, |(real, _)| real);
    package.path_of(&real.parent().unwrap_or(real).join(name))
}

pub fn open_with_metadata(context: &Context, path: &Path) -> Result<(Region, Metadata)> {
    let (file, metadata) = open_file(path)?;
    let data = match metadata.file_type() {
        kind if kind.is_file() => region(context, path, file, &metadata, false),
        kind if kind.is_dir() => {
            return Err(Error::new(ErrorKind::Io, "this is a folder")
                .hint("name a file")
                .in_file(path));
        }
        _ => saved(context, path, file)?,
    };
    Ok((data, metadata))
}

/// All that `pipe` gives. `path` stands for it in errors.
pub fn saved(context: &Context, path: &Path, mut pipe: impl Read) -> Result<Region> {
    const IN_MEMORY: u64 = 1 << 20;
    let failed = |error| Error::io("read", &error).in_file(path);
    let mut start = Vec::new();
    if (pipe
        .by_ref()
        .take(IN_MEMORY)
        .read_to_end(&mut start)
        .map_err(failed)? as u64)
        < IN_MEMORY
    {
        return Ok(start.into());
    }
    let mut file = tempfile::tempfile().map_err(failed)?;
    io::copy(&mut start.chain(pipe), &mut file).map_err(failed)?;
    nameless(context, path, file)
}

/// A file that cannot be opened again. `label` stands for it in errors.
pub fn nameless(context: &Context, label: &Path, file: File) -> Result<Region> {
    let metadata = file
        .metadata()
        .map_err(|error| Error::io("read", &error).in_file(label))?;
    Ok(region(context, label, file, &metadata, true))
}
