//! The one way in which files are written: to temporary files first, renamed once all are whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use fatbundle_format::container::Compression;
use fatbundle_format::{Error, ErrorKind, Region, Result};
use tempfile::TempPath;

pub use super::attributes::Attributes;
use super::context::CleanupGuard;
use super::executor::{self, Executor};
use super::paths::{destination, folder_of, pending_path, resolve};
use super::{input, system};
use crate::Context;

pub const TEMPORARY_PREFIX: &str = ".fatbundle-";
const PREALLOCATED_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub enum Content {
    Plain(Region),
    /// A bundle that is compressed as it is written.
    Compressed(Region, Compression),
}

impl From<Region> for Content {
    fn from(region: Region) -> Self {
        Self::Plain(region)
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Plain(bytes.into())
    }
}

impl Content {
    /// The final bytes, so that something can be laid out around them. Large compressed ones wait in a nameless file.
    pub fn into_region(self, context: &Context) -> Result<Region> {
        const IN_MEMORY: u64 = 1 << 20;
        let Self::Compressed(raw, compression) = self else {
            return Ok(self.raw().clone());
        };
        if raw.len() < IN_MEMORY {
            let mut bytes = io::Cursor::new(Vec::new());
            executor::compress(context, &raw, compression, &mut bytes)?;
            return Ok(bytes.into_inner().into());
        }
        let (_guard, folder) = (context.guard(), std::env::temp_dir());
        let mut file = tempfile::tempfile()
            .map_err(|error| Error::io("create a temporary file", &error).in_file(&folder))?;
        executor::compress(context, &raw, compression, &mut file)
            .map_err(|error| error.in_file(&folder))?;
        input::nameless(context, &folder, file)
    }

    fn raw(&self) -> &Region {
        let (Self::Plain(raw) | Self::Compressed(raw, _)) = self;
        raw
    }
}

/// A whole file that does not have its name yet.
pub struct Temporary(TempPath);

impl Temporary {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// What makes its name unlike that of any other file.
    pub fn random_part(&self) -> String {
        self.0
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(TEMPORARY_PREFIX, "")
    }
}

/// Files that appear together or not at all.
pub struct Outputs {
    context: Context,
    renames: Vec<(TempPath, PathBuf)>,
    /// Pipes and devices cannot be replaced, so they are written in place, once all files are whole.
    streams: Vec<(PathBuf, Region)>,
    executor: Executor,
    guard: Option<CleanupGuard>,
    /// Whether a power cut could cost a user's old file, unless the new ones are on the disk before they are renamed.
    must_sync: bool,
    is_direct: bool,
}

pub fn write(context: &Context, path: &Path, content: impl Into<Content>) -> Result<()> {
    let mut outputs = Outputs::new(context);
    outputs.stage(path, content)?;
    outputs.commit()
}

/// Writes two files that belong together. If a kill comes between the renames, [`finish_pair`] completes them.
pub fn write_pair(
    context: &Context,
    first: (&Path, Content),
    second: (&Path, Content),
) -> Result<()> {
    let _guard = context.guard();
    let (mut whole, mut renamed) = (Outputs::new(context), Outputs::new(context));
    for (path, content) in [&first, &second] {
        whole.stage(path, content.clone())?;
    }
    let destinations: Vec<PathBuf> = whole
        .renames
        .iter_mut()
        .map(|(_, path)| std::mem::replace(path, pending_path(path)))
        .collect();
    whole.commit()?;
    for path in destinations {
        let pending = TempPath::try_from_path(pending_path(&path))
            .map_err(|error| Error::io("find the file", &error).in_file(&path))?;
        renamed.renames.push((pending, path));
    }
    renamed.commit()
}

/// Says whether there was an update to complete. One of files that were since deleted or rebuilt is dropped.
pub fn finish_pair(first: &Path, second: &Path) -> Result<bool> {
    let modified = |path: &Path| {
        path.metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    };
    // Both files are whole once the second is pending.
    let is_whole =
        first.exists() && second.exists() && modified(second) <= modified(&pending_path(second));
    for path in [first, second]
        .into_iter()
        .filter(|path| pending_path(path).exists())
    {
        let destination = destination(path)?.unwrap_or(path.into());
        let done = if is_whole {
            fs::rename(pending_path(path), destination)
        } else {
            fs::remove_file(pending_path(path))
        };
        done.map_err(|error| Error::io("complete an earlier update", &error).in_file(path))?;
    }
    Ok(is_whole)
}

impl Outputs {
    pub fn new(context: &Context) -> Self {
        let (renames, streams, executor) = (Vec::new(), Vec::new(), Executor::new(context));
        Self {
            context: context.clone(),
            renames,
            streams,
            executor,
            guard: None,
            must_sync: false,
            is_direct: false,
        }
    }

    /// For a new folder that nobody sees yet, whose files need no temporary names.
    pub fn in_hidden_folder(context: &Context) -> Self {
        Self {
            is_direct: true,
            ..Self::new(context)
        }
    }

    /// For a path that the user gave: links are followed, and `-` is standard output.
    pub fn stage(&mut self, path: &Path, content: impl Into<Content>) -> Result<()> {
        self.stage_with(path, content.into(), Attributes::default())
    }

    /// Stages the files in parallel. Those that come out of one compressed stream must follow one another, in its order.
    pub fn stage_all(&mut self, files: &[(&PathBuf, Region)]) -> Result<()> {
        const WORTH_A_THREAD: u64 = 1 << 20;
        let cost = |files: &[(&PathBuf, Region)]| {
            files
                .iter()
                .map(|(_, data)| data.len() + (32 << 10))
                .sum::<u64>()
        };
        let mut batches: Vec<Vec<(&PathBuf, Region)>> = Vec::new();
        for run in files.chunk_by(|(_, a), (_, b)| {
            fatbundle_format::stream::is_compressed(a) && a.same_source(b)
        }) {
            match batches
                .last_mut()
                .filter(|batch| cost(batch) < WORTH_A_THREAD)
            {
                Some(batch) => batch.extend_from_slice(run),
                None => batches.push(run.to_vec()),
            }
        }
        let staged = self.context.map(&batches, |batch| {
            let mut outputs = Self {
                is_direct: self.is_direct,
                ..Self::new(&self.context)
            };
            batch
                .iter()
                .try_for_each(|(path, data)| match self.is_direct {
                    true => outputs.stage_named(path, data.clone(), Attributes::default()),
                    false => outputs.stage(path, data.clone()),
                })?;
            outputs.settle().map(|()| outputs)
        });
        staged
            .into_iter()
            .try_for_each(|outputs| self.absorb(outputs?))
    }

    pub fn stage_with(
        &mut self,
        path: &Path,
        content: Content,
        attributes: Attributes,
    ) -> Result<()> {
        let Some((destination, old)) = resolve(path).map_err(|error| error.in_file(path))? else {
            self.streams
                .push((path.into(), content.into_region(&self.context)?));
            return Ok(());
        };
        self.must_sync |= old.is_some() && self.context.syncs();
        let attributes = old
            .as_ref()
            .map_or(attributes, |old| attributes.replacing(old));
        let temporary = self
            .fill(
                folder_of(&destination),
                content,
                attributes,
                old.is_none() || self.must_sync,
            )
            .map_err(|error| error.in_file(path))?;
        self.renames.push((temporary.0, destination));
        Ok(())
    }

    /// For a name that comes from an input: whatever has that name is replaced, and no link is followed.
    pub fn stage_named(
        &mut self,
        path: &Path,
        content: impl Into<Content>,
        attributes: Attributes,
    ) -> Result<()> {
        if self.is_direct {
            let file = File::create_new(path).map_err(|error| Error::io("create the file", &error));
            return file
                .and_then(|file| self.write(file, content.into(), attributes, true))
                .map_err(|error| error.in_file(path));
        }
        let temporary = self
            .fill(folder_of(path), content.into(), attributes, true)
            .map_err(|error| error.in_file(path))?;
        self.name(temporary, path.into());
        Ok(())
    }

    /// As [`Self::stage_named`], for a user's own file that is at risk until the new one is on the disk.
    pub fn stage_over(
        &mut self,
        path: &Path,
        content: impl Into<Content>,
        attributes: Attributes,
    ) -> Result<()> {
        self.must_sync |= path.symlink_metadata().is_ok() && self.context.syncs();
        self.stage_named(path, content, attributes)
    }

    /// For a file whose name depends on what is in it.
    pub fn stage_unnamed(
        &mut self,
        folder: &Path,
        content: impl Into<Content>,
    ) -> Result<Temporary> {
        self.fill(folder, content.into(), Attributes::default(), true)
            .map_err(|error| error.in_file(folder))
    }

    pub fn name(&mut self, temporary: Temporary, path: PathBuf) {
        self.renames.push((temporary.0, path));
    }

    fn fill(
        &mut self,
        folder: &Path,
        content: Content,
        attributes: Attributes,
        is_new: bool,
    ) -> Result<Temporary> {
        self.guard.get_or_insert_with(|| self.context.guard());
        let created = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .make_in(folder, |path| File::create_new(path));
        let (file, path) = created
            .map_err(|error| Error::io("create the file", &error))?
            .into_parts();
        self.write(file, content, attributes, is_new)
            .map(|()| Temporary(path))
    }

    fn write(
        &mut self,
        mut file: File,
        content: Content,
        attributes: Attributes,
        is_new: bool,
    ) -> Result<()> {
        let failed = |error| Error::io("write", &error);
        attributes.before_writing(&file).map_err(failed)?;
        match &content {
            Content::Compressed(raw, compression) => {
                executor::compress(&self.context, raw, *compression, &mut file)?
            }
            Content::Plain(data) => {
                // ext4 flushes a file that replaces another before the rename, but not one that was preallocated.
                if is_new
                    && data.len() >= PREALLOCATED_BYTES
                    && !fatbundle_format::stream::is_compressed(data)
                {
                    system::preallocate(&file, data.len());
                }
                self.executor.write_file(data, &file)?;
            }
        }
        attributes.after_writing(&file).map_err(failed)
    }

    /// Takes over what another thread has staged.
    pub fn absorb(&mut self, mut other: Outputs) -> Result<()> {
        other.executor.check_stream()?;
        self.guard = self.guard.take().or(other.guard);
        self.must_sync |= other.must_sync;
        self.renames.append(&mut other.renames);
        self.streams.append(&mut other.streams);
        Ok(())
    }

    /// Checks the hash of the compressed bundle that was last read from, and frees what reading it took.
    pub fn settle(&mut self) -> Result<()> {
        std::mem::replace(&mut self.executor, Executor::new(&self.context)).check_stream()
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Path> {
        self.renames.iter().map(|(_, path)| path.as_path())
    }

    /// Renames the files in the order of staging. If one fails, the earlier ones are put back.
    pub fn commit(mut self) -> Result<()> {
        self.settle()?;
        if self.must_sync {
            let sync = |(file, path): &(TempPath, PathBuf)| {
                system::sync(file).map_err(|error| Error::io("write", &error).in_file(path))
            };
            self.context
                .map(&self.renames, sync)
                .into_iter()
                .collect::<Result<()>>()?;
        }
        if !self.streams.is_empty() {
            let (executor, streams) = (
                Executor::new(&self.context),
                std::mem::take(&mut self.streams),
            );
            self.context
                .wait_for(move || write_streams(executor, &streams))
                .map_err(|error| match error.kind() {
                    ErrorKind::ClosedPipe if !self.renames.is_empty() => Error::new(
                        ErrorKind::Io,
                        format!("{error}, so no other output was written"),
                    ),
                    _ => error,
                })?;
        }
        self.context.check()?;
        let (mut replaced, last) = (Vec::new(), self.renames.len().saturating_sub(1));
        for (position, (mut temporary, path)) in
            std::mem::take(&mut self.renames).into_iter().enumerate()
        {
            let old = (position < last && path.symlink_metadata().is_ok())
                .then(|| keep_copy(&path))
                .transpose();
            match old.and_then(|old| system::replace(&temporary, &path).map(|()| old)) {
                Ok(old) => {
                    temporary.disable_cleanup(true);
                    replaced.push((path, old));
                }
                Err(error) => {
                    for (path, old) in replaced.into_iter().rev() {
                        let _ = old.map_or_else(
                            || fs::remove_file(&path),
                            |old| system::replace(&old, &path),
                        );
                    }
                    return Err(Error::io("replace the file", &error).in_file(&path));
                }
            }
        }
        Ok(())
    }
}

fn write_streams(mut executor: Executor, streams: &[(PathBuf, Region)]) -> Result<()> {
    for (path, data) in streams {
        let written = match path.to_str() {
            Some("-") => executor.write_stream(data, &mut io::stdout().lock()),
            _ => File::create(path)
                .map_err(|error| Error::io("open", &error))
                .and_then(|mut file| executor.write_stream(data, &mut file)),
        };
        written.map_err(|error| error.in_file(path))?;
    }
    executor.check_stream()
}

/// A second name for the file, from which it can be put back.
fn keep_copy(path: &Path) -> io::Result<TempPath> {
    if path.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let link = |copy: &Path| {
        fs::hard_link(path, copy).or_else(|error| {
            if copy.exists() {
                Err(error)
            } else {
                fs::copy(path, copy).map(drop)
            }
        })
    };
    Ok(tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .make_in(folder_of(path), link)?
        .into_temp_path())
}
