//! Takes the caller's edit through the files of a tree, and through each layer of a container image.

use std::io::Write;
use std::sync::Arc;

use fatbundle_format::{Error, ErrorKind, Location, Region, Result};
use fatbundle_unbundler::files::{self, FileRef, Found, Walk};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::package::Package;
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Finding, Inventory};

use super::collector::{Collected, Collector, NewContainerImage};
use super::request::{Note, Rewrite};
use super::stager::Stager;
use crate::edit::FileEdit;
use crate::edit::container_image::{
    ArchiveOutput, ContainerImageEdit, ContainerImageOutput, FolderOutput, LayerFile,
    SavedContainerImage,
};
use crate::edit::folder::FolderEdit;

/// The threads share the work on each file, and packing the layer takes most of the time. More files at
/// once would only cost memory.
const FILES_OF_A_LAYER_AT_ONCE: usize = 2;

/// Of the files in an image that cannot be read, so many get a warning of their own.
const MOST_TOLD: usize = 5;

/// The caller's edit, which says what becomes of a file and returns a note on it.
pub(super) type EditFile<'a, N> =
    &'a (dyn Fn(&Found, &Inventory) -> Result<(Option<FileEdit>, N)> + Sync);

/// Applies the caller's edit to all files of a walk.
pub(super) struct Walker<'a, N> {
    rewrite: &'a Rewrite<'a>,
    edit: EditFile<'a, N>,
    is_in_layer: bool,
}

impl<'a, N: Send> Walker<'a, N> {
    pub(super) fn new(rewrite: &'a Rewrite<'a>, edit: EditFile<'a, N>) -> Self {
        Self {
            rewrite,
            edit,
            is_in_layer: false,
        }
    }

    /// Edits the files of `walk`. Those on disk are staged in `folder`.
    pub(super) fn collect(&self, walk: Walk, folder: Option<&FolderEdit>) -> Result<Collected<N>> {
        let stager = Stager::new(self.rewrite, folder, &walk);
        let mut collector = Collector::new(&stager, self.is_in_layer);
        let mut walk = walk.excluding(self.rewrite.exclusions);
        if self.rewrite.provenance.is_some() {
            walk = walk.with_whole_container_images();
        }
        let most_at_once = if self.is_in_layer {
            FILES_OF_A_LAYER_AT_ONCE
        } else {
            usize::MAX
        };
        let work = files::for_few_files_at_once(
            self.rewrite.context,
            most_at_once,
            walk,
            |found| stager.edit(found, self.edit),
            |found, edited| match &found.container_image {
                Some(image) => collector.add_image(found, self.edit_image(found, image, folder)),
                None => collector.add(found, edited),
            },
        );

        // A folder without files is copied all the same.
        if let Err(error) = work
            && error.kind() != ErrorKind::NoMatch
        {
            return Err(error);
        }
        Ok(collector.finish())
    }

    /// Edits and writes the layers of `image`, up to the first that has a failure.
    pub(super) fn collect_layers(&self, image: &mut ContainerImageEdit) -> Result<Collected<N>> {
        let mut all = Collected::default();
        let mut files = Vec::new();
        while let Some(layer) = image.next_layer()? {
            let mut own = self.collect_layer(&layer.package)?;
            if !own.failures.is_empty() {
                return Ok(own);
            }
            let first = files.len();
            files.extend(own.notes.iter().map(|note| layer.file_around(&note.path)));
            let noted = files[first..]
                .iter()
                .flatten()
                .map(|it| it.offset)
                .collect();
            all.notes.append(&mut own.notes);
            all.warnings.append(&mut own.warnings);
            all.unread.append(&mut own.unread);
            image.finish_layer(layer, own.root_edit, &noted, &mut all.warnings)?;
        }
        note_where_shown(&mut all.notes, &files, image)?;
        all.warnings.extend(self.tell_of_unread(&all.unread));
        Ok(all)
    }

    fn collect_layer(&self, layer: &Arc<Package>) -> Result<Collected<N>> {
        let context = &layer.reading.context;
        let rewrite = Rewrite {
            context,
            root: &FileRef::of_layer(layer),
            output: None,
            ..*self.rewrite
        };
        let walker = Walker {
            rewrite: &rewrite,
            edit: self.edit,
            is_in_layer: true,
        };
        walker.collect(Walk::in_layer(context, rewrite.path, layer), None)
    }

    fn tell_of_unread(&self, faults: &[Error]) -> Vec<Finding> {
        let mut warnings = Vec::new();
        for fault in faults.iter().take(MOST_TOLD) {
            let message = format!("{}; it stays as it is", fault.description());
            warnings.push(codes::LEFT_AS_IT_IS.says(message).at(fault.location()));
        }
        if faults.len() > MOST_TOLD {
            let files = count(faults.len() - MOST_TOLD, "more file");
            let message =
                format!("{files} could not be edited either; `fatbundle verify` says why");
            let root = Location::of(&self.rewrite.root.path);
            warnings.push(codes::LEFT_AS_IT_IS.says(message).at(&root));
        }
        warnings
    }

    /// Edits the container image that the walk has `found`, whose saved files `package` lists.
    fn edit_image(
        &self,
        found: &Found,
        package: &Arc<Package>,
        folder: Option<&FolderEdit>,
    ) -> Result<(Collected<N>, NewContainerImage)> {
        let image = SavedContainerImage::listed(package)?;
        if image.is_tar_file() {
            return self.edit_archive(&image, found);
        }

        let on_disk = found.path().on_disk().filter(|path| path.is_dir());
        let mut output = match on_disk {
            Some(path) => FolderOutput::new(path, folder),
            None => FolderOutput::new(found.path().name(), None),
        };
        let (collected, is_changed) = self.write_image(&image, &mut output)?;
        let (edits, size) = output.finish()?;
        let new = if !is_changed {
            NewContainerImage::Unchanged
        } else if on_disk.is_some() {
            NewContainerImage::Folder { edits, size }
        } else {
            NewContainerImage::Unwritable
        };
        Ok((collected, new))
    }

    fn edit_archive(
        &self,
        image: &SavedContainerImage,
        found: &Found,
    ) -> Result<(Collected<N>, NewContainerImage)> {
        let quiet = self.rewrite.context.with_weight(0.0);
        let mut collected = Collected::default();
        let mut is_changed = false;
        let data: Region = Spool::new(&quiet).write_with(|spool| {
            let writer: &mut dyn Write = spool;
            let path = found.path().clone();
            let mut output = ArchiveOutput::new(&quiet, path, image.codec, Some(writer))?;
            (collected, is_changed) = self.write_image(image, &mut output)?;
            output.finish()?;
            Ok(())
        })?;

        if !is_changed {
            return Ok((collected, NewContainerImage::Unchanged));
        }
        Ok((collected, NewContainerImage::Archive(data)))
    }

    /// Writes `image` to `output`. Also returns whether it has changed.
    fn write_image(
        &self,
        image: &SavedContainerImage,
        output: &mut dyn ContainerImageOutput,
    ) -> Result<(Collected<N>, bool)> {
        let mut image_edit = ContainerImageEdit::begin(self.rewrite, image, output)?;
        let mut collected = self.collect_layers(&mut image_edit)?;
        if !collected.failures.is_empty() {
            return Ok((collected, false));
        }
        let is_changed = image_edit.finish(&mut collected.warnings)?;
        Ok((collected, is_changed))
    }
}

/// Says in each of the `notes`, which are on these `files`, which images show that file.
fn note_where_shown<N>(
    notes: &mut [Note<N>],
    files: &[Option<LayerFile>],
    image: &mut ContainerImageEdit,
) -> Result<()> {
    let views = image.views()?;
    for (note, file) in notes.iter_mut().zip(files) {
        let Some(file) = file else {
            continue;
        };
        let showing = views.iter().filter(|view| view.visible.contains(file));
        let names: Vec<_> = showing.map(|view| view.name.clone()).collect();

        // A visible image that lies in a layer is judged by itself.
        if note.shown_in.is_none() || names.is_empty() {
            note.shown_in = Some(names);
        }
    }
    Ok(())
}
