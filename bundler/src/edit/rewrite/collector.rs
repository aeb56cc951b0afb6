//! Takes the new files in the order of the walk, and writes each package once it is complete.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use fatbundle_format::{Error, ErrorKind, FilePath, Location, Region, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::files::{FileRef, Found};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::package::Package;
use fatbundle_unbundler::package::faults::is_local;

use super::request::{Note, Sizes};
use super::stager::{EditedName, NameFate, Staged, Stager, packages_around};
use crate::edit::FileEdit;
use crate::edit::folder::StagedEdit;
use crate::edit::package::{self, PackageEdit, PackedChange};

/// All that an edit has come to, before anything is written.
pub(super) struct Collected<N> {
    /// The sizes of the whole folder or package.
    pub sizes: Sizes,
    /// The caller's notes on the files.
    pub notes: Vec<Note<N>>,
    pub warnings: Vec<Finding>,
    /// Why files could not be edited. Where there is any such failure, nothing is written.
    pub failures: Vec<Error>,
    pub on_disk: Vec<StagedEdit>,
    /// Why files of a layer stay as they are. No user can mend those, and the layer's digest is right.
    pub unread: Vec<Error>,
    /// The changes to the package that the user named, or to the layer.
    pub root_edit: Option<PackageEdit>,
    /// The new form of what the user named, where that is the archive of a container image.
    pub new_root: Option<Region>,
}

impl<N> Default for Collected<N> {
    fn default() -> Self {
        Self {
            sizes: Sizes::default(),
            notes: Vec::new(),
            warnings: Vec::new(),
            failures: Vec::new(),
            on_disk: Vec::new(),
            unread: Vec::new(),
            root_edit: None,
            new_root: None,
        }
    }
}

/// What has become of a container image that the walk has met.
pub(super) enum NewContainerImage {
    Unchanged,
    /// It is a tar file, and gets these bytes.
    Archive(Region),
    /// It is a folder on disk, which gets these edits and then has this size.
    Folder {
        edits: Vec<StagedEdit>,
        size: u64,
    },
    /// It would change, but is a zip file or a folder in a package.
    Unwritable,
}

/// Collects the new files in the order of the walk.
pub(super) struct Collector<'a, N> {
    stager: &'a Stager<'a>,
    is_in_layer: bool,
    collected: Collected<N>,
    /// The position of each edit on disk, by its path.
    positions: HashMap<PathBuf, usize>,
    /// For each removed first name of a file, the first of its other names that stays so far.
    heirs: HashMap<FilePath, Option<FilePath>>,
    /// The packages that the walk is in and that have changes, from the outermost inwards.
    open_packages: Vec<PackageEdit>,
    counted_packages: HashSet<FilePath>,
    unwritable: HashSet<FilePath>,
}

impl<'a, N> Collector<'a, N> {
    pub(super) fn new(stager: &'a Stager<'a>, is_in_layer: bool) -> Self {
        Self {
            stager,
            is_in_layer,
            collected: Collected::default(),
            positions: HashMap::new(),
            heirs: HashMap::new(),
            open_packages: Vec::new(),
            counted_packages: HashSet::new(),
            unwritable: HashSet::new(),
        }
    }

    fn root(&self) -> &'a FilePath {
        &self.stager.rewrite.root.path
    }

    /// Takes the next file of the walk.
    pub(super) fn add(&mut self, found: &Found, edited: Result<EditedName<N>>) -> Result<()> {
        self.stager.rewrite.context.check()?;
        self.close_packages_outside(Some(found.path()));
        self.count(found);

        if let Err(failure) = edited.and_then(|edited| self.add_name(found, edited)) {
            self.add_failure(failure, found.fault.is_some());
        }
        Ok(())
    }

    /// Takes the next file of the walk, which is a container image and has been edited as one.
    pub(super) fn add_image(
        &mut self,
        found: &Found,
        edited: Result<(Collected<N>, NewContainerImage)>,
    ) -> Result<()> {
        self.stager.rewrite.context.check()?;
        self.close_packages_outside(Some(found.path()));
        self.count(found);

        if let Err(failure) = edited.and_then(|(inner, new)| self.add_new_image(found, inner, new))
        {
            self.add_failure(failure.in_file(found.path()), false);
        }
        Ok(())
    }

    fn add_new_image(
        &mut self,
        found: &Found,
        mut inner: Collected<N>,
        new: NewContainerImage,
    ) -> Result<()> {
        self.collected.failures.append(&mut inner.failures);
        let mut fate = NameFate::Unchanged;
        match new {
            NewContainerImage::Unchanged => {}
            NewContainerImage::Archive(data) if found.path() == self.root() => {
                self.collected.new_root = Some(data);
            }
            NewContainerImage::Archive(_) if self.stager.is_protected(found) => return Ok(()),
            NewContainerImage::Archive(data) => {
                if let Some(NameFate::Unwritable { path, what }) =
                    self.stager.unwritable_around(&found.file)
                {
                    return self.add_unwritable(path, what);
                }
                fate = NameFate::WrittenUnlessDecided(FileEdit::Write(data));
            }
            NewContainerImage::Folder { edits, size } => {
                let sizes = &mut self.collected.sizes;
                sizes.after = sizes.after + size - found.size;
                self.collected.on_disk.extend(edits);
            }
            NewContainerImage::Unwritable => {
                let what = "a container image in a zip file, or in a folder of a package,";
                return self.add_unwritable(found.path().clone(), what);
            }
        }

        self.collected.notes.append(&mut inner.notes);
        self.collected.warnings.append(&mut inner.warnings);
        self.add_name(found, EditedName { fate, note: None })
    }

    /// `is_unlisted` says whether the file is a package that could not be listed.
    fn add_failure(&mut self, failure: Error, is_unlisted: bool) {
        let is_past_limit = is_unlisted && failure.kind() == ErrorKind::Refused;
        if self.is_in_layer && (is_local(&failure) || is_past_limit) {
            self.collected.unread.push(failure);
        } else {
            self.collected.failures.push(failure);
        }
    }

    /// Writes the packages that are still open, and returns all that was collected.
    pub(super) fn finish(mut self) -> Collected<N> {
        self.close_packages_outside(None);
        self.collected
    }

    /// Adds to the sizes the file on disk that `found` is or lies in.
    fn count(&mut self, found: &Found) {
        let root = self.root();
        let packages = packages_around(&found.file);
        let outermost = packages
            .take_while(|it| it.path.below(root).is_some())
            .last();
        let size = match outermost {
            Some(package) if self.counted_packages.insert(package.path.clone()) => package.size,
            None if found.hard_link_to.is_none() => found.size,
            _ => 0,
        };
        self.collected.sizes.before += size;
        self.collected.sizes.after += size;
    }

    fn add_name(&mut self, found: &Found, edited: EditedName<N>) -> Result<()> {
        match edited.fate {
            NameFate::Unwritable { path, what } => return self.add_unwritable(path, what),
            NameFate::Removed(staged) => self.add_removal(found, staged)?,
            NameFate::Written(staged) => self.add_staged(found.size, staged),
            NameFate::Unchanged | NameFate::WrittenUnlessDecided(_) => {
                if let Some(decider) = self.earlier_name_that_stays(found) {
                    return self.add_hard_link(found, &decider);
                }
                if let NameFate::WrittenUnlessDecided(edit) = edited.fate {
                    let staged = self.stager.stage(&found.file, found.size, &edit)?;
                    self.add_staged(found.size, staged);
                } else if self.is_in_layer && !found.is_binary() && found.store.is_none() {
                    // An image has too many such files to keep a note on each.
                    return Ok(());
                }
            }
        }
        if let Some(content) = edited.note {
            self.collected.notes.push(Note {
                content,
                path: found.path().clone(),
                shown_in: None,
            });
        }
        Ok(())
    }

    /// Returns the earlier name that has decided on the bytes of a file whose name `found` stays.
    ///
    /// Where all earlier names are removed, this one is noted as the first that stays.
    fn earlier_name_that_stays(&mut self, found: &Found) -> Option<FilePath> {
        let first = found.hard_link_to.as_ref()?;
        let Some(heir) = self.heirs.get_mut(first) else {
            return Some(first.clone());
        };
        if heir.is_some() {
            return heir.clone();
        }

        *heir = Some(found.path().clone());
        if found.file.package().is_none() {
            self.collected.sizes.after += found.size;
        }
        None
    }

    fn add_removal(&mut self, found: &Found, staged: Staged) -> Result<()> {
        let mut freed = 0;
        if found.hard_link_to.is_none() {
            self.heirs.insert(found.path().clone(), None);
            freed = found.size;
        }
        self.add_staged(freed, staged);

        // A package's writer finds such links by itself.
        let rewrite = self.stager.rewrite;
        for link in &found.links {
            if let Some(path) = link.on_disk()
                && !rewrite.exclusions.contains(rewrite.path, link)
            {
                let staged = self
                    .stager
                    .stage(&FileRef::on_disk(path), 0, &FileEdit::Remove)?;
                self.add_staged(0, staged);
            }
        }
        Ok(())
    }

    fn add_unwritable(&mut self, path: FilePath, what: &str) -> Result<()> {
        if !self.unwritable.insert(path.clone()) {
            return Ok(());
        }
        let refusal = package::only_read(what);
        if path == *self.root() {
            return Err(refusal.in_file(&path));
        }

        let message = format!("{}; it stays as it is", refusal.description());
        let warning = codes::LEFT_AS_IT_IS.says(message).at(&Location::of(&path));
        self.collected.warnings.push(warning);
        Ok(())
    }

    fn add_staged(&mut self, old_size: u64, staged: Staged) {
        match staged {
            Staged::OnDisk { edit, new_size } => {
                let sizes = &mut self.collected.sizes;
                sizes.after = sizes.after + new_size - old_size;
                self.add_on_disk(edit);
            }
            Staged::InPackage { package, change } => self.add_packed(&package, change),
        }
    }

    fn add_on_disk(&mut self, edit: Option<StagedEdit>) {
        if let Some(edit) = edit {
            let position = self.collected.on_disk.len();
            self.positions.insert(edit.path().into(), position);
            self.collected.on_disk.push(edit);
        }
    }

    fn add_packed(&mut self, package: &Arc<Package>, change: PackedChange) {
        let mut open = self.open_packages.iter();
        if let Some(edit) = open.find(|edit| edit.package().path == package.path) {
            edit.take(change);
            return;
        }
        let edit = PackageEdit::sharing(package, &self.stager.packer);
        edit.take(change);
        self.open_packages.push(edit);
    }

    /// Gives `found` what its `earlier` name has got. In a package, names share their bytes anyway.
    fn add_hard_link(&mut self, found: &Found, earlier: &FilePath) -> Result<()> {
        if let Some(folder) = self.stager.folder
            && let Some(path) = earlier.on_disk()
            && let Some(&position) = self.positions.get(path)
        {
            let link = folder.stage_hard_link(found, &self.collected.on_disk[position])?;
            self.add_on_disk(link);
        }
        Ok(())
    }

    /// Writes the packages that the walk has left on its way to `next`, or all at its end.
    fn close_packages_outside(&mut self, next: Option<&FilePath>) {
        while let Some(edit) = self.open_packages.pop_if(|it| !lies_in(next, it.package())) {
            let path = edit.package().path.clone();
            if self.collected.failures.is_empty()
                && let Err(failure) = self.close(edit)
            {
                self.add_failure(failure.in_file(&path), false);
            }
        }
    }

    /// The new package is itself an edit of the folder or package around it.
    fn close(&mut self, edit: PackageEdit) -> Result<()> {
        let package = edit.package().clone();
        let permissions = self.stager.rewrite.permissions;
        if package.path == *self.root() {
            self.collected.root_edit = Some(edit);
            return Ok(());
        }

        let file_edit = if edit.removes_lone_file() {
            FileEdit::Remove
        } else {
            FileEdit::Write(edit.finish(permissions, &mut self.collected.warnings)?)
        };
        let old_size = package.data.len();
        let file = FileRef::of_package(&package);
        let staged = self.stager.stage(&file, old_size, &file_edit)?;
        self.add_staged(old_size, staged);
        Ok(())
    }
}

fn lies_in(file: Option<&FilePath>, package: &Package) -> bool {
    file.is_some_and(|file| file.package().is_some() && file.below(&package.path).is_some())
}
