//! The steps of an edit of a folder or package.

use fatbundle_format::{Error, ErrorKind, Region, Result};
use fatbundle_unbundler::files::{self, Found, Links, Walk};
use fatbundle_unbundler::{Finding, Inventory};

use super::collector::Collector;
use super::request::{Rewrite, Rewritten};
use super::stager::{Stager, is_image_folder};
use crate::edit::folder::FolderEdit;
use crate::edit::package;
use crate::edit::{FileEdit, FileOutput};
use crate::output::Inputs;

impl Rewrite<'_> {
    /// Gives each file to `edit`, on several threads, and writes the result.
    ///
    /// `edit` also returns a note on the file. `conclude` gets those notes in the order of the
    /// files, before anything counts, and may still refuse. Returns what `conclude` does.
    ///
    /// `edit` is asked about each name of a file with hard links. A removal takes only that name,
    /// and the symbolic links to it. The first name that stays decides on the bytes of all, and
    /// the notes on its further names are dropped.
    pub fn run<N: Send, R>(
        &self,
        edit: impl Fn(&Found, &Inventory) -> Result<(Option<FileEdit>, N)> + Sync,
        conclude: impl FnOnce(Vec<N>) -> Result<R>,
    ) -> Result<Rewritten<R>> {
        let folder = self.begin_folder()?;
        let walk = Walk::below(self.context, self.path, self.root, Links::Skip);
        let stager = Stager::new(self, folder.as_ref(), &walk);
        let mut collector = Collector::new(&stager);

        let work = files::for_each_file(
            self.context,
            walk.excluding(self.exclusions),
            |found| stager.edit(found, &edit),
            |found, edited| collector.add(found, edited),
        );
        // A folder without files is copied all the same.
        if let Err(error) = work
            && error.kind() != ErrorKind::NoMatch
        {
            return Err(error);
        }

        let mut collected = collector.finish();
        if !collected.failures.is_empty() {
            return Ok(Rewritten::Failed(collected.failures));
        }
        let conclusion = conclude(collected.notes)?;
        let warnings = &mut collected.warnings;
        match folder {
            Some(folder) => folder.commit(collected.on_disk, self.permissions, warnings)?,
            None => self.write_package(collected.new_root, warnings)?,
        }
        Ok(Rewritten::Done {
            sizes: collected.sizes,
            warnings: collected.warnings,
            conclusion,
        })
    }

    fn begin_folder(&self) -> Result<Option<FolderEdit>> {
        let root = self.root;
        if !root.is_folder() {
            return Ok(None);
        }
        let Some(folder) = root.path.on_disk() else {
            let refusal = Error::refused("a folder inside a package cannot be written by itself");
            return Err(refusal.hint("name the package").in_file(&root.path));
        };
        if is_image_folder(folder) {
            return Err(package::only_read("a container image").in_file(folder));
        }
        let Some(output) = self.output else {
            return Ok(None);
        };
        FolderEdit::begin(self.context, folder, output, self.on_long_wait).map(Some)
    }

    fn write_package(&self, new: Option<Region>, warnings: &mut Vec<Finding>) -> Result<()> {
        let Some(output) = self.output else {
            return Ok(());
        };
        let path = &self.root.path;
        let old = self.root.data(self.context)?;
        let new = new.unwrap_or_else(|| old.clone());

        let mut files = FileOutput::new(self.context, &Inputs::changing(path));
        files.stage(path, &old, output, new.into())?;
        files.commit(self.permissions, warnings)
    }
}
