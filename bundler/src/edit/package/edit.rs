//! The edit of one package.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::package::Package;
use fatbundle_unbundler::records::wheel;

use super::change::{AddedFile, FileMode, PackedChange, PackedChanges, Packer, RenamedFolder};
use super::settled::SettledChange;
use super::{formats, signatures};
use crate::edit::records::{Edited, EditedFile};
use crate::edit::{FileEdit, Permissions};

/// Collects changes to the files of one package, and then gives its new bytes.
///
/// Several threads may hand in changes at once. The result depends neither on their order, nor on
/// the time or the number of cores.
pub struct PackageEdit {
    package: Arc<Package>,
    packer: Packer,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    /// By the names that they were asked for.
    changes: BTreeMap<PathBuf, PackedChange>,
    added: Vec<AddedFile>,
    renamed_folders: Vec<RenamedFolder>,
}

impl PackageEdit {
    /// Starts an edit of `package`.
    pub fn new(package: &Arc<Package>) -> Self {
        Self::sharing(package, &Packer::new(&package.reading.context))
    }

    /// Starts an edit whose new files wait in the temporary file of `packer`.
    pub(in crate::edit) fn sharing(package: &Arc<Package>, packer: &Packer) -> Self {
        Self {
            package: package.clone(),
            packer: packer.clone(),
            pending: Mutex::default(),
        }
    }

    /// Returns the package as it was.
    pub fn package(&self) -> &Arc<Package> {
        &self.package
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes or removes the file `name`.
    ///
    /// New bytes reach all hard links to it. A removal leaves those, and takes along the symbolic
    /// links that would lead nowhere.
    pub fn change(&self, name: &Path, edit: &FileEdit) -> Result<()> {
        let file = FileRef::in_package(&self.package, name);
        self.take(self.packer.change(&file, edit)?);
        Ok(())
    }

    /// Gives the file `name` new bytes. Its `old` ones are at hand, and need not be unpacked again.
    pub fn replace(&self, name: &Path, old: &Region, new: Region) -> Result<()> {
        let file = FileRef::in_package(&self.package, name);
        let mut change = self.packer.change(&file, &FileEdit::Write(new))?;
        change.remember_old(old)?;
        self.take(change);
        Ok(())
    }

    /// Takes a change that is packed already.
    pub(in crate::edit) fn take(&self, change: PackedChange) {
        self.pending().changes.insert(change.name(), change);
    }

    /// Adds a file to a zip file. A wheel's `RECORD` gets a row for it.
    pub fn add(&self, name: &str, data: &Region, mode: FileMode) -> Result<()> {
        self.require_zip()?;
        let file = self.packer.addition(name, data, mode)?;

        let mut pending = self.pending();
        let is_taken = self.package.listing.below(Path::new(name)).next().is_some()
            || pending.added.iter().any(|other| other.name == name);
        if is_taken {
            let refusal = Error::refused(format!("it has {} already", Name::from(name)));
            return Err(refusal.in_file(&self.package.path));
        }
        pending.added.push(file);
        Ok(())
    }

    /// Gives a folder at the top of a zip file another name, also in a wheel's `RECORD`.
    ///
    /// Changes and added files still go by the old name.
    pub fn rename_folder(&self, old: &str, new: &str) -> Result<()> {
        self.require_zip()?;
        self.pending().renamed_folders.push(RenamedFolder {
            old: old.into(),
            new: new.into(),
        });
        Ok(())
    }

    fn require_zip(&self) -> Result<()> {
        if self.package.is_zip() {
            return Ok(());
        }
        let what = self.package.format().description();
        let refusal = Error::refused(format!("the files of {what} are not added or renamed"));
        Err(refusal.in_file(&self.package.path))
    }

    /// Returns whether the package is one compressed file, which is removed.
    pub(in crate::edit) fn removes_lone_file(&self) -> bool {
        let pending = self.pending();
        self.package.is_lone() && pending.changes.values().any(|it| it.new.is_none())
    }

    /// Returns the new package, in which every record is right again.
    ///
    /// Fails where its format is only read, or where it is damaged.
    pub fn finish(self, permissions: Permissions, warnings: &mut Vec<Finding>) -> Result<Region> {
        let _span = tracing::info_span!("write package", path = %self.package.path).entered();
        self.complete(permissions, warnings)?;
        self.write()
    }

    /// Returns the new tar file of a layer, and what has become of each changed name in it.
    ///
    /// A file that differs from its record is no reason to refuse, as another layer may hide either.
    pub(in crate::edit) fn finish_as_layer(
        self,
    ) -> Result<(Region, HashMap<PathBuf, Arc<SettledChange>>)> {
        let lenient = Permissions {
            force: true,
            ..Permissions::default()
        };
        self.complete(lenient, &mut Vec::new())?;
        let data = self.write()?;

        let pending = self.pending();
        let changes: Vec<&PackedChange> = pending.changes.values().collect();
        let context = &self.package.reading.context;
        let settled = context.map_in_turn(&changes, |change| change.settle());

        let mut by_name = HashMap::new();
        for (change, settled) in changes.iter().zip(settled) {
            let settled = Arc::new(settled?);
            if change.new.is_some() {
                for name in self.package.hard_links_of(&change.old) {
                    by_name.entry(name.clone()).or_insert(settled.clone());
                }
            }
            by_name.insert(change.name(), settled);
        }
        Ok((data, by_name))
    }

    /// Adds the changes that follow from those which were asked for.
    fn complete(&self, permissions: Permissions, warnings: &mut Vec<Finding>) -> Result<()> {
        let package = &self.package;
        formats::require_writable(package)?;

        for signature in signatures::allow_removal(package, permissions, warnings)? {
            self.change(signature, &FileEdit::Remove)?;
        }
        self.remove_dangling_links()?;
        for (record, text) in self.revise_records(permissions, warnings)? {
            self.change(record.path.name(), &FileEdit::Write(text))?;
        }
        self.complete_wheel_record()
    }

    fn write(&self) -> Result<Region> {
        let pending = self.pending();
        let mut changes = PackedChanges {
            added: &pending.added,
            renamed_folders: &pending.renamed_folders,
            ..PackedChanges::default()
        };
        for (name, change) in &pending.changes {
            if let Some(new) = &change.new {
                changes
                    .written
                    .insert(change.old.place.unwrap_or_default(), new);
            } else {
                changes.removed.insert(name);
            }
        }
        formats::write(&self.package, &changes, &self.packer)
    }

    fn is_removed(&self, name: &Path) -> bool {
        let pending = self.pending();
        pending.changes.get(name).is_some_and(|it| it.new.is_none())
    }

    fn remove_dangling_links(&self) -> Result<()> {
        for (name, file) in &self.package.listing.entries {
            if file.is_link()
                && let Some((target, _)) = self.package.find(name)
                && self.is_removed(target)
            {
                self.change(name, &FileEdit::Remove)?;
            }
        }
        Ok(())
    }

    /// Returns the new text of each record that lists a changed or removed file.
    fn revise_records(
        &self,
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<Vec<(FileRef, Region)>> {
        let package = &self.package;
        let pending = self.pending();
        let mut written = HashMap::new();
        for change in pending.changes.values().filter(|it| it.new.is_some()) {
            written.insert(change.old.place, change);
        }

        let mut files: Vec<(PathBuf, &dyn EditedFile)> = Vec::new();
        let mut candidates = Vec::new();
        for (name, file) in &package.listing.entries {
            let removal = pending.changes.get(name).filter(|it| it.new.is_none());
            if let Some(change) = removal.or(written.get(&file.place).copied()) {
                files.push((name.clone(), change));
            } else if !file.is_link() {
                candidates.push(FileRef::in_package(package, name));
            }
        }

        Edited::new(&package.reading.context, files, &|name: &Path| {
            Some(package.find(name)?.0.into())
        })
        .with_links(package.listing.links())
        .revise_records(candidates, permissions, warnings)
    }

    /// Enters the added files and the renamed folders into a wheel's own `RECORD`.
    fn complete_wheel_record(&self) -> Result<()> {
        let mut pending = self.pending();
        pending.added.sort_by(|a, b| a.name.cmp(&b.name));
        if pending.added.is_empty() && pending.renamed_folders.is_empty() {
            return Ok(());
        }
        let Some(name) = self.package.wheel_record() else {
            return Ok(());
        };

        let revised = pending.changes.get(name).and_then(|it| it.new.as_ref());
        let mut text = match revised {
            Some(new) => new.unpack(&self.package.reading.context)?.read_all()?,
            None => self.package.file(name)?.read_all()?,
        };
        for AddedFile { name, contents, .. } in &pending.added {
            wheel::add_row(&mut text, name, Some((&contents.sha256, contents.size)))?;
        }
        for folder in &pending.renamed_folders {
            text = wheel::with_folder_renamed(&text, &folder.old, &folder.new);
        }

        drop(pending);
        self.change(name, &FileEdit::Write(text.into()))
    }
}
