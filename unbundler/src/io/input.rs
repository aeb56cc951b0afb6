//! Input files, read by position: one that shrinks gives an error, where a mapped one would end the process.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use fatbundle_format::{Error, ErrorKind, Region, Result, Source};

use super::system::{self, Identity};
use crate::Context;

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
        self.context.files().kept.fetch_sub(self.kept.is_some().into(), Relaxed);
    }
}

fn changed() -> Error {
    Error::new(ErrorKind::Io, "the file changed while it was read").hint("run the command again once it is complete")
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
        let recent = self.context.files().recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, file)) = recent.iter().find(|(number, _)| *number == self.number) {
            return Ok(file.clone());
        }
        drop(recent);
        let (file, metadata) = open_file(&self.path)?;
        let is_same = (system::identity(&self.path, &metadata), metadata.len()) == self.identity;
        if is_same { Ok(self.remember(file)) } else { Err(changed()) }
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
    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        self.with_file(|file| {
            while !buffer.is_empty() {
                match system::read_at(file, buffer, offset) {
                    Ok(0) => return Err(changed().at(offset)),
                    Ok(len) => (offset, buffer) = (offset + len as u64, &mut std::mem::take(&mut buffer)[len..]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(Error::io("read", &error).at(offset)),
                }
            }
            Ok(())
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
    let (files, identity) = (context.files(), (system::identity(path, metadata), metadata.len()));
    let number = files.opened.fetch_add(1, Relaxed);
    let mut input = InputFile { context: context.clone(), number, path: path.into(), identity, kept: None };
    if keep || files.kept.load(Relaxed) < KEPT_OPEN {
        files.kept.fetch_add(1, Relaxed);
        input.kept = Some(file);
    } else {
        input.remember(file);
    }
    Region::new(metadata.len(), input)
}

/// `-` is standard input. That, and any other pipe, is first saved to a nameless file.
pub fn open(context: &Context, path: &Path) -> Result<Region> {
    if path == Path::new("-") {
        saved(context, path, io::stdin().lock())
    } else {
        Ok(open_with_metadata(context, path)?.0)
    }
}

pub fn open_with_metadata(context: &Context, path: &Path) -> Result<(Region, Metadata)> {
    let (file, metadata) = open_file(path)?;
    let data = match metadata.file_type() {
        kind if kind.is_file() => region(context, path, file, &metadata, false),
        kind if kind.is_dir() => {
            return Err(Error::new(ErrorKind::Io, "this is a folder").hint("name a file").in_file(path));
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
    if (pipe.by_ref().take(IN_MEMORY).read_to_end(&mut start).map_err(failed)? as u64) < IN_MEMORY {
        return Ok(start.into());
    }
    let mut file = tempfile::tempfile().map_err(failed)?;
    io::copy(&mut start.chain(pipe), &mut file).map_err(failed)?;
    nameless(context, path, file)
}

/// A file that cannot be opened again. `label` stands for it in errors.
pub fn nameless(context: &Context, label: &Path, file: File) -> Result<Region> {
    let metadata = file.metadata().map_err(|error| Error::io("read", &error).in_file(label))?;
    Ok(region(context, label, file, &metadata, true))
}
