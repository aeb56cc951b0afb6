//! What a join is asked for, and what it has to tell.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, FilePath, Region, Result};
use fatbundle_unbundler::companions::COMPANION_ENDING;
use fatbundle_unbundler::files::{FileRef, Links, Walk};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::{Context, Finding};

use crate::edit::{FileOutput, Permissions};
use crate::output::Inputs;

/// One join.
pub(crate) struct Join<'a> {
    /// What it runs in.
    pub context: &'a Context,
    /// The library, folder or wheel, as the user named it.
    pub path: &'a Path,
    /// The same, as it was found.
    pub root: FileRef,
    /// The files, folders and wheels in which the user says that companions lie.
    pub from: &'a [PathBuf],
    /// Where the result goes. Without an output, it is only worked out.
    pub output: Option<&'a Path>,
    /// What the edit may cost.
    pub permissions: Permissions,
    /// Whether the user wants some files to stay as they are.
    pub has_exclusions: bool,
}

impl Join<'_> {
    /// Fails where files are to stay as they are, as all companions go with a join.
    pub(super) fn require_no_exclusions(&self) -> Result<()> {
        if !self.has_exclusions {
            return Ok(());
        }
        let refusal =
            Error::refused("a join takes in all that was split, so --exclude does not apply");
        Err(refusal
            .hint("name the libraries to join one by one")
            .in_file(&self.root.path))
    }

    /// Returns the files among those that the user offers that are named as companions are.
    pub(super) fn offered_companions(&self) -> Vec<FileRef> {
        let mut files = Vec::new();
        for found in Walk::new(self.context, self.from, Links::Follow) {
            let name = found.path().file_name().as_encoded_bytes();
            if name.ends_with(COMPANION_ENDING.as_bytes()) {
                files.push(found.file);
            }
        }
        files
    }

    /// Writes the `new` form of the input, whose bytes were `old`, and into which the `donors` went.
    pub(super) fn write(
        &self,
        old: &Region,
        new: Region,
        donors: &[FilePath],
        done: &mut Joined,
    ) -> Result<()> {
        let Some(output) = self.output else {
            return Ok(());
        };
        let folder = paths::folder_of(output);
        std::fs::create_dir_all(folder)
            .map_err(|error| Error::io("create the folder", &error).in_file(folder))?;

        let mut inputs = Inputs::changing(&self.root.path);
        for donor in donors {
            inputs.add(donor);
        }
        let mut files = FileOutput::new(self.context, &inputs);
        files.stage(&self.root.path, old, output, new.into())?;
        files.commit(self.permissions, &mut done.warnings)
    }
}

/// What a join has done.
#[derive(Default)]
pub(crate) struct Joined {
    /// One clause for each library, such as "join a.so with 3 companions".
    pub steps: Vec<String>,
    /// What the user should know besides.
    pub warnings: Vec<Finding>,
}
