//! One run of `split`, and the folder that it writes to.

use std::fs;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::{Context, Finding};

use super::groups::Group;
use super::options::Split;
use crate::edit::FileOutput;
use crate::output::Inputs;

/// One run of `split`.
pub(super) struct Job<'a> {
    pub context: &'a Context,
    pub options: &'a Split,
    pub groups: Vec<Group>,
    /// The input, as the user named it.
    pub path: &'a Path,
    /// The same, as it was found.
    pub root: FileRef,
    /// The folder to write to.
    pub output: &'a Path,
}

impl Job<'_> {
    /// Returns where the new form of an input goes that is no folder.
    pub fn host_path(&self) -> PathBuf {
        self.output.join(self.root.path.file_name())
    }

    /// Writes that new form and its `companions`, which are paths in the output folder with their bytes.
    ///
    /// `old` are the bytes of the input.
    pub fn write(
        &self,
        old: &Region,
        host: Region,
        companions: Vec<(PathBuf, Region)>,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        if self.output == Path::new("-") || (self.output.exists() && !self.output.is_dir()) {
            let refusal = Error::refused("the output must be a folder, as it gets several files");
            return Err(refusal.in_file(self.output));
        }
        let ancestors = self.output.ancestors();
        let new_folders: Vec<&Path> = ancestors.take_while(|it| !it.exists()).collect();
        fs::create_dir_all(self.output)
            .map_err(|error| Error::io("create the folder", &error).in_file(self.output))?;

        let written = self.write_files(old, host, companions, warnings);
        if written.is_err() {
            for folder in new_folders {
                // One that somebody else has filled meanwhile stays.
                let _ = fs::remove_dir(folder);
            }
        }
        written
    }

    /// The host gets its name last, so that a kill leaves none without its companions.
    fn write_files(
        &self,
        old: &Region,
        host: Region,
        companions: Vec<(PathBuf, Region)>,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let mut files = FileOutput::new(self.context, &Inputs::changing(&self.root.path));
        for (path, data) in companions {
            files.outputs.stage(&path, data)?;
        }
        files.stage(&self.root.path, old, &self.host_path(), host.into())?;
        files.commit(self.options.permissions, warnings)
    }
}
