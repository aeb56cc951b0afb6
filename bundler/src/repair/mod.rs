//! Chooses how to put lost device code back, does it, and verifies the result before it is written.
//!
//! `files` takes the files that the user has named, and `tree` those of a folder or package. Both
//! hand programs and shared libraries to `linked`, and all else to `library`, whose device links
//! `link` does. `images` and `targets` add images to either sort, `donors` has what `--from` names,
//! and `check` verifies each result.

mod check;
mod companions;
mod compiler;
mod donors;
mod files;
mod images;
mod job;
mod library;
mod link;
mod linked;
mod options;
mod sets;
mod subject;
mod targets;
mod tree;
mod units;

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::package;

use self::files::Named;
use self::job::Means;
pub use self::options::{Destination, FileReport, Repair, RepairReport};

impl Repair {
    /// Writes a mended `input` to `output`, which may be the same file.
    pub fn write(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<RepairReport> {
        let destination = Destination::Named(output.as_ref().into());
        self.run(&[input.as_ref().into()], &destination)
    }

    /// Mends the files, folders and packages at `paths`.
    ///
    /// The files are written all together or not at all, and so is each folder and package.
    pub fn run(&self, paths: &[PathBuf], destination: &Destination) -> Result<RepairReport> {
        let mut named_files = Vec::new();
        let mut trees = Vec::new();
        let mut report = RepairReport::default();
        for (path, output) in paths.iter().zip(destination.outputs(paths)?) {
            let file = FileRef::named(&self.context, path)?;
            let named = Named { path, file, output };
            if let Some(joined) = companions::join(self, &named)? {
                report.absorb(joined);
            } else if self.is_tree(&named.file)? {
                trees.push(named);
            } else {
                named_files.push(named);
            }
        }
        if trees.is_empty() && named_files.is_empty() {
            return Ok(report);
        }
        if trees.is_empty() && !self.excluded.is_empty() {
            return Err(Error::refused("--exclude is for folders and packages"));
        }

        let has_one_file = trees.is_empty() && named_files.len() == 1;
        let folder = destination.folder_for(paths);
        let new_folder = folder.filter(|folder| !folder.exists());
        let means = Means::open(self, has_one_file, folder)?;
        let of_the_rest = repair_all(&means, &named_files, &trees);

        // This removes the folder only where nothing was written to it.
        if let Some(folder) = new_folder {
            let _ = std::fs::remove_dir(folder);
        }
        report.absorb(of_the_rest?);
        Ok(report)
    }

    fn is_tree(&self, file: &FileRef) -> Result<bool> {
        if file.is_folder() {
            return Ok(true);
        }
        // A pipe can be read only once, and holds no package that could be written.
        if !file.is_file() {
            return Ok(false);
        }
        let data = file.data(&self.context)?;
        package::is_package(&data).map_err(|error| error.in_file(&file.path))
    }
}

fn repair_all(means: &Means, named_files: &[Named], trees: &[Named]) -> Result<RepairReport> {
    let mut report = RepairReport::default();
    if !named_files.is_empty() {
        report = files::repair(means, named_files)?;
    }
    for tree in trees {
        report.absorb(tree::repair(means, tree)?);
    }
    Ok(report)
}
