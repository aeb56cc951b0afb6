//! What a join is asked for, and what it has to tell.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use fatbundle_format::{FilePath, Region, Result};
use fatbundle_unbundler::companions::COMPANION_ENDING;
use fatbundle_unbundler::files::{FileRef, Links, Walk};
use fatbundle_unbundler::{Context, Finding};

use crate::edit::{FileOutput, Permissions};
use crate::output::Inputs;

/// One join.
pub(super) struct Join<'a> {
    pub context: &'a Context,
    /// The library, folder or wheel, as the user named it.
    pub path: &'a Path,
    /// The same, as it was found.
    pub root: FileRef,
    pub donors: Donors<'a>,
    /// Where the result goes. Without an output, it is only worked out.
    pub output: Option<&'a Path>,
    pub permissions: Permissions,
}

impl Join<'_> {
    /// Writes the `new` form of the input, whose bytes were `old`, and into which the `donors` went.
    pub fn write(
        &self,
        old: &Region,
        new: Region,
        donors: &[FilePath],
        done: &mut Joined,
    ) -> Result<()> {
        let Some(output) = self.output else {
            return Ok(());
        };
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
pub struct Joined {
    /// One clause for each library, such as "join a.so with 3 companions".
    pub steps: Vec<String>,
    /// What the user should know besides.
    pub warnings: Vec<Finding>,
}

/// The files, folders and wheels in which the user says that companions lie.
pub(super) struct Donors<'a> {
    pub paths: &'a [PathBuf],
    companions: OnceLock<Vec<FileRef>>,
}

impl<'a> Donors<'a> {
    pub fn new(paths: &'a [PathBuf]) -> Self {
        Self {
            paths,
            companions: OnceLock::new(),
        }
    }

    /// Returns the files in them that are named as companions are.
    pub fn companions(&self, context: &Context) -> &[FileRef] {
        if let Some(known) = self.companions.get() {
            return known;
        }
        // The walk uses other threads, which must not wait for this one meanwhile.
        let mut files = Vec::new();
        for found in Walk::new(context, self.paths, Links::Follow) {
            let name = found.path().file_name().as_encoded_bytes();
            if name.ends_with(COMPANION_ENDING.as_bytes()) {
                files.push(found.file);
            }
        }
        self.companions.get_or_init(|| files)
    }
}
