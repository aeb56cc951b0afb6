//! Where the files of an edited image go: into a tar file, or into a folder.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, FilePath, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::spool;
use fatbundle_unbundler::package::Codec;
use fatbundle_unbundler::package::tar::{BLOCK, EntryKind, TarEntry};

use super::entries::SavedEntry;
use crate::edit::FileEdit;
use crate::edit::folder::{FolderEdit, StagedEdit};
use crate::edit::package::compress::{Effort, Encoder};
use crate::edit::package::tar::Headers;

/// Takes the files of an edited image.
pub(in crate::edit) trait ContainerImageOutput {
    /// Takes `entry` as it is.
    fn keep(&mut self, entry: &SavedEntry) -> Result<()>;

    /// Takes a file that has the rights of `model`, and may have its name too.
    fn write(&mut self, name: &Path, data: &Region, model: &SavedEntry) -> Result<()>;

    /// Takes `link`, whose file now has the name `target`.
    fn relink(&mut self, link: &SavedEntry, target: &Path) -> Result<()>;

    /// Hears that `entry` goes.
    fn remove(&mut self, entry: &SavedEntry);
}

/// Writes a tar file, as its files come.
pub(in crate::edit) struct ArchiveOutput<'a> {
    context: Context,
    /// What errors call it.
    path: FilePath,
    encoder: Encoder<Counted<'a>>,
    /// The bytes that were not made, as only their number counts. This is `None` where all are.
    skipped_bytes: Option<u64>,
    /// The names that it has so far, and those of them that the input may not have had.
    names: HashSet<PathBuf>,
    new_names: HashSet<PathBuf>,
}

/// Counts the bytes that go to a writer, or to nowhere.
struct Counted<'a> {
    output: Option<&'a mut dyn Write>,
    len: u64,
}

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(output) = &mut self.output {
            output.write_all(bytes)?;
        }
        self.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.output {
            Some(output) => output.flush(),
            None => Ok(()),
        }
    }
}

impl<'a> ArchiveOutput<'a> {
    /// Starts an archive that is compressed by `codec`. Without an `output`, it is only measured.
    pub(in crate::edit) fn new(
        context: &Context,
        path: FilePath,
        codec: Codec,
        output: Option<&'a mut dyn Write>,
    ) -> Result<Self> {
        let mut skipped_bytes = None;
        if output.is_none() && codec == Codec::Stored {
            skipped_bytes = Some(0);
        }
        let counted = Counted { output, len: 0 };
        let encoder = Encoder::new(context, counted, codec, Effort::LAYER, None);
        Ok(Self {
            context: context.clone(),
            encoder: encoder.map_err(|error| write_failure(error, &path))?,
            path,
            skipped_bytes,
            names: HashSet::new(),
            new_names: HashSet::new(),
        })
    }

    /// Ends the archive, and returns its size.
    pub(in crate::edit) fn finish(mut self) -> Result<u64> {
        self.write_bytes(&[0; 2 * BLOCK as usize])?;
        let path = &self.path;
        let mut counted = self
            .encoder
            .finish()
            .map_err(|it| write_failure(it, path))?;
        counted
            .flush()
            .map_err(|error| write_failure(error, path))?;
        Ok(counted.len + self.skipped_bytes.unwrap_or(0))
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.context.check()?;
        let written = self.encoder.write_all(bytes);
        written.map_err(|error| write_failure(error, &self.path))
    }

    fn write_entry(&mut self, headers: &Headers, data: &Region) -> Result<()> {
        self.write_bytes(&headers.encode())?;
        match &mut self.skipped_bytes {
            Some(skipped) => *skipped += data.len(),
            None => data.for_each_chunk(|chunk| self.write_bytes(chunk))?,
        }
        let padding = data.len().next_multiple_of(BLOCK) - data.len();
        self.write_bytes(&vec![0; padding as usize])
    }
}

fn write_failure(error: io::Error, path: &FilePath) -> Error {
    spool::failure("write", error).in_file(path)
}

fn header_of(entry: &SavedEntry) -> Result<&TarEntry> {
    let header = entry.header.as_ref();
    header.ok_or_else(|| Error::refused("the output of a folder must be a folder"))
}

/// Returns `name` spelt as the archive spells the name of `model`.
fn stored_like(name: &Path, model: &TarEntry) -> Vec<u8> {
    if name == model.name {
        return model.stored_name.clone();
    }
    let mut stored = Vec::new();
    if model.stored_name.starts_with(b"./") {
        stored.extend(b"./");
    }
    stored.extend(Name::of_path(name).as_bytes());
    stored
}

impl ContainerImageOutput for ArchiveOutput<'_> {
    fn keep(&mut self, entry: &SavedEntry) -> Result<()> {
        // A new blob may equal one that the input had. Its name then stands for the same bytes.
        if self.new_names.contains(&entry.name) {
            return Ok(());
        }
        self.names.insert(entry.name.clone());
        self.write_entry(&Headers::of(header_of(entry)?), &entry.data)
    }

    fn write(&mut self, name: &Path, data: &Region, model: &SavedEntry) -> Result<()> {
        let is_first = self.names.insert(name.into());
        if name != model.name {
            self.new_names.insert(name.into());
            if !is_first {
                return Ok(());
            }
        }
        let header = header_of(model)?;
        let stored_name = stored_like(name, header);
        let headers = Headers::of(header)
            .named(&stored_name)
            .with_size(data.len());
        self.write_entry(&headers, data)
    }

    fn relink(&mut self, link: &SavedEntry, target: &Path) -> Result<()> {
        let header = header_of(link)?;
        let mut stored_target = stored_like(target, header);
        if header.kind == EntryKind::SymbolicLink {
            let depth = link.name.iter().count().saturating_sub(1);
            stored_target = [&b"../".repeat(depth), Name::of_path(target).as_bytes()].concat();
        }
        self.write_entry(&Headers::of(header).linking_to(&stored_target), &link.data)
    }

    fn remove(&mut self, _: &SavedEntry) {}
}

/// Stages the changes to the folder of an image.
pub(in crate::edit) struct FolderOutput<'a> {
    /// The folder of the image.
    root: PathBuf,
    /// The edit of that folder, or of one above it. Without one, the result is only measured.
    folder: Option<&'a FolderEdit>,
    staged: Vec<StagedEdit>,
    removed: Vec<PathBuf>,
    /// The names that it has so far.
    names: HashSet<PathBuf>,
    size: u64,
}

impl<'a> FolderOutput<'a> {
    /// Starts the new form of the image in `root`.
    pub(in crate::edit) fn new(root: &Path, folder: Option<&'a FolderEdit>) -> Self {
        Self {
            root: root.into(),
            folder,
            staged: Vec::new(),
            removed: Vec::new(),
            names: HashSet::new(),
            size: 0,
        }
    }

    /// Returns the edits, and the size of all files of the image.
    pub(in crate::edit) fn finish(mut self) -> Result<(Vec<StagedEdit>, u64)> {
        if let Some(folder) = self.folder {
            for name in self.removed.iter().filter(|it| !self.names.contains(*it)) {
                let removal = folder.stage(&self.root.join(name), 0, &FileEdit::Remove)?;
                self.staged.push(removal);
            }
        }
        Ok((self.staged, self.size))
    }
}

impl ContainerImageOutput for FolderOutput<'_> {
    fn keep(&mut self, entry: &SavedEntry) -> Result<()> {
        if self.names.insert(entry.name.clone()) {
            self.size += entry.data.len();
        }
        Ok(())
    }

    fn write(&mut self, name: &Path, data: &Region, model: &SavedEntry) -> Result<()> {
        if !self.names.insert(name.into()) {
            return Ok(());
        }
        self.size += data.len();
        if let Some(folder) = self.folder {
            let model = self.root.join(&model.name);
            let staged = folder.stage_like(&self.root.join(name), data, &model)?;
            self.staged.push(staged);
        }
        Ok(())
    }

    /// Only Docker before version 1.10 follows such links, and it reads no folder.
    fn relink(&mut self, link: &SavedEntry, _: &Path) -> Result<()> {
        self.remove(link);
        Ok(())
    }

    fn remove(&mut self, entry: &SavedEntry) {
        self.removed.push(entry.name.clone());
    }
}
