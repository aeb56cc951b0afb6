//! Moves the finished copy of a folder into an output that exists.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::path::Path;

use fatbundle_format::{Error, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::files::folder::{self, FolderEntry};
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::records::Record;

use super::copy::{FolderCopy, copy_folder_rights, failed, give_rights, rights_of};
use crate::edit::Permissions;
use crate::edit::records::{self, DiskEdit, RevisedRecords};
use crate::output::{Outputs, Rights, require_own_or_not_sticky, temporary};

impl FolderCopy {
    /// Moves the copy into an output that exists. Its folders keep their rights and other files.
    pub(super) fn merge(
        &self,
        root: &FolderEntry,
        kept: &[&FolderEntry],
        removed: &[&FolderEntry],
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let mut existing_folders = vec![root];
        for &entry in kept {
            let target = self.output.join(self.below_root(&entry.path));
            match target.symlink_metadata() {
                Ok(found) if found.is_dir() != entry.metadata.is_dir() => {
                    let cause =
                        "the input has a folder of this name and the output a file, or the reverse";
                    return Err(Error::refused(cause).hint("move it away").in_file(&target));
                }
                Ok(found) if found.is_dir() => existing_folders.push(entry),
                Ok(found) => require_own_or_not_sticky(&target, &found)?,
                Err(_) => {}
            }
        }
        let closed = self.closed_folders(&existing_folders)?;
        let revised = self.revise_own_records(kept, removed, permissions, warnings)?;
        let mut records = Outputs::new(&self.context);
        for (file, text) in revised.texts {
            records.stage(file.path.name(), text)?;
        }

        let mut new_folders = Vec::new();
        for &entry in kept {
            let through = entry.path.parent().and_then(|folder| closed.get(folder));
            let target = self.output.join(self.below_root(&entry.path));
            if !entry.metadata.is_dir() {
                self.move_file(entry, &target, through)?;
            } else if !target.exists() {
                system::create_private_folder(&target).map_err(failed("create", &target))?;
                new_folders.push((entry, target, through));
            }
        }
        for entry in removed {
            let target = self.output.join(self.below_root(&entry.path));
            if target.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(&target).map_err(failed("remove", &target))?;
            }
        }
        for (entry, target, through) in new_folders.into_iter().rev() {
            copy_folder_rights(entry, &target, through)?;
        }
        records.commit()
    }

    /// Revises the records in and above the output that list a file which is replaced or removed.
    fn revise_own_records(
        &self,
        kept: &[&FolderEntry],
        removed: &[&FolderEntry],
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<RevisedRecords> {
        let output = self.output.canonicalize();
        let output = output.map_err(failed("open", &self.output))?;
        let mut edits = Vec::new();
        for entry in kept.iter().chain(removed) {
            let target = output.join(self.below_root(&entry.path));
            let place = self.place_of(&entry.path);
            if let Ok(old) = target.symlink_metadata()
                && old.is_file()
            {
                let new = place.metadata().ok().filter(Metadata::is_file);
                edits.push(DiskEdit {
                    context: self.context.clone(),
                    path: (&target).into(),
                    old_size: old.len(),
                    new: new.map(|new| (place, new.len())),
                });
            }
        }

        let mut candidates = records::above(&output);
        let inside = folder::list(&self.context, &output).into_iter().flatten();
        candidates.extend(inside.map(|entry| entry.path));
        let replaced: HashSet<&Path> = edits.iter().map(|edit| edit.path.name()).collect();
        candidates.retain(|path| {
            Record::at(path).is_some()
                && !replaced.contains(path.as_path())
                && !path.ancestors().any(temporary::is_temporary)
        });
        if candidates.is_empty() {
            edits.clear();
        }
        records::revise_on_disk(
            &self.context,
            &edits,
            &[],
            &candidates,
            permissions,
            warnings,
        )
    }

    /// Returns the folders of the input that keep out some who may enter their place in the output.
    /// What goes into such a place must keep them out by itself.
    fn closed_folders<'a>(&self, folders: &[&'a FolderEntry]) -> Result<HashMap<&'a Path, Rights>> {
        let mut closed: HashMap<&Path, Rights> = HashMap::new();
        for folder in folders {
            let target = self.output.join(self.below_root(&folder.path));
            let target_rights = rights_of(
                &target,
                &target.metadata().map_err(failed("read", &target))?,
            )?;
            let mut own = rights_of(&folder.path, &folder.metadata)?;
            if let Some(above) = folder.path.parent().and_then(|parent| closed.get(parent)) {
                own = own.as_seen_through(above);
            }
            if target_rights.clone().as_seen_through(&own) != target_rights {
                closed.insert(&folder.path, own);
            }
        }
        Ok(closed)
    }

    fn move_file(
        &self,
        entry: &FolderEntry,
        target: &Path,
        through: Option<&Rights>,
    ) -> Result<()> {
        let place = self.place_of(&entry.path);
        if place.symlink_metadata().is_err() {
            // It is a socket, which is not copied.
            return Ok(());
        }
        if entry.metadata.is_file() {
            let own = rights_of(&place, &entry.metadata)?;
            let rights = rights_at(target, own.clone(), through)?;
            if rights != own {
                give_rights(&rights, &place)?;
            }
            if self.context.syncs() && target.symlink_metadata().is_ok() {
                system::sync(&place).map_err(failed("write", target))?;
            }
        }
        system::replace(&place, target).map_err(failed("replace the file", target))
    }
}

/// Returns the rights for a file that goes to `target`, and has its input's `own`.
///
/// A file that it replaces keeps its rights, unless those could show a private input to more users.
fn rights_at(target: &Path, mut own: Rights, through: Option<&Rights>) -> Result<Rights> {
    if let Some(folder) = through {
        own = own.as_seen_through(folder);
    }
    let Some(old) = target.symlink_metadata().ok().filter(Metadata::is_file) else {
        return Ok(own);
    };
    let old = rights_of(target, &old)?;
    if own.is_public() || old.is_owner_only() {
        return Ok(old.for_new_contents(own.execute_bits() != 0));
    }
    Ok(own)
}
