//! Input files, read by position. One that shrinks gives an error, where a mapped one would end
//! the process.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use fatbundle_format::{Error, ErrorKind, Region, Result, Source};

use super::spool::Spool;
use super::system::{self, Identity};
use crate::Context;

/// So many bytes from the start of a file are read only once.
const HEAD_BYTES: u64 = 512;

/// The bytes of a file on disk.
pub struct DiskFile {
    context: Context,
    number: u64,
    path: PathBuf,
    identity: Identity,
    len: u64,
    /// It is `None` where too many files are open, so that this one is opened again when needed.
    kept: Option<File>,
    /// Its first bytes, which every reader looks at. Only a file that is kept open holds them.
    head: OnceLock<Box<[u8]>>,
}

impl Drop for DiskFile {
    fn drop(&mut self) {
        if self.kept.is_some() {
            self.context.open_files().release();
        }
    }
}

impl DiskFile {
    /// Calls `work` with the open file.
    pub fn with_file<T>(&self, work: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let result = self.context.check().and_then(|()| match &self.kept {
            Some(file) => work(file),
            None => work(&*self.reopen()?),
        });
        result.map_err(|error| error.in_file(&self.path))
    }

    fn reopen(&self) -> Result<std::sync::Arc<File>> {
        let open_files = self.context.open_files();
        if let Some(file) = open_files.recall(self.number) {
            return Ok(file);
        }

        let (file, metadata) = open_file(&self.path)?;
        if system::identity(&self.path, &metadata) != self.identity || metadata.len() != self.len {
            return Err(changed());
        }
        Ok(open_files.remember(self.number, file))
    }

    fn read_from_disk(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.with_file(|file| {
            system::read_exact_at(file, buffer, offset).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => changed().at(offset),
                _ => Error::io("read", &error).at(offset),
            })
        })
    }

    fn head(&self) -> Result<&[u8]> {
        if let Some(head) = self.head.get() {
            return Ok(head);
        }
        let mut head = vec![0; self.len.min(HEAD_BYTES) as usize];
        self.read_from_disk(0, &mut head)?;
        Ok(self.head.get_or_init(|| head.into()))
    }
}

impl Source for DiskFile {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset + buffer.len() as u64;
        if self.kept.is_none() || end > HEAD_BYTES {
            return self.read_from_disk(offset, buffer);
        }
        buffer.copy_from_slice(&self.head()?[offset as usize..end as usize]);
        Ok(())
    }

    fn locate(&self, offset: u64, error: Error) -> Error {
        error.at(offset).in_file(&self.path)
    }
}

fn changed() -> Error {
    Error::new(ErrorKind::Io, "the file changed while it was read")
        .hint("run the command again once it is complete")
}

fn open_file(path: &Path) -> Result<(File, Metadata)> {
    let file = File::open(path).map_err(|error| Error::io("open", &error).in_file(path))?;
    let metadata = file
        .metadata()
        .map_err(|error| Error::io("open", &error).in_file(path))?;
    Ok((file, metadata))
}

/// Opens a file on disk. `-` is standard input, which like any pipe is saved first.
pub fn open(context: &Context, path: &Path) -> Result<Region> {
    if path == Path::new("-") {
        return save(context, path, io::stdin().lock());
    }
    let (data, _) = open_with_metadata(context, path)?;
    Ok(data)
}

/// Opens a file on disk, and also returns what the system knows about it.
pub fn open_with_metadata(context: &Context, path: &Path) -> Result<(Region, Metadata)> {
    let (file, metadata) = open_file(path)?;
    if metadata.is_dir() {
        let error = Error::new(ErrorKind::Io, "this is a folder");
        return Err(error.hint("name a file").in_file(path));
    }
    if !metadata.is_file() {
        return Ok((save(context, path, file)?, metadata));
    }

    let open_files = context.open_files();
    let mut source = DiskFile {
        context: context.clone(),
        number: open_files.new_number(),
        path: path.into(),
        identity: system::identity(path, &metadata),
        len: metadata.len(),
        kept: None,
        head: OnceLock::new(),
    };
    if open_files.try_keep() {
        source.kept = Some(file);
    } else {
        open_files.remember(source.number, file);
    }
    Ok((Region::new(metadata.len(), source), metadata))
}

/// Returns whether `path` is standard input, a pipe or a device, and so can be read only once.
pub fn is_pipe(path: &Path) -> bool {
    let is_special = path
        .metadata()
        .is_ok_and(|found| !found.is_file() && !found.is_dir());
    path == Path::new("-") || is_special
}

/// Opens such a pipe, to be read as it comes.
pub fn open_pipe(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    let (file, _) = open_file(path)?;
    Ok(Box::new(file))
}

/// Returns all that `pipe` gives. `path` stands for it in errors.
pub fn save(context: &Context, path: &Path, mut pipe: impl Read) -> Result<Region> {
    let saved = Spool::new(context).write_with(|output| {
        io::copy(&mut pipe, output)
            .map(drop)
            .map_err(|error| super::spool::failure("read", error))
    });
    saved.map_err(|error| error.in_file(path))
}
