//! The steps of an edit of a folder, a package or a container image.

use std::path::Path;

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::files::{FileRef, Found, Links, Walk};
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::{Finding, Inventory};

use super::collector::Collected;
use super::request::{Note, Rewrite, Rewritten, Sizes};
use super::walk::{EditFile, Walker};
use crate::edit::container_image::{ArchiveOutput, ContainerImageEdit, SavedContainerImage};
use crate::edit::folder::{self, Addition, FolderEdit};
use crate::edit::wheel::LocalVersion;
use crate::edit::{FileEdit, FileOutput};
use crate::output::Inputs;

/// A layer lies at most so many folders deep in the folder of its image.
const DEPTH_OF_BLOBS: usize = 3;

impl Rewrite<'_> {
    /// Gives each file to `edit`, on several threads, and writes the result.
    ///
    /// `edit` also returns a note on the file. `conclude` gets those notes in the order of the
    /// files, before anything counts, and may still refuse. Returns what `conclude` does.
    ///
    /// `edit` is asked about each name of a file with hard links. A removal takes only that name,
    /// and the symbolic links to it. The first name that stays decides on the bytes of all, and
    /// the notes on its further names are dropped.
    ///
    /// In a container image, `edit` gets the files of each layer by themselves, hidden ones too.
    /// The notes on those that are neither binaries nor in a store, and stay as they are, are dropped.
    pub fn run<N: Send, R>(
        &self,
        edit: impl Fn(&Found, &Inventory) -> Result<(Option<FileEdit>, N)> + Sync,
        conclude: impl FnOnce(Vec<N>) -> Result<R>,
    ) -> Result<Rewritten<R>> {
        self.run_with_places(edit, |notes| conclude(contents(notes)))
    }

    /// Works as [`Self::run`] does, and tells `conclude` which container images show each file.
    pub fn run_with_places<N: Send, R>(
        &self,
        edit: impl Fn(&Found, &Inventory) -> Result<(Option<FileEdit>, N)> + Sync,
        conclude: impl FnOnce(Vec<Note<N>>) -> Result<R>,
    ) -> Result<Rewritten<R>> {
        self.require_fitting_input()?;
        match self.container_image {
            Some(image) => {
                let rewritten = self.run_on_archive(image, &edit, conclude);
                rewritten.map_err(|error| error.in_file(&self.root.path))
            }
            None => self.run_on_tree(&edit, |notes| Ok((conclude(notes)?, Vec::new()))),
        }
    }

    /// Works as [`Self::run`] does, on a folder on disk. `conclude` also returns new files for it.
    pub fn run_and_add<N: Send, R>(
        &self,
        edit: impl Fn(&Found, &Inventory) -> Result<(Option<FileEdit>, N)> + Sync,
        conclude: impl FnOnce(Vec<N>) -> Result<(R, Vec<Addition>)>,
    ) -> Result<Rewritten<R>> {
        self.require_fitting_input()?;
        self.run_on_tree(&edit, |notes| conclude(contents(notes)))
    }

    fn require_fitting_input(&self) -> Result<()> {
        let root = self.root;
        if self.local_version.is_some() && (self.container_image.is_some() || root.is_folder()) {
            return Err(LocalVersion::no_wheel().in_file(&root.path));
        }

        let (Some(path), Some(output)) = (root.path.on_disk(), self.output) else {
            return Ok(());
        };
        if !paths::same_file(path, output) {
            return Ok(());
        }
        let real_path = path.canonicalize().unwrap_or_default();
        let is_in_blobs = real_path.iter().any(|name| name == "blobs");
        let depth = if is_in_blobs { DEPTH_OF_BLOBS } else { 2 };
        for folder in real_path.ancestors().skip(1).take(depth) {
            if FileRef::on_disk(folder).is_container_image_folder(self.context) {
                let refusal =
                    Error::refused("this is part of a container image, which has its digest");
                return Err(refusal.hint("name the folder of the image").in_file(path));
            }
        }
        Ok(())
    }

    fn run_on_tree<N: Send, R>(
        &self,
        edit: EditFile<N>,
        conclude: impl FnOnce(Vec<Note<N>>) -> Result<(R, Vec<Addition>)>,
    ) -> Result<Rewritten<R>> {
        let folder = self.begin_folder()?;
        let walk = Walk::below(self.context, self.path, self.root, Links::Skip);
        let mut collected = Walker::new(self, edit).collect(walk, folder.as_ref())?;
        let mut new_root = collected.new_root.take();
        if let Some(edit) = collected.root_edit.take() {
            match edit.finish(self.permissions, &mut collected.warnings) {
                Ok(new) => new_root = Some(new),
                Err(failure) => collected.failures.push(failure.in_file(&self.root.path)),
            }
        }
        if !collected.failures.is_empty() {
            return Ok(Rewritten::Failed(collected.failures));
        }

        let (conclusion, additions) = conclude(collected.notes)?;
        let mut sizes = collected.sizes;
        let mut warnings = collected.warnings;
        if let Some(folder) = folder {
            sizes.kept_by_links = folder.commit(
                collected.on_disk,
                &additions,
                self.permissions,
                &mut warnings,
            )?;
        } else if !self.root.is_folder() {
            self.write_package(new_root, &mut sizes, &mut warnings)?;
        }
        Ok(Rewritten::Done {
            sizes,
            warnings,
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
        let Some(output) = self.output else {
            return Ok(None);
        };
        folder::require_no_other_images(self.context, folder, output)?;
        FolderEdit::begin(self.context, folder, output, self.on_long_wait).map(Some)
    }

    /// Writes the package that the user named. `new` is `None` where none of its files has changed.
    fn write_package(
        &self,
        new: Option<Region>,
        sizes: &mut Sizes,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let path = &self.root.path;
        let old = self.root.data(self.context)?;
        let mut new = new.unwrap_or_else(|| old.clone());
        if let Some(label) = self.local_version {
            let planned = FileRef::planned(path.name(), new);
            let wheel = planned.open_package(self.context)?;
            let wheel = wheel.ok_or_else(|| LocalVersion::no_wheel().in_file(path))?;
            new = label.apply(&wheel, self.permissions, warnings)?;
        }
        sizes.after = new.len();

        let Some(output) = self.output else {
            return Ok(());
        };
        let mut files = FileOutput::new(self.context, &Inputs::changing(path));
        files.stage(path, &old, output, new.into())?;
        sizes.kept_by_links = files.kept_by_links();
        files.commit(self.permissions, warnings)
    }

    /// Writes the archive of a container image while it is read.
    fn run_on_archive<N: Send, R>(
        &self,
        image: &SavedContainerImage,
        edit: EditFile<N>,
        conclude: impl FnOnce(Vec<Note<N>>) -> Result<R>,
    ) -> Result<Rewritten<R>> {
        let quiet = self.context.with_weight(0.0);
        let mut files = FileOutput::new(&quiet, &Inputs::changing(&self.root.path));
        let mut open = self
            .output
            .map(|path| files.outputs.open(path))
            .transpose()?;
        let output_path = self.output.unwrap_or(Path::new(""));
        let writer = open.as_mut().map(|open| open as _);
        let mut archive = ArchiveOutput::new(&quiet, output_path.into(), image.codec, writer)?;

        let mut image_edit = ContainerImageEdit::begin(self, image, &mut archive)?;
        let Collected {
            notes,
            mut warnings,
            failures,
            ..
        } = Walker::new(self, edit).collect_layers(&mut image_edit)?;
        if !failures.is_empty() {
            return Ok(Rewritten::Failed(failures));
        }
        let conclusion = conclude(notes)?;
        let before = image
            .archive()
            .map_or(image_edit.piped_bytes(), Region::len);
        let is_changed = image_edit.finish(&mut warnings)?;
        let mut after = archive.finish()?;

        // An image that stays as it is keeps its bytes, where they are still at hand.
        let is_stream = open.as_ref().is_some_and(|open| open.is_stream());
        if let Some(old) = image.archive()
            && !is_changed
            && !is_stream
        {
            after = before;
            if open.take().is_some() {
                files.stage(&self.root.path, old, output_path, old.clone().into())?;
            }
        }
        if let Some(open) = open {
            files
                .outputs
                .close(open)
                .map_err(|it| it.in_file(output_path))?;
        }

        let kept_by_links = files.kept_by_links();
        files.commit(self.permissions, &mut warnings)?;
        Ok(Rewritten::Done {
            sizes: Sizes {
                before,
                after,
                kept_by_links,
            },
            warnings,
            conclusion,
        })
    }
}

fn contents<N>(notes: Vec<Note<N>>) -> Vec<N> {
    notes.into_iter().map(|note| note.content).collect()
}
