//! Files that appear together or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, ErrorKind, Region, Result, stream};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::context::CleanupGuard;
use fatbundle_unbundler::io::paths::{self, Destination, folder_of};
use fatbundle_unbundler::io::system;
use tempfile::TempPath;

use super::attributes::Replaced;
use super::copier::Copier;
use super::open::{OpenFile, OpenOutput};
use super::rights::require_own_or_not_sticky;
use super::temporary::{self, Staged, Sweep};
use super::{Attributes, Content, Inputs, Rights, content};

/// From this size on, a file's blocks are reserved before it is written.
const PREALLOCATED_BYTES: u64 = 1 << 20;

/// A batch of files is worth a thread once it costs as much as writing this many bytes.
const WORTH_A_THREAD: u64 = 1 << 20;

/// Creating a file costs as much as writing this many bytes.
const COST_OF_A_FILE: u64 = 32 << 10;

/// Files that appear together or not at all.
pub struct Outputs {
    context: Context,
    inputs: Arc<Inputs>,
    staged: Vec<Staged>,
    /// The files that have their names already. They are deleted again unless all outputs succeed.
    named: Vec<TempPath>,
    /// Pipes and devices cannot be replaced, so they are written in place, once all files are whole.
    streams: Vec<(PathBuf, Region)>,
    copier: Copier,
    guard: Option<CleanupGuard>,
    /// Whether a power cut could cost an old file, unless the new ones are on the disk first.
    must_sync: bool,
    /// Whether the files lie in a folder that nobody sees yet, and so need no temporary names.
    is_hidden: bool,
    sweep: Sweep,
    /// Whether a file that replaces none gets its name as soon as it is whole.
    names_at_once: bool,
}

impl Outputs {
    /// Returns outputs that get the rights of any new file, as those of a linker do.
    pub fn new(context: &Context) -> Self {
        Self::from_inputs(context, &Inputs::default())
    }

    /// Returns outputs that are made from `inputs`.
    pub fn from_inputs(context: &Context, inputs: &Inputs) -> Self {
        Self::sharing(context, Arc::new(inputs.clone()))
    }

    fn sharing(context: &Context, inputs: Arc<Inputs>) -> Self {
        Self {
            context: context.clone(),
            inputs,
            staged: Vec::new(),
            streams: Vec::new(),
            copier: Copier::new(context),
            guard: None,
            must_sync: false,
            is_hidden: false,
            sweep: Sweep::Never,
            names_at_once: false,
            named: Vec::new(),
        }
    }

    /// Writes straight to the files' own names, as they lie in a folder that nobody sees yet.
    pub fn in_hidden_folder(mut self) -> Self {
        self.is_hidden = true;
        self
    }

    /// Lets each new file of [`Self::stage_all`] appear as soon as it is whole, without a rename.
    ///
    /// A failure still leaves none of them. No path may be staged twice.
    pub fn one_by_one(mut self) -> Self {
        self.names_at_once = true;
        self
    }

    /// Lets the next run that holds the lock on the folder delete what a kill leaves behind.
    pub fn under_lock(mut self) -> Self {
        self.sweep = Sweep::UnderLock;
        self
    }

    /// Returns outputs of the same kind, for another thread. [`Self::absorb`] joins them again.
    pub fn fork(&self) -> Self {
        let mut fork = Self::sharing(&self.context, self.inputs.clone());
        fork.is_hidden = self.is_hidden;
        fork.sweep = self.sweep;
        fork.names_at_once = self.names_at_once;
        fork
    }

    /// Stages a path that the user gave: links are followed, and `-` is standard output.
    pub fn stage(&mut self, path: &Path, content: impl Into<Content>) -> Result<()> {
        self.stage_with(path, content.into(), Attributes::default())
    }

    /// Works as [`Self::stage`] does, with other attributes than the default.
    pub fn stage_with(
        &mut self,
        path: &Path,
        content: Content,
        attributes: Attributes,
    ) -> Result<()> {
        let staged = match paths::destination(path) {
            Ok(Some(destination)) => self.stage_file(destination, content, attributes),
            Ok(None) => content
                .into_region(&self.context)
                .map(|data| self.streams.push((path.into(), data))),
            Err(error) => Err(error),
        };
        staged.map_err(|error| error.in_file(path))
    }

    fn stage_file(
        &mut self,
        to: Destination,
        content: Content,
        attributes: Attributes,
    ) -> Result<()> {
        let replaced = self.replaced_at(&to)?;

        // ext4 flushes a file that replaces another before the rename, unless it was preallocated.
        let may_preallocate = replaced.is_none() || self.must_sync;
        let attributes = attributes.settled(&self.inputs, replaced);
        let temporary = self.fill(folder_of(&to.path), content, &attributes, may_preallocate)?;
        self.add(Staged {
            temporary,
            destination: to.path,
        });
        Ok(())
    }

    /// Writes a file without a name, and then gives it one that is free. Returns whether that worked.
    fn write_and_name(&mut self, path: &Path, data: &Region) -> Result<bool> {
        // The hash of a compressed stream is checked only after its last file.
        if stream::is_compressed(data) {
            return Ok(false);
        }
        let attributes = Attributes::default().settled(&self.inputs, None);
        let Ok(file) = system::create_nameless(folder_of(path), attributes.first_mode()) else {
            return Ok(false);
        };
        self.guard.get_or_insert_with(|| self.context.guard());
        self.write(&file, path, data.clone().into(), &attributes, true)?;
        if system::give_name(&file, path).is_err() {
            return Ok(false);
        }
        let named = TempPath::try_from_path(path);
        self.named
            .push(named.map_err(|error| Error::io("create the file", &error))?);
        Ok(true)
    }

    /// Returns the file that a write `to` there replaces. Fails where no output may replace it.
    fn replaced_at(&mut self, to: &Destination) -> Result<Option<Replaced>> {
        let Some(metadata) = &to.existing else {
            return Ok(None);
        };
        let identity = system::identity(&to.path, metadata);
        self.inputs.require_replaceable(&identity)?;
        require_own_or_not_sticky(&to.path, metadata)?;
        self.sync_before_renaming();

        let rights = Rights::of(&to.path, metadata);
        Ok(Some(Replaced {
            rights: rights.map_err(|error| Error::io("read the file's rights", &error))?,
            is_input: self.inputs.changes(&identity),
        }))
    }

    /// Has the new files reach the disk before they get their names, as old ones go for them.
    pub fn sync_before_renaming(&mut self) {
        self.must_sync |= self.context.syncs();
    }

    /// Opens a path that the user gave, to be written bit by bit. [`Self::close`] stages it.
    pub fn open(&mut self, path: &Path) -> Result<OpenOutput> {
        let open = match paths::destination(path) {
            Ok(Some(destination)) => self.open_file(destination),
            Ok(None) => OpenOutput::of_stream(path),
            Err(error) => Err(error),
        };
        open.map_err(|error| error.in_file(path))
    }

    fn open_file(&mut self, to: Destination) -> Result<OpenOutput> {
        let replaced = self.replaced_at(&to)?;
        let attributes = Attributes::default().settled(&self.inputs, replaced);
        let (file, temporary) = self.create_temporary(folder_of(&to.path), &attributes)?;
        OpenOutput::of_file(OpenFile {
            file,
            staged: Staged {
                temporary,
                destination: to.path,
            },
            attributes,
        })
    }

    /// Stages an `output` that is whole now.
    pub fn close(&mut self, output: OpenOutput) -> Result<()> {
        if let Some(open) = output.finish()? {
            give_attributes(&open.file, &open.staged.temporary, &open.attributes)?;
            self.add(open.staged);
        }
        Ok(())
    }

    /// Stages a name that comes from an input: whatever has it is replaced, and no link is followed.
    pub fn stage_named(
        &mut self,
        path: &Path,
        content: impl Into<Content>,
        attributes: Attributes,
    ) -> Result<()> {
        let attributes = attributes.settled(&self.inputs, None);
        let staged = if self.is_hidden {
            system::create(path, attributes.first_mode())
                .map_err(|error| Error::io("create the file", &error))
                .and_then(|file| self.write(&file, path, content.into(), &attributes, true))
        } else {
            self.fill(folder_of(path), content.into(), &attributes, true)
                .and_then(|temporary| self.name(temporary, path.into()))
        };
        staged.map_err(|error| error.in_file(path))
    }

    /// Stages the files on all cores.
    ///
    /// Those that come out of one compressed stream must follow one another, in its order.
    pub fn stage_all(&mut self, files: &[(&PathBuf, Region)]) -> Result<()> {
        let batches = batches(files);
        let forks = self.context.map(&batches, |batch| {
            let mut fork = self.fork();
            for (path, data) in *batch {
                fork.stage_one_of_many(path, data)?;
            }
            fork.settle()?;
            Ok(fork)
        });
        for fork in forks {
            self.absorb(fork?)?;
        }
        Ok(())
    }

    fn stage_one_of_many(&mut self, path: &Path, data: &Region) -> Result<()> {
        if self.is_hidden {
            return self.stage_named(path, data.clone(), Attributes::default());
        }
        if self.names_at_once {
            let written = self.write_and_name(path, data);
            if written.map_err(|error| error.in_file(path))? {
                return Ok(());
            }
            // What has stopped this file is likely to stop the next.
            self.names_at_once = false;
        }
        self.stage(path, data.clone())
    }

    /// Writes a file whose name depends on what is in it. [`Self::name`] gives it that.
    pub fn stage_unnamed(
        &mut self,
        folder: &Path,
        content: impl Into<Content>,
    ) -> Result<TempPath> {
        let attributes = Attributes::default().settled(&self.inputs, None);
        self.fill(folder, content.into(), &attributes, true)
            .map_err(|error| error.in_file(folder))
    }

    /// Says which name a temporary file is to get.
    pub fn name(&mut self, temporary: TempPath, destination: PathBuf) -> Result<()> {
        if !self.is_hidden
            && let Ok(metadata) = destination.symlink_metadata()
        {
            self.inputs
                .require_replaceable(&system::identity(&destination, &metadata))?;
        }
        self.add(Staged {
            temporary,
            destination,
        });
        Ok(())
    }

    pub(crate) fn add(&mut self, staged: Staged) {
        self.staged.push(staged);
    }

    pub(super) fn staged_mut(&mut self) -> &mut [Staged] {
        &mut self.staged
    }

    /// Returns the files that are staged so far.
    pub fn staged(&self) -> &[Staged] {
        &self.staged
    }

    fn fill(
        &mut self,
        folder: &Path,
        content: Content,
        attributes: &Attributes,
        may_preallocate: bool,
    ) -> Result<TempPath> {
        let (file, path) = self.create_temporary(folder, attributes)?;
        self.write(&file, &path, content, attributes, may_preallocate)?;
        Ok(path)
    }

    fn create_temporary(
        &mut self,
        folder: &Path,
        attributes: &Attributes,
    ) -> Result<(File, TempPath)> {
        self.guard.get_or_insert_with(|| self.context.guard());
        let mode = attributes.first_mode();
        temporary::make_in(folder, self.sweep, |path| system::create(path, mode))
            .map_err(|error| Error::io("create the file", &error))
    }

    fn write(
        &mut self,
        mut file: &File,
        path: &Path,
        content: Content,
        attributes: &Attributes,
        may_preallocate: bool,
    ) -> Result<()> {
        match content {
            Content::Compressed(raw, compression) => {
                content::compress(&self.context, &raw, compression, &mut file)?;
            }
            Content::Plain(data) => {
                let is_large = data.len() >= PREALLOCATED_BYTES && !stream::is_compressed(&data);
                if may_preallocate && is_large && !super::copier::is_sparse(&data) {
                    system::preallocate(file, 0, data.len());
                }
                self.copier.write_file(&data, file)?;
            }
        }

        give_attributes(file, path, attributes)
    }

    /// Takes over what another thread has staged.
    pub fn absorb(&mut self, mut other: Outputs) -> Result<()> {
        other.copier.check_stream()?;
        self.guard = self.guard.take().or(other.guard);
        self.must_sync |= other.must_sync;
        self.staged.append(&mut other.staged);
        self.named.append(&mut other.named);
        self.streams.append(&mut other.streams);
        Ok(())
    }

    /// Checks the hash of the compressed bundle that was last read, and frees what reading it took.
    pub fn settle(&mut self) -> Result<()> {
        std::mem::replace(&mut self.copier, Copier::new(&self.context)).check_stream()
    }

    /// Does all that can fail before the first rename, and returns the files that wait for it.
    pub(crate) fn prepare(&mut self) -> Result<Vec<Staged>> {
        self.settle()?;
        if self.must_sync {
            let _span = tracing::info_span!("sync", files = self.staged.len()).entered();
            let synced = self.context.map(&self.staged, |staged| {
                system::sync(&staged.temporary)
                    .map_err(|error| Error::io("write", &error).in_file(&staged.destination))
            });
            synced.into_iter().collect::<Result<()>>()?;
        }
        self.write_streams()?;
        self.context.check()?;
        Ok(std::mem::take(&mut self.staged))
    }

    fn write_streams(&mut self) -> Result<()> {
        if self.streams.is_empty() {
            return Ok(());
        }
        let copier = Copier::new(&self.context);
        let streams = std::mem::take(&mut self.streams);
        match self
            .context
            .wait_for(move || write_streams(copier, &streams))
        {
            Err(error) if error.kind() == ErrorKind::ClosedPipe && !self.staged.is_empty() => {
                let cause = format!("{error}, so no other output was written");
                Err(Error::new(ErrorKind::Io, cause))
            }
            written => written,
        }
    }

    /// Renames the files in the order of staging. If one fails, the earlier ones are put back.
    pub fn commit(mut self) -> Result<()> {
        let mut waiting = self.prepare()?.into_iter().peekable();
        let mut done: Vec<(PathBuf, Option<TempPath>)> = Vec::new();
        while let Some(mut staged) = waiting.next() {
            let may_be_undone = waiting.peek().is_some();
            match rename(&mut staged, may_be_undone) {
                Ok(old) => done.push((staged.destination, old)),
                Err(error) => {
                    put_back(done);
                    return Err(Error::io("replace the file", &error).in_file(&staged.destination));
                }
            }
        }
        for named in &mut self.named {
            named.disable_cleanup(true);
        }
        Ok(())
    }
}

fn give_attributes(file: &File, path: &Path, attributes: &Attributes) -> Result<()> {
    if let Some(time) = attributes.modified {
        let set = file.set_modified(time);
        set.map_err(|error| Error::io("set the file's time", &error))?;
    }
    if let Some(rights) = &attributes.rights {
        let given = rights.give_to(file, path);
        given.map_err(|error| Error::io("set the file's rights", &error))?;
    }
    Ok(())
}

/// Cuts the files into runs that are worth a thread, and keeps those of one stream together.
fn batches<'a, 'b>(files: &'a [(&'b PathBuf, Region)]) -> Vec<&'a [(&'b PathBuf, Region)]> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut cost = 0;
    for (position, (_, data)) in files.iter().enumerate() {
        cost += data.len() + COST_OF_A_FILE;
        let is_last_of_batch = files.get(position + 1).is_none_or(|(_, next)| {
            cost >= WORTH_A_THREAD && !(stream::is_compressed(data) && data.same_source(next))
        });
        if is_last_of_batch {
            batches.push(&files[start..=position]);
            start = position + 1;
            cost = 0;
        }
    }
    batches
}

fn write_streams(mut copier: Copier, streams: &[(PathBuf, Region)]) -> Result<()> {
    for (path, data) in streams {
        let written = if path == Path::new("-") {
            copier.write_stream(data, &mut io::stdout().lock())
        } else {
            File::create(path)
                .map_err(|error| Error::io("open", &error))
                .and_then(|mut file| copier.write_stream(data, &mut file))
        };
        written.map_err(|error| error.in_file(path))?;
    }
    copier.check_stream()
}

/// Gives a file its name. Returns a second name for the file that it replaced, if that is wanted.
fn rename(staged: &mut Staged, keeps_old: bool) -> io::Result<Option<TempPath>> {
    let mut old = None;
    if keeps_old && staged.destination.symlink_metadata().is_ok() {
        old = Some(second_name(&staged.destination)?);
    }
    system::replace(&staged.temporary, &staged.destination)?;
    staged.temporary.disable_cleanup(true);
    Ok(old)
}

fn second_name(path: &Path) -> io::Result<TempPath> {
    if path.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let made = temporary::make_in(folder_of(path), Sweep::Never, |copy| {
        match fs::hard_link(path, copy) {
            // Not every file system has hard links.
            Err(_) if !copy.exists() => fs::copy(path, copy).map(drop),
            linked => linked,
        }
    });
    made.map(|((), copy)| copy)
}

/// Nothing more can be done where this fails too.
fn put_back(done: Vec<(PathBuf, Option<TempPath>)>) {
    for (path, old) in done.into_iter().rev() {
        let _ = match old {
            Some(old) => system::replace(&old, &path),
            None => fs::remove_file(&path),
        };
    }
}
