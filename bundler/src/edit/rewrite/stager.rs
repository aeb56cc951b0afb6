//! The part of an edit that several threads can do at once.

use std::collections::HashSet;
use std::sync::Arc;

use fatbundle_format::{FilePath, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::files::{FileRef, Found, Walk};
use fatbundle_unbundler::package::{Package, PackageFormat};

use super::request::Rewrite;
use crate::edit::FileEdit;
use crate::edit::folder::{FolderEdit, StagedEdit};
use crate::edit::package::{self, PackedChange, Packer};
use crate::output::temporary;

/// Gives files to the caller's edit, and makes their new forms ready.
pub(super) struct Stager<'a> {
    pub rewrite: &'a Rewrite<'a>,
    /// The folder that is written. There is none for a package, or without an output.
    pub folder: Option<&'a FolderEdit>,
    pub packer: Packer,
    /// The first names of the files on disk that are excluded under any of their names.
    protected: HashSet<FilePath>,
}

/// What the caller's edit has made of one name of a file.
pub(super) struct EditedName<N> {
    pub fate: NameFate,
    pub note: Option<N>,
}

/// What is to become of one name of a file.
pub(super) enum NameFate {
    Unchanged,
    /// It gets this new form.
    Written(Staged),
    /// It would get this edit, but an earlier name of the file may have decided on its bytes.
    WrittenUnlessDecided(FileEdit),
    /// It goes.
    Removed(Staged),
    /// It would change, but lies in this, which is only read.
    Unwritable {
        path: FilePath,
        what: &'static str,
    },
}

/// The new form of a file, made ready for the place where it lies.
pub(super) enum Staged {
    OnDisk {
        /// There is none without an output.
        edit: Option<StagedEdit>,
        new_size: u64,
    },
    InPackage {
        package: Arc<Package>,
        change: PackedChange,
    },
}

impl<'a> Stager<'a> {
    pub(super) fn new(
        rewrite: &'a Rewrite<'a>,
        folder: Option<&'a FolderEdit>,
        walk: &Walk,
    ) -> Self {
        let mut protected = HashSet::new();
        for found in walk.pending() {
            if found.is_spared_by(rewrite.exclusions, rewrite.path) {
                protected.insert(first_name(found).clone());
            }
        }
        Self {
            rewrite,
            folder,
            packer: Packer::new(rewrite.context),
            protected,
        }
    }

    /// Asks `edit` about `found`, and stages the answer.
    pub(super) fn edit<N>(
        &self,
        found: &Found,
        edit: impl Fn(&Found, &Inventory) -> Result<(Option<FileEdit>, N)>,
    ) -> Result<EditedName<N>> {
        // Another run may be writing such a file, or have been killed while it did.
        let is_temporary =
            found.file.package().is_none() && temporary::is_temporary(found.path().name());
        if is_temporary || found.container_image.is_some() || self.is_protected(found) {
            return Ok(EditedName {
                fate: NameFate::Unchanged,
                note: None,
            });
        }

        let inventory = found.open(self.rewrite.context)?;
        let (edit, note) = edit(found, &inventory)?;
        let fate = match edit {
            Some(edit) => self.fate(found, &inventory, edit)?,
            None => NameFate::Unchanged,
        };
        Ok(EditedName {
            fate,
            note: Some(note),
        })
    }

    fn fate(&self, found: &Found, inventory: &Inventory, edit: FileEdit) -> Result<NameFate> {
        if let Some(unwritable) = self.unwritable_around(&found.file) {
            return Ok(unwritable);
        }
        if matches!(edit, FileEdit::Remove) {
            return Ok(NameFate::Removed(self.stage(
                &found.file,
                found.size,
                &edit,
            )?));
        }
        if found.hard_link_to.is_some() {
            return Ok(NameFate::WrittenUnlessDecided(edit));
        }

        let mut staged = self.stage(&found.file, found.size, &edit)?;
        if let Staged::InPackage { change, .. } = &mut staged {
            change.remember_old(&inventory.root.data)?;
        }
        Ok(NameFate::Written(staged))
    }

    /// Makes the new form of `file` ready for the folder or package that it lies in.
    pub(super) fn stage(&self, file: &FileRef, old_size: u64, edit: &FileEdit) -> Result<Staged> {
        if let Some(package) = file.package() {
            return Ok(Staged::InPackage {
                package: package.clone(),
                change: self.packer.change(file, edit)?,
            });
        }

        let mut staged = None;
        if let Some(folder) = self.folder {
            staged = Some(folder.stage(file.path.name(), old_size, edit)?);
        }
        Ok(Staged::OnDisk {
            edit: staged,
            new_size: edit.size(),
        })
    }

    /// Returns whether the file is excluded under another of its names.
    pub(super) fn is_protected(&self, found: &Found) -> bool {
        let Rewrite {
            exclusions, path, ..
        } = self.rewrite;
        if exclusions.is_empty() {
            return false;
        }
        let (Some(package), Some(file)) = (found.file.package(), found.file.packed()) else {
            return self.protected.contains(first_name(found));
        };
        let mut names = package.hard_links_of(file).iter();
        names.any(|name| exclusions.contains(path, &package.path.inside(name)))
    }

    /// Returns what is to be said where `file` lies in something that is only read.
    pub(super) fn unwritable_around(&self, file: &FileRef) -> Option<NameFate> {
        let root = &self.rewrite.root.path;
        for package in packages_around(file) {
            if package.path.below(root).is_some() && !package::is_written(package.format()) {
                let what = match package.format() {
                    PackageFormat::ContainerImage => package::ONLY_THINNED,
                    other => other.description(),
                };
                return Some(NameFate::Unwritable {
                    path: package.path.clone(),
                    what,
                });
            }
        }
        None
    }
}

/// Returns the name under which the walk first met the file.
pub(super) fn first_name(found: &Found) -> &FilePath {
    found.hard_link_to.as_ref().unwrap_or(found.path())
}

/// Returns the packages that `file` lies in, from the innermost outwards.
pub(super) fn packages_around(file: &FileRef) -> impl Iterator<Item = &Arc<Package>> {
    std::iter::successors(file.package(), |package| package.outer.as_ref())
}
