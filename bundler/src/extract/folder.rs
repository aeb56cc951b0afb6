//! The folder that an extraction fills.
//!
//! A new one is filled under a temporary name, which spares a rename for each file.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::context::CleanupGuard;
use fatbundle_unbundler::io::paths::folder_of;
use fatbundle_unbundler::io::system;
use tempfile::TempDir;

use crate::output::{Inputs, Outputs, temporary};

/// What an extraction is made from, and so who may read it.
#[derive(Default)]
pub(super) struct ExtractionSources {
    /// The files, with the folders on the way to them.
    pub files: Inputs,
    /// Those folders alone. The names in them become the names of new folders.
    pub folders: Inputs,
}

/// The folder that an extraction fills.
pub(super) struct OutputFolder<'a> {
    context: &'a Context,
    name: &'a Path,
    inputs: Inputs,
    /// What stands for it until it is whole, if it is new.
    draft: Option<Draft>,
}

struct Draft {
    /// This stands for the outermost folder that is new.
    root: TempDir,
    root_name: PathBuf,
    /// The folder to fill, which is `root` or lies in it.
    path: PathBuf,
    _guard: CleanupGuard,
}

impl<'a> OutputFolder<'a> {
    /// Makes ready to fill the folder `name`, which need not exist.
    pub fn open(context: &'a Context, name: &'a Path, sources: ExtractionSources) -> Result<Self> {
        let outermost_new = name.ancestors().take_while(|it| is_new(it)).last();
        let draft = match outermost_new {
            Some(root_name) => Draft::new(context, root_name, name, &sources).map(Some),
            None => fs::create_dir_all(name).map(|()| None),
        };
        Ok(Self {
            context,
            name,
            inputs: sources.files,
            draft: draft.map_err(|error| not_created(name, &error))?,
        })
    }

    /// Returns whether the folder was there before, and so may hold files.
    pub fn existed(&self) -> bool {
        self.draft.is_none()
    }

    /// Returns where its files are to be written.
    pub fn path(&self) -> &Path {
        match &self.draft {
            Some(draft) => &draft.path,
            None => self.name,
        }
    }

    /// Returns outputs for some of its files.
    pub fn outputs(&self) -> Outputs {
        let outputs = Outputs::from_inputs(self.context, &self.inputs);
        if self.existed() {
            return outputs;
        }
        outputs.in_hidden_folder()
    }

    /// Gives a new folder its name, once its files are committed.
    pub fn finish(self) -> Result<()> {
        let Some(mut draft) = self.draft else {
            return Ok(());
        };
        self.context.check()?;
        publish(draft.root.path(), &draft.root_name)
            .map_err(|error| not_created(self.name, &error))?;

        let was_renamed_whole = !draft.root.path().exists();
        draft.root.disable_cleanup(was_renamed_whole);
        Ok(())
    }
}

impl Draft {
    fn new(
        context: &Context,
        root_name: &Path,
        name: &Path,
        sources: &ExtractionSources,
    ) -> io::Result<Self> {
        let guard = context.guard();
        let parent = folder_of(root_name);
        fs::create_dir_all(parent)?;
        let root = tempfile::Builder::new()
            .prefix(temporary::PREFIX)
            .tempdir_in(parent)?;
        open_only_to_readers(root.path(), &sources.folders)?;

        let path = root
            .path()
            .join(name.strip_prefix(root_name).unwrap_or(name));
        fs::create_dir_all(&path)?;
        // The names of the files tell of the kernels.
        open_only_to_readers(&path, &sources.files)?;
        Ok(Self {
            root,
            root_name: root_name.into(),
            path,
            _guard: guard,
        })
    }
}

fn is_new(folder: &Path) -> bool {
    folder.file_name().is_some() && folder.symlink_metadata().is_err()
}

fn not_created(folder: &Path, error: &io::Error) -> Error {
    Error::io("create the folder", error).in_file(folder)
}

/// Lets only those look into a new `folder` who may read all of `inputs`.
fn open_only_to_readers(folder: &Path, inputs: &Inputs) -> io::Result<()> {
    if let Some(readers) = inputs.readers()
        && !system::WINDOWS
    {
        let rights = readers.clone().executable();
        rights.give_to(&File::open(folder)?, folder)?;
    }
    Ok(())
}

/// Another process may have made the folder meanwhile, as when a build extracts to `out/a` and
/// `out/b` at once.
fn publish(from: &Path, to: &Path) -> io::Result<()> {
    let renamed = fs::rename(from, to);
    if renamed.is_ok() || !from.is_dir() || !to.is_dir() {
        return renamed;
    }
    for entry in from.read_dir()? {
        let entry = entry?;
        publish(&entry.path(), &to.join(entry.file_name()))?;
    }
    Ok(())
}
