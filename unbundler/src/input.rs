//! Input files, read by position: one that shrinks gives an error, where a mapped one would end the process.

use std::cell::RefCell;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fatbundle_format::{Error, ErrorKind, Region, Result, Source};

use crate::system::{self, Identity};

/// Further files are opened again when needed, as an archive may have more members than a process may open.
const KEPT_OPEN: usize = 24;
static OPEN_FILES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static LAST_OPENED: RefCell<Option<(Arc<Origin>, File)>> = const { RefCell::new(None) };
}

struct Origin {
    path: PathBuf,
    identity: Identity,
    len: u64,
}

pub struct InputFile {
    origin: Arc<Origin>,
    kept: Option<File>,
}

impl Drop for InputFile {
    fn drop(&mut self) {
        OPEN_FILES.fetch_sub(self.kept.is_some().into(), Relaxed);
    }
}

fn changed() -> Error {
    Error::new(ErrorKind::Io, "the file changed while it was read").hint("run the command again once it is complete")
}

impl InputFile {
    pub fn with_file<T>(&self, work: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let result = match &self.kept {
            Some(file) => work(file),
            None => LAST_OPENED.with_borrow_mut(|slot| match slot {
                Some((origin, file)) if Arc::ptr_eq(origin, &self.origin) => work(file),
                _ => {
                    let (file, metadata) = open_file(&self.origin.path)?;
                    if system::identity(&self.origin.path, &metadata) != self.origin.identity
                        || metadata.len() != self.origin.len
                    {
                        return Err(changed());
                    }
                    work(&slot.insert((self.origin.clone(), file)).1)
                }
            }),
        };
        result.map_err(|error| error.in_file(&self.origin.path))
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
        error.at(offset).in_file(&self.origin.path)
    }
}

fn open_file(path: &Path) -> Result<(File, Metadata)> {
    let opened = File::open(path).and_then(|file| file.metadata().map(|metadata| (file, metadata)));
    opened.map_err(|error| Error::io("open", &error).in_file(path))
}

fn region(path: &Path, file: File, metadata: &Metadata, keep: bool) -> Region {
    let origin =
        Arc::new(Origin { path: path.into(), identity: system::identity(path, metadata), len: metadata.len() });
    let mut kept = Some(file);
    if keep {
        OPEN_FILES.fetch_add(1, Relaxed);
    } else {
        LAST_OPENED.set(kept.take().map(|file| (origin.clone(), file)));
    }
    Region::new(metadata.len(), InputFile { origin, kept })
}

/// `-` is standard input. That, and any other pipe, is first saved to a nameless file.
pub fn open(path: &Path) -> Result<Region> {
    if path == Path::new("-") { saved(path, io::stdin().lock()) } else { Ok(open_with_metadata(path)?.0) }
}

pub fn open_with_metadata(path: &Path) -> Result<(Region, Metadata)> {
    let (file, metadata) = open_file(path)?;
    let data = match metadata.file_type() {
        kind if kind.is_file() => region(path, file, &metadata, OPEN_FILES.load(Relaxed) < KEPT_OPEN),
        kind if kind.is_dir() => {
            return Err(Error::new(ErrorKind::Io, "this is a folder").hint("name a file").in_file(path));
        }
        _ => saved(path, file)?,
    };
    Ok((data, metadata))
}

/// All that `pipe` gives. `path` stands for it in errors.
pub fn saved(path: &Path, mut pipe: impl Read) -> Result<Region> {
    const IN_MEMORY: u64 = 1 << 20;
    let failed = |error| Error::io("read", &error).in_file(path);
    let mut start = Vec::new();
    if (pipe.by_ref().take(IN_MEMORY).read_to_end(&mut start).map_err(failed)? as u64) < IN_MEMORY {
        return Ok(start.into());
    }
    let mut file = tempfile::tempfile().map_err(failed)?;
    io::copy(&mut start.chain(pipe), &mut file).map_err(failed)?;
    nameless(path, file)
}

/// A file that cannot be opened again. `label` stands for it in errors.
pub fn nameless(label: &Path, file: File) -> Result<Region> {
    let metadata = file.metadata().map_err(|error| Error::io("read", &error).in_file(label))?;
    Ok(region(label, file, &metadata, true))
}

pub fn same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| system::identity(path, &metadata));
    identity(a).is_some_and(|first| Some(first) == identity(b))
}

/// The folder that `path` lies in, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `xMIC.o` for `x.o`, and `libxMIC.a` for `libx.a`.
pub fn companion_of(path: &Path) -> PathBuf {
    system::path_from_bytes(&fatbundle_format::container::mic::companion_name(path.as_os_str().as_encoded_bytes()))
}

/// The folder of the file that `path` leads to, also where that is a link to a file yet to be made.
pub fn real_folder_of(path: &Path) -> PathBuf {
    folder_of(&crate::output::destination(path).ok().flatten().unwrap_or(path.into())).into()
}

/// A file that a user named, or that was found in a folder that they named.
pub struct Found {
    pub path: PathBuf,
    pub named: bool,
    pub error: Option<Error>,
}

/// Replaces each folder by the regular files below it, sorted. Links inside a folder are not followed.
pub fn walk(paths: &[PathBuf]) -> Vec<Found> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() || path == Path::new("-") {
            found.push(Found { path: path.clone(), named: true, error: None });
            continue;
        }
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            match entry {
                Ok(entry) => found.extend(entry.file_type().is_file().then(|| Found {
                    path: entry.into_path(),
                    named: false,
                    error: None,
                })),
                Err(error) => {
                    let path = error.path().unwrap_or(path).to_owned();
                    found.push(Found {
                        error: Some(Error::io("read", &error.into()).in_file(&path)),
                        path,
                        named: true,
                    });
                }
            }
        }
    }
    found
}
